import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from h2go_core import Hub, Notices, Result
from h2go_core.errors import FormatError
from h2go_core.live.status import examine
from h2go_core.search import search
from h2go_cursor import Cursor
from h2go_testkit import conversations as make
from h2go_testkit.capabilities import writable

CHAT = [
    {"role": "system", "content": "You are an agent."},
    {"role": "user", "content": "<user_info>\nWorkspace Path: /srv/demo/shop\n</user_info>"},
    {"role": "user", "content": [{"type": "text", "text": "<user_query>\nRun it\n</user_query>"},
                                 {"type": "image", "image": make.PNG.url}]},
    {"role": "assistant", "id": "1", "content": [
        {"type": "redacted-reasoning", "data": "x"}, {"type": "reasoning", "text": "Hm"},
        {"type": "tool-call", "toolCallId": "c", "toolName": "Shell", "args": {"command": "make"}}]},
    {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c", "result": "Exit code: 2\n\nNo rule"}]},
    {"role": "assistant", "id": "1", "content": "It failed."},
]  # fmt: skip


def test_a_chat_of_the_command_line(cli_chat, hub):
    path = cli_chat("one", *CHAT, mode="plan")
    session = hub.load(summary := hub.find("one"), notices := Notices())
    (turn,) = session.turns
    assert (summary.title, summary.directory, session.status.mode) == ("Run it", "/srv/demo/shop", "plan")
    assert (turn.prompt[-1], turn.answer, list(notices)) == (make.PNG, "It failed.", [])
    assert [(call.kind, call.result) for call in turn.calls] == [("shell", Result("Exit code: 2\n\nNo rule", True))]
    assert hub.read(path).turns == session.turns


def test_its_folder_comes_from_the_file_beside_it_or_from_the_hash(cli_chat, hub, sandbox):
    path = cli_chat("one", CHAT[2])
    cli_chat("child", CHAT[2], subagentInfo={"parentAgentId": "one"})
    assert [s.directory for s in hub.sessions(["cursor"]).sessions] == [str(sandbox.project)]
    path.with_name("meta.json").write_text(json.dumps({"title": "Named", "cwd": "/srv/other"}))
    assert (hub.find("one").title, hub.find("one").directory) == ("Named", "/srv/other")


def test_an_open_chat_is_read_with_its_log_and_a_bad_root_is_an_error(cli_chat):
    path, store = cli_chat("one", *CHAT), Cursor().store
    before = store.get("one")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("UPDATE blobs SET data = x'0aff' WHERE substr(data, 1, 1) = x'10'")
        assert store.get("one").stamp != before.stamp
        with pytest.raises(FormatError, match="damaged"):
            store.load(before, Notices())


def test_a_transcript_finds_its_folder_on_the_disk(transcript, hub, sandbox):
    session = hub.load(summary := hub.find("tour"))
    assert summary.directory == session.directory == str(sandbox.project)
    assert hub.sessions(under=str(sandbox.project)).sessions == [summary]
    assert session.turns[0].time == datetime(2026, 3, 3, 6, 35, tzinfo=UTC)
    assert [item["status"] for item in session.todos()] == ["completed", "pending"]
    assert session.turns[-1].stop == "limit"
    (sandbox.root / "my caf.app").mkdir()
    assert hub.find("tour").directory == ""  # It could be either.


def test_a_database_is_preferred_to_the_transcript_of_the_same_chat(transcript, cli_chat, editor):
    assert [entry.path for entry in Cursor().store.scan()] == [str(transcript)]
    path = cli_chat("tour", *CHAT)
    assert [entry.path for entry in Cursor().store.scan()] == [str(path)]
    editor.chat("tour", "Go")
    assert [entry.path for entry in Cursor().store.scan()] == [str(editor.path)]


@pytest.mark.parametrize("target", writable())
def test_a_chat_goes_to_any_harness_and_no_call_is_taken_for_failed(transcript, stores, target):
    copy = stores.convert(stores.find("tour"), target)
    session = stores.load(stores.find(copy.id, target))
    assert [turn.request for turn in session.turns] == ["Why is the total wrong?", "Now ship the change"]
    assert {call.result.is_error for call in session.calls()} == {False}


def test_no_command_changes_a_file_of_cursors_or_takes_its_token(transcript, cli_chat, editor, sandbox):
    def files():
        return {path: path.read_bytes() for path in sandbox.home.rglob("*") if path.is_file()}

    cli_chat("one", *CHAT)
    editor.chat("chat", "Go", {"text": "Gone"})
    before = files()
    assert "Gone" in sandbox.run("h2go", "search", "Gone", "--all").stdout
    sandbox.run("h2go", "export", "chat", "--output", sandbox.home / "out.h2go")
    sandbox.run("h2go", "convert", "chat", "--to", "claude")
    for refused in (["convert", "chat", "--to", "cursor"], ["setup", "cursor", "--yes"]):
        done = sandbox.run("h2go", *refused, check=False)
        assert (done.returncode, "cannot write" in done.stderr) == (1, True)
    added = {path: data for path, data in files().items() if before.get(path) != data}
    assert not [path for path, data in added.items() if "cursor" in str(path).lower() or b"the-login-token" in data]
    assert {summary.id for summary in Hub().sessions(["cursor"]).sessions} == {"tour", "one", "chat"}


def test_a_database_that_cannot_be_read_hides_no_transcript(transcript, editor, sandbox):
    with closing(sqlite3.connect(editor.path, isolation_level=None)) as db:
        db.execute("ALTER TABLE cursorDiskKV RENAME TO kv2")
    hub = Hub()
    listing = hub.sessions(["cursor"])
    assert ([s.id for s in listing.sessions], "cursorDiskKV" in listing.problems[0]) == (["tour"], True)
    done = hub.convert(hub.find("tour"), "claude")
    assert any("may have more" in notice.message for notice in done.notices)
    assert [hit.summary.id for hit in search(hub, "total", ["cursor"], str(sandbox.project)).hits] == ["tour"]
    status = examine(hub.harness("cursor"), None, sandbox.root)
    assert (status.sessions, len(status.problems)) == (1, 1)
    transcript.unlink()
    said = sandbox.run("h2go", "list", "--harness", "cursor").stderr
    assert "cursorDiskKV" in said and "No sessions" not in said


def test_commands_are_true_of_a_harness_that_is_only_read(transcript, sandbox):
    assert "h2go to HARNESS cursor:tour" in sandbox.run("h2go", "search", "total").stderr
    sandbox.run("h2go", "export", "--all", "--output", backup := sandbox.root / "backup")
    project = transcript.parents[2]
    project.rename(project.with_name(f"{project.name}-old"))
    assert "cannot write Cursor's" in sandbox.run("h2go", "move", f"{sandbox.project}-old").stderr
    shutil.rmtree(sandbox.home / ".cursor")
    said = sandbox.run("h2go", "import", backup).stderr
    assert "cannot write Cursor's" in said and "1 passed over" in said
