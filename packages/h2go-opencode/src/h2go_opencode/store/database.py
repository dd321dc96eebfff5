"""Reading `opencode.db`. It may hold tens of GB, so every query goes through an index."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from h2go_core import jsonl, sqlite
from h2go_core.errors import FormatError
from h2go_core.store import Entry
from h2go_core.transcript import markers
from h2go_opencode.codec.records import Info, Record, Revert, SessionMetadata, Source

SESSIONS = {1: "session", 2: "session_v2"}
"""The table of sessions, by major version. A database that 2.x has upgraded has both."""
MESSAGES = {1: "message", 2: "session_message"}
UNPACKED = "unpacked.db"
"""The name of a scratch database with the rows of an archive."""

_reverts, _metadata = Decoder(Revert), Decoder(SessionMetadata)
_NEW_CHAT = f"""instr(s.metadata, '"harness":"{markers.NEW_CHAT}"')"""
_SCRIPTED = {
    # `opencode run` forbids the tools that ask the user, and its last message still answers its first.
    1: (
        {"permission", "metadata"},
        f"(instr(s.permission, 'plan_exit') OR {_NEW_CHAT}) AND instr("
        "(SELECT id || data FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1), "
        "(SELECT id FROM message WHERE session_id = s.id ORDER BY time_created, id LIMIT 1))",
    ),
    # `opencode run` picks no agent, and leaves out a field that the interfaces send with each prompt.
    2: (
        {"agent", "metadata"},
        "s.agent IS NULL AND s.version LIKE '2.%' AND NOT instr((SELECT data FROM session_message "
        "WHERE session_id = s.id AND type = 'user' ORDER BY seq DESC LIMIT 1), '\"agents\":')",
    ),
}
"""By major version: the columns that it takes, and SQL for whether only `opencode run` has used the session."""


class SessionRow(Struct, gc=False):
    """A session's row, with what the indexes tell of its messages."""

    version: int
    entry: Entry
    info: Info
    newest: float
    """The time of its newest message in epoch milliseconds; 0 if it has none."""
    is_scripted: bool
    has_stale_twin: bool = False
    """Whether the other version's tables hold the same session without its newest messages."""

    def is_ahead_of(self, other: "SessionRow") -> bool:
        return self.newest / 1000 > other.entry.written


