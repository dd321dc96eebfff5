"""Bounded looks at the two ends of a file, from which lists are made."""

from collections.abc import Iterable, Iterator
from mmap import mmap
from typing import IO


def head(file: IO[bytes], length: int) -> bytes:
    file.seek(0)
    return file.read(length)


def tail(file: IO[bytes], size: int, length: int) -> bytes:
    """`size` is the file's."""
    file.seek(max(size - length, 0))
    return file.read(length)


def last_lines(file: IO[bytes], size: int, marker: bytes, lengths: Iterable[int]) -> Iterator[bytes]:
    """The lines that hold `marker`, last first, in each longer tail in turn. The first line of a tail may be cut."""
    for length in lengths:
        yield from lines_backwards(tail(file, size, length), marker)
        if length >= size:
            return


def lines_backwards(data: bytes | mmap, marker: bytes) -> Iterator[bytes]:
    start = len(data)
    while (found := data.rfind(marker, 0, start)) >= 0:
        start, end = data.rfind(b"\n", 0, found) + 1, data.find(b"\n", found)
        yield data[start : None if end < 0 else end + 1]
