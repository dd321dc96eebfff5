"""The chats in the editor's database, and the lists that say which folder each belongs to."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from h2go_core import clock, files, jsonl, sqlite
from h2go_core.errors import FormatError, StoreError
from h2go_core.files.folders import local_path
from h2go_core.harness import settings
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Entry, Summary
from h2go_cursor import paths
from h2go_cursor.codec.editor import Reader


class _Head(Struct, rename="camel"):
    """The start of a chat's own row, or its line in a list of chats."""

    composer_id: str = ""
    created_at: float = 0
    last_updated_at: float = 0
    conversation_checkpoint_last_updated_at: float = 0
    full_conversation_headers_only: list[Raw] = []
    conversation: list[Raw] = []
    subagent_composer_ids: list[str] = []
    subagent_info: Any = None
    workspace_identifier: Any = None


class _Heads(Struct, rename="camel"):
    all_composers: list[_Head] = []


_HEAD, _HEADS = Decoder(_Head), Decoder(_Heads)
_CHATS = "FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;'"


class EditorChats:
    def __init__(self, database: str) -> None:
        self._name, self._path = database, Path(database)
        self._workspaces = self._path.parent.parent / "workspaceStorage"
        self._folders: dict[str, str] = {}
        """Of every chat that there was when the lists were last read; empty for one that they lack."""

    def scan(self, prefix: str) -> dict[str, Entry | None]:
        """By id. A subagent's chat has no entry, and a draft without a message is left out."""
        found: dict[str, Entry | None] = {}
        children: list[str] = []
        with sqlite.connect(self._path, "look") as db:
            if "cursorDiskKV" not in sqlite.tables(db):
                raise FormatError(f"{self._path} has no table cursorDiskKV, so h2go does not know its layout.")
            for id, value in db.execute(f"SELECT substr(key, 14), CAST(value AS BLOB) {_CHATS}"):
                try:
                    head = jsonl.decode(_HEAD, value or b"{}")
                except DecodeError:  # `doctor` reports it, when it tries to load it.
                    found[id] = Entry(id, self._name, 0, len(value))
                    continue
                children += [*head.subagent_composer_ids, *([id] if head.subagent_info else ())]
                if head.full_conversation_headers_only or head.conversation:
                    time = max(head.created_at, head.last_updated_at, head.conversation_checkpoint_last_updated_at)
                    found[id] = Entry(id, self._name, time / 1000 if clock.parse(time) else 0, len(value))
        return {id: entry for id, entry in (found | dict.fromkeys(children)).items() if id.startswith(prefix)}

    def describe(self, entry: Entry) -> Summary | None:
        session = self.load(entry, Notices(), is_glance=True)
        return Summary("cursor", entry, session.title, session.directory, entry.time) if session.turns else None

    def load(self, entry: Entry, notices: Notices, is_glance: bool = False) -> Session:
        with sqlite.connect(self._path, "look") as db:
            session = Reader(db, self._name, notices).read(entry.id, is_glance=is_glance)
            if entry.id not in self._folders:  # It is new since the lists were read.
                known = {id: "" for (id,) in db.execute(f"SELECT substr(key, 14) {_CHATS}")}
                self._folders = known | dict(self._listed_by_workspaces()) | dict(self._listed(db))
        session.directory = self._folders.get(entry.id) or session.directory
        return session

    def _listed(self, db: sqlite3.Connection) -> Iterator[tuple[str, str]]:
        """Cursor 3 has one list: at first under a key, and later in a table."""
        heads = _list(db, "composer.composerHeaders")
        if "composerHeaders" in sqlite.tables(db):
            for id, value in db.execute("SELECT composerId, CAST(value AS BLOB) FROM composerHeaders"):
                heads += [replace(head, composer_id=id) for head in jsonl.decodable(_HEAD, [value or b""])]
        for head in heads:
            uri = settings.table(head.workspace_identifier, "uri")
            if folder := local_path(str(uri.get("external") or "")) or uri.get("fsPath") or uri.get("path"):
                yield head.composer_id, str(folder)

    def _listed_by_workspaces(self) -> Iterator[tuple[str, str]]:
        """Up to Cursor 2, each workspace lists its own."""
        for workspace in (Path(entry.path) for entry in files.entries(self._workspaces)):
            if isinstance(uri := settings.read(workspace / "workspace.json").get("folder"), str):
                with suppress(StoreError), sqlite.connect(workspace / paths.STATE, "look", timeout=0.1) as db:
                    yield from ((head.composer_id, local_path(uri)) for head in _list(db, "composer.composerData"))


def _list(db: sqlite3.Connection, key: str) -> list[_Head]:
    """Only this one key of the table that also holds the login token."""
    rows = db.execute("SELECT CAST(value AS BLOB) FROM ItemTable WHERE key = ?", (key,)).fetchall()
    return [
        head for found in jsonl.decodable(_HEADS, [value or b"" for (value,) in rows]) for head in found.all_composers
    ]
