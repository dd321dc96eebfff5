"""What the start and the end of a rollout tell: its row in a list, and whether Codex is working in it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from msgspec import DecodeError

from h2go_codex import paths
from h2go_codex.codec import content, lines
from h2go_codex.codec.records import TURN_ENDS, TURN_STARTS, Event, EventLine, Item, ItemLine, Meta, MetaLine
from h2go_codex.codec.rollouts import Related
from h2go_core import clock
from h2go_core.jsonl import ends
from h2go_core.model import Context, Text
from h2go_core.notices import Notices
from h2go_core.processes.pids import is_locked
from h2go_core.store import Activity, Entry, Summary
from h2go_core.text.titles import headline
from h2go_core.transcript import markers

HEAD = 32 << 20
"""Bytes in which the first request is looked for. Reading stops there, as a rule within the first 100 KB."""
TAILS = (1 << 13, 1 << 17, 1 << 21)
_TURN_EVENT = re.compile("|".join(f'"{name}"' for name in TURN_STARTS + TURN_ENDS).encode())


def describe(entry: Entry, name: str) -> Summary | None:
    with lines.open_rollout(entry.path, 1 << 15) as file:
        meta, request = _header_and_request(file)
        if meta.is_subagent:
            return None
        updated = _last_message(file, entry.size) if file.seekable() else None
        is_headless = meta.source == "exec" or bool(meta.h2go and meta.h2go.harness == markers.NEW_CHAT)
        is_scripted = is_headless and not _has_typed_turn(file, entry.size)
    title = meta.h2go.title if meta.h2go else ""
    if meta.history_base:
        history = lines.History(entry.path, Related(Path(entry.path)), Notices())
        (oldest, bound), title = history.files[0], history.origin.title
        with lines.open_rollout(oldest) as file:
            inherited = (
                _header_and_request(file, min(HEAD, max(bound.end_byte_offset or HEAD, 0)))[1] if bound else None
            )
        request = request if inherited is None else inherited
    if request is None:
        return None
    updated = updated or entry.time
    return Summary("codex", entry, name or title or headline(request), meta.cwd, updated, is_scripted)


def activity(home: Path, entries: list[Entry]) -> dict[str, Activity]:
    held = (entry for entry in entries if is_locked(paths.writer_lock(home, entry.id)))
    return {entry.id: "working" if _is_in_turn(entry) else "open" for entry in held}


def _is_in_turn(entry: Entry) -> bool:
    """A turn that began too far back to be found has not ended either."""
    with lines.open_rollout(entry.path, 1 << 15) as file:
        return next((event.type in TURN_STARTS for event in _turn_events(file, entry.size)), True)


def _has_typed_turn(file: IO[bytes], size: int) -> bool:
    """Whether the last turn was started from an interface, which leaves the header of a scripted thread as it is."""
    starts = (event for event in _turn_events(file, size) if event.type in TURN_STARTS)
    return next((event.trigger == "user" for event in starts), False)


def _turn_events(file: IO[bytes], size: int) -> Iterator[Event]:
    for line in ends.last_lines(file, size, b'"event_msg"', TAILS) if file.seekable() else ():
        with suppress(DecodeError):
            if _TURN_EVENT.search(line) and type(record := lines.parse(line)) is EventLine:
                yield record.payload


def _header_and_request(file: IO[bytes], room: int = HEAD) -> tuple[Meta, str | None]:
    """The header, and the first words that were typed: "" if there is a conversation without any, else None."""
    meta, request = Meta(), None
    for record in lines.first_records(file, room):
        if type(record) is MetaLine and not meta.id:
            meta = record.payload
            if meta.is_subagent:
                break
        elif type(record) is ItemLine and (item := record.payload).type == "message":
            if item.role == "assistant":
                request = ""
            elif item.role == "user":
                parts = content.message(item, Notices())
                contexts = [part for part in parts if type(part) is Context]
                meta.cwd = meta.cwd or content.directory(contexts)
                typed = "\n\n".join([part.text for part in parts if type(part) is Text]).strip()
                if (typed and not markers.is_note(typed)) or (meta.h2go and len(contexts) < len(parts)):
                    return meta, typed
                if len(contexts) < len(parts):
                    request = ""
    return meta, "" if request is None and room == HEAD and file.read(1) else request


def _last_message(file: IO[bytes], size: int) -> datetime | None:
    """The last line's time would not do, because merely opening a thread appends to it."""
    for line in ends.last_lines(file, size, b'"response_item"', TAILS):
        with suppress(DecodeError):
            if type(record := lines.parse(line)) is ItemLine and _is_message(record.payload):
                return clock.parse(record.timestamp)
    return None


def _is_message(item: Item) -> bool:
    return item.role != "developer" and not item.type.endswith("_output")
