"""Where in a long session reading can start, so that a look at its end need not read all of it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from h2go_core.model import Session
from h2go_core.notices import Notices

Place = tuple[int, ...]
"""The start of a turn, and then any other numbers that reading from there takes."""

_BLOCK = 1 << 18
_SAMPLE = 1 << 12


class Places(ABC):
    """Those of one session."""

    unit = 1
    """About how many bytes one of `Entry.size` stands for."""
    changes_in_place = False
    """Whether work on the session can leave its size as it was. Otherwise that is taken for an edit."""

    @abstractmethod
    def turn_starts(self, low: int, high: int) -> Iterator[int]:
        """Quick guesses, in the unit of `Entry.size`, from just below `high` down to `low`."""

    def place(self, start: int) -> Place:
        return (start,)

    @abstractmethod
    def load(self, place: Place, notices: Notices) -> Session | None:
        """The turns from there on. None if they depend on an earlier record, or change one."""

    @abstractmethod
    def landmark(self, place: Place) -> object:
        """Something cheap to get, whose `repr` changes if records before the place are added or removed."""

    @abstractmethod
    def before(self, place: Place) -> Iterator[bytes]:
        """All that is stored before the place, in pieces, for a checksum."""


class Lines(Places):
    """In a file of lines that only grows."""

    def __init__(self, path: str, starts_turn: Callable[[bytes], bool], load: Callable[..., Session | None]) -> None:
        """`load` takes the numbers of a place, and then the notices."""
        self.path, self._starts_turn, self._load = path, starts_turn, load

    def turn_starts(self, low: int, high: int) -> Iterator[int]:
        with open(self.path, "rb") as file:
            for end in range(high, low, -_BLOCK):
                offset, starts = file.seek(max(end - _BLOCK, low, 1) - 1) + len(file.readline(_BLOCK)), []
                while offset < end and (line := file.readline(4 * _BLOCK)):
                    starts += [offset] if self._starts_turn(line) else []
                    offset += len(line)
                yield from reversed(starts)

    def load(self, place: Place, notices: Notices) -> Session | None:
        return self._load(*place, notices)

    def landmark(self, place: Place) -> object:
        with open(self.path, "rb") as file:
            head = file.read(min(place[0], _SAMPLE))
            file.seek(place[0] - len(head))
            return os.fstat(file.fileno()).st_ino, head, file.read(len(head))

    def before(self, place: Place) -> Iterator[bytes]:
        return blocks(self.path, place[0])


def blocks(path: str | os.PathLike[str], end: int) -> Iterator[bytes]:
    with open(path, "rb", 0) as file:
        for offset in range(0, end, _BLOCK):
            yield file.read(min(_BLOCK, end - offset))
