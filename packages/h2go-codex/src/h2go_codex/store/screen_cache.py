"""Filling Codex's cache of what the screen shows, `thread_history_*.sqlite`, for a copy that is about to be opened.

Codex fills it on first opening a thread, one statement at a time, and asks no model until it is done. The rows of a
converted turn are worked out here, and those of a native turn are taken from the thread that it came from. Codex goes
on from where the cache ends, so whatever is not known here to the letter is left to Codex.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection
from typing import IO, Any, Literal

from msgspec import DecodeError, Struct
from msgspec.json import Decoder, decode

from h2go_codex import settings
from h2go_codex.store import index, screen_texts
from h2go_codex.store.screen_items import AgentMessage, Item, UserMessage
from h2go_core import clock, sqlite
from h2go_core.environment import Environment
from h2go_core.errors import StoreError
from h2go_core.jsonl import BUFFER
from h2go_core.prepare.phases import FINAL
from h2go_core.store import Entry

LAYOUT = 10
"""The last migration of the database whose rows the tests compare with Codex's own."""
MIN_SIZE = 1 << 20
BATCH = 16 << 20
"""Bytes of the rollout for each transaction, so that another window of Codex never waits long."""

_MODEL_ONLY = re.compile(rb'{"timestamp":"[^"]*","ordinal":\d+,"type":"(response_item|compacted|inter_agent_\w+)"')

Row = tuple[Any, ...]
_TURN = "status, first_user_item_id, final_agent_item_id, completed_at, started_at, duration_ms, error_json, "
_TURN += "root_turn_id, client_turn_id"
_ITEM = "created_at_ms, started_at_ms, completed_at_ms, item_type"
"""The columns that do not depend on where a record lies, less an item's JSON."""


class _OwnEvent(Struct, forbid_unknown_fields=True, gc=False):
    """Just what h2go's writer writes. Codex's own events have more, and fail to decode."""

    type: Literal["task_started", "item_completed", "task_complete"]
    turn_id: str
    thread_id: str = ""
    started_at: int = 0
    completed_at: int | None = None
    item: Item | None = None


class _NativeItem(Struct, gc=False):
    id: str
    agent_thread_id: str = ""
    sender_thread_id: str = ""
    receiver_thread_ids: tuple[str, ...] = ()

    @property
    def threads(self) -> tuple[str, ...]:
        """A fork gives the thread and its subagents new ids."""
        return tuple(filter(None, (self.agent_thread_id, self.sender_thread_id, *self.receiver_thread_ids)))


class _CachedItem(_NativeItem, rename="camel"):
    agent_thread_id: str = ""
    sender_thread_id: str = ""
    receiver_thread_ids: tuple[str, ...] = ()


class _NativeEvent(Struct, gc=False):
    type: Literal["task_started", "item_completed", "task_complete", "turn_aborted"]
    turn_id: str
    completed_at: int | None = None
    item: _NativeItem | None = None


class _OwnLine(Struct, gc=False):
    timestamp: datetime
    ordinal: int
    payload: _OwnEvent


class _NativeLine(Struct, gc=False):
    ordinal: int
    payload: _NativeEvent


class _Turn(Struct, gc=False):
    """The events from one start of a turn to the next. Codex may have been killed before it recorded the end."""

    start: _OwnLine | _NativeLine
    offset: int
    items: list[tuple[_OwnLine | _NativeLine, bytes]] = []
    end: _OwnLine | _NativeLine | None = None
    end_offset: int | None = None
    after: tuple[int, int] = (0, 0)
    """The byte offset and the ordinal of the line after its last event."""


class _Unknown(Exception):
    """The rows of a turn cannot be told."""


def fill(home: Path, environment: Environment, entry: Entry) -> None:
    database = index.find(settings.load(home, environment).databases, "thread_history")
    if not database or entry.size < MIN_SIZE:
        return
    with suppress(StoreError, OSError), open(entry.path, "rb", BUFFER) as file, sqlite.connect(database, "rw") as old:
        rows, done = _Rows(old).of(_turns(file)), None
        while True:
            with sqlite.transaction(database, timeout=1) as db:
                state = "SELECT next_rollout_byte_offset, next_rollout_ordinal FROM thread_history_projection_state"
                (layout,) = db.execute("SELECT max(version) FROM _sqlx_migrations").fetchone()
                if layout != LAYOUT or db.execute(f"{state} WHERE thread_id = ?", [entry.id]).fetchone() != done:
                    return
                if not (done := _add(db, entry.id, rows, file.tell() + BATCH)):
                    return


