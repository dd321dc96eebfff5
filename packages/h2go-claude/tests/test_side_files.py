"""Subagents and long outputs, which lie in files beside a transcript."""

import pytest

from h2go_claude import Claude
from h2go_core import Notices
from h2go_core.store import Base, Entry
from h2go_testkit import conversations as make

from .rows import NEW, OLD, START, answer, call, outline, said, save, user


@pytest.mark.parametrize("place", ["inline", "flat", "folder", "folder, no result", "folder, with meta"])
def test_subagents_in_every_place_are_read_and_forked(read, tmp_path, sandbox, place):
    child = [user("c1", "Look", isSidechain=True), said("c2<c1", "Seen", isSidechain=True)]
    details = {"content": [{"type": "text", "text": "Seen"}], **({} if "meta" in place else {"agentId": "a1"})}
    result = answer("3<2", "t", [{"type": "text", "text": "Seen\nagentId: a1"}], toolUseResult=details)
    rows = [START[0], call("2<1", "t", "Task", {"prompt": "Look", "description": "Peek"})]
    if place == "inline":
        rows += child
    else:
        save(tmp_path / ("." if place == "flat" else "chat/subagents") / "agent-a1.jsonl", *child)
    if "meta" in place:
        save(tmp_path / "chat/subagents/agent-a1.meta.json", {"toolUseId": "t"})
    session = read(*rows, *([] if "no result" in place else [result]))
    store, base = Claude().store, Base(Entry.of_file("chat", tmp_path / "chat.jsonl"), 1)
    fork = store.load(store.install(make.session(directory=sandbox.project), Notices(), base), Notices())

    for each in (session, fork):
        assert outline(each) == ["Q1 t=None" if "no result" in place else "Q1 t=Seen"]
        assert [(child.title, outline(child)) for child in each.children()] == [("Peek", ["Look Seen"])]


def test_a_subagent_cannot_hold_itself(read, tmp_path):
    rows = [
        START[0],
        call("2<1", "t", "Agent", {"prompt": "Q1"}),
        answer("3<2", "t", [{"type": "text", "text": "ok"}], toolUseResult={"agentId": "a1"}),
    ]
    save(tmp_path / "agent-a1.jsonl", *rows)
    (child,) = read(*rows).children()
    assert not list(child.children())


def test_an_inline_subagent_without_a_call_is_reported_unless_its_call_was_rewound(read):
    child = [user("c1", "Look", isSidechain=True), said("c2<c1", "Seen", isSidechain=True)]
    read(*START, *child, notices=(notices := Notices()))
    assert [notice.kind for notice in notices] == ["unsupported"]
    read(*START, OLD[0], call("4<3", "t", "Task", {"prompt": "Look"}), *child, *NEW)


def test_a_subagent_s_report_keeps_its_worktree(read):
    report = [{"type": "text", "text": "Seen"}]
    footer = {"type": "text", "text": "agentId: a1\nworktreePath: /srv/tree\n<usage>total_tokens: 5</usage>"}
    result = answer("3<2", "t", [*report, footer], toolUseResult={"content": report})
    session = read(START[0], call("2<1", "t", "Agent", {"prompt": "Look"}), result)
    assert outline(session) == ["Q1 t=Seen\nworktreePath: /srv/tree"]


def test_a_subagent_without_a_call_is_reported(read, tmp_path):
    save(tmp_path / "chat/subagents/agent-a1.jsonl", *START)
    save(tmp_path / "chat/subagents/agent-a1.meta.json", {"agentType": "Explore"})
    read(*START, notices=(notices := Notices()))
    assert [notice.kind for notice in notices] == ["unsupported"]


def test_side_files_are_read_only_from_the_session_s_own_folders(tmp_path):
    secret = save(tmp_path / "tool-results" / "secret.txt", "private words")
    save(tmp_path / "secret.jsonl", user("1", "private words"))
    (tmp_path / "project/agent-").mkdir(parents=True)
    stubs = [f"<persisted-output>\nsaved to: {path}\n" for path in (secret, "../tool-results/secret.txt")]
    path = save(
        tmp_path / "project/chat.jsonl",
        START[0],
        call("2<1", "a"),
        answer("3<2", "a", stubs[0], toolUseResult={"stdout": "the start " * 50}),
        call("4<3", "b"),
        answer("5<4", "b", stubs[1]),
        call("6<5", "t", "Agent", {"prompt": "x"}),
        answer("7<6", "t", [{"type": "text", "text": "ok"}], toolUseResult={"agentId": "/../../secret"}),
    )
    session = Claude().read(path, notices := Notices())
    assert "private words" not in repr(session)
    assert session.turns[0].calls[0].result.output == "the start " * 50
    assert [(notice.kind, notice.count) for notice in notices] == [("damaged", 2)]
