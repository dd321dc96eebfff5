"""Gathering the files of one session for an archive."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from h2go_core import files, sqlite

_DATABASE = b"SQLite format 3\0"
_JOURNALS = ("-wal", "-shm", "-journal")


def gather(transcript: Path, others: Iterable[Path], scratch: Path) -> dict[str, Path]:
    """As `Store.pack` returns them. Names start at the innermost folder that holds them all, which is kept too."""
    found = [transcript, *sorted(file for other in others for file in _below(other))]
    paths = list(dict.fromkeys(path.parent.resolve() / path.name for path in found))
    databases = {path: scratch / f"{at}.db" for at, path in enumerate(paths) if _is_database(path)}
    journals = {Path(f"{path}{suffix}") for path in databases for suffix in _JOURNALS}
    for path, snapshot in databases.items():  # The file alone may lack the newest changes, or be in the middle of one.
        with sqlite.connect(path) as original, sqlite.connect(snapshot, "rwc") as copy:
            original.backup(copy)
    root = Path(os.path.commonpath([path.parent for path in paths])).parent
    return {path.relative_to(root).as_posix(): databases.get(path, path) for path in paths if path not in journals}


def _below(path: Path) -> Iterator[Path]:
    """A link could bring any file of this machine into the archive, so none is followed."""
    if path.is_symlink() or path.name.startswith(files.DRAFT):
        return
    if path.is_file():
        yield path
    for entry in files.entries(path):
        yield from _below(Path(entry.path))


def _is_database(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(len(_DATABASE)) == _DATABASE
