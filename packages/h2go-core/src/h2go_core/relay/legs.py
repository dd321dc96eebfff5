"""What goes into a relay, and what comes out."""

import shlex
import sys
from typing import Literal

from msgspec import Struct

from h2go_core.catalog.source import Source
from h2go_core.convert.conversion import Conversion
from h2go_core.convert.converter import Converter

Ending = Literal["limit", "swap", "finished", "failed"]


class Agent(Struct, frozen=True):
    """A harness, with the user's options for its program."""

    harness: str
    options: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Agent":
        """From words as a shell would split them: `claude --model opus`. Raises ValueError for an open quote."""
        name, *options = shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text) or [""]
        return cls(name, tuple(options))


class Leg(Struct):
    """One harness's part of the work."""

    harness: str
    ending: Ending
    """In a terminal, "finished" and "failed" are the program's own end, with status 0 or another."""
    message: str = ""
    """What the harness said of its limit or failure."""
    id: str = ""
    """The session that it ended in. Empty if it stored none."""
    directory: str = ""
    resume: list[str] = []
    status: int | None = None
    """The exit status, as a shell gives it. None if h2go closed the program."""


class Outcome(Struct):
    legs: list[Leg]
    answer: str = ""
    """The last words of an unattended agent that finished."""
    error: str = ""
    """Why the conversation could not be handed on. It is whole in the last leg's session."""
    spent: list[Leg] = []
    """For each agent that is still at its limit, the leg in which it hit that."""

    @property
    def is_finished(self) -> bool:
        return self.legs[-1].ending == "finished"


class Listener:
    """Hears of a relay's progress while no program has the terminal. By default it does nothing and allows nothing."""

    def ended(self, leg: Leg) -> None:
        """A program has ended, or was closed."""

    def converted(self, converter: Converter, source: Source, conversion: Conversion) -> None:
        """The conversation is in the next harness, which is about to start."""

    def typing(self) -> None:
        """The user is typing for a program that has been closed. The relay discards that, and waits for a pause."""

    def reopening(self, leg: Leg, error: str) -> None:
        """A swap by hand has failed, so the agent of this leg is about to be opened again."""

    def allows(self, agent: Agent, directory: str | None) -> bool:
        """Whether to use the options and folder that a swap asks for. An agent could widen its own rights with them."""
        return False
