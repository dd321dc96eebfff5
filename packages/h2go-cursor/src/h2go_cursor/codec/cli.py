"""A chat of the command line: a database of blobs, whose root lists the messages that the model sees."""

import sqlite3
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_core import clock, jsonl, sqlite
from h2go_core.errors import FormatError
from h2go_core.harness import settings
from h2go_core.model import Session, Status
from h2go_core.notices import Notices
from h2go_cursor.codec.messages import MODES, Conversation, Message


class _Meta(Struct, rename="camel"):
    latest_root_blob_id: str = ""
    agent_id: str = ""
    name: str = ""
    mode: str = ""
    created_at: float | None = None
    subagent_info: object = None


_META, _MESSAGE = Decoder(_Meta), Decoder(Message)


def read(path: Path, notices: Notices, most: int | None = None) -> Session:
    """A list needs only the first few messages. There a subagent's chat counts as empty."""
    conversation = Conversation(notices, has_results=True)
    with sqlite.connect(path, "look") as db:
        meta = _meta(db, path)
        root = _blob(db, meta.latest_root_blob_id) if meta.latest_root_blob_id else b""
        if root is None:
            raise FormatError(f"{path} lacks its list of messages.")
        for id in () if most and meta.subagent_info else islice(_message_ids(root, path), most):
            try:
                conversation.add(jsonl.decode(_MESSAGE, _blob(db, id) or b""))
            except DecodeError as error:
                jsonl.damaged(notices, path, id[:12], error)
    beside = settings.read(path.with_name("meta.json"))
    title = str(beside.get("title") or meta.name).removeprefix("New Agent")
    directory = str(beside.get("cwd") or conversation.directory)
    session = conversation.transcript.session(
        "cursor", meta.agent_id or path.parent.name, title=title, directory=directory
    )
    session.created, session.status = clock.parse(meta.created_at) or session.created, Status(MODES.get(meta.mode, ""))
    session.updated = clock.parse(beside.get("updatedAtMs")) or session.updated
    return session


def _meta(db: sqlite3.Connection, path: Path) -> _Meta:
    if not {"meta", "blobs"} <= sqlite.tables(db):
        raise FormatError(f"{path} has neither of the tables meta and blobs that h2go knows of a Cursor chat.")
    (value,) = db.execute("SELECT CAST(value AS BLOB) FROM meta WHERE key = '0'").fetchone() or (None,)
    try:
        return jsonl.decode(_META, value if value[:1] == b"{" else bytes.fromhex(value.decode())) if value else _Meta()
    except (DecodeError, ValueError) as error:
        raise FormatError(f"{path} cannot be read: {error}.") from None


def _blob(db: sqlite3.Connection, id: str) -> bytes | None:
    row = db.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", (id,)).fetchone()
    return row[0] if row else None


def _message_ids(root: bytes, path: Path) -> Iterator[str]:
    """The values of field 1 of a protobuf message."""
    at = 0

    def number() -> int:
        nonlocal at
        for length, byte in enumerate(root[at : at + 10], 1):
            if byte < 0x80:
                at += length
                return sum((part & 0x7F) << 7 * place for place, part in enumerate(root[at - length : at]))
        raise FormatError(f"The list of messages in {path} is damaged.")

    while at < len(root):
        field, wire = divmod(number(), 8)
        if wire not in (0, 1, 2, 5):
            raise FormatError(f"The list of messages in {path} is in a form that h2go does not know.")
        size = {1: 8, 5: 4}.get(wire) or number()
        if (field, wire) == (1, 2):
            yield root[at : at + size].hex()
        at += size if wire else 0
