"""The awkward corners of Pi's tree and store."""

import json
from pathlib import Path

import pytest

from h2go_core import Compaction, Hub, Notices, archives
from h2go_core.store import Base, Entry
from h2go_core.tools import patches
from h2go_pi import Pi, paths
from h2go_testkit import conversations as make

ID = "01a2d732-3e43-75f6-b7ad-0522cbbc83e4"


def said(role, content, **fields):
    content = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {"type": "message", "message": {"role": role, "content": content, **fields}}


def chat(*texts):
    return [said(("user", "assistant")[at % 2], text) for at, text in enumerate(texts)]


@pytest.fixture
def store(sandbox):
    """Stores entries as a session. Each has its number, from 1, as its id, and by default follows the one before."""

    def write(*entries, id=ID):
        path = sandbox.home / ".pi/agent/sessions" / paths.slug(str(sandbox.project)) / f"2027-01-01_{id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = [{"type": "session", "version": 3, "id": id, "cwd": str(sandbox.project)}]
        lines += [{"id": str(at + 1), "parentId": str(at) if at else None} | e for at, e in enumerate(entries)]
        path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        return Entry.of_file(paths.session_id(str(path)), path)

    return write


def load(entry, notices=None):
    return Pi().store.load(entry, Notices() if notices is None else notices)


def fork(entry, turns):
    pi, session = Pi(), load(entry)
    session.turns = [*session.turns[:turns], make.turn("New", "Done")]
    return pi.store.install(pi.prepare(session, Notices(), native_turns=turns), Notices(), Base(entry, turns))


def test_a_branch_that_was_left_is_not_read_and_keeps_a_copy_from_undo(store):
    entry = store(*chat("One", "1", "Left", "2"), said("user", "Two") | {"parentId": "2"})
    assert [turn.request for turn in load(entry).turns] == ["One", "Two"]
    assert Pi().store.has_rewound_turns(entry)
    assert not Pi().store.has_rewound_turns(fork(entry, 2))


@pytest.mark.parametrize("link", [{"parentId": "lost"}, {"id": "1"}])
def test_a_broken_chain_loses_nothing_and_a_fork_mends_it(link, store):
    entry = store(*chat("One", "1"), said("user", "Two") | link)
    assert [turn.request for turn in load(entry).turns] == ["One", "Two"]
    assert [fault.kind for fault in Pi().store.faults(entry)] == ["chain"]
    assert not list(Pi().store.faults(fork(entry, 2)))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_compaction_stands_before_what_it_keeps_in_any_fork(turns, store):
    compaction = {"type": "compaction", "summary": "So far", "firstKeptEntryId": "3"}
    entry = store(*chat("One", "1", "Two", "2", "Three", "3"), compaction)
    assert load(entry).turns[0].steps[-1] == Compaction("So far")
    assert load(fork(entry, turns)).turns[:turns] == load(entry).turns[:turns]


def test_what_an_extension_hid_from_the_model_stays_hidden(store):
    edit = {"type": "context_edit", "targetId": "1", "replacement": {"content": "My key is [gone]"}}
    entry = store(*chat("My key is hunter2", "Noted", "Two", "2"), edit)
    assert load(entry, notices := Notices()).turns[0].request == "My key is [gone]"
    assert [notice.kind for notice in notices] == ["unsupported"]
    assert load(fork(entry, 1)).turns[0].request == "My key is [gone]"


def test_what_an_extension_allowed_stays_in_its_folder(store, sandbox):
    entry = store({"type": "custom", "customType": "gate", "data": "allow-all"}, *chat("One", "1"))
    assert "allow-all" in Path(fork(entry, 1).path).read_text()
    session = load(entry)
    session.directory = str(sandbox.home)
    moved = Pi().store.install(session, Notices(), Base(entry, 1))
    assert "allow-all" not in Path(moved.path).read_text()
    assert load(moved).turns == session.turns


