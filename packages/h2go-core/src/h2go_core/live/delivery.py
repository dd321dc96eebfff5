"""One message on its way: its time limit, how it travelled, and what the sender should know."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from threading import Event

from msgspec import Struct, field

from h2go_core.errors import H2goError

TICK = 0.05
"""Seconds between two looks at something that is awaited."""
CHAT_VARIABLE = "H2GO_CHAT"
"""Tells whatever a started agent runs which chat it works for."""


class SendError(H2goError):
    """A message was not sent, or was not answered."""


class Abandoned(SendError):
    """The time ran out, or the sender cancelled."""


def footer(transport: str, notes: Iterable[str]) -> str:
    lines = [f"[crossharness transport: {transport}]"] if transport else []
    return "\n".join([*lines, *(f"[note] {note}" for note in notes)])


class Answer(Struct):
    text: str
    """The agent's own words. Empty if its turn ended without any."""
    transport: str
    notes: list[str] = []
    chat: str = ""
    """The chat's id."""

    def __str__(self) -> str:
        return f"{self.text}\n\n{footer(self.transport, self.notes)}".lstrip("\n")


class Delivery(Struct):
    """What a `Messenger` is given to send, and where it records what became of it."""

    text: str
    timeout: float
    variables: Mapping[str, str]
    """The environment for any program that is started."""
    folder: Path
    """Where locks and logs are kept."""
    chat: str = ""
    """As `harness:id`."""
    is_new: bool = False
    """This is the first message to a chat from `Messenger.create`."""
    read_only: bool = False
    """The turn must change nothing. Only set for a messenger with `read_only_arguments`."""
    sender: str = ""
    """The program whose agent sent it, for a window that can show that. Empty for a person."""
    cancelled: Event = field(default_factory=Event)
    on_hand_over: list[Callable[[str], None]] = []
    started: float = field(default_factory=time.monotonic)
    transport: str = ""
    """Empty until the message is handed over."""
    notes: list[str] = []
    has_declined: bool = False
    unattended: bool = False
    """Set by a messenger that gives up on a turn which it cannot stop."""

    def hand_over(self, transport: str) -> None:
        """Call just before the message leaves. From here on it is never sent another way."""
        self.check()
        for listener in self.on_hand_over:
            listener(transport)
        self.transport = transport

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def stopped(self) -> None:
        self.note("The agent's turn was stopped.")

    def declined(self, what: str) -> None:
        self.has_declined = True
        self.note(f"The agent asked for permission ({what}), which was declined. Only its user can approve.")

    @property
    def remaining(self) -> float:
        return max(0.0, self.started + self.timeout - time.monotonic())

    def check(self, waiting_for: str = "a reply") -> None:
        """Raise `Abandoned` if the sender no longer waits."""
        if self.cancelled.is_set():
            raise Abandoned(f"Cancelled while waiting for {waiting_for}.")
        if not self.remaining:
            raise Abandoned(f"Timed out after {self.timeout:g} s of waiting for {waiting_for}.")

    def pause(self, waiting_for: str = "a reply", seconds: float = TICK) -> None:
        self.cancelled.wait(min(seconds, self.remaining))
        self.check(waiting_for)

    def wait_while(self, busy: Callable[[], object]) -> None:
        """Wait for the turn that the chat is in, so as not to cut into it."""
        while busy():
            self.note("The chat was busy with another turn, so the message had to wait.")
            self.pause("the chat, which is busy with another turn", 4 * TICK)
