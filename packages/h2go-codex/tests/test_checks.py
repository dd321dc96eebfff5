import json
import re
from pathlib import Path
from typing import ClassVar

from h2go_codex import Codex
from h2go_codex.codec.lines import open_rollout
from h2go_testkit.checks import HarnessChecks
from h2go_testkit.checks.completeness import RawFormat, parse
from h2go_testkit.checks.messaging import MessengerChecks

HERE = Path(__file__).parent


class Raw(RawFormat):
    bookkeeping = (
        # Instructions and surroundings.
        "(session_meta).payload.base_instructions", "(session_meta).payload.originator",
        "(turn_context)", "(world_state)",
        # Ciphertext, and what a compaction repeats.
        "(response_item).payload(reasoning).encrypted_content", "(compacted).payload.replacement_history",
        "(compacted).payload.retained_context",
        # The screen's parse of a command.
        "(event_msg).payload(exec_command_end).parsed_cmd",
    )  # fmt: skip
    framing = (
        r"(?m:^(Command: .*|Chunk ID: \w+|Original token count: \d+|Process exited with code -?\d+|Exit code: \d+)$)",
        r"(?m:^(Wall time:? [\d.]+ seconds|Script completed|Script failed|Total output lines: \d+)$)",
        r"(?m:^.*…\d+ (tokens|chars) truncated….*$)",
        r"(?m:^@@ -\d+,\d+ \+\d+,\d+ @@$)",
        r"(?m:^Output:$)",
        r"(?s:^Message Type: NEW_TASK.*?\nPayload:)",
        r"<image name=.*>",
        r"(?m:^## My request.*:$)",
    )

    def records(self, path):
        with open_rollout(str(path)) as file:  # It only unpacks.
            records = parse(file.read())
        # A subagent's rollout can open with its parent's turns, whose ids are older than its own.
        header, task, own = records[0].get("payload", {}), None, []
        for record in records:
            payload = record.get("payload", {})
            if payload.get("name") == "exec":  # The calls that a script made stand for its source.
                payload.pop("input", None)
            task = payload.get("turn_id", task)
            if not (task and "subagent" in header.get("source", "") and task < header["id"]):
                own.append(record)
        return own

    def typed(self, record):
        match record.get("payload"):
            case {"type": "user_message", "message": str(text)}:
                return [re.split(r"(?m)^## My request.*", text, maxsplit=1)[-1]]
        return []


class TestCodex(HarnessChecks):
    harness = Codex
    fixtures = sorted((HERE / "fixtures").rglob("rollout-*"))
    golden = HERE / "golden"
    raw = Raw()
    native_marker = "bW9jay1vcGFxdWU="

    def recorded(self, harness):
        """Ciphertext is kept only for the provider that made it."""
        harness.store.home.mkdir()
        (harness.store.home / "config.toml").write_text('model_provider = "mock"')
        return super().recorded(harness)

    def receiver(self):
        self.recorded(harness := self.fresh())
        return harness

    def grant(self, harness, entry):
        rights = {"approval_policy": "never", "sandbox_policy": {"type": "danger-full-access"}}
        settings = {"type": "thread_settings_applied", "thread_settings": rights}
        with open(entry.path, "a") as file:
            for type, payload in (("turn_context", rights), ("event_msg", settings)):
                print(json.dumps({"timestamp": "2026-01-01T00:00:00Z", "type": type, "payload": payload}), file=file)
        return ["danger-full-access", "approval_policy"]


class TestCodexMessenger(MessengerChecks):
    harness = Codex
    driver = "codex"
    settings: ClassVar = {"H2GO_CODEX_AUTOSTART": "0"}
