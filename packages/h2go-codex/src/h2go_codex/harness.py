"""Codex as one object. Everything else in the package is imported on first use."""

import re
from pathlib import Path

from h2go_codex import paths
from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported
from h2go_core.model import Session
from h2go_core.notices import Notices

# A line with one of a rollout's types, before or after its payload, or a line of the earliest, untyped layout.
_ROLLOUT = (
    rb'(?m)^\{(?:[^{\n]*"type": ?"(?:session_meta|response_item|event_msg)"|"record_type": ?"state"'
    rb'|"id": ?"[^"]*", ?"timestamp": ?"[^"]*", ?"instructions"|"(?:ordinal|payload)".*"type": ?"session_meta")'
)


class Codex(Harness):
    name = "codex"
    title = "Codex"
    program = "codex"
    config_files = (".codex",)
    instruction_files = ("AGENTS.md", "AGENTS.override.md", ".codex")
    # A subagent has a thread of its own, and its session is the chat that it works for.
    compaction_keeps_prompts = True
    session_variables = ("CODEX_SESSION_ID", "CODEX_THREAD_ID", "CODEX_TOOL_CALL_ID")
    short_id = 18

    store = constructed("h2go_codex.store:CodexStore", "environment", "location")
    dialect = imported("h2go_codex.tools:DIALECT")
    budget = imported("h2go_codex.settings:budget", "environment", "location")
    decode = imported("h2go_codex.codec.reader:read")
    config = imported("h2go_codex.config:CodexConfig", "environment")
    messenger = imported("h2go_codex.live:CodexMessenger", "self")
    launcher = imported("h2go_codex.launcher:CodexLauncher", "self")

    def may_have_store(self) -> bool:
        return paths.home(self.environment, self.location).exists()

    def calling_session(self) -> str | None:
        """Older versions name only the thread."""
        return super().calling_session() or self.environment.variables.get("CODEX_THREAD_ID") or None

    def recognises(self, head: bytes) -> bool:
        return head.startswith(b"\x28\xb5\x2f\xfd") or re.search(_ROLLOUT, head) is not None

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_codex import settings
        from h2go_codex.codec.writer import write

        write(session, path, notices, settings.load(self.store.home, self.environment).provider)
