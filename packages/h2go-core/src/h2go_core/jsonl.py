"""Typed reading of JSON and JSON Lines as JavaScript programs, crashes and editors leave them."""

import os
import re
from collections.abc import Iterable, Iterator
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
BUFFER = 1 << 18
BOM = b"\xef\xbb\xbf"

# An escaped backslash and a whole pair are matched first, so that only a lone half is left for the group.
_SURROGATES = rb"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})"
_FAULTS = (DecodeError, UnicodeError, RecursionError)

encode = Encoder().encode
encode_lines = Encoder().encode_lines


def decode(decoder: Decoder[T], data: bytes | str | Raw) -> T:
    """Decode one value, bearing with a BOM and with half a character. Raises msgspec's DecodeError."""
    try:
        return decoder.decode(data)
    except _FAULTS as fault:
        return _mend(decoder, data, fault)


def _mend(decoder: Decoder[T], data: bytes | str | Raw, fault: Exception) -> T:
    if isinstance(fault, ValidationError):
        raise fault
    text = data if isinstance(data, str) else bytes(data).removeprefix(BOM).decode(errors="replace")
    whole = text.encode(errors="replace")
    if rb"\ud" in whole or rb"\uD" in whole:
        whole = re.sub(_SURROGATES, lambda match: rb"\ufffd" if match[1] else match[0], whole)
    try:
        return decoder.decode(whole)
    except RecursionError:
        raise DecodeError("nested too deeply") from None


def document(decoder: Decoder[T], file: IO[bytes], name: StrPath) -> T:
    """Decode a file that is one JSON value."""
    data = file.read(MAX_RECORD + 1)
    if len(data) > MAX_RECORD:
        raise FormatError(f"{name} is over the limit of {MAX_RECORD >> 20} MiB for one JSON document.")
    try:
        return decode(decoder, data)
    except DecodeError as error:
        raise FormatError(f"{name} cannot be read: {error}.") from None


def records(decoder: Decoder[T], file: IO[bytes], name: StrPath, notices: Notices) -> Iterator[tuple[int, bytes, T]]:
    """Each sound line's number, bytes and value. A damaged line costs only itself, and leaves a notice."""
    for number, line in enumerate(iter(partial(file.readline, MAX_RECORD), b""), 1):
        try:
            try:
                record = decoder.decode(line)
            except _FAULTS as fault:
                record = _mend(decoder, line, fault)
        except DecodeError as error:
            if len(line) == MAX_RECORD:
                raise FormatError(f"{name}:{number} is over the limit of {MAX_RECORD >> 20} MiB a line.") from None
            # A last line without its newline is still being written.
            if line.endswith(b"\n") and line.removeprefix(BOM).strip():
                damaged(notices, name, number, error)
        else:
            yield number, line, record


def damaged(notices: Notices, name: StrPath, number: int | str, cause: object) -> None:
    """Report a line, or a row by its id, that was skipped. Past a hundred notices they are only counted."""
    place = f"{name}:{number}: skipped a damaged record ({cause})"
    notices.add("damaged", place if len(notices) < 100 else f"{name}: skipped another damaged record")


def sound(decoder: Decoder[T], lines: Iterable[bytes]) -> Iterator[T]:
    """The lines that decode, for a look at a file's head or tail, where cut lines are expected."""
    for line in lines:
        try:
            yield decode(decoder, line)
        except DecodeError:
            continue