def _add(db: Connection, id: str, rows: Iterator[tuple[_Turn, Row, list[Row]]], limit: int) -> tuple[int, int] | None:
    done = None
    for turn, row, items in rows:
        place = turn.start.ordinal, turn.offset, turn.end and turn.end.ordinal, turn.end_offset
        db.execute(
            "INSERT INTO thread_turns (thread_id, turn_id, rollout_ordinal, rollout_byte_offset, rollout_end_ordinal, "
            f"rollout_end_byte_offset, {_TURN}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (id, turn.start.payload.turn_id, *place, *row),
        )
        db.executemany(
            f"INSERT INTO thread_items (thread_id, turn_id, item_id, rollout_ordinal, updated_at_ordinal, {_ITEM}, "
            "item_json) VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, ?7, ?8, CAST(?9 AS TEXT))",
            [(id, *item) for item in items],
        )
        if (done := turn.after)[0] > limit:
            break
    if done:
        db.execute("INSERT OR REPLACE INTO thread_history_projection_state VALUES (?, ?, ?)", (id, *done))
    return done


def _turns(file: IO[bytes]) -> Iterator[_Turn]:
    """The leading turns, as far as their events are of the known kinds."""
    own, native = Decoder(_OwnLine), Decoder(_NativeLine)
    turn: _Turn | None = None
    offset = len(header := file.readline())
    for raw in file if b'"history_base"' not in header else ():
        offset += len(raw)
        if _MODEL_ONLY.match(raw):
            continue
        try:
            line: _OwnLine | _NativeLine = own.decode(raw)
        except DecodeError:
            try:
                line = native.decode(raw)
            except DecodeError:
                break
        if line.payload.type == "task_started":
            if turn:
                yield turn
            turn = _Turn(line, offset - len(raw))
        elif turn and line.payload.item:
            turn.items.append((line, raw))
        elif turn and not turn.end and line.payload.turn_id == turn.start.payload.turn_id:
            turn.end, turn.end_offset = line, offset
        else:
            break
        turn.after = offset, line.ordinal + 1
    if turn and turn.end:
        yield turn


class _Rows:
    """For each turn, its row of `thread_turns` and those of `thread_items`."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._base = ""
        """The thread whose rows the last native turn took."""

    def of(self, turns: Iterator[_Turn]) -> Iterator[tuple[_Turn, Row, list[Row]]]:
        with suppress(_Unknown):
            for turn in turns:
                row = self._own_turn(turn) if type(turn.start) is _OwnLine else self._native_turn(turn)
                yield turn, row, [self._item(*item) for item in turn.items]

    def _own_turn(self, turn: _Turn) -> Row:
        if type(turn.end) is not _OwnLine:
            raise _Unknown
        items = [line.payload.item for line, _ in turn.items]
        prompt = next((item.id for item in items if type(item) is UserMessage), None)
        answer = next((item.id for item in reversed(items) if type(item) is AgentMessage and item.phase == FINAL), None)
        return "completed", prompt, answer, turn.end.payload.completed_at, None, None, None, None, None

    def _native_turn(self, turn: _Turn) -> Row:
        """A turn keeps its id in a fork. Its end must be the same too, since the fork may have cut it short."""
        same = "turn_id = ? AND completed_at IS ? AND (rollout_end_ordinal IS NULL) = ?"
        given = turn.start.payload.turn_id, turn.end and turn.end.payload.completed_at, not turn.end
        for threads, *named in (("?", self._base), ("SELECT thread_id FROM thread_history_projection_state",)):
            query = f"SELECT thread_id, {_TURN} FROM thread_turns WHERE thread_id IN ({threads}) AND {same}"
            for thread, *row in self._db.execute(f"{query} LIMIT 1", (*named, *given)).fetchall():
                self._base = thread
                return tuple(row)
        raise _Unknown

    def _item(self, line: _OwnLine | _NativeLine, raw: bytes) -> Row:
        assert line.payload.item
        key = line.payload.turn_id, line.payload.item.id
        if isinstance(line, _OwnLine):
            assert line.payload.item
            return *key, line.ordinal, clock.millis(line.timestamp), None, None, *line.payload.item.cached()
        query = f"SELECT {_ITEM}, CAST(item_json AS BLOB) FROM thread_items"
        found = self._db.execute(f"{query} WHERE thread_id = ? AND turn_id = ? AND item_id = ?", (self._base, *key))
        for *row, json in found.fetchall():
            if threads := line.payload.item.threads:
                for old, new in zip(decode(json, type=_CachedItem).threads, threads, strict=False):
                    json = json.replace(f'"{old}"'.encode(), f'"{new}"'.encode())
            if screen_texts.is_current(json, raw):
                return *key, line.ordinal, *row, json
        raise _Unknown
