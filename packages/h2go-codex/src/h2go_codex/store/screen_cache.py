"""Filling Codex's cache of what the screen shows, `thread_history_*.sqlite`, for a copy that is about to be opened.

Codex fills it on first opening a thread, one statement at a time, and asks no model until it is done. It goes on from
where the cache ends, so whatever is not known here to the letter is left to Codex.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection
from typing import IO, Literal

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

from h2go_codex import settings
from h2go_codex.codec.details import local_path
from h2go_codex.store import index
from h2go_core import clock, sqlite
from h2go_core.environment import Environment
from h2go_core.errors import StoreError
from h2go_core.jsonl import BUFFER, encode
from h2go_core.model import Json
from h2go_core.prepare.phases import FINAL
from h2go_core.store import Entry

LAYOUT = 10
"""The last migration of the database whose rows the tests compare with Codex's own."""
MIN_SIZE = 1 << 20
BATCH = 16 << 20
"""Bytes of the rollout for each transaction, so that another window of Codex never waits long."""

_MODEL_ONLY = b'"type":"response_item"'
_EMPTY = Raw(b'""')


class _Strict(Struct, forbid_unknown_fields=True, tag=True, gc=False):
    """Just what h2go's writer writes. Codex's own records have more, and fail to decode."""


class _Item(_Strict):
    id: str

    def fields(self) -> Json:
        return {}


class UserMessage(_Item):
    content: list[dict[str, Raw]]

    def fields(self) -> Json:
        parts = [
            {**part, "text_elements": []} if "text" in part else {"type": "image", "url": part["image_url"]}
            for part in self.content
        ]
        return {"content": parts}


class AgentMessage(_Item):
    content: tuple[dict[str, Raw]]
    phase: str

    def fields(self) -> Json:
        return {"text": self.content[0]["text"], "phase": self.phase}


class Reasoning(_Item):
    summary_text: Raw
    h2go: str

    def fields(self) -> Json:
        return {"summary": self.summary_text, "content": []}


class ContextCompaction(_Item):
    pass


class SubAgentActivity(_Item):
    kind: str
    agent_thread_id: str
    agent_path: str

    def fields(self) -> Json:
        return {"kind": self.kind, "agentThreadId": self.agent_thread_id, "agentPath": self.agent_path}


class CommandExecution(_Item):
    command: list[str]
    cwd: str
    parsed_cmd: tuple[()]
    source: str
    status: str
    exit_code: int | None
    aggregated_output: Raw

    def fields(self) -> Json:
        return {
            "command": shlex.join(self.command), "cwd": local_path(self.cwd), "source": self.source,
            "status": self.status, "commandActions": [], "exitCode": self.exit_code,
            "aggregatedOutput": None if self.aggregated_output == _EMPTY else self.aggregated_output,
        }  # fmt: skip


class FileChange(_Item):
    changes: dict[str, Json]
    status: str
    stdout: Raw

    def fields(self) -> Json:
        changes = []
        for path, change in sorted(self.changes.items()):
            moved = f"\n\nMoved to: {change['move_path']}" if change.get("move_path") else ""
            diff = change.pop("content", "") + change.pop("unified_diff", "") + moved
            changes.append({"path": path, "kind": change, "diff": diff})
        return {"changes": changes, "status": self.status}


class McpToolCall(_Item):
    server: str
    tool: str
    arguments: Raw
    status: str
    result: Raw

    def fields(self) -> Json:
        return {name: getattr(self, name) for name in self.__struct_fields__}


class DynamicToolCall(_Item):
    tool: str
    arguments: Raw
    status: str
    success: bool
    content_items: Raw

    def fields(self) -> Json:
        call = {"tool": self.tool, "arguments": self.arguments, "status": self.status}
        return {**call, "success": self.success, "contentItems": self.content_items}


class _Event(Struct, forbid_unknown_fields=True, gc=False):
    type: Literal["task_started", "item_completed", "task_complete"]
    turn_id: str
    thread_id: str = ""
    started_at: int = 0
    completed_at: int = 0
    item: (
        UserMessage | AgentMessage | Reasoning | ContextCompaction | SubAgentActivity
        | CommandExecution | FileChange | McpToolCall | DynamicToolCall | None
    ) = None  # fmt: skip


class _Line(Struct, gc=False):
    timestamp: datetime
    ordinal: int
    type: str
    payload: Raw


class _Turn(Struct, gc=False):
    """The rows of `thread_turns` and `thread_items`, less the thread's id."""

    row: tuple[object, ...]
    items: list[tuple[object, ...]]
    end: tuple[int, int]
    """The byte offset and the ordinal of the line after it."""


def fill(home: Path, environment: Environment, entry: Entry) -> None:
    database = index.find(settings.load(home, environment).databases, "thread_history")
    if not database or entry.size < MIN_SIZE:
        return
    with suppress(StoreError, OSError), open(entry.path, "rb", BUFFER) as file:
        turns, done = _turns(file), None
        while True:
            with sqlite.transaction(database, timeout=1) as db:
                state = "SELECT next_rollout_byte_offset, next_rollout_ordinal FROM thread_history_projection_state"
                (layout,) = db.execute("SELECT max(version) FROM _sqlx_migrations").fetchone()
                if layout != LAYOUT or db.execute(f"{state} WHERE thread_id = ?", [entry.id]).fetchone() != done:
                    return
                if not (done := _add(db, entry.id, turns, file.tell() + BATCH)):
                    return


def _add(db: Connection, thread: str, turns: Iterator[_Turn], limit: int) -> tuple[int, int] | None:
    end = None
    for turn in turns:
        db.execute(
            "INSERT INTO thread_turns (thread_id, turn_id, rollout_ordinal, rollout_byte_offset, first_user_item_id, "
            "final_agent_item_id, completed_at, rollout_end_ordinal, rollout_end_byte_offset, status) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'completed')",
            (thread, *turn.row),
        )
        db.executemany(
            "INSERT INTO thread_items (thread_id, turn_id, item_id, item_type, created_at_ms, rollout_ordinal, "
            "updated_at_ordinal, item_json) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, CAST(?7 AS TEXT))",
            [(thread, *item) for item in turn.items],
        )
        if (end := turn.end)[0] > limit:
            break
    if end:
        db.execute("INSERT OR REPLACE INTO thread_history_projection_state VALUES (?, ?, ?)", (thread, *end))
    return end


def _turns(file: IO[bytes]) -> Iterator[_Turn]:
    """The leading turns, as far as h2go wrote them."""
    lines, events = Decoder(_Line), Decoder(_Event)
    items: list[tuple[object, ...]] = []
    start, prompt, answer = (0, 0), None, None
    offset = len(header := file.readline())
    with suppress(DecodeError):
        for line in file if b'"history_base"' not in header else ():
            offset += len(line)
            if _MODEL_ONLY in line[:100] or (record := lines.decode(line)).type == "compacted":
                continue
            event = events.decode(record.payload)
            if item := event.item:
                kind = type(item).__name__[0].lower() + type(item).__name__[1:]
                json = encode({"type": kind, "id": item.id, **item.fields()})
                items.append((event.turn_id, item.id, kind, clock.millis(record.timestamp), record.ordinal, json))
                prompt = prompt or (item.id if type(item) is UserMessage else None)
                answer = item.id if type(item) is AgentMessage and item.phase == FINAL else answer
            elif event.type == "task_started":
                items, start, prompt, answer = [], (record.ordinal, offset - len(line)), None, None
            else:
                row = (event.turn_id, *start, prompt, answer, event.completed_at, record.ordinal, offset)
                yield _Turn(row, items, (offset, record.ordinal + 1))
