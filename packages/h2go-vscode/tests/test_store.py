import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from hashlib import md5
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_core import Hub, Notices, sqlite
from h2go_core.errors import RefusedError, StoreError
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_vscode import VSCode, paths
from h2go_vscode.store import index, summary


@pytest.fixture
def vscode():
    return VSCode()


@pytest.fixture
def user(vscode):
    return vscode.store.user_folders[0]


@pytest.fixture
def storage(user, sandbox):
    """As if VS Code had opened the project."""
    return workspace(user, "w", folder=paths.folder_uri(str(sandbox.project)))


@pytest.fixture
def session(sandbox):
    return make.showcase(sandbox.project)


def workspace(user, id, **opened):
    folder = user / "workspaceStorage" / id
    (folder / "chatSessions").mkdir(parents=True)
    (folder / "workspace.json").write_text(json.dumps(opened))
    return folder


def put(folder, value, key=index.KEY):
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "state.vscdb")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
        db.execute("INSERT INTO ItemTable VALUES (?, ?)", (key, value))


def rows(folder):
    with closing(sqlite3.connect(folder / "state.vscdb")) as db:
        return dict(db.execute("SELECT key, value FROM ItemTable"))


def index_of(length, **fields):
    entries = {f"s{n}": {"sessionId": f"s{n}", "title": "t", "lastMessageDate": n, **fields} for n in range(length)}
    return json.dumps({"version": 1, "entries": entries})


def listed(vscode):
    return [(found.id, found.title, found.directory) for found in Hub([vscode]).sessions().sessions]


def test_the_index_gains_one_entry_and_keeps_all_else(vscode, storage, session):
    theirs = '{"sessionId":"a", "title":"caf\\u00e9","lastMessageDate":1.0,"new":[1e2]}'
    put(storage, f'{{"version":1,"later":true,"entries":{{"a":{theirs}}}}}')
    put(storage, "kept", "other")
    before = rows(storage)
    entry, notices = vscode.install(session)
    assert (Path(entry.path).parent.parent, list(notices)) == (storage, [])
    value = rows(storage)[index.KEY]
    assert theirs in value
    assert json.loads(value)["entries"][entry.id]["title"] == "Fix the cart"
    link = paths.chat_link("Code", paths.folder_uri(session.directory), entry.id)
    assert vscode.store.resume_command(entry) == ["code", "--open-url", link]
    vscode.store.remove(entry)
    assert rows(storage) == before
    assert not list((storage / "chatSessions").iterdir())


@pytest.mark.parametrize("value", ["{oops", "[]", '{"version":2,"entries":{}}', index_of(1, title=None)])
def test_an_index_that_cannot_be_read_is_never_replaced(vscode, storage, session, value):
    put(storage, value)
    with pytest.raises(StoreError, match=r"state\.vscdb"):
        vscode.install(session)
    assert rows(storage) == {index.KEY: value}
    assert not list((storage / "chatSessions").iterdir())


def test_an_unknown_database_layout_is_named(vscode, storage, session):
    with closing(sqlite3.connect(storage / "state.vscdb")) as db:
        db.execute("CREATE TABLE Novel (x)")
    with pytest.raises(StoreError, match="Novel"):
        vscode.install(session)


@pytest.mark.parametrize(
    ("version", "length", "has_room"),
    [("", 399, True), ("", 400, False), ("1.151.0", 50, True), ("1.114.2", 49, True), ("1.114.2", 50, False),
     ("1.130.0", 51, True), ("1.99.3", 25, False), ("1.151.0", 401, False)],
)  # fmt: skip
def test_a_copy_never_pushes_a_chat_out_of_the_index(vscode, user, storage, session, version, length, has_room):
    put(user / "globalStorage", version, "releaseNotes/lastVersion")
    put(storage, index_of(length))
    entry, notices = vscode.install(session)
    assert len(index.entries(storage / "state.vscdb")) == length + has_room
    assert ["is full" in n.message and "vscode://file/" in n.message for n in notices] == [True] * (not has_room)
    assert listed(vscode) == [(entry.id, "Fix the cart", session.directory)]


