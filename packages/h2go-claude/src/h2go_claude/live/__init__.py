"""Messaging Claude Code: an open session through its inbox, a closed one through `claude -p --resume`."""

import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from h2go_claude import paths
from h2go_claude.live import inbox, trust
from h2go_claude.store import running
from h2go_core import jsonl
from h2go_core.harness import Harness
from h2go_core.live import Delivery, Messenger, SendError, records
from h2go_core.model import Mode
from h2go_core.store import Summary

SETTLE_SECONDS = 3.0
"""Seconds for which a headless run must be idle to count as open, rather than as starting or ending."""
RESTORED_MODES = ("default", "plan", "acceptEdits", "dontAsk", "auto")


class _Denial(Struct):
    tool_name: str = "a tool"


class _Event(Struct):
    type: str
    is_error: bool = False
    result: str = ""
    errors: list[str] = []
    session_id: str = ""
    permission_denials: list[_Denial] = []


class _Mode(Struct, rename="camel"):
    permission_mode: str = ""


class ClaudeMessenger(Messenger):
    read_only_arguments = ("--tools=Read,Grep,Glob", "--strict-mcp-config")

    def __init__(self, harness: Harness, binary: str | Path | None = None) -> None:
        super().__init__(harness, binary)
        self._root = harness.location.absolute().parent if harness.location else paths.root(harness.environment)

    def send(self, chat: Summary, delivery: Delivery) -> str:
        if delivery.is_new:
            # The picker hides a session that began with the entry point of `claude -p`.
            delivery.variables = {**delivery.variables, "CLAUDE_CODE_ENTRYPOINT": "h2go"}
            return self._run([f"--session-id={chat.id}", f"--name={chat.title}"], chat, delivery)
        # `claude -p --resume` into an open session succeeds, but on a branch that the session never sees.
        if process := self._wait_until_idle(chat, delivery):
            if delivery.read_only:
                raise SendError("The chat is read-only, but open in a window where it could make changes. Close it.")
            return inbox.send(self._root, process, chat.entry.path, delivery)
        return self._run(["--resume", chat.id, *_permission_mode(chat, delivery)], chat, delivery)

    def keeps(self, chat: Summary, mode: Mode) -> bool:
        return mode == "plan"

    def create(self, directory: str, title: str) -> Summary:
        trust.require(self.harness.environment, Path(directory))
        return self.reserve(directory, title)

    def loaded(self, chats: Sequence[Summary]) -> set[str]:
        return {process.session_id for process in running.processes(self._root)}

    def variables(self) -> dict[str, str]:
        variables = super().variables()
        if self._root != paths.root(self.harness.environment):
            variables["CLAUDE_CONFIG_DIR"] = str(self._root)
        return variables

    def _wait_until_idle(self, chat: Summary, delivery: Delivery) -> running.Process | None:
        processes: list[running.Process] = []
        last_busy = time.monotonic()

        def is_busy() -> bool:
            nonlocal processes, last_busy
            processes = running.processes(self._root, chat.id)
            if any(process.status in inbox.BUSY for process in processes):
                last_busy = time.monotonic()
                return True
            is_unsettled = any(process.entrypoint in ("sdk-cli", "h2go") or not process.status for process in processes)
            return is_unsettled and time.monotonic() - last_busy < SETTLE_SECONDS

        delivery.wait_while(is_busy)
        return max(processes, key=lambda process: bool(process.inbox), default=None)

    def _run(self, session: list[str], chat: Summary, delivery: Delivery) -> str:
        if self.harness.location and self.harness.location.name != "projects":
            raise SendError(f"Claude Code cannot resume from {self.harness.location}, only from a folder `projects`.")
        arguments = ["-p", *session, "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]
        line = {"type": "user", "message": {"role": "user", "content": delivery.text}}
        # This keeps /command from being run and @file from being read. It also holds back reminders, so only if needed.
        verbatim = {"client_composed": True} if "@" in delivery.text or delivery.text.lstrip()[0] == "/" else {}
        done = self.run(arguments, chat, delivery, text=f"{jsonl.encode(line | verbatim).decode()}\n")
        results = [event for event in done.events(_Event) if event.type == "result"]
        if not results:
            raise done.failure("claude")
        for denial in (denial for result in results for denial in result.permission_denials):
            delivery.declined(denial.tool_name)
        result = results[-1]
        if result.is_error:
            raise self.failed(result.result or " ".join(result.errors))
        self.check_session(chat, result.session_id)
        return result.result


def _permission_mode(chat: Summary, delivery: Delivery) -> list[str]:
    """`-p` forgets the session's mode, which would let a session in plan mode make changes."""
    rows = records.newest_first(chat.entry.path, b'"permissionMode"', _Mode)
    mode = next((row.permission_mode for row in rows if row.permission_mode), "")
    if mode == "bypassPermissions":
        delivery.note("The session last ran with permissions bypassed. This turn ran under the user's settings.")
    return ["--permission-mode", mode] if mode in RESTORED_MODES else []
