"""Telling, without opening a session, whether it is still as it was indexed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import inf
from stat import S_ISDIR

from xxhash import xxh3_64_hexdigest

from h2go_core import files
from h2go_core.store import Entry, Store


def of(store: Store, entry: Entry, tools: bool) -> str:
    """Changes whenever a session must be indexed again."""
    return f"{_of_side_files(store, entry, tools, inf)}:{entry.stamp}:{store.label(entry)}"


def keeps_side_files(store: Store, entry: Entry, tools: bool, stamp: str) -> bool:
    """Whether those that it had at that stamp are unchanged. Newer ones belong to newer turns."""
    then = stamp.partition(":")[0]
    return not then or _of_side_files(store, entry, tools, int(then.partition(" ")[0])) == then


def _of_side_files(store: Store, entry: Entry, tools: bool, until: float) -> str:
    found = sorted(file for file in _below(store.side_paths(entry, tools)) if file[0] <= until)
    return f"{found[-1][0]} {xxh3_64_hexdigest(ascii(found).encode())}" if found else ""


def _below(paths: Iterable[str]) -> Iterator[tuple[int, int, str]]:
    for path in paths:
        with suppress(OSError):
            status = os.lstat(path)
            if S_ISDIR(status.st_mode):
                yield from _below(entry.path for entry in files.entries(path))
            else:
                yield status.st_mtime_ns, status.st_size, path
