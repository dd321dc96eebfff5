"""A fork must know which records make up each turn of its base, which a reader found out a moment earlier."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from h2go_core.model import Session

T = TypeVar("T")

_kept: ContextVar[tuple[str, dict[tuple[Path, int, int], object]] | None] = ContextVar("readings", default=None)


@contextmanager
def keeping(harness: str) -> Iterator[None]:
    """One copy for this harness is being made, in this thread."""
    outer = _kept.set((harness, {}))
    try:
        yield
    finally:
        _kept.reset(outer)


def keep(path: Path, reader: object, session: Session) -> Session:
    """Returns the session that the reader made of the whole file."""
    if (kept := _kept.get()) and kept[0] == session.harness:
        kept[1][_version(path)] = reader
    return session


def recall(path: Path, kind: type[T]) -> T | None:
    """None if the file was not read, or has changed since."""
    found = (kept := _kept.get()) and kept[1].get(_version(path))
    return found if isinstance(found, kind) else None


def _version(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path, status.st_mtime_ns, status.st_size
