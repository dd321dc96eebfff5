"""Messaging Copilot, through `copilot --resume`. An open session has no way in, and counts as busy."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from h2go_copilot import paths
from h2go_copilot.store import running
from h2go_core.live import Delivery, Messenger, SendError, records
from h2go_core.store import Summary

TIMEOUT = 5.0
"""Seconds to wait for a session to be let go. A headless run may be about to end; a window stays."""


class _Event(Struct, rename="camel"):
    type: str
    data: dict[str, Any] = {}
    agent_id: str | None = None
    session_id: str = ""
    exit_code: int = 0


class CopilotMessenger(Messenger):
    def send(self, chat: Summary, delivery: Delivery) -> str:
        self._wait_until_closed(chat, delivery)
        # On standard input, a message is never taken for an option, a command or a file's name.
        done = self.run([f"--resume={chat.id}", "--output-format=json", *_agent(chat)], chat, delivery)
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

    def loaded(self, chats: Sequence[Summary]) -> set[str]:
        return {chat.id for chat in chats if self._open_pid(chat)}

    def variables(self) -> dict[str, str]:
        location = self.harness.location
        return super().variables() | ({"COPILOT_HOME": str(location.absolute())} if location else {})

    def _open_pid(self, chat: Summary) -> int | None:
        return running.open_pid(paths.home(self.harness.environment, self.harness.location), chat.id)

    def _wait_until_closed(self, chat: Summary, delivery: Delivery) -> None:
        """Copilot would run the turn all the same, but the open window would neither show it nor tell its model."""
        give_up_at = max(delivery.remaining - TIMEOUT, delivery.remaining / 2)
        while pid := self._open_pid(chat):
            if delivery.remaining <= give_up_at:
                raise SendError(
                    f"The chat is busy: it is open in Copilot or VS Code (process {pid}), which would not see the "
                    "message. Nothing was sent. Close it there, or type the message into that window."
                )
            delivery.pause("the chat, which is open in another program")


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
