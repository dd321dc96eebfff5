"""Messaging Gemini CLI, through `gemini --resume`. It gives no sign of an open session, and would lose the turn."""

from pathlib import Path

from msgspec import Struct, field

from h2go_core.live import Delivery, Messenger
from h2go_core.store import Summary
from h2go_gemini import paths, settings


class _Error(Struct):
    type: str = ""
    message: str = ""


class _Event(Struct):
    type: str
    session_id: str = ""
    role: str = ""
    content: str = ""
    tool_id: str = ""
    tool_name: str = ""
    status: str = ""
    error: _Error = field(default_factory=_Error)


class GeminiMessenger(Messenger):
    # Its plan mode would not do: without a terminal, the model may leave that by itself.
    read_only_arguments = ("--approval-mode=default", f"--policy={settings.POLICIES / 'read-only.toml'}")

    def send(self, chat: Summary, delivery: Delivery) -> str:
        if not delivery.is_new:
            self.wait_until_folder_is_free(chat, delivery, paths.PACKAGE)
        policies = settings.unattended_policies(self.harness.environment, self._home, chat.directory)
        arguments = [f"--resume={chat.id}", "--output-format=stream-json", *policies]
        done = self.run(arguments, chat, delivery, text=self.as_plain_text(chat, delivery))
        events = done.events(_Event)
        result = next((event for event in events if event.type == "result"), None)
        if result is None or result.status != "success":
            raise self.failed(result.error.message) if result else done.failure("gemini")
        self.check_session(chat, events[0].session_id)
        reply, tools = "", {}
        for event in events:
            if event.type == "tool_use":
                reply, tools[event.tool_id] = "", event.tool_name
            elif event.role == "assistant":
                reply += event.content
            elif event.error.type in ("policy_violation", "tool_not_registered"):
                delivery.declined(tools.get(event.tool_id, "a tool"))
        return reply

    @property
    def _home(self) -> Path:
        return paths.home(self.harness.environment, self.harness.location)

    def variables(self) -> dict[str, str]:
        return super().variables() | ({"GEMINI_CLI_HOME": str(self._home.parent)} if self.harness.location else {})
