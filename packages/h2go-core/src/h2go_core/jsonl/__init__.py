"""Typed reading of JSON and JSON Lines as JavaScript programs, crashes and editors leave them."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, TypeVar

from msgspec import DecodeError, Raw, ValidationError
from msgspec.json import Decoder, Encoder

from h2go_core.errors import FormatError
from h2go_core.notices import Notices

T = TypeVar("T")
StrPath = str | os.PathLike[str]

MAX_RECORD = 512 << 20
"""Bytes in one line, or in a file that is one JSON document."""
MAX_JUNK = 100_000
"""After this many unreadable lines in a row, a file is refused as not being a session."""
BUFFER = 1 << 18
BOM = b"\xef\xbb\xbf"

_DECODE_ERRORS = (DecodeError, UnicodeError, RecursionError)

encode = Encoder().encode
encode_lines = Encoder().encode_lines


def string(text: str) -> Raw:
    """A long text as JSON. `encode` would leave a UTF-8 twin on the text for life: a fifth more memory in all."""
    return Raw(encode(text if text.isascii() else "".join((text, ""))))


def decode(decoder: Decoder[T], data: bytes | str | Raw) -> T:
    """Decode one value, repairing it if `recovery` can. Raises msgspec's DecodeError."""
    try:
        return decoder.decode(data)
    except ValidationError:
        if b"null" not in (data.encode(errors="replace") if isinstance(data, str) else bytes(data)):
            raise
    except _DECODE_ERRORS:
        pass
    from h2go_core.jsonl import recovery

    return recovery.decode(decoder, data)


def document(decoder: Decoder[T], file: IO[bytes], name: StrPath) -> T:
    """Decode a file that is one JSON value."""
    data = file.read(MAX_RECORD + 1)
    if len(data) > MAX_RECORD:
        raise FormatError(f"{name} is over the limit of {MAX_RECORD >> 20} MiB for one JSON document.")
    try:
        return decode(decoder, data)
    except DecodeError as error:
        raise FormatError(f"{name} cannot be read: {error}.") from None


def records(
    decoder: Decoder[T], file: IO[bytes], name: StrPath, notices: Notices, retry: Callable[[bytes], T] | None = None
) -> Iterator[tuple[int, bytes, T]]:
    """Each readable line's number, bytes and value. A damaged line costs only itself, and leaves a notice.

    A record with raw line breaks in a string is joined up, and has the number of its first line.
    `retry` takes the place of `decode` for a line that the decoder refuses, such as one in an older layout.
    """
    last_read, lines = 0, enumerate(iter(partial(file.readline, MAX_RECORD), b""), 1)
    for number, line in lines:
        try:
            record = decoder.decode(line)
        except _DECODE_ERRORS:
            pass
        else:
            last_read = number
            yield number, line, record
            continue
        from h2go_core.jsonl import recovery

        for start, whole in recovery.rejoined((number, line), lines, MAX_JUNK, MAX_RECORD):
            if len(whole) >= MAX_RECORD:
                raise FormatError(f"{name}:{start} is over the limit of {MAX_RECORD >> 20} MiB a line.")
            if start - last_read > MAX_JUNK:
                raise FormatError(f"{name} is not a session: {MAX_JUNK:,} lines in a row cannot be read.")
            if (salvaged := _salvage(retry or partial(decode, decoder), whole, name, start, notices)) is not None:
                last_read = start
                yield start, whole, salvaged


def _salvage(retry: Callable[[bytes], T], line: bytes, name: StrPath, number: int, notices: Notices) -> T | None:
    from h2go_core.jsonl import recovery

    if not line.removeprefix(BOM).strip():
        return None
    try:
        record = retry(line)
    except DecodeError as error:
        damaged(notices, name, number, error if line.endswith(b"\n") else "it is cut off, or still being written")
        return None
    if recovery.holds_fragment(line):
        damaged(notices, name, number, "it breaks off where the next one starts")
    return record


def damaged(notices: Notices, name: StrPath, number: int | str, cause: object) -> None:
    """Report a line, or a row by its id, that was skipped. Past a hundred notices they are only counted."""
    message = f"{name}:{number}: skipped a damaged record ({cause})"
    notices.damaged_record = notices.damaged_record or message
    notices.add("damaged", message if len(notices) < 100 else f"{name}: skipped another damaged record")


def decodable(decoder: Decoder[T], lines: Iterable[bytes]) -> Iterator[T]:
    """The lines that decode, for a look at a file's head or tail, where cut lines are expected."""
    for line in lines:
        try:
            yield decode(decoder, line)
        except DecodeError:
            continue
