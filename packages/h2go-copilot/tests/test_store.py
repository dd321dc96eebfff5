import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from h2go_copilot import Copilot, workspace
from h2go_core import Compaction, Environment, Hub, Notices
from h2go_core.errors import RefusedError, StoreError
from h2go_core.store import Base
from h2go_testkit import conversations as make

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX locks and links")


def folder_of(entry):
    return Path(entry.path).parent


def listed():
    return {summary.id: summary for summary in Hub([Copilot()]).sessions().sessions}


def test_the_store_is_where_copilot_looks(tmp_path):
    environment = Environment({"HOME": str(tmp_path), "COPILOT_HOME": str(tmp_path / "set")})
    assert Copilot(environment).store.locations() == [str(tmp_path / "set" / "session-state")]
    assert Copilot(environment, tmp_path / "given").store.locations() == [str(tmp_path / "given" / "session-state")]


def test_a_copy_says_what_vs_code_needs_to_list_it(sandbox):
    entry, _ = Copilot().install(make.showcase(sandbox.project))
    fields = workspace.load(Copilot().store.root / entry.id)
    assert (workspace.get(fields, "client_name"), workspace.get(fields, "cwd")) == ("github/cli", str(sandbox.project))
    assert listed()[entry.id].updated == make.showcase().turns[-1].time


def test_a_session_is_listed_once_it_has_a_message(log):
    (log.folder.parent / "no-events").mkdir()
    assert not listed()
    log.user("Fix\nthe cart").add("system.message", content="long " * 20_000)
    (summary,) = listed().values()
    assert (summary.title, summary.directory, summary.updated) == ("Fix the cart", "/srv/demo/shop", make.START)


def test_a_session_from_before_folders_is_listed_once(log):
    shutil.copy(log.user("Hi").path, log.folder.with_suffix(".jsonl"))
    assert [summary.entry.path for summary in listed().values()] == [str(log.path)]
    shutil.rmtree(log.folder)
    assert Hub([Copilot()]).load(listed()[log.id]).turns[0].request == "Hi"


def test_a_fork_takes_the_late_events_of_its_turns_and_no_others(fork, log):
    log.user("One").call("t", "task", {"prompt": "Look"}).add("subagent.started", agent="a", toolCallId="t")
    log.user("Look", agent="a").add("session.compaction_start")
    log.add("session.binary_asset", assetId="x", mimeType="image/png", data=make.PNG.data)
    log.user("Two", attachments=[{"assetId": "x"}]).say("Late", agent="a").result("t", "Seen")
    log.add("session.compaction_complete", success=True, summaryContent="So far").say("Second answer")
    folder = folder_of(fork(log.id, 1, make.turn("New", "Yes")))
    first, second = Copilot().read(folder / "events.jsonl").turns
    assert (first.calls[0].child.turns[0].answer, first.calls[0].result.output) == ("Late", "Seen")
    assert (type(first.steps[-1]), second.request) == (Compaction, "New")
    text = (folder / "events.jsonl").read_text()
    assert [left for left in ("Two", "Second answer", make.PNG.data) if left in text] == []


def test_a_fork_has_its_own_side_files(fork, recorded):
    shutil.copytree(recorded / "interactive", Copilot().store.root / "original")
    shutil.copy(recorded / "tools" / "session.db", Copilot().store.root / "original")
    todo = make.call("todo", {"todos": [{"content": "Ship it", "status": "pending"}]})
    folder = folder_of(fork("original", 4, make.turn("Plan", todo, "Planned")))
    assert (folder / "checkpoints" / "001-echo-demo.md").is_file()
    assert "session-state/7777" not in (folder / "events.jsonl").read_text()
    assert Copilot().read(folder / "events.jsonl").id == folder.name
    with closing(sqlite3.connect(folder / "session.db")) as db:
        assert db.execute("SELECT title FROM todos").fetchall() == [("Ship it",)]


@posix
def test_a_fork_follows_no_link(fork, log, tmp_path):
    (tmp_path / "secret").write_text("secret")
    for name in ("plan.md", "session.db"):
        (log.folder / name).symlink_to(tmp_path / "secret")
    folder = folder_of(fork(log.user("Hi").id, 1))
    assert sorted(os.listdir(folder)) == ["events.jsonl", "workspace.yaml"]


def test_a_failed_install_leaves_nothing(log):
    store = Copilot().store
    entry = store.get(log.user("Hi").id)
    log.path.unlink()
    with pytest.raises(StoreError):
        store.install(make.showcase(), Notices(), Base(entry, 1))
    assert os.listdir(store.root) == [log.id]


def test_removing_clears_the_search_index(log):
    store = Copilot().store
    with closing(sqlite3.connect(store.home / "session-store.db")) as db:
        db.executescript(
            "CREATE TABLE sessions (id); CREATE TABLE turns (session_id);"
            "INSERT INTO sessions VALUES ('recorded'), ('other'); INSERT INTO turns SELECT id FROM sessions"
        )
        store.remove(store.get(log.id))
        assert db.execute("SELECT * FROM sessions, turns").fetchall() == [("other", "other")]
    assert not os.listdir(store.root)


@posix
def test_an_open_session_is_not_removed_but_one_left_by_a_crash_is(log):
    import fcntl

    store = Copilot().store
    (log.folder / f"inuse.{os.getpid()}.lock").touch()
    with pytest.raises(RefusedError):
        store.remove(store.get(log.id))
    with (log.folder / f"inuse.{os.getpid()}.hold").open("w") as hold:
        fcntl.flock(hold, fcntl.LOCK_EX)
        with pytest.raises(RefusedError):
            store.remove(store.get(log.id))
    store.remove(store.get(log.id))
    assert store.get(log.id) is None


@posix
def test_a_window_that_has_sent_nothing_yet_holds_its_session(log):
    store = Copilot().store
    (store.home / "open-sessions-state.json").write_text(f'{{"{log.id}": {{}}}}')
    (store.home / "logs").mkdir()
    (store.home / "logs" / "process-1-999999999.log").write_text(f"Workspace initialized: {log.id}")
    store.check_removable(store.get(log.id))
    (store.home / "logs" / f"process-1-{os.getpid()}.log").write_text(f"Workspace initialized: {log.id}")
    with pytest.raises(RefusedError):
        store.check_removable(store.get(log.id))