class Database(Source):
    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self.db, self.name, self.tables = db, str(path), sqlite.tables(db)
        db.text_factory = lambda data: data.decode(errors="replace")
        self.versions = [v for v in SESSIONS if {SESSIONS[v], MESSAGES[v]} <= self.tables]
        # A database without tables, or with only this one, is one that OpenCode is creating.
        if not self.versions and self.tables - {"migration"}:
            found = ", ".join(sorted(self.tables, key=lambda name: ("session" not in name, name))[:8])
            raise FormatError(f"{path} has an unknown layout (with tables such as {found}). A newer h2go may know it.")

    def columns(self, table: str) -> set[str]:
        return {row[1] for row in self.db.execute(f"PRAGMA table_info({table})")}

    def sessions(self, prefix: str = "", under: str | None = None) -> dict[str, SessionRow]:
        """The top-level sessions, by id."""
        where, values = "s.parent_id IS NULL", []
        if prefix:
            where, values = f"+{where} AND s.id >= ? AND s.id < ?", [prefix, f"{prefix}\x7f"]
        elif under:
            where, values = f"{where} AND instr(lower(s.directory), lower(?))", [os.path.basename(under)]
        return self._sessions(where, values)

    def session(self, id: str) -> SessionRow | None:
        return self._sessions("s.id = ?", [id]).get(id)

    def field(self, head: SessionRow, column: str) -> Any:
        """A column of the session's row; None in a version from before that column."""
        if column not in self._session_columns[head.version]:
            return None
        query = f"SELECT {column} FROM {SESSIONS[head.version]} WHERE id = ?"
        return self.db.execute(query, (head.entry.id,)).fetchone()[0]

    def find(self, id: str) -> tuple[Info, Iterable[Record]] | None:
        head = self.session(id)
        return (self.info(head), self.records(head)) if head else None

    def info(self, head: SessionRow) -> Info:
        """With the columns that a list does not need."""
        revert = metadata = None
        with suppress(DecodeError):
            revert = jsonl.decode(_reverts, str(self.field(head, "revert") or ""))
        with suppress(DecodeError):
            metadata = jsonl.decode(_metadata, str(self.field(head, "metadata") or ""))
        agent, project = self.field(head, "agent"), self.field(head, "project_id") or ""
        return replace(head.info, projectID=project, agent=agent, revert=revert, metadata=metadata)

    def records(self, head: SessionRow, skip: int = 0) -> Iterator[Record]:
        if self.message_version(head) == 1:
            return self._records_v1(head.entry.id, skip)
        return self._records_v2(head.entry.id, skip)

    def message_version(self, head: SessionRow) -> int:
        """The version whose table has its messages: sessions that 1.x ran through its newer API use that of 2.x."""
        query = "SELECT 1 FROM message WHERE session_id = ?"
        is_v1 = head.version == 1 and (not head.newest or self.db.execute(query, (head.entry.id,)).fetchone())
        return 1 if is_v1 else 2

    def children(self, id: str) -> Iterable[str]:
        queries = (f"SELECT id FROM {SESSIONS[version]} WHERE parent_id = ?" for version in self.versions)
        return {child for query in queries for (child,) in self.db.execute(query, (id,))}

    def blob(self, hash: str) -> bytes | None:
        query = "SELECT CAST(data AS BLOB) FROM blob WHERE hash = ?"
        row = self.db.execute(query, (hash,)).fetchone() if "blob" in self.tables else None
        return bytes(row[0]) if row else None

    @cached_property
    def _session_columns(self) -> dict[int, set[str]]:
        return {version: self.columns(SESSIONS[version]) for version in self.versions}

    def _sessions(self, where: str, values: list[str]) -> dict[str, SessionRow]:
        heads: dict[str, SessionRow] = {}
        for version in self.versions:
            for id, parent, title, directory, updated, count, newest, touched, is_scripted in self.db.execute(
                f"SELECT s.id, s.parent_id, CAST(s.title AS TEXT), CAST(s.directory AS TEXT), s.time_updated + 0, "
                f"{self._message_statistics(version)}, {self._scripted(version)} "
                f"FROM {SESSIONS[version]} s WHERE {where}",
                values,
            ):
                entry = Entry(str(id), self.name, max(updated or 0, touched, newest) / 1000, count)
                info = Info(entry.id, parent, title=title, directory=directory or "")
                head = SessionRow(version, entry, info, newest, bool(is_scripted))
                if twin := heads.get(entry.id):
                    # 2.x copies each session once, and its copy counts unless 1.x has gone on with the original.
                    head, twin = (twin, head) if twin.is_ahead_of(head) else (head, twin)
                    head.has_stale_twin = head.is_ahead_of(twin)
                heads[entry.id] = head
        return heads

    def _scripted(self, version: int) -> str:
        columns, condition = _SCRIPTED[version]
        if not columns <= self._session_columns[version]:
            return "0"
        return f"""CASE WHEN instr(s.metadata, '"h2go"') AND NOT {_NEW_CHAT} THEN 0 WHEN {condition} THEN 1 END"""

    def _message_statistics(self, version: int) -> str:
        """SQL for the number of a session's messages, and when the newest was made and last changed."""
        tables = [MESSAGES[version]]
        if version == 1 and 2 not in self.versions and MESSAGES[2] in self.tables:
            tables.append(MESSAGES[2])
        measures = (
            "nullif((SELECT count(*) FROM {} WHERE session_id = s.id), 0)",
            "(SELECT max(time_created) + 0 FROM {} WHERE session_id = s.id)",
            "(SELECT time_updated + 0 FROM {} WHERE session_id = s.id ORDER BY time_created DESC LIMIT 1)",
        )
        return ", ".join(f"coalesce({', '.join(map(measure.format, tables))}, 0)" for measure in measures)

    def _records_v1(self, session: str, skip: int) -> Iterator[Record]:
        messages = "SELECT id, CAST(data AS BLOB) FROM message WHERE session_id = ? ORDER BY time_created, id"
        parts, cursor = "SELECT id, CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id", self.db.cursor()
        for id, data in self.db.execute(f"{messages} LIMIT -1 OFFSET ?", (session, skip)):
            yield id, "", data, cursor.execute(parts, (id,)).fetchall()

    def _records_v2(self, session: str, skip: int) -> Iterator[Record]:
        unfinished: dict[str, list[tuple[str, bytes]]] = {}  # A message's content is kept apart while it streams.
        if "session_part" in self.tables:
            query = "SELECT message_id, CAST(data AS BLOB) FROM session_part WHERE session_id = ? ORDER BY 1, ordinal"
            for id, data in self.db.execute(query, (session,)):
                unfinished.setdefault(id, []).append(("", data))
        query = "SELECT id, type, CAST(data AS BLOB) FROM session_message WHERE session_id = ? ORDER BY seq"
        for id, kind, data in self.db.execute(f"{query} LIMIT -1 OFFSET ?", (session, skip)):
            yield id, kind, data, unfinished.get(id, [])


@contextmanager
def reading(path: Path) -> Iterator[Database]:
    """One consistent view, whatever OpenCode writes meanwhile."""
    with sqlite.connect(path) as db:
        db.execute("BEGIN")
        yield Database(db, path)
