"""Messaging Copilot, through `copilot --resume`. An open session has no way in, and counts as busy."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from h2go_copilot import paths
from h2go_copilot.store import running
from h2go_core.live import Delivery, Messenger, records
from h2go_core.model import Mode
from h2go_core.store import Summary


class _Event(Struct, rename="camel"):
    type: str
    data: dict[str, Any] = {}
    agent_id: str | None = None
    session_id: str = ""
    exit_code: int = 0


class CopilotMessenger(Messenger):
    read_only_arguments = ("--available-tools=view,grep,rg,glob",)

    def send(self, chat: Summary, delivery: Delivery) -> str:
        self.wait_until_closed(lambda: self._holder(chat), delivery)
        session = [f"--resume={chat.id}", *_agent(chat)]
        if delivery.is_new:
            name = chat.title.replace('"', "'")  # It refuses a name with a double quote.
            session = [f"--session-id={chat.id}", f"--name={name}"]
        # On standard input, a message is never taken for an option, a command or a file's name.
        done = self.run([*session, "--output-format=json"], chat, delivery)
        events = done.events(_Event)
        _report_denials(events, delivery)
        own = [event for event in events if not event.agent_id]
        result = next((event for event in own if event.type == "result"), None)
        if result is None or result.exit_code:
            errors = [event.data.get("message") for event in own if event.type == "session.error"]
            raise self.failed(errors[-1]) if errors else done.failure("copilot")
        self.check_session(chat, result.session_id)
        said = (event.data.get("content") for event in reversed(own) if event.type == "assistant.message")
        return str(next(filter(None, said), ""))

    def keeps(self, chat: Summary, mode: Mode) -> bool:
        return mode == "plan"

    def create(self, directory: str, title: str) -> Summary:
        return self.reserve(directory, title)

    def loaded(self, chats: Sequence[Summary]) -> set[str]:
        return {chat.id for chat in chats if self._open_pid(chat)}

    def variables(self) -> dict[str, str]:
        location = self.harness.location
        return super().variables() | ({"COPILOT_HOME": str(location.absolute())} if location else {})

    def _open_pid(self, chat: Summary) -> int | None:
        return running.open_pid(paths.home(self.harness.environment, self.harness.location), chat.id)

    def _holder(self, chat: Summary) -> str:
        """Copilot would run the turn all the same, but the open window would neither show it nor tell its model."""
        pid = self._open_pid(chat)
        return f"it is open in Copilot or VS Code (process {pid})" if pid else ""


def _agent(chat: Summary) -> list[str]:
    """A resumed session forgets its custom agent, and with it that agent's limits on tools."""
    for event in records.newest_first(chat.entry.path, b'selected"', _Event):
        if event.type in ("subagent.selected", "subagent.deselected") and not event.agent_id:
            return [f"--agent={name}"] if (name := event.data.get("agentName")) else []
    return []


def _report_denials(events: list[_Event], delivery: Delivery) -> None:
    tools = {e.data.get("toolCallId"): e.data.get("toolName") for e in events if e.type == "tool.execution_start"}
    for event in events:
        match event.data:
            case {"toolCallId": id, "error": {"code": "denied"}}:
                delivery.declined(tools.get(id) or "a tool")
