"""A second try at JSON that did not decode, for faults that need not cost the record."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

from msgspec import DecodeError, Raw, ValidationError, inspect
from msgspec.json import Decoder, encode

T = TypeVar("T")

# An escaped backslash and a whole pair are matched first, so that only a lone half is left for the group.
_SURROGATES = rb"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})"
# In valid JSON an object follows a colon, comma, bracket or space. Anywhere else, it starts a new record.
_RESTART = rb'\{"(?<=[^:,\[\s]..)\w+":'
_RECORD = rb'[\s\0\xef\xbb\xbf]*\{\s*"[\w$]+"\s*:'
_STRING = rb'(?s)"(?:[^"\\]++|\\.)*+"?'

_untyped = Decoder()
_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def decode(decoder: Decoder[T], data: bytes | str | Raw) -> T:
    """Tolerate a BOM, a lone surrogate, a raw line break, half a record left by a crash, and misplaced nulls."""
    text = data if isinstance(data, str) else bytes(data).decode(errors="replace")
    whole = text.strip("\0\ufeff").encode(errors="replace")
    if rb"\ud" in whole or rb"\uD" in whole:
        whole = re.sub(_SURROGATES, lambda match: rb"\ufffd" if match[1] else match[0], whole)
    if b"\t" in whole or b"\n" in whole.rstrip():
        if whole.endswith(b"\r\n"):
            whole = whole.replace(b"\r\n", b"\n")
        whole = re.sub(_STRING, _escaped, whole.rstrip())
    try:
        return _after_crash(decoder, whole)
    except RecursionError:
        raise DecodeError("nested too deeply") from None


def holds_fragment(line: bytes) -> bool:
    """Whether the line has half a record before a whole one."""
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
    except DecodeError:
        if not (data.startswith(b"{") and data[-3:].rstrip().endswith(b"}")):  # A head or tail of a file cuts lines.
            raise
        restarts = [match.start() for match in re.finditer(_RESTART, data)]
        if len(restarts) != 1 or _starts_with_whole_record(data[: restarts[0]]):  # That record would be lost.
            raise
        return _without_nulls(decoder, data[restarts[0] :])


def _starts_with_whole_record(data: bytes) -> bool:
    braces = re.findall(rb"[{}]", re.sub(_STRING, b"", data))
    return 0 in accumulate(1 if brace == b"{" else -1 for brace in braces)


def _without_nulls(decoder: Decoder[T], data: bytes) -> T:
    try:
        return decoder.decode(data)
    except ValidationError:
        value = _untyped.decode(data)
        if not _drop_nulls(value, _type_info(decoder.type)):
            raise
    return decoder.decode(encode(value))


def _drop_nulls(value: Any, expected: inspect.Type) -> bool:
    """Delete the nulls that the type refuses, and say if there were any. A null in a tool's arguments is content."""
    found = False
    for key, kind in _members(value, expected):
        if value[key] is not None:
            found |= _drop_nulls(value[key], kind)
        elif not any(isinstance(one, inspect.AnyType | inspect.RawType | inspect.NoneType) for one in _options(kind)):
            del value[key]
            found = True
    return found


def _members(value: Any, expected: inspect.Type) -> Iterable[tuple[Any, inspect.Type]]:
    """The keys or indexes of `value`, each with its type. A list goes backwards, so that items can be deleted."""
    for kind in _options(expected):
        match kind, value:
            case inspect.CollectionType(), list():
                return [(index, kind.item_type) for index in reversed(range(len(value)))]
            case inspect.DictType(), dict():
                return [(key, kind.value_type) for key in value]
            case inspect.StructType(), dict() if value.get(kind.tag_field, kind.tag) == kind.tag:
                return [(field.encode_name, field.type) for field in kind.fields if field.encode_name in value]
    return ()


def _options(kind: inspect.Type) -> tuple[inspect.Type, ...]:
    return kind.types if isinstance(kind, inspect.UnionType) else (kind,)
