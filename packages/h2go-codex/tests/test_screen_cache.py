"""The rows that h2go puts in Codex's cache are those that Codex would."""

import json
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_codex import Codex
from h2go_codex.store import screen_cache
from h2go_core import Compaction, Notices, Result
from h2go_core.store import Base
from h2go_testkit import conversations as make

pytestmark = pytest.mark.harnesses
FIXTURES = Path(__file__).parent / "fixtures" / "0.177.4"
TABLES = ("thread_turns", "thread_items", "thread_history_projection_state")
PATCH = "*** Begin Patch\n*** Update File: b.py\n*** Move to: c.py\n@@\n-a\n+b\n*** Delete File: a.py\n*** End Patch"


def plain(value):
    """To Codex, a null is the same as a missing field. Its quoting of a command differs from Python's."""
    if isinstance(value, dict):
        return {k: shlex.split(v) if k == "command" else plain(v) for k, v in value.items() if v is not None}
    return list(map(plain, value)) if isinstance(value, list) else value


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(screen_cache, "MIN_SIZE", 0)
    monkeypatch.setattr(screen_cache, "BATCH", 100)


@pytest.fixture
def copy(drive, hub, sandbox):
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


def codexs_own(program, entry):
    with closing(sqlite3.connect(program.home / "thread_history_1.sqlite")) as db, db:
        for table in TABLES:
            db.execute(f"DELETE FROM {table} WHERE thread_id = ?", [entry.id])
    with program.server() as call:
        call("thread/resume", threadId=entry.id)
    return rows(program, entry)


def way_back(id, directory):
    """A fork of the whole thread with one more turn, and its cache filled."""
    codex = Codex()
    base = codex.store.load(entry := codex.store.get(id), Notices())
    joined = replace(base, turns=[*base.turns, make.turn("Asked elsewhere")], directory=str(directory))
    prepared = codex.prepare(joined, Notices(), native_turns=len(base.turns))
    fork = codex.store.install(prepared, Notices(), Base(entry, len(base.turns)))
    codex.store.warm_up(fork)
    return fork


def test_the_rows_are_codexs_own(copy):
    program, store, entry = copy
    store.warm_up(entry)
    store.warm_up(entry)
    ours = rows(program, entry)
    assert len(ours[0]) == 4
    assert ours == codexs_own(program, entry)


@pytest.mark.parametrize(
    ("id", "turns"),
    [
        ("01a2d64f-eadd-7020-9da4-49c8f248770e", 8),  # With a failure, an interruption and a compaction.
        ("01a2d64f-f433-7fd0-bce3-a20788f67f6b", 3),  # With a subagent, which gets a new id.
    ],
)
def test_a_fork_takes_over_the_rows_of_its_native_turns(drive, sandbox, id, turns):
    program = drive("codex")
    config = program.home / "config.toml"  # Codex opens a thread only if it knows its provider.
    config.write_text(config.read_text("utf-8").replace('"house"', '"mock"').replace(".house]", ".mock]"), "utf-8")
    shutil.copytree(FIXTURES, program.home, dirs_exist_ok=True)
    with program.server() as call:
        call("thread/resume", threadId=id)
        in_two_files = call("thread/fork", threadId=id)["thread"]["id"]
    for base in (in_two_files, id):
        ours = rows(program, fork := way_back(base, sandbox.project))
        assert len(ours[0]) == turns
        assert ours == codexs_own(program, fork)


def test_a_fork_of_killed_turns_and_of_a_fork_shows_and_goes_on(drive, sandbox, model):
    program, store = drive("codex"), Codex().store
    path = Path(store.get(id := program.ask("First RUN(echo found-$[6*7])")).path)

    def lose_the_end():
        path.write_bytes(path.read_bytes().rpartition(b'"task_complete"')[0].rpartition(b"\n")[0] + b"\n")
        codexs_own(program, store.get(id))

    lose_the_end()
    program.ask("Second", id)
    lose_the_end()
    first = way_back(id, sandbox.project)
    ours = rows(program, first)
    assert [row[3] for row in ours[0]] == ["inProgress"]  # The fork gave the last turn an end, so Codex does the rest.
    with program.server() as call:
        call("thread/resume", threadId=first.id)
    assert rows(program, first) == codexs_own(program, first)

    second = way_back(first.id, sandbox.project)
    assert len(rows(program, second)[0]) == 4
    program.shows(store.resume_command(second), "found-42", "Second", "Asked elsewhere")
    program.ask("SAY(back)", second.id)
    assert "found-42" in model.asked("SAY(back)").text
    assert rows(program, second) == codexs_own(program, second)


def test_what_was_edited_out_of_the_rollout_does_not_come_back_from_the_cache(drive, sandbox):
    program = drive("codex")
    (sandbox.project / "a b.txt").write_text("secret-42")
    path = Path(Codex().store.get(id := program.ask("First RUN(cat 'a b.txt')")).path)
    codexs_own(program, Codex().store.get(id))
    assert "secret-42" in str(rows(program, way_back(id, sandbox.project)))
    path.write_bytes(path.read_bytes().replace(b"secret-42", b"secret-xx"))
    assert "secret-42" not in str(rows(program, way_back(id, sandbox.project)))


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
