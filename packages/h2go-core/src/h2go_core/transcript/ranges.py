"""A range of turns as a user writes it: `3:7`, `3:`, `:7`, `3` or `-2:`."""

import re

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.errors import H2goError, NotFoundError
from h2go_core.model import Part, Session, Status
from h2go_core.text.titles import headline

_MAX_TITLE = 160
"""Characters, so that a title which is shortened later still ends on its range."""


class TurnRange(Struct, frozen=True):
    """Turns count from 1, and both ends are included. -1 is the last turn."""

    first: int = 1
    last: int = -1

    @classmethod
    def parse(cls, text: str) -> "TurnRange":
        start, colon, end = (piece.strip() for piece in text.partition(":"))
        if not (start or colon) or not all(re.fullmatch(r"(-?[0-9]{1,12})?", piece) for piece in (start, end)):
            raise H2goError(f"{text!r} is not a range of turns. Write 3:7, 3:, :7, 3, or -2: for the last two.")
        first, last = int(start or 1), int(end or -1) if colon else int(start)
        if 0 in (first, last):
            raise H2goError("There is no turn 0. The first turn is 1, and the last is -1.")
        if first > last and (first > 0) == (last > 0):
            raise H2goError(f"The range {start}:{end} ends before it starts. Write {end}:{start}.")
        return cls(first, last)

    def numbers(self, total: int) -> range:
        """The numbers that it covers in a session of `total` turns. It may reach past either end, but not miss."""
        first, last = (number if number > 0 else total + 1 + number for number in (self.first, self.last))
        if found := range(max(first, 1), min(last, total) + 1):
            return found
        asked = f"turn {self.first}" if self.first == self.last else f"turn in the range {self.first}:{self.last}"
        raise NotFoundError(f"There is no {asked}: the session has {total} turn{'s' * (total != 1)}.")


def describe(first: int, last: int) -> str:
    return f"turn {first}" if first == last else f"turns {first} to {last}"


def select(session: Session, turns: TurnRange | None, skipped: int = 0) -> tuple[Session, Part | None]:
    """The session with only these turns, and which they are. A range that covers them all is no part.

    `skipped` turns, none of them in the range, come before those that the session holds.
    """
    total = skipped + len(session.turns)
    if turns is None or len(numbers := turns.numbers(total)) == total:
        return session, None
    first, last = numbers[0], numbers[-1]
    # The status says where the work stands after the last turn. Only a ban on editing holds for earlier ones too.
    status = session.status if last == total else Status(session.status.mode)
    chosen = session.turns[first - 1 - skipped : last - skipped]
    return replace(session, turns=chosen, status=status), Part(first, last, total)


def labelled(session: Session, part: Part) -> Session:
    """A part that says what it is, to people by its title and to the next model by `Session.part`."""
    title = f"{headline(session.title, _MAX_TITLE)} ({describe(part.first, part.last)})".lstrip()
    return replace(session, title=title, is_named=True, part=part)
