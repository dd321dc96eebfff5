"""The list of a window's chats: one JSON value in its `state.vscdb`. VS Code lists only what is in it."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

from h2go_core import jsonl, sqlite
from h2go_core.errors import LockedError, StoreError

KEY = "chat.ChatSessionStore.index"
CAPS = ((0, 25), (114, 50), (151, 400))
"""From this minor version of VS Code on, at least so many chats stay indexed. The oldest beyond that are dropped."""


class Timing(Struct, rename="camel", gc=False):
    last_request_ended: float | None = None


class IndexEntry(Struct, rename="camel", gc=False):
    """VS Code discards the whole index if one entry lacks any of the first three fields."""

    session_id: str
    title: str
    last_message_date: float
    is_empty: bool | None = False
    is_external: bool | None = False
    timing: Timing | None = None
    working_directory: str | None = None


class _Index(Struct):
    version: int
    entries: dict[str, IndexEntry]


_INDEX = Decoder(_Index)
_OBJECT = Decoder(dict[str, Raw])


def entries(database: Path) -> dict[str, IndexEntry]:
    if not database.is_file():
        return {}
    with sqlite.connect(database) as db:
        return _parse(_value(db, KEY, database), database)


def add(database: Path, id: str, title: str, time: int, minor_version: int | None) -> bool:
    """Add one entry, and leave all others byte for byte. False if that would cost another chat its place."""
    if not database.exists():
        with suppress(OSError):  # Made here so that it is private. If that fails, opening it says so.
            database.touch(0o600)
    with sqlite.transaction(database) as db:
        value = _value(db, KEY, database)
        listed = _parse(value, database)
        if id in listed:
            return True
        if is_full(sum(not entry.is_external for entry in listed.values()), minor_version):
            return False
        entry = {
            "sessionId": id,
            "title": title,
            "lastMessageDate": time,
            "timing": {"created": time, "lastRequestStarted": time, "lastRequestEnded": time},
            "initialLocation": "panel",  # Without it the chat is not listed.
            "hasPendingEdits": False,
            "isEmpty": False,
            "isExternal": False,
            "lastResponseState": 1,
        }
        _store(db, value, {id: Raw(jsonl.encode(entry))}, set())
    return True


def drop(database: Path, ids: set[str]) -> None:
    if not ids.isdisjoint(entries(database)):
        with sqlite.transaction(database) as db:
            _store(db, _value(db, KEY, database), {}, ids)


def is_full(length: int, minor_version: int | None) -> bool:
    """An index that is longer than its version's cap was written by a newer version, whose cap then applies."""
    known = CAPS[-1][1] if minor_version is None else max(cap for since, cap in CAPS if since <= minor_version)
    return length >= next((cap for _, cap in CAPS if cap >= max(known, length)), 0)


def minor_version(global_database: Path) -> int | None:
    """The minor version of the VS Code that ran last, if it is recorded."""
    try:
        with sqlite.connect(global_database) as db:
            major, minor = map(int, _value(db, "releaseNotes/lastVersion", global_database).split(b".")[:2])
    except LockedError:  # A guess could be too high, and push a chat out of the list.
        raise
    except (StoreError, ValueError):
        return None
    return minor if major == 1 else None


def _value(db: sqlite3.Connection, key: str, database: Path) -> bytes:
    tables = sqlite.tables(db)
    if not tables:
        return b""
    if "ItemTable" not in tables:
        raise StoreError(f"{database} has a layout that h2go does not know (tables: {', '.join(sorted(tables))}).")
    row = db.execute("SELECT CAST(value AS BLOB) FROM ItemTable WHERE key = ?", (key,)).fetchone()
    return row[0] or b"" if row else b""


def _parse(value: bytes, database: Path) -> dict[str, IndexEntry]:
    try:
        index = jsonl.decode(_INDEX, value) if value else _Index(1, {})
        if index.version != 1:
            raise DecodeError(f"it has version {index.version}, not 1")
    except DecodeError as error:
        raise StoreError(
            f"The chat index in {database} cannot be read ({error}). "
            "Start a chat in that VS Code window, which writes the index anew; or use --output and `Chat: Import Chat`."
        ) from None
    return index.entries


def _store(db: sqlite3.Connection, value: bytes, added: dict[str, Raw], dropped: set[str]) -> None:
    index = jsonl.decode(_OBJECT, value or b'{"version":1,"entries":{}}')
    kept = {id: entry for id, entry in jsonl.decode(_OBJECT, index["entries"]).items() if id not in dropped}
    text = jsonl.encode({**index, "entries": kept | added}).decode()
    db.execute("CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
    db.execute("INSERT OR REPLACE INTO ItemTable (key, value) VALUES (?, ?)", (KEY, text))
