"""The cache: one private SQLite file that can be thrown away at any time."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, Struct, msgpack

from h2go_core import files
from h2go_core.catalog.endings import Bookmark
from h2go_core.errors import StoreError
from h2go_core.search.passages import Piece
from h2go_core.search.words import Term, fold

T = TypeVar("T")
Key = tuple[str, str]
"""A harness and an id."""

VERSION = 6
"""Raise it when the schema, `fold` or `extract` changes."""
_TIMEOUT = 60.0
_COLUMNS = "prompt, answer, tool, title"
_SCHEMA = (
    "CREATE TABLE sessions (number INTEGER PRIMARY KEY AUTOINCREMENT,"
    " harness, id, stamp, title, directory, updated, bookmark, UNIQUE (harness, id))",
    f"CREATE TABLE pieces (number INTEGER PRIMARY KEY AUTOINCREMENT, session, skipped, {_COLUMNS})",
    "CREATE INDEX pieces_in_order ON pieces (session, skipped)",
    f"CREATE VIRTUAL TABLE words USING fts5({_COLUMNS}, content = '', tokenize = 'ascii')",
    f"PRAGMA user_version = {VERSION}",
)
_RANK = "bm25(words, 3, 1, 0.3, 10)"
_LIST = "(SELECT value FROM json_each(?))"


class Document(Struct):
    """A session as it is indexed. An empty one has no pieces, and is kept only so that it is not opened again."""

    key: Key
    stamp: str
    title: str = ""
    directory: str = ""
    updated: float = 0
    pieces: Iterable[Piece] = ()
    bookmark: Bookmark | None = None
    since: Bookmark | None = None
    """The bookmark at which the pieces start, if they are not all. Those before it stay as they are."""


class Match(Struct):
    key: Key
    title: str
    directory: str
    updated: float
    pieces: list[int]
    """Those that hold the most terms first."""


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

    def stamp(self, key: Key) -> str:
        found = self._db.execute("SELECT stamp FROM sessions WHERE (harness, id) = (?, ?)", key).fetchall()
        return str(found[0][0]) if found else ""

    def bookmark(self, key: Key) -> Bookmark | None:
        select = "SELECT bookmark FROM sessions WHERE (harness, id) = (?, ?)"
        found = self._db.execute(select, key).fetchall()
        try:
            return msgpack.decode(found[0][0], type=Bookmark | None) if found else None
        except DecodeError:
            raise sqlite3.DatabaseError("a bookmark is damaged") from None

    def forget(self, keys: Iterable[Key]) -> None:
        with self._db as db:
            db.execute("BEGIN IMMEDIATE")
            for key in keys:
                self._delete(key, 0)
            db.execute("INSERT INTO words (words) VALUES ('optimize')")  # Until a merge, deleted words are only marked.

    def update(self, documents: Iterable[Document]) -> None:
        """One transaction, so that another run sees each session whole."""
        db = self._db
        with db:
            db.execute("BEGIN IMMEDIATE")
            for new in documents:
                if new.since and new.since != self.bookmark(new.key):  # Another run has been quicker.
                    continue
                number = self._delete(new.key, new.since.turns if new.since else 0)
                row = (number, *new.key, new.stamp, _bytes(new.title), _bytes(new.directory), new.updated)
                insert = "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
                number = db.execute(insert, (*row, msgpack.encode(new.bookmark))).lastrowid
                for piece in new.pieces:
                    values = (number, piece.skipped, *map(_bytes, piece.texts))
                    rowid = db.execute("INSERT INTO pieces VALUES (NULL, ?, ?, ?, ?, ?, ?)", values).lastrowid
                    insert = f"INSERT INTO words (rowid, {_COLUMNS}) VALUES (?, ?, ?, ?, ?)"
                    db.execute(insert, (rowid, *map(fold, piece.texts)))

    def hold(self) -> None:
        """From now on, see no other run's changes."""
        self._db.execute("BEGIN")

    def matches(self, terms: list[Term]) -> list[Match]:
        """The sessions that hold every term, each in any of their pieces, best first."""
        scores: dict[int, float] | None = None
        held: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for term in sorted(terms, key=lambda term: not term.words):
            best: dict[int, float] = {}
            for session, piece, score in self._holders(term, scores):
                best[session] = min(score, best.get(session, 0))
                held[session][piece] += 1
            scores = {session: score + (scores[session] if scores else 0) for session, score in best.items()}
        select = "SELECT number, harness, id, title, directory, updated FROM sessions WHERE number IN " + _LIST
        rows = self._db.execute(select, [_list(scores)]).fetchall()
        return [
            Match((harness, id), _text(title), _text(folder), time, [piece for piece, _ in held[number].most_common()])
            for number, harness, id, title, folder, time in sorted(rows, key=lambda r: ((scores or {})[r[0]], -r[5]))
        ]

    def pieces(self, numbers: Iterable[int]) -> Iterator[Piece]:
        for number in numbers:
            select = f"SELECT skipped, {_COLUMNS} FROM pieces WHERE number = ?"
            for skipped, *texts in self._db.execute(select, [number]).fetchall():
                yield Piece(skipped, tuple(map(_text, texts)))

    def _holders(self, term: Term, among: Iterable[int] | None) -> list[tuple[int, int, float]]:
        """The session, number and score of each piece that holds the term. A lower score is better."""
        table, score, conditions = "pieces", "0", {}
        if term.words:
            table, score = "words CROSS JOIN pieces ON number = words.rowid", _RANK
            conditions["words MATCH ?"] = term.expression
        if among is not None:
            conditions[f"session IN {_LIST}"] = _list(among)
        if term.literal:
            text = " || ' ' || ".join(f"pieces.{column}" for column in _COLUMNS.split(", "))
            conditions[f"instr(lower({text}), ?)"] = term.literal
        select = f"SELECT session, number, {score} FROM {table} WHERE {' AND '.join(conditions)}"
        return [] if among == {} else self._db.execute(select, list(conditions.values())).fetchall()

    def _delete(self, key: Key, skipped: int) -> int | None:
        """Delete a session's row, and its pieces after so many turns. Returns the number that it had."""
        db = self._db
        for (session,) in db.execute("SELECT number FROM sessions WHERE (harness, id) = (?, ?)", key).fetchall():
            select = "SELECT number FROM pieces WHERE session = ? AND skipped >= ?"
            for (number,) in db.execute(select, (session, skipped)).fetchall():
                for piece in self.pieces([number]):
                    # A table without content must be told which words the row had.
                    delete = f"INSERT INTO words (words, rowid, {_COLUMNS}) VALUES ('delete', ?, ?, ?, ?, ?)"
                    db.execute(delete, (number, *map(fold, piece.texts)))
                db.execute("DELETE FROM pieces WHERE number = ?", (number,))
            db.execute("DELETE FROM sessions WHERE number = ?", (session,))
            return int(session)
        return None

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


def _list(numbers: Iterable[int] | None) -> str:
    return str(list(numbers or ()))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")
