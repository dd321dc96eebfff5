"""A stored session of any harness that gains a turn on request, as if its program were at work."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path

from benchmarks.lab import Lab
from h2go_core import Hub
from h2go_core.store import Entry
from h2go_core.store.places import Lines
from h2go_testkit.conversations import turn

HELD = 8
"""Turns."""
_LATER = 300_000
"""Minutes from the start of the test kit's conversations to a time after the corpus."""


def install(lab: Lab, hub: Hub, harness: str, mb: int) -> tuple[str, Callable[[], None]]:
    """Its id, and a function that adds a turn. The last turns are taken out of the store, and put back one by one."""
    session = hub.read(lab.corpus("claude", mb)[1][0]["path"])
    session.turns += [turn(f"heron{number}", "Done.", minute=_LATER + number) for number in range(HELD + 12)]
    entry, _ = hub.harness(harness).install(session)
    if not (places := hub.harness(harness).store.places(entry)):
        return entry.id, lambda: _append(entry, b"\n")  # One JSON document, which is written anew for each turn.
    starts = sorted(islice(places.turn_starts(0, entry.size), HELD))
    spans = pairwise([*starts, entry.size])
    if isinstance(places, Lines):
        with open(entry.path, "rb") as file:
            file.seek(starts[0])
            turns = iter([file.read(end - start) for start, end in spans])
        os.truncate(entry.path, starts[0])
        return entry.id, lambda: _append(entry, next(turns))
    _move(entry, entry.id, "held", starts[0], -1)
    lengths = (end - start for start, end in spans)
    return entry.id, lambda: _move(entry, "held", entry.id, 0, next(lengths))


def _append(entry: Entry, data: bytes) -> None:
    with Path(entry.path).open("ab") as file:
        file.write(data)


def _move(entry: Entry, old: str, new: str, skip: int, messages: int) -> None:
    chosen = "SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id LIMIT ? OFFSET ?"
    with closing(sqlite3.connect(entry.path)) as db, db:
        db.execute(f"UPDATE message SET session_id = ? WHERE id IN ({chosen})", (new, old, messages, skip))
