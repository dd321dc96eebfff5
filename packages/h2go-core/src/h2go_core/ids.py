"""Fresh ids, and the test that an id from a file must pass before it names a path or enters a command."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import count

_SAFE = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-"


def uuid() -> str:
    from uuid import uuid4  # Only writing needs it, and it would add 2 ms to every list.

    return str(uuid4())


def uuids() -> Iterator[str]:
    """Distinct UUIDs for the records of one file: a random stem and a counter."""
    stem = uuid()[:28]
    return (f"{stem}{number:08x}" for number in count())


def is_safe(id: str) -> bool:
    return 0 < len(id) <= 200 and id[0] not in ".-" and not id.strip(_SAFE)


def shorten(id: str, least: int, known: Sequence[str]) -> str:
    """The shortest start of the id, of at least `least` characters, that no other of the sorted `known` ids has."""
    before, after = bisect_left(known, id), bisect_right(known, id)
    neighbours = [*known[max(before - 1, 0) : before], *known[after : after + 1]]
    return id[: max([least, *(len(os.path.commonprefix([id, other])) + 1 for other in neighbours)])]  # noqa: RUF071
