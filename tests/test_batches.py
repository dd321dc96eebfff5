"""A batch looks each thing up once, however many sessions it has."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from h2go_codex.codec import rollouts
from h2go_core import archives, sqlite
from h2go_core.convert.lineage.undo import Undo, last_batch
from h2go_core.hub import new_converter
from h2go_core.processes import folders
from h2go_opencode.store.program import Program
from h2go_testkit.conversations import session, showcase, turn


def convert_all(hub, sandbox, target, count):
    for _ in range(count):
        hub.harness("claude").install(showcase(sandbox.project))
    results = new_converter(hub, target).convert_all(hub.sessions(["claude"]).sessions)
    assert [done.action for _, done in results] == ["created"] * count


@pytest.mark.parametrize("count", [2, 12])
def test_undo_lists_codexs_files_a_fixed_number_of_times(stores, sandbox, monkeypatch, count):
    convert_all(stores, sandbox, "codex", count)
    listings, in_home = [], rollouts.in_home
    monkeypatch.setattr(rollouts, "in_home", lambda home: listings.append(home) or in_home(home))
    assert [outcome.refusal for outcome in Undo(stores).remove(last_batch(stores).copies)] == [""] * count
    assert len(listings) == 3
    assert not list(stores.harness("codex").store.scan())


def test_opencode_is_asked_for_its_models_once(stores, sandbox, monkeypatch):
    asked = []
    monkeypatch.setattr(Program, "models", lambda self: asked.append(self) or [])
    convert_all(stores, sandbox, "opencode", 4)
    assert len(asked) == 1


def test_a_batch_opens_each_database_a_fixed_number_of_times(stores, sandbox, monkeypatch):
    opened, connect = [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda name, **options: opened.append(name) or connect(name, **options))
    convert_all(stores, sandbox, "opencode", 12)
    assert not any(outcome.refusal for outcome in Undo(stores).remove(last_batch(stores).copies))
    assert len([name for name in opened if ".db" in name]) < 24


def test_a_kept_connection_keeps_no_writer_waiting_and_follows_a_replaced_file(tmp_path):
    def fill(path, value):
        with closing(sqlite3.connect(path, timeout=0)) as other:
            other.executescript(f"DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT {value}")

    def read():
        with sqlite.connect(path) as db:
            db.execute("BEGIN")
            return db.execute("SELECT * FROM t").fetchall()

    fill(path := tmp_path / "a.db", 1)
    with sqlite.keeping(path):
        assert read() == [(1,)]
        fill(path, 2)
        assert read() == [(2,)]
        if sys.platform != "win32":  # There an open file cannot be replaced.
            fill(tmp_path / "b.db", 3)
            (tmp_path / "b.db").replace(path)
            assert read() == [(3,)]


def test_undo_looks_at_each_process_once_but_sees_a_new_one(stores, sandbox, monkeypatch):
    monkeypatch.setattr(folders, "_TRUSTED", 10**12)
    convert_all(stores, sandbox, "pi", 3)
    asked, cmdline = [], psutil.Process.cmdline
    monkeypatch.setattr(psutil.Process, "cmdline", lambda self: asked.append(self.pid) or cmdline(self))
    copies = last_batch(stores).copies
    assert not any(outcome.refusal for outcome in Undo(stores).check(copies))
    assert asked.count(os.getpid()) == 1
    (sandbox.root / "pi").write_text("print(flush=True); input()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, sandbox.root / "pi"], cwd=sandbox.project, **pipes) as program:
        program.stdout.readline()
        assert all("Pi runs in" in outcome.refusal for outcome in Undo(stores).remove(copies))
        program.communicate(b"\n")


@pytest.fixture
def many(stores, sandbox):
    """Enough Codex threads, of a folder that is gone, for the ledger to keep a write-ahead log."""
    for number in range(20):
        stores.harness("codex").install(session(turn(f"Chat {number}", "Yes"), directory=sandbox.root / "old"))
    return str(sandbox.root / "old")


def test_a_move_and_a_restore_list_codexs_files_a_few_times(many, stores, tmp_path, monkeypatch):
    listings, in_home = [], rollouts.in_home
    monkeypatch.setattr(rollouts, "in_home", lambda home: listings.append(home) or in_home(home))
    stores.move(many, ".")
    list(archives.back_up(stores, stores.sessions().sessions, tmp_path))
    shutil.rmtree(stores.harness("codex").store.home / "sessions")
    assert sorted(done.action for _, done in archives.restore(stores, tmp_path)) == ["created"] * 20 + ["reused"] * 20
    assert len(listings) < 15


@pytest.mark.parametrize("commits", [9, 10])
def test_a_kill_in_a_large_move_leaves_no_duplicate_or_orphan(many, stores, sandbox, commits):
    program = """
import itertools, os, sqlite3, sys
last, done = int(sys.argv.pop(1)), itertools.count()
def connect(*args, connect=sqlite3.connect, **options):
    db = connect(*args, **options)
    db.set_trace_callback(lambda sql: sql == "COMMIT" and next(done) == last and os._exit(9))
    return db
sqlite3.connect = connect
from h2go_cli.launch import main; main()
"""
    originals, log = stores.sessions().sessions, stores.ledger.path.with_name("ledger.db-wal")
    assert sandbox.run(sys.executable, "-c", program, str(commits), "move", many, check=False).returncode == 9
    assert log.stat().st_size
    assert sorted(done.action for _, done in stores.move(many, ".").sessions) == ["created"] * 15 + ["reused"] * 5
    assert not log.exists() and stores.ledger.path.read_bytes()[18] == 1
    for _ in "12":
        Undo(stores).remove(last_batch(stores).copies)
    assert stores.sessions().sessions == originals
