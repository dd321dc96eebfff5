"""A second try at JSON that did not decode, for faults that need not cost the record."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

from msgspec import DecodeError, Raw, ValidationError
from msgspec.json import Decoder, encode

T = TypeVar("T")

MAX_NULL_FIELDS = 32
"""Different fields of one record that may be null. Each costs a pass."""

# An escaped backslash and a whole pair are matched first, so that only a lone half is left for the group.
_SURROGATES = rb"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})"
# In sound JSON, an object starts only after one of these characters.
_RESTART = rb'\{"(?<=[^:,\[\s]..)\w+":'
_RECORD = rb'[\s\0\xef\xbb\xbf]*\{\s*"[\w$]+"\s*:'
_STRING = rb'(?s)"(?:[^"\\]++|\\.)*+"?'

_any = Decoder()


def decode(decoder: Decoder[T], data: bytes | str | Raw) -> T:
    """Bear with a BOM, half a character, a raw line break, what a crash left before a record, and a needless null."""
    text = data if isinstance(data, str) else bytes(data).decode(errors="replace")
    whole = text.strip("\0\ufeff").encode(errors="replace")
    if rb"\ud" in whole or rb"\uD" in whole:
        whole = re.sub(_SURROGATES, lambda match: rb"\ufffd" if match[1] else match[0], whole)
    if b"\t" in whole or b"\n" in whole.rstrip():
        whole = re.sub(
            _STRING, _escaped, (whole.replace(b"\r\n", b"\n") if whole.endswith(b"\r\n") else whole).rstrip()
        )
    try:
        return _after_crash(decoder, whole)
    except RecursionError:
        raise DecodeError("nested too deeply") from None


def holds_fragment(line: bytes) -> bool:
    """Whether a line that decoded did so only by passing over half a record."""
    return line.startswith(b"{") and re.search(_RESTART, line) is not None


def rejoined(
    first: tuple[int, bytes], rest: Iterator[tuple[int, bytes]], most_lines: int, most_bytes: int
) -> Iterator[tuple[int, bytes]]:
    """A numbered line, joined with the next ones if a raw line break in a string split its record.

    A record that was only cut short comes out as it is, and so do the lines that had to be read to tell.
    """
    following: tuple[int, bytes] | None = first
    while following:
        (number, line), following = following, None
        pieces, size = [line], len(line)
        is_open = _has_odd_quotes(line) and re.match(_RECORD, line) is not None and not holds_fragment(line)
        while is_open and len(pieces) < most_lines and size < most_bytes and (following := next(rest, None)):
            if re.match(_RECORD, following[1]):  # A string cannot hold these quotes unescaped.
                break
            line, following = following[1], None
            pieces.append(line)
            size, is_open = size + len(line), not _has_odd_quotes(line)
        yield from enumerate(pieces if is_open else [b"".join(pieces)], number)


def _has_odd_quotes(line: bytes) -> bool:
    return (line.count(b'"') - line.replace(b"\\\\", b"").count(b'\\"')) % 2 == 1


def _escaped(string: re.Match[bytes]) -> bytes:
    return string[0].replace(b"\n", rb"\n").replace(b"\r", rb"\r").replace(b"\t", rb"\t")


def _after_crash(decoder: Decoder[T], data: bytes) -> T:
    """An agent that died within a record appends to that half-written line when it is resumed."""
    try:
        return _without_nulls(decoder, data)
    except ValidationError:
        raise
    except DecodeError as error:
        if not (data.startswith(b"{") and data[-3:].rstrip().endswith(b"}")):  # As at the edges of a list's windows.
            raise
        restarts = [match.start() for match in re.finditer(_RESTART, data)]
        if len(restarts) != 1 or "trailing characters" in str(error):  # More than half a record would be lost.
            raise
        return _without_nulls(decoder, data[restarts[0] :])


def _without_nulls(decoder: Decoder[T], data: bytes) -> T:
    """Only where the type refuses one: a null among a tool's arguments is content."""
    for _ in range(MAX_NULL_FIELDS):
        try:
            return decoder.decode(data)
        except ValidationError as error:
            if not (place := str(error).partition("got `null` - at `$")[2]):
                raise
            data = encode(_pruned(_any.decode(data), re.findall(r"(?<=\.)[\w$]+|\[.*?\]", place)))
    return decoder.decode(data)


def _pruned(value: Any, path: list[str]) -> Any:
    """Drop the nulls at a path as msgspec spells it. An index stands for all items."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(value, list):
        return [_pruned(item, rest) for item in value if rest or item is not None]
    if isinstance(value, dict):
        for key in list(value) if step[0] == "[" else value.keys() & {step}:
            value[key] = _pruned(value[key], rest)
            if not rest and value[key] is None:
                del value[key]
    return value
