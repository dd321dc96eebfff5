"""The cache: one private SQLite file that can be thrown away at any time."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from h2go_core import files
from h2go_core.errors import StoreError
from h2go_core.search.words import Term, fold

T = TypeVar("T")
Key = tuple[str, str]
"""A harness and an id."""

VERSION = 2
"""Raise it when the schema, `fold` or `extract` changes."""
_TIMEOUT = 60.0
_COLUMNS = "prompt, answer, tool, title"
_SCHEMA = (
    "CREATE TABLE sessions (number INTEGER PRIMARY KEY AUTOINCREMENT,"
    " harness, id, stamp, title, directory, updated, UNIQUE (harness, id))",
    f"CREATE TABLE texts (number INTEGER PRIMARY KEY, {_COLUMNS})",
    f"CREATE VIRTUAL TABLE words USING fts5({_COLUMNS}, content = '', tokenize = 'ascii')",
    f"PRAGMA user_version = {VERSION}",
)
_RANK = "bm25(words, 3, 1, 0.3, 10)"


class Document(Struct):
    """A session as it is indexed. An empty one has no texts, and is kept only so that it is not opened again."""

    key: Key
    stamp: str
    title: str = ""
    directory: str = ""
    updated: float = 0
    texts: tuple[str, ...] = ()


class _OtherVersionError(sqlite3.DatabaseError):
    pass


class Index:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.execute("PRAGMA secure_delete = ON")  # The text of a deleted session is overwritten.
        if self._version() == 0:
            with db:
                db.execute("BEGIN IMMEDIATE")
                if self._version() == 0:  # Another run may have been first.
                    for statement in _SCHEMA:
                        db.execute(statement)
        if self._version() != VERSION:
            raise _OtherVersionError("it is of another version")

    def stamps(self) -> dict[Key, str]:
        return {
            (harness, id): stamp for harness, id, stamp in self._db.execute("SELECT harness, id, stamp FROM sessions")
        }

    def update(self, documents: Iterable[Document] = (), forget: Iterable[Key] = ()) -> None:
        """One transaction, so that another run sees each session whole."""
        db = self._db
        with db:
            db.execute("BEGIN IMMEDIATE")
            documents = list(documents)
            for key in (*forget, *(document.key for document in documents)):
                self._delete(key)
            for new in documents:
                row = (*new.key, new.stamp, _bytes(new.title), _bytes(new.directory), new.updated)
                number = db.execute("INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
                if new.texts:
                    db.execute("INSERT INTO texts VALUES (?, ?, ?, ?, ?)", (number, *map(_bytes, new.texts)))
                    insert = f"INSERT INTO words (rowid, {_COLUMNS}) VALUES (?, ?, ?, ?, ?)"
                    db.execute(insert, (number, *map(fold, new.texts)))

    def matches(self, terms: list[Term]) -> list[Document]:
        """The sessions that hold every term, best first, without their texts."""
        conditions: list[tuple[str, object]] = []
        table, order = "sessions", "updated DESC"
        if expression := " ".join(term.expression for term in terms if term.words):
            table, order = "words JOIN sessions ON number = words.rowid", f"{_RANK}, {order}"
            conditions.append(("words MATCH ?", expression))
        text = _COLUMNS.replace(",", " || ' ' ||")
        holds = f"(SELECT instr(lower({text}), ?) FROM texts WHERE texts.number = sessions.number)"
        conditions += [(holds, term.literal) for term in terms if term.literal][:500]  # SQLite takes only so many.
        rows = self._db.execute(
            f"SELECT harness, id, stamp, sessions.title, directory, updated FROM {table}"
            f" WHERE {' AND '.join(condition for condition, _ in conditions)} ORDER BY {order}",
            [value for _, value in conditions],
        )
        return [
            Document((h, id), stamp, _text(title), _text(folder), time) for h, id, stamp, title, folder, time in rows
        ]

    def texts(self, key: Key) -> tuple[str, ...]:
        select = (
            f"SELECT {_COLUMNS} FROM texts WHERE number = (SELECT number FROM sessions WHERE (harness, id) = (?, ?))"
        )
        return tuple(_text(text) for row in self._db.execute(select, key).fetchall() for text in row)

    def _delete(self, key: Key) -> None:
        db = self._db
        for (number,) in db.execute("SELECT number FROM sessions WHERE (harness, id) = (?, ?)", key).fetchall():
            if texts := self.texts(key):
                # A table without content must be told which words the row had.
                delete = f"INSERT INTO words (words, rowid, {_COLUMNS}) VALUES ('delete', ?, ?, ?, ?, ?)"
                db.execute(delete, (number, *map(fold, texts)))
            db.execute("DELETE FROM texts WHERE number = ?", (number,))
            db.execute("DELETE FROM sessions WHERE number = ?", (number,))

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])


def using(path: Path, work: Callable[[Index], T]) -> T:
    """Run `work` on the index at `path`. If that is damaged or of another version, start again with an empty one."""
    attempts = 3  # Another run may replace the same damaged file under us.
    while True:
        inode = None
        try:
            files.make_folder(path.parent)
            if not path.exists():
                path.touch(0o600)
            inode = path.stat().st_ino
            with closing(sqlite3.connect(path, timeout=_TIMEOUT, isolation_level=None)) as db:
                return work(Index(db))
        except (sqlite3.DatabaseError, UnicodeDecodeError, OSError) as error:
            attempts -= 1
            is_intact = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_FULL"))
            if is_intact or not attempts:
                raise StoreError(
                    f"Cannot use the search cache {path}: {error}. It is safe to delete; h2go makes it again."
                ) from error
            if not isinstance(error, OSError):
                _discard(path, inode)


def _discard(path: Path, inode: int | None) -> None:
    with suppress(OSError):
        if path.stat().st_ino == inode:
            path.unlink()


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")
