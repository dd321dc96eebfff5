"""The private database of copies. It holds ids, paths and hashes, and no conversation text."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import asdict

from h2go_core import files, sqlite
from h2go_core.convert.lineage import parts
from h2go_core.convert.lineage.record import CopiedFile, History, Record
from h2go_core.environment import Environment
from h2go_core.errors import DiskFullError, StoreError

VERSION = 2
TIMEOUT = 120.0
"""Seconds to wait for another run of h2go, which holds the lock while it installs a copy."""

MANY = 20
"""Sessions from which a write-ahead log saves more than starting and ending it costs."""

_SESSIONS = """CREATE TABLE sessions (
    harness TEXT, id TEXT, family TEXT, location TEXT, stamp TEXT, history BLOB, written INTEGER,
    budget INTEGER, batch INTEGER, source_file TEXT, is_pending INTEGER, handed_off REAL, PRIMARY KEY (harness, id))"""
_FILES = "CREATE TABLE files (path TEXT PRIMARY KEY, source TEXT, batch INTEGER)"
_INDEXES = (
    "CREATE INDEX families ON sessions (family)",
    "CREATE INDEX copies ON sessions (batch)",
    "CREATE INDEX pending ON sessions (is_pending) WHERE is_pending",
    f"PRAGMA user_version = {VERSION}",
)
_UPGRADES = {
    0: ("CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT, config TEXT)", _SESSIONS, _FILES, *_INDEXES),
    # Format 1 had a 12-byte hash of each turn's words, which proves too little to be kept.
    1: (
        "ALTER TABLE sessions RENAME TO old",
        _SESSIONS,
        "INSERT INTO sessions SELECT harness, id, family, location, stamp, NULL, length(written) / 12,"
        " budget, batch, source_file, 0, 0 FROM old ORDER BY rowid",
        "DROP TABLE old",
        _FILES,
        *_INDEXES,
    ),
}
"""The statements that bring each earlier format to today's."""
_HISTORY = msgpack.Decoder(History)


class Batch(Struct, frozen=True):
    """What one command wrote: sessions, or the config entries that `config` describes."""

    id: int
    config: str | None
    copies: list[Record]
    files: list[CopiedFile] = []


class Link(Struct, frozen=True):
    """The little of a record that a list needs."""

    family: str
    batch: int
    """0 for a session that h2go did not write."""
    handed_off: float


