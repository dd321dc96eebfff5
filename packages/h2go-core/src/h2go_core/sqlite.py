"""Opening databases that another program may be using."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from h2go_core.errors import StoreError

PATIENCE = 10.0
"""Seconds to wait for another program's lock."""


@contextmanager
def connect(
    path: Path, mode: Literal["ro", "rw", "rwc"] = "ro", patience: float | None = None
) -> Iterator[sqlite3.Connection]:
    """A connection in autocommit mode. Whatever SQLite raises inside the block becomes a StoreError."""
    try:
        uri = f"{path.absolute().as_uri()}?mode={mode}"
        with closing(sqlite3.connect(uri, timeout=patience or PATIENCE, uri=True, isolation_level=None)) as db:
            yield db
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise StoreError(f"{path} is locked by another program. Nothing was changed; try again.") from error
        raise StoreError(f"Cannot use {path}: {error}. Nothing was changed.") from error


@contextmanager
def transaction(
    path: Path, mode: Literal["rw", "rwc"] = "rw", patience: float | None = None
) -> Iterator[sqlite3.Connection]:
    """One write transaction, which an exception or a kill undoes."""
    with connect(path, mode, patience) as db:
        if db.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            db.execute("PRAGMA synchronous = NORMAL")  # With a write-ahead log, that is as safe from corruption.
        db.execute("BEGIN IMMEDIATE")
        yield db
        db.execute("COMMIT")


def tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
