"""A session's rows as a file for an archive, and a scratch database made from such a file.

An archive holds no database, because one from a stranger can have views and triggers that run when it is read.
"""

import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_core import jsonl, sqlite
from h2go_core.errors import FormatError, StoreError
from h2go_core.model import Json
from h2go_core.notices import Notices
from h2go_core.store import Entry
from h2go_opencode.codec.reader import Reader
from h2go_opencode.store.database import SESSIONS, UNPACKED, Database, reading

ROWS = "rows.jsonl"
_SESSION = "id, parent_id, title, directory, time_updated, version, agent, model, revert, metadata, permission"
_COLUMNS = {
    **dict.fromkeys(SESSIONS.values(), _SESSION),
    "message": "session_id, time_created, id, time_updated, data",
    "part": "message_id, id, session_id, data",
    "session_message": "session_id, seq, id, type, time_created, time_updated, data",
    "session_part": "session_id, message_id, ordinal, data",
    "blob": "hash, data",
}
"""Those that a reader and a fork need. They look rows up by the first two."""
_MEDIA = re.compile(r'"media:([^"]+)"')


class _Row(Struct):
    table: str
    row: Json


def pack(database: Database, reader: Reader, id: str, scratch: Path) -> dict[str, Path]:
    """The rows of the session and of its subagents, and the files with their long outputs."""
    reader.read(id)
    ids = dict.fromkeys(reader.sessions)
    ids |= dict.fromkeys(sorted(child for parent in ids for child in database.children(parent)))
    with open(scratch / ROWS, "wb", jsonl.BUFFER) as file:
        for session in ids:
            file.writelines(jsonl.encode(row) + b"\n" for row in _rows(database, session))
    return {ROWS: scratch / ROWS, **reader.contents.spilled}


def _rows(database: Database, id: str) -> Iterator[_Row]:
    if (head := database.session(id)) is None:
        return
    yield from _select(database, SESSIONS[head.version], "id = ?", id)
    if database.message_version(head) == 1:
        yield from _select(database, "message", "session_id = ?", id)
        yield from _select(database, "part", "message_id IN (SELECT id FROM message WHERE session_id = ?)", id)
        return
    hashes = set()
    for table in ("session_message", "session_part"):
        for row in _select(database, table, "session_id = ?", id):
            hashes.update(_MEDIA.findall(row.row["data"]))
            yield row
    for hash in sorted(hashes):
        if (blob := database.blob(hash)) is not None:
            yield _Row("blob", {"hash": hash, "data": b2a_base64(blob, newline=False).decode()})


def _select(database: Database, table: str, condition: str, id: str) -> Iterator[_Row]:
    if table in database.tables:
        cursor = database.db.execute(f"SELECT * FROM {table} WHERE {condition}", (id,))
        names = [column[0] for column in cursor.description]
        for values in cursor:
            texts = (value.decode(errors="replace") if isinstance(value, bytes) else value for value in values)
            yield _Row(table, dict(zip(names, texts, strict=True)))


def unpack(id: str, transcript: Path, notices: Notices) -> Entry:
    path = transcript.with_name(UNPACKED)
    if path.exists():
        raise FormatError(f"{path} is a database, which no archive of h2go's holds.")
    try:
        with sqlite.connect(path, "rwc") as db, open(transcript, "rb", jsonl.BUFFER) as file:
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
            for table, columns in _COLUMNS.items():
                db.execute(f"CREATE TABLE {table} ({columns})")
                db.execute(f"CREATE INDEX {table}_order ON {table} ({', '.join(columns.split(', ')[:2])})")
                if "id" in columns.split(", "):  # A repeated row would have its parts read each time.
                    db.execute(f"CREATE UNIQUE INDEX {table}_id ON {table} (id)")
            for _, _, line in jsonl.records(Decoder(_Row), file, transcript, notices):
                values = _values(line)
                db.execute(f"INSERT OR IGNORE INTO {line.table} VALUES ({', '.join('?' * len(values))})", values)
            for table in SESSIONS.values():  # Which of them there are tells the version.
                db.execute(f"CREATE INDEX {table}_children ON {table} (parent_id)")
                if not db.execute(f"SELECT 1 FROM {table}").fetchone():
                    db.execute(f"DROP TABLE {table}")
            db.execute("COMMIT")
        with reading(path) as database:
            head = database.session(id)
    except (StoreError, KeyError, ValueError, TypeError, OverflowError) as error:
        raise FormatError(f"{transcript} does not hold a session's rows ({error.__cause__ or error}).") from None
    if head is None:
        raise FormatError(f"{transcript} does not hold session {id}.")
    return head.entry


def _values(line: _Row) -> list[Any]:
    row: Json = line.row | {"data": line.row.get("data") or "", "permission": _denials(line.row.get("permission"))}
    if line.table == "blob":
        row["data"] = a2b_base64(row["data"])
    return [row.get(column) for column in _COLUMNS[line.table].split(", ")]


def _denials(rules: object) -> str | None:
    """Only the rules that forbid. Even one that asks could overrule a denial in the user's config."""
    with suppress(DecodeError):
        found = jsonl.decode(Decoder(list[Json]), str(rules)) if rules else []
        kept = [rule for rule in found if rule.get("effect", rule.get("action")) == "deny" and _is_one_version(rule)]
        return jsonl.encode(kept).decode() if kept else None
    return None


def _is_one_version(rule: Json) -> bool:
    """1.x has the verdict in `action`. 2.x has it in `effect`, and names the tool in `action`."""
    return ("permission" in rule) != ("effect" in rule)
