"""Opening databases that another program may be using."""

import os
import sqlite3
import time
from _thread import get_ident
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from h2go_core.errors import DiskFullError, LockedError, StoreError

TIMEOUT = 10.0
"""Seconds to wait for another program's lock."""

_still_locked: dict[Path, float] = {}
"""When each database last proved locked. One command may open it many times, and should wait for it only once."""
_kept: dict[tuple[int, Path], dict[tuple[str, float, int], sqlite3.Connection]] = {}
"""By thread and database, the idle connections that `keeping` holds: one for each URI, time limit and inode."""


@contextmanager
def connect(
    path: Path, mode: Literal["look", "ro", "rw", "rwc"] = "ro", timeout: float | None = None
) -> Iterator[sqlite3.Connection]:
    """A connection in autocommit mode. Whatever SQLite raises inside the block becomes a StoreError.

    "look" is for a store that h2go must never change. Unlike "ro", it rolls nothing back and leaves no empty log.
    """
    if mode == "ro" and os.path.exists(f"{path}-journal"):
        mode = "rw"  # A killed writer left it, and SQLite reads nothing until it has rolled that back.
    timeout = timeout or TIMEOUT
    if path in _still_locked and time.monotonic() - _still_locked[path] < timeout:
        timeout /= 100
    try:
        uri = f"{_uri(path)}?mode={_to_look(path) if mode == 'look' else mode}"
        with _opened(path, uri, timeout) as db:
            yield db
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith("SQLITE_BUSY"):
            _still_locked[path] = time.monotonic()
            raise LockedError(f"{path} is locked by another program. Try again.") from error
        kind = DiskFullError if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE") else StoreError
        raise kind(f"Cannot use {path}: {error}.") from error


@contextmanager
def transaction(
    path: Path, mode: Literal["rw", "rwc"] = "rw", timeout: float | None = None, foreign_keys: bool = False
) -> Iterator[sqlite3.Connection]:
    """One write transaction, which an exception or a kill undoes."""
    with connect(path, mode, timeout) as db:
        if db.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            db.execute("PRAGMA synchronous = NORMAL")  # With a write-ahead log, that is as safe from corruption.
        if db.execute("PRAGMA foreign_keys").fetchone() != (foreign_keys,):  # Setting it drops all compiled statements.
            db.execute(f"PRAGMA foreign_keys = {foreign_keys}")
        db.execute("BEGIN IMMEDIATE")
        yield db
        db.execute("COMMIT")


@contextmanager
def keeping(path: Path) -> Iterator[None]:
    """This thread is about to use the database many times. Its connections stay open, outside any transaction.

    Each new one would parse the schema again, and closing the last one waits for the disk. Do not open the file
    in any other way meanwhile: on POSIX, closing that would take away SQLite's locks.
    """
    key, own = (get_ident(), path), dict[tuple[str, float, int], sqlite3.Connection]()
    try:
        _kept.setdefault(key, own)
        yield
    finally:
        if _kept.get(key) is own:
            del _kept[key]
        for _, db in sorted(own.items()):  # "ro" sorts first. Only a writer that closes last folds in the log.
            db.close()


@contextmanager
def _opened(path: Path, uri: str, timeout: float) -> Iterator[sqlite3.Connection]:
    idle, inode = _kept.get((get_ident(), path)), 0
    if idle is not None:
        with suppress(OSError):
            inode = os.stat(path).st_ino
    db = idle.pop((uri, timeout, inode), None) if idle else None
    db = db or sqlite3.connect(uri, timeout=timeout, uri=True, isolation_level=None)
    is_kept = False
    try:
        yield db
        if inode and idle is not None and idle is _kept.get((get_ident(), path)):
            db.rollback()
            is_kept = idle.setdefault((uri, timeout, inode), db) is db
    finally:
        if not is_kept:
            db.close()


def _to_look(path: Path) -> str:
    """A database that keeps a write-ahead log has none only while no program has it open."""
    if not os.path.exists(f"{path}-wal"):
        with suppress(OSError), open(path, "rb") as file:
            if file.read(19)[18:] == b"\2":
                return "ro&immutable=1"
    return "ro"


def _uri(path: Path) -> str:
    """SQLite refuses a host, so a network path's server goes in the path: `file:////server/share`."""
    uri = path.absolute().as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