class Book:
    """The ledger, opened."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, harness: str, id: str) -> Record | None:
        return next(iter(self._records("harness = ? AND id = ?", harness, id)), None)

    def family(self, name: str) -> list[Record]:
        return self._records("family = ?", name)

    def ancestors(self, family: str) -> list[Record]:
        """The sessions of the families that this one was cut from."""
        return [record for name in parts.ancestors(family) for record in self.family(name)]

    def families_from(self, stem: str) -> list[Record]:
        """The sessions of the families whose names start so."""
        return self._records("family BETWEEN ? AND ?", stem, f"{stem}~")

    def copies(self, prefix: str) -> list[Record]:
        return self._records("written IS NOT NULL AND substr(id, 1, ?) = ?", len(prefix), prefix)

    def pending(self) -> list[Record]:
        return self._records("rowid IN (SELECT rowid FROM sessions WHERE is_pending)")

    def settled(self, harness: str) -> list[str]:
        """The ids of its sessions that no run is installing or removing."""
        rows = self._db.execute("SELECT id FROM sessions WHERE harness = ? AND NOT is_pending", [harness])
        return [id for (id,) in rows]

    def batches(self) -> Iterator[Batch]:
        """Newest first."""
        for id, config in self._db.execute("SELECT id, config FROM batches ORDER BY id DESC").fetchall():
            copied = self._db.execute("SELECT path, source FROM files WHERE batch = ?", (id,))
            yield Batch(id, config, self._records("batch = ?", id), [CopiedFile(*row) for row in copied])

    def new_batch(self, config: str | None = None) -> int:
        return self._db.execute("INSERT INTO batches (config) VALUES (?)", (config,)).lastrowid or 0

    def describe_batch(self, id: int, config: str) -> int:
        self._db.execute("INSERT OR REPLACE INTO batches VALUES (?, ?)", (id, config))
        return id

    def put(self, record: Record) -> None:
        row = asdict(record) | {"history": record.history and msgpack.encode(record.history)}
        self._db.execute(f"INSERT OR REPLACE INTO sessions VALUES ({', '.join('?' * len(row))})", list(row.values()))

    def put_file(self, file: CopiedFile, batch: int) -> None:
        self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", (file.path, file.source, batch))

    def forget_file(self, file: CopiedFile) -> None:
        self._db.execute("DELETE FROM files WHERE path = ?", (file.path,))

    def set_pending(self, record: Record, is_pending: bool) -> None:
        self._db.execute("UPDATE sessions SET is_pending = ? WHERE harness = ? AND id = ?", (is_pending, *record.key))

    def confirm(self, record: Record, id: str, stamp: str) -> None:
        """The pending copy is now in its store, under this id."""
        self._db.execute(
            "UPDATE sessions SET id = ?, stamp = ?, is_pending = 0 WHERE harness = ? AND id = ?",
            (id, stamp, *record.key),
        )

    def forget(self, record: Record) -> None:
        self._db.execute("DELETE FROM sessions WHERE harness = ? AND id = ?", record.key)

    def forget_batch(self, batch: Batch) -> None:
        self._db.execute("DELETE FROM batches WHERE id = ?", (batch.id,))

    def families(self) -> dict[tuple[str, str], str]:
        rows = self._db.execute(
            "SELECT harness, id, family FROM sessions "
            "WHERE family IN (SELECT family FROM sessions GROUP BY family HAVING count(*) > 1)"
        )
        return {(harness, id): family for harness, id, family in rows}

    def links(self) -> dict[tuple[str, str], Link]:
        rows = self._db.execute("SELECT harness, id, family, coalesce(batch, 0), handed_off FROM sessions")
        return {(harness, id): Link(*link) for harness, id, *link in rows}

    def check(self) -> None:
        """Read all of it."""
        (verdict,) = self._db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))
        self._records("1")

    def _records(self, condition: str, *values: object) -> list[Record]:
        rows = self._db.execute(f"SELECT * FROM sessions WHERE {condition} ORDER BY rowid", values)
        try:
            return [Record(*row[:5], row[5] and _HISTORY.decode(row[5]), *row[6:]) for row in rows]  # type: ignore[call-arg]
        except (DecodeError, TypeError) as error:
            raise sqlite3.DatabaseError(f"a record is damaged ({error})") from None


class Ledger:
    def __init__(self, environment: Environment) -> None:
        self.path = environment.own_folder("data") / "ledger.db"

    @contextmanager
    def reading(self) -> Iterator[Book]:
        """Changes nothing. A missing ledger reads as an empty one, and an earlier format as today's."""
        with ExitStack() as stack:
            db = stack.enter_context(sqlite.connect(self.path, timeout=TIMEOUT)) if os.path.exists(self.path) else None
            if db and self._version(db) == VERSION:
                yield Book(db)
                return
            scratch = stack.enter_context(closing(sqlite3.connect(":memory:")))
            if db:
                db.backup(scratch)
            yield self._upgraded(scratch)

    @contextmanager
    def writing(self) -> Iterator[Book]:
        """One transaction."""
        self._create(self.path)
        with sqlite.transaction(self.path, timeout=TIMEOUT) as db:
            yield self._upgraded(db)

    @contextmanager
    def batch(self, sessions: int) -> Iterator[None]:
        """So many sessions are about to be written or removed. Their commits then need not each wait for the disk.

        They go to a write-ahead log, which a kill leaves whole, and which this connection keeps from being folded in
        after each. Afterwards the ledger is one plain file again, unless another run still has it open.
        """
        with ExitStack() as stack:
            with suppress(StoreError, sqlite3.Error):  # Without the log it is only slower.
                if sessions >= MANY:
                    self._create(self.path)
                    self._version(db := stack.enter_context(sqlite.connect(self.path, "rw", TIMEOUT)))
                    stack.callback(_end_log, db)
                    db.execute("PRAGMA journal_mode = WAL")
                    self._version(db)  # The first read joins the log.
            stack.enter_context(sqlite.keeping(self.path))
            yield

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other runs from installing or removing copies, over several transactions. A kill releases it."""
        path = self.path.with_suffix(".lock")
        self._create(path)
        with sqlite.connect(path, "rw", TIMEOUT) as db:  # SQLite's lock works on every system, and is loaded already.
            db.execute("PRAGMA journal_mode = OFF")
            db.execute("BEGIN IMMEDIATE")
            yield

    def families(self) -> dict[tuple[str, str], str]:
        """The family of each (harness, id) that has relatives. Empty if the ledger cannot be read."""
        try:
            with self.reading() as book:
                return book.families()
        except StoreError:
            return {}

    def problems(self) -> list[str]:
        try:
            with self.reading() as book:
                book.check()
        except StoreError as error:
            advice = "Moving the file away loses no session, but h2go then forgets which are copies."
            return [f"{error} Until that is mended, new copies cannot be undone or returned from exactly. {advice}"]
        return []

    def remember_config(self, detail: str, batch: int | None = None) -> int:
        """Record a config copy, or replace the record of `batch`. Returns the batch's id."""
        with self.writing() as book:
            return book.new_batch(detail) if batch is None else book.describe_batch(batch, detail)

    def _create(self, path: Path) -> None:
        try:
            if not path.exists():
                files.make_folder(path.parent)
                path.touch(0o600)
        except OSError as error:
            kind = DiskFullError if error.errno in (errno.ENOSPC, errno.EDQUOT) else StoreError
            raise kind(f"Cannot create {path}: {error.strerror}.") from error

    def _upgraded(self, db: sqlite3.Connection) -> Book:
        for statement in _UPGRADES.get(self._version(db), ()):
            db.execute(statement)
        return Book(db)

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise StoreError(f"{self.path} was written by a newer h2go. Upgrade h2go to use it.")
        return version


def _end_log(db: sqlite3.Connection) -> None:
    with suppress(sqlite3.Error):
        db.execute("PRAGMA busy_timeout = 0")
        db.execute("PRAGMA journal_mode = DELETE")
