import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from h2go_codex import Codex, paths
from h2go_core import Compaction, H2goError, Hub, Notices
from h2go_core.errors import RefusedError
from h2go_testkit import conversations as make

FIXTURES = Path(__file__).parent / "fixtures" / "0.177.4"
REVERTED, FORKED = "01a2d64f-f922-73f0-bb45-90773dc81978", "01a2d64f-f9c3-7422-b9cc-d6440c0cfb1e"


@pytest.fixture
def home(sandbox):
    (sandbox.home / ".codex").mkdir()
    return sandbox.home / ".codex"


@pytest.fixture
def recorded(home):
    shutil.copytree(FIXTURES, home, dirs_exist_ok=True)
    return Codex().store


@pytest.fixture
def db(home):
    with closing(sqlite3.connect(home / "state_5.sqlite", isolation_level=None)) as db:
        db.executescript((FIXTURES / "state_5.sql").read_text())
        yield db


def header(entry):
    return json.loads(Path(entry.path).read_bytes().partition(b"\n")[0])["payload"]


def test_a_list_agrees_with_a_full_reading_and_leaves_out_subagents(recorded):
    found = Hub([Codex()]).sessions().sessions
    assert len(found) == 6
    for summary in found:
        session = recorded.load(summary.entry, Notices())
        assert (summary.title, summary.directory) == (session.title, session.directory)
        assert summary.updated == session.updated or summary.entry.path.endswith(".zst")
    assert "Cart discount" in {summary.title for summary in found}
    assert recorded.load(recorded.get(REVERTED), Notices()).turns[-1].request == "Use euros."


def test_a_thread_without_a_message_is_not_listed(recorded):
    entry = recorded.get("01a2d64f-eadd-7020-9da4-49c8f248770e")
    Path(entry.path).write_bytes(b"".join(Path(entry.path).read_bytes().splitlines(keepends=True)[:7]))
    assert recorded.describe(recorded.get(entry.id)) is None


def test_a_renaming_wins_over_the_title_of_a_copy(home):
    codex = Codex()
    entry, _ = codex.install(make.showcase())
    assert codex.store.describe(entry).updated == make.showcase().turns[-1].time
    paths.name_index(home).write_text(json.dumps({"id": entry.id, "thread_name": "Renamed"}) + "\n")
    assert codex.store.describe(entry).title == codex.store.load(entry, Notices()).title == "Renamed"


@pytest.mark.parametrize(
    ("config", "provider"),
    [
        ('model = "x"', "openai"),
        ('\ufeff# café\r\nmodel_provider = "house"\r\n', "house"),
        ('model_provider = "house"\nprofile = "p"\n[profiles.p]\nmodel_provider = "lab"', "lab"),
        ('model_provider = "house"\n[profiles.p]\nmodel_provider = "lab"', "house"),
    ],
)
def test_a_copy_gets_the_active_provider(home, config, provider):
    paths.config_file(home).write_bytes(config.encode())
    assert header(Codex().install(make.showcase())[0])["model_provider"] == provider


@pytest.mark.parametrize("config", [b"model_provider = house", b"model_provider = 1", b"# caf\xe9"])
def test_an_unreadable_config_is_named_and_nothing_is_written(home, config):
    paths.config_file(home).write_bytes(config)
    with pytest.raises(H2goError, match=r"config\.toml"):
        Codex().install(make.showcase())
    assert not list(Codex().store.scan())


def test_a_copy_and_its_child_are_indexed_and_removed_despite_newer_columns(home, db):
    (layout,) = db.execute("SELECT sql FROM sqlite_master WHERE name = 'threads'").fetchone()
    db.execute("DROP TABLE threads")
    db.execute(layout.replace("cwd TEXT NOT NULL,", 'cwd TEXT NOT NULL, "new one" INTEGER NOT NULL,'))
    entry, _ = Codex().install(make.showcase())
    rows = db.execute("SELECT id, rollout_path, name, preview FROM threads WHERE source = 'cli'").fetchall()
    assert rows == [(entry.id, entry.path, "Fix the cart", "Why is the total wrong?")]
    assert db.execute("SELECT parent_thread_id FROM thread_spawn_edges").fetchall() == [(entry.id,)]
    Codex().store.remove(entry)
    assert not db.execute("SELECT id FROM threads UNION SELECT status FROM thread_spawn_edges").fetchall()
    assert not list(home.rglob("*.jsonl"))


def test_an_unknown_database_is_named_and_no_file_stays(home, db):
    db.execute("ALTER TABLE threads RENAME TO conversations")
    with pytest.raises(H2goError, match=r"state_5\.sqlite"):
        Codex().install(make.showcase())
    assert not list((home / "sessions").rglob("*.*"))


def test_a_missing_row_is_added_once(db):
    entry, _ = Codex().install(make.showcase())
    db.execute("DELETE FROM threads")
    Codex().store.register(entry, Notices())
    db.execute("UPDATE threads SET name = name || '!'")
    Codex().store.register(entry, Notices())
    assert db.execute("SELECT id, name, history_mode FROM threads").fetchall() == [
        (entry.id, "Fix the cart!", "paginated")
    ]


def test_a_thread_that_a_fork_needs_is_not_removed(recorded, home):
    with pytest.raises(RefusedError, match=FORKED):
        recorded.remove(recorded.get(REVERTED))
    recorded.remove(recorded.get(FORKED))
    recorded.remove(recorded.get(REVERTED))
    assert not list(home.rglob(f"*{REVERTED}*"))


@pytest.mark.skipif(sys.platform == "win32", reason="flock")
def test_only_a_held_lock_forbids_removal(home):
    import fcntl

    entry, _ = Codex().install(make.showcase())
    lock = paths.writer_lock(home, entry.id)
    lock.parent.mkdir()
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        with pytest.raises(RefusedError, match="open in Codex"):
            Codex().store.check_removable(entry)
    Codex().store.check_removable(entry)


def test_codex_home_moves_the_store(sandbox):
    sandbox.set(CODEX_HOME=sandbox.root / "elsewhere")
    assert Path(Codex().install(make.showcase())[0].path).is_relative_to(sandbox.root / "elsewhere" / "sessions")


def test_compactions_are_numbered_so_that_codex_reads_no_further_back(home):
    session = make.session(make.turn("One"), make.turn("Two"), make.turn("Three"))
    for turn in session.turns[:2]:
        turn.steps.append(Compaction("So far"))
    records = map(json.loads, Path(Codex().install(session)[0].path).read_bytes().splitlines())
    assert [record["payload"]["window_number"] for record in records if record["type"] == "compacted"] == [1, 2]
