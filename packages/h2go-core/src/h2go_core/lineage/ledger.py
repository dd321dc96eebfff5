"""The private database of copies. It holds ids, paths and hashes, and no conversation text."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from h2go_core import files, sqlite
from h2go_core.errors import StoreError

VERSION = 1
PATIENCE = 120.0
"""Seconds to wait for another run of h2go, which holds the lock while it installs a copy."""

_SCHEMA = (
    "CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT, config TEXT)",
    """CREATE TABLE sessions (
        harness TEXT, id TEXT, family TEXT, location TEXT, stamp TEXT, held BLOB, identities BLOB,
        written BLOB, converted INTEGER, budget INTEGER, batch INTEGER, source_file TEXT,
        PRIMARY KEY (harness, id))""",
    "CREATE INDEX families ON sessions (family)",
    "CREATE INDEX copies ON sessions (batch)",
    f"PRAGMA user_version = {VERSION}",
)


class Record(Struct, frozen=True):
    """A session that was copied, or is a copy. Lists of turns are fingerprints, end to end."""

    harness: str
    id: str
    family: str
    """Shared by all copies of one conversation."""
    location: str
    """Its store, where that was not the usual one."""
    stamp: str
    held: bytes
    """Its turns as its own reader saw them at `stamp`."""
    identities: bytes
    """The same turns as they were where they first happened. Converting a turn can change its fingerprint."""
    written: bytes | None = None
    """The identities that h2go wrote. None for a session that it did not write."""
    converted: int = 0
    """How many turns come before the first that the harness wrote itself."""
    budget: int | None = None
    batch: int | None = None
    source_file: str = ""


class Batch(Struct, frozen=True):
    """What one command wrote: sessions, or the config entries that `config` describes."""

    id: int
    config: str | None
    copies: list[Record]


class Book:
    """The ledger, opened."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def family(self, harness: str, id: str) -> list[Record]:
        return self._records("family = (SELECT family FROM sessions WHERE harness = ? AND id = ?)", harness, id)

    def copies(self, prefix: str) -> list[Record]:
        return self._records("written IS NOT NULL AND substr(id, 1, ?) = ?", len(prefix), prefix)

    def last_batch(self, config_only: bool = False) -> Batch | None:
        row = self._db.execute(
            "SELECT id, config FROM batches WHERE config IS NOT NULL "
            "OR (NOT ? AND EXISTS (SELECT 1 FROM sessions WHERE batch = batches.id)) ORDER BY id DESC",
            (config_only,),
        ).fetchone()
        return Batch(row[0], row[1], self._records("batch = ?", row[0])) if row else None

    def new_batch(self, config: str | None = None) -> int:
        return self._db.execute("INSERT INTO batches (config) VALUES (?)", (config,)).lastrowid or 0

    def describe_batch(self, id: int, config: str) -> int:
        self._db.execute("INSERT OR REPLACE INTO batches VALUES (?, ?)", (id, config))
        return id

    def put(self, record: Record) -> None:
        self._db.execute("INSERT OR REPLACE INTO sessions VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", astuple(record))

    def forget(self, record: Record) -> None:
        self._db.execute("DELETE FROM sessions WHERE harness = ? AND id = ?", (record.harness, record.id))

    def forget_batch(self, batch: Batch) -> None:
        self._db.execute("DELETE FROM batches WHERE id = ?", (batch.id,))

    def families(self) -> dict[tuple[str, str], str]:
        rows = self._db.execute(
            "SELECT harness, id, family FROM sessions "
            "WHERE family IN (SELECT family FROM sessions GROUP BY family HAVING count(*) > 1)"
        )
        return {(harness, id): family for harness, id, family in rows}

    def _records(self, condition: str, *values: object) -> list[Record]:
        rows = self._db.execute(f"SELECT * FROM sessions WHERE {condition} ORDER BY rowid", values)
        return [Record(*row) for row in rows]


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def reading(self) -> Iterator[Book | None]:
        """None while there is no ledger. Creates nothing."""
        if not self.path.exists():
            yield None
            return
        # Not read-only, so that SQLite can roll back what a killed run left.
        with sqlite.connect(self.path, "rw", PATIENCE) as db:
            yield Book(db) if self._version(db) else None

    @contextmanager
    def writing(self) -> Iterator[Book]:
        """One transaction. Other runs wait for it."""
        try:
            files.make_folder(self.path.parent)
            if not self.path.exists():
                self.path.touch(0o600)
        except OSError as error:
            raise StoreError(f"Cannot create {self.path}: {error.strerror}.") from error
        with sqlite.transaction(self.path, "rw", PATIENCE) as db:
            for statement in () if self._version(db) else _SCHEMA:
                db.execute(statement)
            yield Book(db)

    def family(self, harness: str, id: str) -> list[Record]:
        with self.reading() as book:
            return book.family(harness, id) if book else []

    def families(self) -> dict[tuple[str, str], str]:
        """The family of each (harness, id) that has relatives. Empty if the ledger cannot be read."""
        try:
            with self.reading() as book:
                return book.families() if book else {}
        except StoreError:
            return {}

    def remember_config(self, detail: str, batch: int | None = None) -> int:
        """Record a config copy, or replace the record of `batch`. Returns the batch's id."""
        with self.writing() as book:
            return book.new_batch(detail) if batch is None else book.describe_batch(batch, detail)

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise StoreError(f"{self.path} was written by a newer h2go. Upgrade h2go to use it.")
        return version
