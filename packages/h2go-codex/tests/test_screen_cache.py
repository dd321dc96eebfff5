"""The rows that h2go puts in Codex's cache are those that Codex would."""

import json
import shlex
import sqlite3
from contextlib import closing

import pytest

from h2go_codex.store import screen_cache
from h2go_core import Compaction, Result
from h2go_testkit import conversations as make

pytestmark = pytest.mark.harnesses
TABLES = ("thread_turns", "thread_items", "thread_history_projection_state")
PATCH = "*** Begin Patch\n*** Update File: b.py\n*** Move to: c.py\n@@\n-a\n+b\n*** Delete File: a.py\n*** End Patch"


def plain(value):
    """To Codex, a null is the same as a missing field. Its quoting of a command differs from Python's."""
    if isinstance(value, dict):
        return {k: shlex.split(v) if k == "command" else plain(v) for k, v in value.items() if v is not None}
    return list(map(plain, value)) if isinstance(value, list) else value


@pytest.fixture
def copy(drive, hub, sandbox, monkeypatch):
    monkeypatch.setattr(screen_cache, "MIN_SIZE", 0)
    monkeypatch.setattr(screen_cache, "BATCH", 100)
    program = drive("codex")
    program.ask("SAY(hello)")
    session = make.showcase(sandbox.project)
    silent = make.call("shell", {"command": "echo 'a b' | wc \"$X\"\nls"}, "", id="x1")
    failed = make.call("shell", {"command": "ls"}, id="x2", result=Result("größe", True))
    session.turns.append(make.turn("More", silent, failed, make.call("patch", {"patch": PATCH}, id="x3")))
    session.turns[-1].steps.append(Compaction("So far, so good."))
    session.turns.append(make.turn("And last"))
    return program, hub.harness("codex").store, hub.harness("codex").install(session)[0]


def rows(program, entry):
    with closing(sqlite3.connect(program.home / "thread_history_1.sqlite")) as db:
        query = "SELECT * FROM {} WHERE thread_id = ? ORDER BY rowid"
        found = [db.execute(query.format(table), [entry.id]).fetchall() for table in TABLES[:2]]
    return found[0], [(*row[:5], plain(json.loads(row[5])), *row[6:]) for row in found[1]]


def test_the_rows_are_codexs_own(copy):
    program, store, entry = copy
    store.warm_up(entry)
    store.warm_up(entry)
    ours = rows(program, entry)
    with closing(sqlite3.connect(program.home / "thread_history_1.sqlite")) as db, db:
        for table in TABLES:
            db.execute(f"DELETE FROM {table} WHERE thread_id = ?", [entry.id])
    with program.server() as call:
        call("thread/resume", threadId=entry.id)
    assert len(ours[0]) == 4
    assert ours == rows(program, entry)


def test_codex_shows_them_and_goes_on(copy, model):
    program, store, entry = copy
    store.warm_up(entry)
    program.shows(store.resume_command(entry), "total-is-off", "price-is-42", "größe", "And last")
    program.ask("SAY(go on)", entry.id)
    assert "So far, so good." in model.asked("SAY(go on)").text
    assert len(rows(program, entry)[0]) == 5


def test_an_unknown_layout_is_left_alone(copy):
    program, store, entry = copy
    with closing(sqlite3.connect(program.home / "thread_history_1.sqlite")) as db, db:
        db.execute("UPDATE _sqlx_migrations SET version = 99 WHERE version = ?", [screen_cache.LAYOUT])
    store.warm_up(entry)
    assert rows(program, entry) == ([], [])
