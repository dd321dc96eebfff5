"""Reading only the head or tail of a file, which is enough to list a session."""

from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from mmap import mmap


def head(file: IO[bytes], length: int) -> bytes:
    file.seek(0)
    return file.read(length)


def tail(file: IO[bytes], size: int, length: int) -> bytes:
    """The last `length` bytes of a file of `size` bytes."""
    file.seek(max(size - length, 0))
    return file.read(length)


def last_lines(file: IO[bytes], size: int, marker: bytes, lengths: Iterable[int]) -> Iterator[bytes]:
    """The lines that hold `marker`, last first, in each longer tail in turn. The first line of a tail may be cut."""
    for length in lengths:
        yield from lines_backwards(tail(file, size, length), marker)
        if length >= size:
            return


def lines_backwards(data: "bytes | mmap", marker: bytes) -> Iterator[bytes]:
    start = len(data)
    while (found := data.rfind(marker, 0, start)) >= 0:
        start, end = data.rfind(b"\n", 0, found) + 1, data.find(b"\n", found)
        yield data[start : None if end < 0 else end + 1]
