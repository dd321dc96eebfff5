"""Saving and loading h2go's own small records, and finding the newest lines of a kind in a transcript."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_core import files, jsonl
from h2go_core.jsonl import ends

T = TypeVar("T")


def save(path: Path, record: Struct) -> None:
    with files.publish(path) as file:
        file.write(jsonl.encode(record))


def load(path: Path, kind: type[T]) -> T | None:
    try:
        return jsonl.decode(Decoder(kind), path.read_bytes())
    except (OSError, DecodeError):
        return None


def newest_first(path: str, marker: bytes, kind: type[T]) -> Iterator[T]:
    """The records of a JSON Lines file whose line holds `marker`, from the end backwards."""
    decoder = Decoder(kind)
    with (
        suppress(OSError, ValueError),  # An empty file cannot be mapped.
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        yield from jsonl.decodable(decoder, ends.lines_backwards(data, marker))
