"""The earlier part of a conversation in a given number of bytes, made without a model. The dialogue comes first."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from h2go_core import ids
from h2go_core.jsonl import encode
from h2go_core.model import Session, Turn
from h2go_core.prepare import outline
from h2go_core.prepare.outline import Lines, Order
from h2go_core.transcript import ranges

MAX_MESSAGE = 40_000
"""Bytes of one prompt or answer, until all the others are in. Never more than 40% of the room."""
MAX_PASTE = 4_000
"""Bytes of one prompt, until all the other prompts are in. A longer one is mostly pasted material."""
MAX_SUMMARY = 20_000
MAX_FILES = 4_000
MAX_REPORT = 2_000
MAX_OUTPUT = 600
MIN_REPEAT = 200
"""A line of this many characters is written only the first time."""

_OPENING = "Digest of the earlier part of this conversation, which is too long to repeat."
_GAPS = 170
"""Bytes for the sentences that say what is missing, without their commands."""


class Digest:
    """Takes lines in order of their worth, each kind newest first, and writes them in the order they happened."""

    def __init__(
        self, session: Session, turns: list[Turn], numbers: Sequence[int], room: int, reference: str | None = None
    ) -> None:
        """`turns` are those of `session` that the model will not see. `numbers` are theirs in `h2go show`."""
        self._turns, self._numbers, self._directory = turns, numbers, session.directory
        is_named = ids.is_safe(session.harness) and ids.is_safe(session.id)
        reference = reference or (f"{session.harness}:{session.id}" if is_named else "")
        self._show = f"h2go show {reference} --turns" if reference else ""
        self._opening = [_OPENING]
        if self._show:
            self._opening.append(f"To read turns A to B whole, run: {self._show} A:B (--full adds tool output)")
        self._chosen: dict[int, dict[Order, str]] = {}
        self._long_lines: dict[str, int] = {}
        self._files: list[str] = []
        self._room = room - sum(map(_size, self._opening)) - _GAPS - 2 * len(self._show)
        is_complete = self._add_dialogue() & self._add_work()
        self.spare = self._room if is_complete else 0
        """The bytes that are left for old output."""

    def text(self) -> str:
        self._add(outline.outputs, MAX_OUTPUT, once=True)
        sections = ["\n".join(self._opening), *self._sections()]
        if self._files:
            sections.append("\n".join(["=== Files changed, newest first ===", *self._files]))
        return "\n\n".join([*sections, ""])

    def _add_dialogue(self) -> bool:
        longest, newest = min(MAX_MESSAGE, self._room * 2 // 5), len(self._turns) - 1
        first = next((at for at, turn in enumerate(self._turns) if turn.request), 0)
        prompts, answers = _remembered(outline.prompts), _remembered(outline.answers)
        self._add(prompts, longest, [first, newest])
        for at in reversed(range(len(self._turns))):
            if summary := next(outline.summaries(self._turns[at]), None):
                self._take(at, summary[0], _clip(summary[1], min(MAX_SUMMARY, self._room // 6)))
                break
        if (last := self._add(prompts, min(MAX_PASTE, longest))) is not None:
            self._say_missing("Missing here:", min(first + 1, last), last)
            self._say_missing("The answers are missing for", 0, newest)
            return False
        self._add(prompts, longest)
        if (last := self._add(answers, longest)) is not None:
            self._say_missing("The answers are missing for", 0, last)
            return False
        self._add(prompts, None)
        self._add(answers, None)
        return True

    def _add_work(self) -> bool:
        self._add_files()
        if (last := self._add(partial(outline.calls, directory=self._directory), None)) is not None:
            self._opening.append(f"Older tool calls, up to turn {self._numbers[last]}, are not listed.")
            self._room = 0
            return False
        return self._add(outline.reports, MAX_REPORT) is None and self._add(outline.remarks, MAX_REPORT) is None

    def _add_files(self) -> None:
        room, seen = min(MAX_FILES, self._room // 8) - 50, set()
        for path in (path for turn in reversed(self._turns) for path in outline.changed_files(turn, self._directory)):
            if path not in seen:
                seen.add(path)
                if (room := room - _size(path)) < 0:
                    break
                self._room -= _size(path) + (0 if self._files else 50)
                self._files.append(path)

    def _add(
        self, lines: Callable[[Turn], Lines], cap: int | None, among: Iterable[int] = (), once: bool = False
    ) -> int | None:
        """Take these lines of each turn, cut to `cap` bytes. Returns the turn at which the room ran out, if it did.

        `among` has the indexes of the turns, if not all. With `once`, a line that repeats is left out.
        """
        seen: set[str] = set()
        for at in among or reversed(range(len(self._turns))):
            for order, line in lines(self._turns[at]):
                line = line if cap is None else _clip(line, cap)
                if line not in seen and not self._take(at, order, line):
                    return at
                if once:
                    seen.add(line)
        return None

    def _take(self, at: int, order: Order, line: str) -> bool:
        """Put a line in, or in place of a shorter form of itself. False if there is no room."""
        old = self._chosen.get(at, {}).get(order, "")
        if len(line) <= len(old):
            return True
        cost = self._cost(line, self._long_lines.get(line, 0))
        cost -= self._cost(old, self._long_lines.get(old, 1) - 1) if old else 0
        cost += 0 if at in self._chosen else _size(_heading(self._numbers[at])) + 2
        if cost > self._room:
            return False
        self._room -= cost
        self._chosen.setdefault(at, {})[order] = line
        for text, change in ((line, 1), (old, -1)):
            if len(text) >= MIN_REPEAT:
                self._long_lines[text] = self._long_lines.get(text, 0) + change
        return True

    def _cost(self, line: str, other_copies: int) -> int:
        return _size(_repeat(line, self._numbers[-1]) if other_copies else line)

    def _say_missing(self, start: str, first: int, last: int) -> None:
        first, last = self._numbers[first], self._numbers[last]
        command = f" Run: {self._show} {first}:{last}" if self._show else ""
        self._opening.append(f"{start} {ranges.describe(first, last)}.{command}")

    def _sections(self) -> Iterator[str]:
        first_seen: dict[str, int] = {}
        for at, chosen in sorted(self._chosen.items()):
            number = self._numbers[at]
            lines = [_heading(number)]
            for line, run in groupby(line for _, line in sorted(chosen.items())):
                text = _repeat(line, first_seen[line]) if line in first_seen else line
                times = len(list(run))
                lines.append(min(f"{text} ({times} times)", "\n".join([text] * times), key=len))
                if len(line) >= MIN_REPEAT:
                    first_seen.setdefault(line, number)
            yield "\n".join(lines)


def _remembered(lines: Callable[[Turn], Lines]) -> Callable[[Turn], Lines]:
    """The dialogue is gone through several times, and finding it in a turn of many steps is slow."""
    found: dict[int, list[tuple[Order, str]]] = {}

    def remembered(turn: Turn) -> Lines:
        if id(turn) not in found:
            found[id(turn)] = list(lines(turn))
        return iter(found[id(turn)])

    return remembered


def _heading(number: int) -> str:
    return f"=== Turn {number} ==="


def _repeat(line: str, number: int) -> str:
    return f"{line[:60].rstrip()}… (the same as in turn {number})"


def _size(line: str) -> int:
    """Bytes of JSON. The two quotes stand for the line break that follows."""
    return len(encode(line))


def _clip(text: str, room: int) -> str:
    """The text, or its start and end, in `room` bytes of JSON."""
    clipped, length = text, min(len(text), room)
    while clipped and (len(clipped) > room or _size(clipped) > room):
        length = length * 9 // 10
        half = length // 2
        clipped = f"{text[:half]} [… {len(text) - 2 * half:,} characters cut …] {text[-half:]}" if half > 0 else ""
    return clipped
