"""A range of turns as a user writes it: `3:7`, `3:`, `:7`, `3` or `-2:`."""

import re

from msgspec import Struct

from h2go_core.errors import H2goError, NotFoundError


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
