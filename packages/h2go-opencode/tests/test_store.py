import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_core import Hub, Notices, sqlite
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.errors import FormatError, RefusedError, StoreError
from h2go_core.model import Compaction
from h2go_core.store import Base
from h2go_opencode import OpenCode
from h2go_testkit import conversations as make

CART, COMPACTED = "ses_d29ab2c05ffeXyAORw1NUxehuE", "ses_d29aae436ffeEvQc67DZTbgQsP"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script or ps")


def put(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def put_old_session(harness, id, title="Old"):
    storage = harness.store.data / "storage"
    put(storage / "project" / "p.json", {"worktree": str(harness.environment.home)})
    put(storage / "session" / "p" / f"{id}.json", {"id": id, "projectID": "p", "title": title})
    for message, role, time in (("msg_b", "user", 1.7e12), ("msg_a", "assistant", 1.8e12 - 1e10)):
        put(storage / "message" / id / f"{message}.json", {"id": message, "role": role, "time": {"created": time}})
        put(storage / "part" / message / "prt_1.json", {"type": "text", "text": f"From the {role}"})
    return storage / "session" / "p" / f"{id}.json"


def pretend_installed(sandbox, version):
    program = sandbox.root / "bin" / "opencode"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho {version}\necho It broke >&2\n")
    program.chmod(0o755)
    sandbox.add_to_path(program.parent)


def fork(harness, id, turns):
    entry, notices = harness.store.get(id), Notices()
    base = harness.store.load(entry, Notices())
    joined = replace(base, turns=[*base.turns[:turns], make.turn("More", "Done")])
    copy = harness.store.install(harness.prepare(joined, notices, native_turns=turns), notices, Base(entry, turns))
    return base, copy, notices


def test_each_id_comes_from_its_newest_layout(opencode, sql):
    harness = opencode("2.2.5/upgraded.sql")
    put_old_session(harness, CART, "Superseded")
    file = put_old_session(harness, "ses_old", "New session - 2025-01-01T00:00:00.000Z")
    sql(harness, "UPDATE session SET title = 'In 1.x'")
    sql(harness, "UPDATE message SET time_created = time_created + 60000 WHERE session_id = ?", COMPACTED)
    titles = {summary.id: summary.title for summary in Hub([harness]).sessions().sessions}
    assert len(titles) == 9
    assert (titles[CART], titles[COMPACTED], titles["ses_old"]) == ("Fix the cart total", "In 1.x", "From the user")
    old = harness.store.load(harness.store.get("ses_old"), Notices())
    assert [(turn.request, turn.answer) for turn in old.turns] == [("From the user", "From the assistant")]
    assert Hub([harness]).read(file) == old
    with pytest.raises(RefusedError, match="older state"):
        harness.store.register(harness.store.get(COMPACTED), Notices())


def test_a_session_in_the_old_files_is_brought_where_opencode_looks(opencode, sql):
    harness = opencode()
    put_old_session(harness, "ses_old")
    with pytest.raises(RefusedError):
        harness.store.remove(harness.store.get("ses_old"))
    base, copy, _ = fork(harness, "ses_old", 1)
    assert fingerprints(harness.store.load(copy, Notices()).turns)[:-1] == fingerprints(base.turns)
    harness.store.register(harness.store.get("ses_old"), Notices())
    assert sql(harness, "SELECT count(*) FROM message WHERE session_id = 'ses_old'") == [(2,)]


def test_1x_sessions_of_the_newer_api_and_empty_ones(opencode, sql):
    harness = opencode("1.19.5/sessions.sql")
    sql(harness, "DELETE FROM message")
    sql(harness, "INSERT INTO session_message VALUES ('msg_1', ?, 'user', 1, 5, 5, '{\"text\": \"Hi\"}')", CART)
    (summary,) = Hub([harness]).sessions().sessions
    assert harness.store.load(summary.entry, Notices()).turns[0].request == "Hi"


def test_an_unknown_layout_is_named(opencode, sql):
    harness = opencode("2.2.5/empty.sql")
    sql(harness, "ALTER TABLE session_v2 RENAME TO session_v3")
    for attempt in (harness.store.scan, lambda: harness.install(make.showcase())):
        with pytest.raises(FormatError, match=r"unknown layout.*session_v3"):
            attempt()


def test_an_early_1x_database_lacks_columns_and_still_works(opencode, sql, sandbox):
    harness = opencode()
    for column in ("path", "metadata", "agent", "model"):
        sql(harness, f"ALTER TABLE session DROP COLUMN {column}")
    entry, _ = harness.install(make.showcase(sandbox.project))
    assert len(harness.store.load(fork(harness, entry.id, 2)[1], Notices()).turns) == 3


def test_with_neither_database_nor_program_nothing_is_written(sandbox):
    with pytest.raises(StoreError, match="no `opencode` on PATH"):
        OpenCode().install(make.showcase())
    assert not list(sandbox.home.iterdir())


@posix
def test_a_program_that_makes_no_database_is_quoted(sandbox):
    pretend_installed(sandbox, "1.19.5")
    with pytest.raises(StoreError, match="It broke"):
        OpenCode().install(make.showcase())


@posix
@pytest.mark.parametrize(
    ("version", "table", "tool"), [("1.19.5", "session", "bash"), ("v2.2.5", "session_v2", "shell")]
)
def test_an_upgraded_database_is_written_for_the_installed_version(version, table, tool, opencode, sandbox, sql):
    pretend_installed(sandbox, version)
    harness = opencode("2.2.5/upgraded.sql")
    entry, _ = harness.install(harness.store.load(harness.store.get(CART), Notices()))
    assert sql(harness, f"SELECT title FROM {table} WHERE id = ?", entry.id) == [("Fix the cart total",)]
    assert [call.name for call in harness.store.load(entry, Notices()).calls() if call.kind == "shell"] == [tool]


def test_the_database_is_where_the_variables_say(sandbox):
    sandbox.set(XDG_DATA_HOME=sandbox.root, OPENCODE_DB="mine.db")
    assert OpenCode().store.locations() == [str(sandbox.root / "opencode" / "mine.db")]
    assert OpenCode(location=sandbox.root).store.locations() == [str(sandbox.root / "opencode.db")]


@pytest.mark.parametrize("dump", ["1.19.5/sessions.sql", "2.2.5/upgraded.sql"])
def test_install_only_adds_rows_and_remove_takes_them_back(dump, opencode, sandbox):
    def rows():
        with closing(sqlite3.connect(harness.store.path)) as db:
            return {line for line in db.iterdump() if not line.startswith('INSERT INTO "project"')}

    harness = opencode(dump)
    before = rows()
    entry, _ = harness.install(make.showcase(sandbox.project))
    assert before < rows()
    harness.store.remove(entry)
    assert rows() == before


def test_todos_and_children_get_rows_of_their_own(opencode, sandbox, sql):
    harness = opencode()
    entry, _ = harness.install(make.showcase(sandbox.project))
    todos = sql(harness, "SELECT content, status FROM todo WHERE session_id = ? ORDER BY position", entry.id)
    assert todos == [("Fix the total", "completed"), ("Ship it", "pending")]
    assert sql(harness, "SELECT agent FROM session WHERE parent_id = ?", entry.id) == [("general",)]
    assert sql(harness, "SELECT DISTINCT typeof(data) FROM part") == [("text",)]


@pytest.mark.parametrize("dump", ["1.19.5/sessions.sql", "2.2.5/upgraded.sql"])
def test_no_query_walks_a_table(dump, opencode, sandbox, sql, monkeypatch):
    harness, statements, connect = opencode(dump), set(), sqlite3.connect

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(statements.add)
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", traced)
        Hub([harness]).sessions(under="/srv")
        harness.install(make.showcase(sandbox.project))
        harness.store.remove(fork(harness, CART, 4)[1])
    queries = [s for s in statements if s.startswith(("SELECT", "DELETE")) and "sqlite_master" not in s]
    steps = {row[3] for query in queries for row in sql(harness, f"EXPLAIN QUERY PLAN {query}")}
    assert len(steps) > 5
    assert not [step for step in steps if step.startswith("SCAN") or "TEMP B-TREE" in step]


def test_a_locked_database_gets_nothing(opencode, monkeypatch):
    harness = opencode()
    monkeypatch.setattr(sqlite, "TIMEOUT", 0.05)
    with sqlite.transaction(harness.store.path), pytest.raises(StoreError, match="locked"):
        harness.install(make.showcase())
    assert not list(harness.store.scan())


@pytest.mark.parametrize("dump", ["1.19.5/sessions.sql", "2.2.5/upgraded.sql"])
def test_a_fork_keeps_signatures_and_points_at_nothing_else(dump, opencode, sql):
    harness = opencode(dump)
    base, copy, _ = fork(harness, CART, 4)
    table = "part" if dump.startswith("1") else "session_message"
    data = "".join(row[0] for row in sql(harness, f"SELECT data FROM {table} WHERE session_id = ?", copy.id))
    session = harness.store.load(copy, Notices())
    assert "bW9jay1zaWduYXR1cmU=" in data
    assert set(re.findall(r'"(ses_\w+)"[,}]', data)) == {copy.id, next(session.children()).id}
    assert next(session.children()).id != next(base.children()).id
    assert make.essence(session)[:4] == make.essence(base)


def test_a_fork_keeps_the_rules_of_its_original(opencode, sql):
    harness = opencode("1.19.5/sessions.sql")
    rules = sql(harness, "SELECT permission FROM session WHERE id IN (?, ?)", CART, fork(harness, CART, 1)[1].id)
    assert rules[0] == rules[1] != (None,)


@pytest.mark.parametrize("turns", [2, 3, 4])
def test_a_fork_keeps_a_compaction_whose_rows_come_later(turns, opencode):
    harness = opencode("1.19.5/sessions.sql")
    session = harness.store.load(fork(harness, COMPACTED, turns)[1], Notices())
    assert [at for at, turn in enumerate(session.turns) if isinstance(turn.steps[-1], Compaction)] == [1]


def test_a_2x_fork_closes_a_running_call_and_holds_its_own_media(opencode, sql):
    harness = opencode("2.2.5/upgraded.sql")
    sql(harness, "INSERT INTO blob VALUES ('f00', 'image/png', 3, 1, 1, ?, 0)", b"abc")
    change = "UPDATE session_message SET data = json_set(data, ?, json(?)) WHERE session_id = ? AND seq = ?"
    sql(harness, change, "$.files", '[{"mime": "image/png", "uri": "media:f00"}]', CART, 0)
    sql(harness, change, "$.content[2].state", '{"status": "streaming", "input": "{"}', CART, 1)
    base, copy, _ = fork(harness, CART, 1)
    sql(harness, "DELETE FROM blob")
    turn = harness.store.load(copy, Notices()).turns[0]
    assert (turn.prompt, turn.answer) == (base.turns[0].prompt, base.turns[0].answer)
    assert not sql(harness, "SELECT 1 FROM session_message WHERE session_id = ? AND data LIKE '%streaming%'", copy.id)


def test_a_session_that_2x_works_on_is_not_removed(opencode, sql):
    harness = opencode("2.2.5/upgraded.sql")
    sql(harness, "UPDATE session_v2 SET time_busy = 2, time_idle = 1")
    with pytest.raises(RefusedError, match="is open"):
        harness.store.remove(harness.store.get(CART))


@posix
def test_a_session_that_a_program_was_started_on_is_not_removed(opencode, sandbox):
    harness = opencode()
    entry, _ = harness.install(make.showcase(sandbox.project))
    Path("opencode").write_text("print(flush=True); input()")
    command = [sys.executable, *harness.store.resume_command(entry)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(RefusedError, match="is open"):
            harness.store.remove(entry)
        process.communicate(b"\n")
    harness.store.remove(entry)


def test_the_model_is_the_configured_one_else_the_last_picked_else_the_last_used(opencode, sandbox, sql):
    def model():
        entry, notices = harness.install(make.showcase(sandbox.project))
        named = json.loads(sql(harness, "SELECT model FROM session WHERE id = ?", entry.id)[0][0])
        return f"{named['providerID']}/{named['id']}", any("no model" in notice.message for notice in notices)

    sandbox.set(PICK="small")
    harness = opencode("1.19.5/sessions.sql")
    config, state = harness.environment.folder("config"), harness.environment.folder("state")
    assert model() == ("mock/demo", False)
    put(config / "opencode.json", {"disabled_providers": ["mock"]})
    assert model() == ("h2go/none", True)
    put(state / "model.json", {"recent": [{"providerID": "picked", "modelID": "one"}]})
    assert model() == ("picked/one", False)
    put(config / "opencode.json", {"model": "router/maker/big"})
    assert model() == ("router/maker/big", False)
    (sandbox.project / "opencode.jsonc").write_bytes(b'\xef\xbb\xbf{\r\n// Here\r\n"model": "local/{env:PICK}",\r\n}')
    assert model() == ("local/small", False)


def test_a_database_that_cannot_be_read_hides_no_old_file(sandbox):
    put_old_session(harness := OpenCode(), "ses_old")
    harness.store.path.write_bytes(b"This is no database." * 100)
    listing = (hub := Hub([harness])).sessions()
    assert ([summary.id for summary in listing.sessions], len(listing.problems)) == (["ses_old"], 1)
    hub.load(listing.sessions[0], notices := Notices())
    assert ["may have more" in notice.message for notice in notices] == [True]