def test_a_private_shell_command_is_not_carried(store, sandbox):
    private = said("bashExecution", [], command="cat .env", output="hunter2", excludeFromContext=True)
    Pi().write(load(store(*chat("One", "1"), private)), sandbox.root / "copy.jsonl")
    assert "hunter2" not in (sandbox.root / "copy.jsonl").read_text()


def test_several_edits_in_one_call_are_a_patch(store):
    edits = [{"oldText": "a", "newText": "b"}, {"oldText": "c", "newText": ""}]
    call = {"type": "toolCall", "id": "c", "name": "edit", "arguments": {"path": "x.py", "edits": edits}}
    (read,) = load(store(*chat("Edit", [call]))).calls()
    assert [(made["old"], made["new"]) for _, made in patches.to_edits(read.arguments["patch"])] == [
        ("a", "b"),
        ("c", ""),
    ]


@pytest.mark.parametrize(
    ("ending", "stop"),
    [
        ({"stopReason": "error", "errorMessage": "You have hit your ChatGPT usage limit"}, "limit"),
        ({"stopReason": "error", "errorMessage": "500 Internal error"}, "error"),
        ({"stopReason": "aborted"}, "interrupted"),
    ],
)
def test_why_a_turn_stopped(ending, stop, store):
    assert load(store(said("user", "Go"), said("assistant", "Half", **ending))).turns[0].stop == stop


def test_a_list_has_the_last_name_or_else_what_was_typed(store):
    name = {"type": "session_info", "name": "Named"}
    entries = chat('<file name="/a.txt">\nA\n</file>\nRead this', "Read")
    titles = [
        Pi().store.describe(store(*entries, *rest)).title
        for rest in ([], [name, *chat("x" * 100_000)], [name, name | {"name": ""}])
    ]
    assert titles == ["Read this", "Named", "Read this"]


def test_an_id_that_the_user_made_up_is_resumed_by_its_file(store, sandbox):
    entry = store(*chat("One", "1"), id="nightly")
    sandbox.set(PI_SESSION_FILE=entry.path, PI_SESSION_ID="nightly")
    assert Pi().store.get(Pi().calling_session()) == entry
    assert Pi().store.resume_command(entry) == ["pi", "--session", entry.path]
    assert Pi().store.resume_command(store(*chat("One", "1"))) == ["pi", "--session", ID]


def test_a_variable_names_one_folder_for_all_sessions(sandbox):
    sandbox.set(PI_CODING_AGENT_SESSION_DIR="~/chats")
    entry, _ = Pi().install(make.showcase(sandbox.project))
    assert Path(entry.path).parent == sandbox.home / "chats"
    assert [found.id for found in Hub([Pi()]).sessions(under=str(sandbox.project)).sessions] == [entry.id]


def test_a_read_only_session_stays_so_in_an_archive(store, sandbox):
    entry = store(said("system", [], toolsAdded=[{"name": "read"}]), *chat("Look", "Looked"))
    archives.export(hub := Hub([Pi()]), hub.find(entry.id), sandbox.root / "chat.h2go")
    Path(entry.path).unlink()
    copy = archives.import_archive(hub, sandbox.root / "chat.h2go", str(sandbox.project))
    assert load(Pi().store.get(copy.id)).status.mode == "read_only"


def test_the_budget_follows_the_default_models_window(sandbox):
    (home := sandbox.home / ".pi/agent").mkdir(parents=True)
    (home / "settings.json").write_text('{"defaultProvider": "local", "defaultModel": "small"}')
    (home / "models.json").write_text('{"providers": {"local": {"models": [{"id": "small", "contextWindow": 32000}]}}}')
    assert Pi().budget(str(sandbox.project)) == 8000


def test_a_turn_on_another_branch_is_told_unless_a_summary_stands_for_it(store):
    start, summary = chat("One", "1", "Left", "2"), {"type": "branch_summary", "summary": "Tried", "parentId": "2"}
    load(store(*start, said("user", "Two") | {"parentId": "2"}), notices := Notices())
    assert [("second Pi" in notice.message, notice.is_loss) for notice in notices] == [(True, False)]
    load(store(*start, summary, said("user", "Two")), notices := Notices())
    assert not notices
