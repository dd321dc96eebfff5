"""What the database tells of running sessions. OpenCode takes no lock, and its terminal interface has no port."""

import time
from contextlib import suppress

from msgspec import DecodeError, Struct, field
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_opencode.store.database import MESSAGES, Database, SessionRow

BETWEEN_STEPS = 5.0
"""Seconds after a prompt or a tool's result within which the next response would have begun."""
RECENT = 500
"""The newest rows among which a running call is looked for."""


class _Times(Struct):
    created: float = 0
    completed: float = 0


class LastMessage(Struct):
    role: str = ""
    agent: str = ""
    finish: str = ""
    time: _Times = field(default_factory=_Times)


def last_message(database: Database, head: SessionRow) -> LastMessage:
    kind, order = ("''", "time_created DESC, id DESC") if head.version == 1 else ("type", "seq DESC")
    query = f"SELECT {kind}, CAST(data AS BLOB) FROM {MESSAGES[head.version]} WHERE session_id = ? ORDER BY {order}"
    with suppress(DecodeError):
        for role, data in database.db.execute(f"{query} LIMIT 1", (head.entry.id,)):
            message = jsonl.decode(Decoder(LastMessage), data)
            message.role = role or message.role
            return message
    return LastMessage()


def unfinished_since(database: Database, head: SessionRow) -> float | None:
    """When the last message began, in epoch seconds, if more is to come. A crash leaves a session so too."""
    message = last_message(database, head)
    if message.time.created <= database.info(head).origin.written:  # A copy may end on anything.
        return None
    is_streaming = message.role == "assistant" and not (message.time.completed or message.finish)
    is_recent = time.time() - max(message.time.created, message.time.completed) / 1000 < BETWEEN_STEPS
    expects_more = message.role == "user" or message.finish == "tool-calls"
    return message.time.created / 1000 if is_streaming or (is_recent and expects_more) else None


def session_calling(database: Database, argument: str) -> str | None:
    """The 1.x session with the newest running tool call that holds `argument`, or else with one about to run."""
    query = f"""
        SELECT session_id FROM (SELECT rowid AS place, session_id, data FROM part ORDER BY rowid DESC LIMIT {RECENT})
        WHERE json_valid(data) AND (json_extract(data, '$.state.status') = 'pending'
            OR json_extract(data, '$.state.status') = 'running' AND instr(json_extract(data, '$.state.input'), ?))
        ORDER BY json_extract(data, '$.state.status') = 'running' DESC, place DESC"""
    row = database.db.execute(query, (argument,)).fetchone() if "part" in database.tables else None
    return str(row[0]) if row else None


def session_with_user_command(database: Database) -> str | None:
    """The 2.x session with the newest `!command` that is still running."""
    query = f"""
        SELECT session_id FROM (SELECT session_id, type, data FROM session_message ORDER BY rowid DESC LIMIT {RECENT})
        WHERE type = 'shell' AND json_valid(data) AND json_extract(data, '$.status') = 'running'"""
    row = database.db.execute(query).fetchone() if 2 in database.versions else None
    return str(row[0]) if row else None


def root(database: Database, id: str) -> str:
    """The chat that a subagent's session works for."""
    seen = {id}
    while (head := database.session(id)) and (parent := head.info.parentID) and parent not in seen:
        seen.add(id := parent)
    return id
