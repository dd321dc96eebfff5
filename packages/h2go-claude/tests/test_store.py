import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from h2go_claude import Claude, paths
from h2go_claude.codec import writer
from h2go_claude.store import running
from h2go_claude.store.summary import WINDOW
from h2go_core import Hub, Notices
from h2go_core.errors import RefusedError, StoreError
from h2go_core.model import Media
from h2go_core.store import Base, Entry
from h2go_testkit import conversations as make

FIXTURES = Path(__file__).parent / "fixtures" / "2.1.358"
RECORDED = sorted(FIXTURES.glob("*.jsonl"))


def append(entry, *rows):
    with open(entry.path, "a") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)
    return Entry.of_file(entry.id, entry.path)


def test_slugs_count_utf16_units_and_hash_long_paths():
    assert paths.slug("/srv/my café_🚀.x") == "-srv-my-caf-----x"
    assert paths.slug("C:\\Users\\a") == "C--Users-a"
    assert paths.slug("/" + "a" * 300) == "-" + "a" * 199 + "-vtkmfl"


def test_the_store_is_where_claude_code_looks(sandbox):
    assert Claude().store.locations() == [str(sandbox.home / ".claude" / "projects")]
    assert Claude(location=sandbox.root).store.locations() == [str(sandbox.root)]
    sandbox.set(CLAUDE_CONFIG_DIR=sandbox.root / "other", CLAUDE_CODE_PROJECT_DIR_NAME="all")
    entry, _ = Claude().install(make.showcase(sandbox.project))
    assert Path(entry.path).parent == sandbox.root / "other" / "projects" / "all"
    assert list(Claude().store.scan(under=str(sandbox.project))) == [entry]


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem[-1])
def test_a_glance_agrees_with_a_reading(path):
    summary, session = Claude().store.describe(Entry.of_file(path.stem, path)), Claude().read(path)
    assert (summary.title, summary.directory) == (session.title, session.directory)
    assert abs(summary.updated - session.updated).total_seconds() < 5


def test_a_glance_passes_long_rows_and_local_commands(sandbox):
    long = "word " * WINDOW
    entry, _ = Claude().install(make.session(make.turn(long, long), directory=sandbox.project), budget=10**6)
    summary = Claude().store.describe(entry)
    assert (summary.title, summary.directory) == ("Fix the cart", str(sandbox.project))

    entry, _ = Claude().install(make.session(make.turn("Hello", "Hi"), directory=sandbox.project))
    leaving = {"type": "user", "message": {"content": "<command-name>/exit</command-name>"}, "timestamp": "2030-01-01"}
    assert Claude().store.describe(append(entry, leaving)).updated == make.START


def test_only_conversations_are_listed_and_each_once(sandbox):
    folder = Claude().store.projects / "-srv-demo-shop-claude"
    shutil.copytree(FIXTURES, folder)
    shutil.copytree(FIXTURES, folder.with_name("-moved"))
    subagent = next(FIXTURES.glob("*/subagents/*.jsonl"))
    shutil.copy(subagent, folder)
    shutil.copy(subagent, folder / "renamed-subagent.jsonl")
    (folder / "folder.jsonl").mkdir()
    for name, text in (("empty", ""), ("junk", "\0{"), ("summary", '{"type":"summary","summary":"Old"}\n')):
        (folder / f"{name}.jsonl").write_text(text)
    listing = Hub([Claude()]).sessions()
    assert sorted(summary.id for summary in listing.sessions) == [path.stem for path in RECORDED]
    assert not list(Claude().store.scan(under="/srv/elsewhere"))


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem[-1])
def test_a_fork_holds_the_recorded_messages_under_a_new_id(path, sandbox):
    store, original = Claude().store, Claude().read(path)
    base = Base(Entry.of_file(path.stem, path), len(original.turns))
    entry = store.install(make.session(directory=sandbox.project), Notices(), base)

    forked = store.load(entry, notices := Notices())
    assert not notices
    assert make.essence(forked) == make.essence(original)
    assert forked.directory == str(sandbox.project)
    rows = [json.loads(line) for line in Path(entry.path).read_bytes().splitlines()]
    recorded = [json.loads(line).get("message") for line in path.read_bytes().splitlines()]
    assert all(row["message"] in recorded for row in rows if row["type"] == "assistant")
    assert {row["sessionId"] for row in rows} == {entry.id}


def test_a_document_is_kept(sandbox):
    session = make.session(make.turn("Read this", "Read"), directory=sandbox.project)
    session.turns[0].prompt.append(document := Media("application/pdf", "JVBERi0xLjQ=", "plan.pdf"))
    entry, notices = Claude().install(session)
    assert document in Claude().store.load(entry, notices).turns[0].prompt
    assert not notices


def test_a_failed_install_leaves_no_file(sandbox, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writer.Chain, "finish", full)
    with pytest.raises(StoreError, match="No space left"):
        Claude().install(make.showcase(sandbox.project))
    assert not [path for path in sandbox.home.rglob("*") if path.is_file()]


def test_only_a_live_process_holds_a_session(sandbox):
    store = Claude().store
    entry, _ = Claude().install(make.showcase(sandbox.project))
    ended = subprocess.Popen([sys.executable, "-c", ""])
    ended.wait()
    folder = store.root / "sessions"
    folder.mkdir()

    def announce(pid, **fields):
        (folder / f"{pid}.json").write_text(json.dumps({"pid": pid, "sessionId": entry.id, **fields}))

    (folder / "cut.json").write_text('{"pid": 1')
    announce(ended.pid)
    announce(0)
    if sys.platform == "linux":
        announce(os.getpid(), procStart="1")
    store.check_removable(entry)

    announce(os.getpid(), status="idle", messagingSocketPath="inbox.sock")
    assert [(process.status, process.inbox) for process in running.processes(store.root)] == [("idle", "inbox.sock")]
    with pytest.raises(RefusedError, match="is open"):
        store.remove(entry)
    assert store.get(entry.id) == entry


@pytest.mark.parametrize("has_subfolder", [True, False])
def test_a_neighbour_with_a_longer_name_is_not_opened_unless_a_subfolder_shares_its_slug(has_subfolder, sandbox):
    shop, neighbour, claude = sandbox.root / "shop", sandbox.root / "shop-api", Claude()
    for folder in (shop, neighbour, *[shop / "api"] * has_subfolder):
        folder.mkdir()
    places = (shop, shop / "deleted", neighbour)
    ids = [claude.install(make.session(make.turn("Go", "Gone"), directory=place))[0].id for place in places]
    assert {entry.id for entry in claude.store.scan(str(shop))} == set(ids if has_subfolder else ids[:2])
