"""The text of a session that is searched, and the piece of it that shows why it was found."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import Any

from msgspec import Struct

from h2go_core.model import ToolCall, Turn
from h2go_core.search.words import Term, fold, fold_character
from h2go_core.text import secrets
from h2go_core.text.sanitising import one_line, printable
from h2go_core.text.titles import without_sender

SOURCES = ("prompt", "answer", "tool", "title")
_TURN, _BREAK = "\x1d", "\x1e"
"""Between turns, and between the passages of one."""
_LEAD, _LENGTH = 40, 200
_PIECE = 1 << 18
"""Characters."""
_MOST_PIECES = 16
"""In how many a snippet is looked for."""


class Snippet(Struct, frozen=True):
    source: str
    """One of SOURCES."""
    text: str
    """One printable line."""
    spans: list[tuple[int, int]]
    """Where the terms are in `text`, in order."""
    turn: int | None = None
    """Counted from 1, as `h2go show --turns` does. None for a title."""


class Piece(Struct):
    """Some turns in a row. A long session is indexed in pieces, so that a new turn costs only the last of them."""

    skipped: int
    """How many turns come before it."""
    texts: tuple[str, ...]
    """The passages of each of SOURCES, joined."""


def extract(turns: list[Turn], skipped: int, cut: int | None, title: str, tools: bool) -> Iterator[Piece]:
    """A piece starts after `cut` turns. The last one has the title."""
    rows: list[tuple[str, ...]] = []
    size = 0
    for number, turn in enumerate(turns, skipped):
        if rows and (size > _PIECE or number == cut):
            yield Piece(number - len(rows), (*map(_TURN.join, zip(*rows, strict=True)), ""))
            rows, size = [], 0
        rows.append(_turn_texts(turn, tools))
        size += sum(map(len, rows[-1]))
    columns = map(_TURN.join, zip(*rows or [("", "", "")], strict=True))
    yield Piece(skipped + len(turns) - len(rows), (*columns, _plain(title)))


def _turn_texts(turn: Turn, tools: bool) -> tuple[str, ...]:
    work = _BREAK.join(_plain("\n".join(_call_texts(call))) for call in turn.calls) if tools else ""
    return _plain(without_sender(turn.request)), _plain(turn.answer), work


def _plain(text: str) -> str:
    """Without colour codes, which would run into the word after them, and without the signs that divide passages."""
    text = text.replace(_TURN, " ").replace(_BREAK, " ")
    return printable(text) if "\x1b" in text or "\0" in text else text


def _call_texts(call: ToolCall) -> Iterator[str]:
    yield call.name
    pending: list[Any] = [call.input]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending += reversed(value.values() if isinstance(value, dict) else value)
    if call.result:
        yield call.result.output
    for turn in call.child.turns if call.child else ():
        yield from (text.replace(_BREAK, "\n") for text in _turn_texts(turn, tools=True))


def snippet(pieces: Iterable[Piece], terms: list[Term], masked: bool) -> Snippet | None:
    """From the first passage that holds the most terms."""
    if not (best := _best_passage(pieces, terms)):
        return None
    source, turn, passage = best
    line = one_line(secrets.mask(printable(passage)) if masked else passage)
    found = [_locate(line, term) for term in terms]
    anchors = sorted(start for spans in found for start, _ in spans[:8])
    # With no anchor, the match was inside a credential.
    anchor = max(anchors or [max(line.find(secrets.MASK), 0)], key=lambda at: _count_near(found, at))
    start = 0 if anchor <= 2 * _LEAD else max(line.find(" ", anchor - _LEAD, anchor - _LEAD // 2) + 1, anchor - _LEAD)
    end = start + _LENGTH
    lead = "…" * (start > 0)
    spans: list[tuple[int, int]] = []
    for low, high in sorted(span for spans in found for span in spans if start <= span[0] < end):
        low, high = low - start + len(lead), min(high, end) - start + len(lead)
        if spans and low <= spans[-1][1]:
            low, high = spans[-1][0], max(high, spans.pop()[1])
        spans.append((low, high))
    return Snippet(source, lead + line[start:end] + "…" * (end < len(line)), spans, None if source == "title" else turn)


def _best_passage(pieces: Iterable[Piece], terms: list[Term]) -> tuple[str, int, str] | None:
    best, most = None, 0
    literals = [term.literal for term in terms if term.literal]
    patterns = [re.compile(term.pattern) for term in terms if not term.literal]
    for piece in islice(pieces, _MOST_PIECES):
        best = best or (SOURCES[-1], 0, piece.texts[-1])
        for source, text in zip(SOURCES, piece.texts, strict=True):
            for (turn, passage), (_, folded) in zip(_passages(text), _passages(fold(text)), strict=True):
                held = len([pattern for pattern in patterns if pattern.search(folded)])
                if literals:
                    held += sum(literal in passage.lower() for literal in literals)
                if held > most:
                    best, most = (source, piece.skipped + turn, passage), held
                if held == len(terms):
                    return best
    return best


def _passages(text: str) -> Iterator[tuple[int, str]]:
    return ((turn, passage) for turn, each in enumerate(text.split(_TURN), 1) for passage in each.split(_BREAK))


def _locate(line: str, term: Term) -> list[tuple[int, int]]:
    if term.literal:
        return [match.span() for match in islice(re.finditer(re.escape(term.literal), line, re.IGNORECASE), 200)]
    spans = [match.span() for match in islice(re.finditer(term.pattern, fold(line)), 200)]
    if line.isascii() or not spans:
        return spans
    ends = list(accumulate(map(len, map(fold_character, line))))  # Folding changes lengths.
    return [
        (bisect_right(ends, start), max(bisect_right(ends, end - 1) + 1, bisect_right(ends, end)))
        for start, end in spans
    ]


def _count_near(found: list[list[tuple[int, int]]], anchor: int) -> int:
    return sum(any(anchor <= start < anchor + _LENGTH // 2 for start, _ in spans) for spans in found)