def test_a_running_vs_code_keeps_its_database_until_it_is_closed(vscode, user, storage, session):
    put(storage, index_of(1))
    lock, before = user.parent / "code.lock", (storage / "state.vscdb").read_bytes()
    lock.write_text(str(os.getpid()))
    entry, (notice,) = vscode.install(session)
    assert notice.kind == "store"
    assert vscode.store.resume_command(entry)[-1] in notice.message
    vscode.store.register(entry, Notices())
    with pytest.raises(RefusedError, match="running"):
        vscode.store.remove(entry)
    assert (storage / "state.vscdb").read_bytes() == before
    lock.unlink()
    vscode.store.register(entry, Notices())
    assert index.entries(storage / "state.vscdb")[entry.id].title == "Fix the cart"


def test_the_lock_of_a_crashed_vs_code_does_not_count(vscode, user, storage, session):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        (user.parent / "code.lock").write_text(str(ended.pid))
    assert not vscode.install(session)[1]


def test_a_folder_that_was_never_opened_gets_a_no_folder_chat_that_remembers_it(vscode, user, session):
    entry, (notice,) = vscode.install(session)
    assert "no-folder chat" in notice.message
    assert Path(entry.path).parent == user / "globalStorage" / "emptyWindowChatSessions"
    assert list(index.entries(user / "globalStorage" / "state.vscdb")) == [entry.id]
    assert listed(vscode) == [(entry.id, "Fix the cart", session.directory)]
    assert vscode.store.load(entry, Notices()).directory == session.directory


@pytest.mark.skipif(sys.platform != "linux", reason="The inode is the salt only there")
def test_of_several_storages_the_one_with_the_folders_present_id_is_used(vscode, user, session):
    id = md5(f"{session.directory}{os.stat(session.directory).st_ino}".encode()).hexdigest()
    current = workspace(user, id, folder=paths.folder_uri(session.directory))
    put(workspace(user, "stale", folder=paths.folder_uri(session.directory)), index_of(1))
    assert Path(vscode.install(session)[0].path).is_relative_to(current)


def test_the_product_that_opened_the_folder_gets_the_copy(vscode, session):
    workspace(vscode.store.user_folders[1], "w", folder=paths.folder_uri(session.directory))
    command = vscode.store.resume_command(vscode.install(session)[0])
    assert (command[0], command[-1].partition(":")[0]) == ("code-insiders", "vscode-insiders")


@pytest.mark.skipif(sys.platform == "win32", reason="It takes a local path for a remote one")
def test_the_same_path_on_another_machine_is_another_folder(vscode, user, session):
    workspace(
        user, "w", folder=paths.folder_uri(session.directory).replace("file://", "vscode-remote://ssh-remote%2Bb")
    )
    assert "emptyWindow" in vscode.install(session)[0].path


def test_chats_of_every_kind_of_window_are_listed_with_their_folders(vscode, user, sandbox, fixtures):
    file = sandbox.root / "all.code-workspace"
    file.write_text(f'\ufeff{{ // mine\n"folders": [{{"path": "{sandbox.project.name}"}},]}}', encoding="utf-8")
    places = {
        "multi": workspace(user, "m", workspace=paths.folder_uri(str(file))) / "chatSessions",
        "remote": workspace(user, "r", folder="vscode-remote://ssh-remote%2Bbox/srv/my%20app") / "chatSessions",
        "none": user / "globalStorage" / "emptyWindowChatSessions",
    }
    for id, folder in places.items():
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(fixtures / "1.151/no-folder.jsonl", folder / f"{id}.jsonl")
    (places["none"] / "empty.json").write_text('{"version": 3, "requests": []}')
    (places["none"] / "broken.jsonl").write_bytes(b"\xff\x00")
    expected = {"multi": str(sandbox.project), "remote": "/srv/my app", "none": ""}
    assert sorted(listed(vscode)) == sorted((id, "Hello from an empty window", path) for id, path in expected.items())
    assert {e.id: vscode.store.load(e, Notices()).directory for e in vscode.store.scan() if e.id in places} == expected


@pytest.mark.parametrize("name", ["tools.jsonl", "snapshot.json", "export.json"])
def test_a_glance_agrees_with_a_full_reading(vscode, user, fixtures, name):
    path = shutil.copy(fixtures / "1.151" / name, workspace(user, "w") / "chatSessions")
    os.utime(path, (2e9, 2e9))
    (entry,) = vscode.store.scan()
    summary, session = vscode.store.describe(entry), vscode.store.load(entry, Notices())
    assert (summary.title, summary.directory) == (session.title, session.directory)
    assert abs(summary.updated - session.updated).total_seconds() < 2


