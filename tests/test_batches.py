"""A batch looks each thing up once, however many sessions it has."""

import shutil
import sys

import pytest

from h2go_codex.codec import rollouts
from h2go_core import archives
from h2go_core.convert.lineage.undo import Undo, last_batch
from h2go_core.hub import new_converter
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
