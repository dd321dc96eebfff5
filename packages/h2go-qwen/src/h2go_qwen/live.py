"""Messaging Qwen Code, through `qwen --resume`. A window that has the session open would lose the turn."""

from collections.abc import Sequence

from msgspec import Struct

from h2go_core.live import Delivery, Messenger
from h2go_core.model import Json
from h2go_core.store import Summary
from h2go_qwen import paths
from h2go_qwen.store import running


class _Event(Struct):
    type: str
    session_id: str = ""
    is_error: bool = False
    result: str = ""
    error: Json = {}
    permission_denials: list[Json] = []
    parent_tool_use_id: str | None = None


class QwenMessenger(Messenger):
    # Plan mode alone would let the model leave it, and run the commands and MCP tools that the user has allowed.
    read_only_arguments = (
        "--approval-mode=plan",
        "--exclude-tools=exit_plan_mode,run_shell_command,monitor,agent,mcp__*",
    )

    def send(self, chat: Summary, delivery: Delivery) -> str:
        self.wait_until_closed(lambda: self._holder(chat), delivery)
        arguments = [f"--resume={chat.id}", "--output-format=stream-json"]
        done = self.run(arguments, chat, delivery, text=self.as_plain_text(chat, delivery))
        results = [event for event in done.events(_Event) if event.type == "result" and not event.parent_tool_use_id]
        if not results:
            raise done.failure("qwen")
        for denial in results[-1].permission_denials:
            delivery.declined(str(denial.get("tool_name") or "a tool"))
        if results[-1].is_error:
            raise self.failed(results[-1].error.get("message"))
        self.check_session(chat, results[-1].session_id)
        return results[-1].result

    def loaded(self, chats: Sequence[Summary]) -> set[str]:
        return self._open_sessions().keys() & {chat.id for chat in chats}

    def variables(self) -> dict[str, str]:
        location = self.harness.location
        names = ("QWEN_HOME", "QWEN_RUNTIME_DIR")
        return super().variables() | (dict.fromkeys(names, str(location.absolute())) if location else {})

    def _open_sessions(self) -> dict[str, int]:
        return running.open_sessions(paths.home(self.harness.environment, self.harness.location))

    def _holder(self, chat: Summary) -> str:
        pid = self._open_sessions().get(chat.id)
        return f"it is open in Qwen Code (process {pid})" if pid else ""