def test_a_large_chat_is_listed_from_its_ends_and_the_index(vscode, storage, session, monkeypatch):
    session.turns[0].calls[0].result.output = "x" * 4 * summary.LONG_READ
    entry, _ = vscode.install(session)
    monkeypatch.delattr("h2go_vscode.codec.log.load")
    assert vscode.store.describe(entry).updated == session.turns[-1].time
    put(
        storage,
        json.dumps({"version": 1, "entries": {entry.id: {"sessionId": "", "title": "Renamed", "lastMessageDate": 1}}}),
    )
    assert listed(vscode) == [(entry.id, "Renamed", session.directory)]


def test_the_log_wins_over_a_stale_snapshot(vscode, storage, fixtures):
    stale = shutil.copy(fixtures / "1.151/snapshot.json", storage / "chatSessions/a.json")
    shutil.copy(fixtures / "1.151/tools.jsonl", storage / "chatSessions/a.jsonl")
    assert [Path(entry.path).name for entry in vscode.store.scan()] == ["a.jsonl"]
    assert len(vscode.read(stale).turns) == 3


@pytest.mark.parametrize("place", ["data", "data/User"])
def test_a_location_is_the_user_folder_or_its_parent(tmp_path, session, place):
    (tmp_path / "data/User").mkdir(parents=True)
    vscode = VSCode(location=tmp_path / place)
    entry, _ = vscode.install(session)
    assert Path(entry.path).is_relative_to(tmp_path / "data/User/globalStorage")
    assert vscode.store.resume_command(entry)[:3] == ["code", "--user-data-dir", str(tmp_path / "data")]


def test_a_fork_keeps_native_requests_and_a_summary_that_a_later_request_held(vscode, storage, fixtures):
    export = json.loads((fixtures / "1.151/export.json").read_bytes())
    first, _, third = export["requests"]
    digest = {"toolCallRoundId": first["result"]["metadata"]["toolCallRounds"][0]["id"], "text": "So far."}
    third["result"]["metadata"]["summaries"] = [digest]
    (storage / "chatSessions/a.json").write_text(json.dumps(export))
    (entry,) = vscode.store.scan()
    base = vscode.store.load(entry, Notices())
    assert base.turns[0].steps[1].summary == "So far."
    joined = replace(base, turns=[base.turns[0], make.turn("More", "Done.")])
    fork = vscode.store.install(vscode.prepare(joined, Notices(), native_turns=1), Notices(), Base(entry, 1))
    assert vscode.store.load(fork, Notices()).turns[0] == base.turns[0]
    (copied,) = json.loads(Path(fork.path).read_bytes().splitlines()[1])["v"]
    assert copied["response"] == first["response"]
    assert copied["requestId"] != first["requestId"]
    assert copied["result"]["metadata"]["sessionId"] == fork.id


def test_a_journal_that_a_kill_left_is_rolled_back(hub, sandbox):
    vscode = hub.harness("vscode")
    first, _ = vscode.install(make.showcase(sandbox.project))
    database = Path(first.path).parent.with_name("state.vscdb")
    writer = f"""
import os, sqlite3
db = sqlite3.connect({str(database)!r}, isolation_level=None)
db.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM ItemTable; INSERT INTO ItemTable VALUES (1, zeroblob(9e6))")
os._exit(0)"""
    sandbox.run(sys.executable, "-c", writer)
    assert Path(f"{database}-journal").stat().st_size
    assert set(index.entries(database)) == {first.id}
    vscode.store.remove(first)
    assert not index.entries(database)


def test_a_locked_index_is_waited_for_once(hub, sandbox, monkeypatch):
    first, _ = hub.harness("vscode").install(make.showcase(sandbox.project))
    waits, connect = [], sqlite3.connect
    monkeypatch.setattr(sqlite, "TIMEOUT", 0.5)
    with closing(connect(Path(first.path).parent.with_name("state.vscdb"))) as db:
        db.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: waits.append(k.get("timeout")) or connect(*a, **k))
        with pytest.raises(StoreError, match="locked by another program"):
            hub.convert(hub.load(hub.find(first.id)), "vscode", directory=str(sandbox.root))
    assert waits.count(0.5) == 1
    assert [entry.id for entry in hub.harness("vscode").store.scan()] == [first.id]
