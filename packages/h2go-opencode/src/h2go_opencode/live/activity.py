"""What the database tells of running sessions. OpenCode takes no lock, and its terminal interface has no port."""

import os
import time
from contextlib import suppress

from msgspec import DecodeError, Struct, field
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.live import SendError
from h2go_opencode.store import OpenCodeStore
from h2go_opencode.store.database import MESSAGES, reading

BETWEEN_STEPS = 5.0
"""Seconds after a prompt or a tool's result within which the next response would have begun."""


class Model(Struct):
    id: str
    providerID: str
    variant: str | None = None


class ResumeSettings(Struct):
    """How a session is set to go on."""

    id: str
    directory: str
    major: int
    agent: str
    model: Model | None


class _Times(Struct):
    created: float = 0
    completed: float = 0


class _Message(Struct):
    role: str = ""
    agent: str = ""
    finish: str = ""
    time: _Times = field(default_factory=_Times)


def resume_settings(store: OpenCodeStore, id: str) -> ResumeSettings:
    if store.path.exists():
        with reading(store.path) as database:
            if head := database.head(id):
                model = None
                with suppress(DecodeError):
                    model = jsonl.decode(Decoder(Model), str(database.field(head, "model")))
                agent = database.field(head, "agent") or _newest(store, id, head.version).agent
                return ResumeSettings(id, head.info.folder, head.version, agent, model)
    raise SendError(f"Session {id} is only in OpenCode's old JSON files, which it no longer reads. Transfer the chat.")


def is_mid_turn(store: OpenCodeStore, chat: ResumeSettings) -> bool:
    """Whether the newest message is unfinished, and not merely left so by a crash."""
    message = _newest(store, chat.id, chat.major)
    if message.role == "assistant" and not (message.time.completed or message.finish):
        return _has_writer_since(store, message.time.created / 1000)
    is_recent = time.time() - max(message.time.created, message.time.completed) / 1000 < BETWEEN_STEPS
    expects_more = message.role == "user" or message.finish == "tool-calls"
    return is_recent and expects_more and _has_writer_since(store, message.time.created / 1000)


def session_calling(store: OpenCodeStore, argument: str) -> str | None:
    """The 1.x session whose newest running tool call holds `argument`."""
    query = """
        SELECT session_id FROM (SELECT rowid AS place, session_id, data FROM part ORDER BY rowid DESC LIMIT 500)
        WHERE json_valid(data) AND (json_extract(data, '$.state.status') = 'pending'
            OR json_extract(data, '$.state.status') = 'running' AND instr(json_extract(data, '$.state.input'), ?))
        ORDER BY json_extract(data, '$.state.status') = 'running' DESC, place DESC"""
    with reading(store.path) as database:
        row = database.db.execute(query, (argument,)).fetchone() if "part" in database.tables else None
    return str(row[0]) if row else None


def root(store: OpenCodeStore, id: str) -> str:
    """The chat that a subagent's session works for."""
    seen = {id}
    with reading(store.path) as database:
        while (head := database.head(id)) and (parent := head.info.parentID) and parent not in seen:
            seen.add(id := parent)
    return id


def _newest(store: OpenCodeStore, id: str, major: int) -> _Message:
    kind, order = ("''", "time_created DESC, id DESC") if major == 1 else ("type", "seq DESC")
    query = f"SELECT {kind}, CAST(data AS BLOB) FROM {MESSAGES[major]} WHERE session_id = ? ORDER BY {order} LIMIT 1"
    with reading(store.path) as database, suppress(DecodeError):
        for role, data in database.db.execute(query, (id,)):
            message = jsonl.decode(Decoder(_Message), data)
            message.role = role or message.role
            return message
    return _Message()


def _has_writer_since(store: OpenCodeStore, moment: float) -> bool:
    """Whether an OpenCode that was running at that moment still has the database open."""
    import psutil

    path = os.path.realpath(store.path)
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            is_candidate = "opencode" in (process.info["name"] or "") and process.create_time() <= moment + 1
            if is_candidate and any(file.path == path for file in process.open_files()):
                return True
    return False
