"""A session file is a log. What is read is what happened, whatever the model is still given."""

import json
from pathlib import Path

import pytest

from h2go_core import Compaction, Context, Notices
from h2go_core.convert.lineage.fingerprint import fingerprint
from h2go_core.store import Base, Entry
from h2go_gemini import Gemini, read
from h2go_gemini.codec.records import ACKNOWLEDGEMENT
from h2go_testkit import conversations as make

CHATS = Path(__file__).parent / "fixtures" / "0.72.0" / "chats"
RESUME = {"$set": {"sessionId": "s"}}


def user(id, text, **fields):
    return {"id": id, "type": "user", "content": [{"text": text}], **fields}


def said(id, text="", *calls):
    return {"id": id, "type": "gemini", "content": text, "toolCalls": calls}


def call(name, args, output="ok", **fields):
    result = [{"functionResponse": {"id": name, "name": name, "response": {"output": output}}}]
    return {"id": name, "name": name, "args": args, "status": "success", "result": result} | fields


def removal(*ids):
    return {"$patch": {"removeIds": ids}}


@pytest.fixture
def log(tmp_path):
    def write(*lines):
        path = tmp_path / "session.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in ({"sessionId": "s", "projectHash": "x"}, *lines)))
        return path

    return write


def outline(path):
    return [
        (turn.request, turn.answer, *(step.summary for step in turn.steps if type(step) is Compaction))
        for turn in read(path).turns
    ]


def has_rewound(path):
    return Gemini().store.has_rewound_turns(Entry.of_file("s", path))


def test_the_recorded_terminal_session():
    session = read(next(CHATS.glob("*77777777.jsonl")))
    assert [turn.request[:4] for turn in session.turns] == ["What", "Coun", "/shi", "Then", "From", "Slow", "Go o"]
    assert [turn.stop for turn in session.turns[-3:]] == ["", "interrupted", "limit"]
    assert type(session.turns[1].steps[-1]) is Compaction
    assert session.turns[2].prompt[1] == Context("Ship @cart.py SAY(shipped)")
    assert session.directory == "/srv/demo/shop-gemini"


def test_resuming_changes_no_turn(tmp_path):
    whole = next(CHATS.glob("*11111111.jsonl")).read_bytes()
    (before := tmp_path / "before").write_bytes(whole[: whole.index(b'{"$set":{"sessionId"')])
    (after := tmp_path / "after").write_bytes(whole)
    assert fingerprint(read(before).turns[0], exact=True) == fingerprint(read(after).turns[0], exact=True)


def test_a_masked_result_reads_as_it_was(log):
    masked = {"id": "b", "toolCalls": [call("glob", {}, "<tool_output_masked>")]}
    path = log(user("a", "Go"), said("b", "", call("glob", {}, "a.py")), {"$patch": {"updates": [masked]}})
    assert next(read(path).calls()).result.output == "a.py"


def test_a_prompt_that_was_taken_back_stays_and_a_rewound_one_goes(log):
    start = [user("a", "One"), said("b", "1"), user("c", "Two")]
    path = log(*start, {"$rewindTo": "c"})
    assert (outline(path), read(path).turns[-1].stop) == ([("One", "1"), ("Two", "")], "error")
    assert not has_rewound(path)
    for between in (said("d", "2"), RESUME):
        assert outline(path := log(*start, between, {"$rewindTo": "c"})) == [("One", "1")]
        assert has_rewound(path)


def compacted(number, old, *kept):
    summary = [user(f"s{number}", f"Summary {number}"), said(f"k{number}", ACKNOWLEDGEMENT)]
    return [RESUME, *summary, *kept, removal(*old)]


THREE = [user("a", "One"), said("b", "1"), user("c", "Two"), said("d", "2"), user("e", "Three"), said("f", "3")]
ONCE = [*THREE, *compacted(1, "abcdef", user("C", "Two"), said("D", "2"), user("E", "Three"), said("F", "3"))]


def test_the_turns_that_a_compaction_keeps_count_once(log):
    assert outline(log(*ONCE)) == [("One", "1", "Summary 1"), ("Two", "2"), ("Three", "3")]
    twice = compacted(2, ["s1", "k1", *"CDEF"], user("EE", "Three"), said("FF", "3"))
    assert outline(log(*ONCE, *twice)) == [("One", "1", "Summary 1"), ("Two", "2", "Summary 2"), ("Three", "3")]
    assert not has_rewound(log(*ONCE, *twice))


def test_a_rewind_to_a_kept_turn_drops_its_original(log):
    assert outline(log(*ONCE, {"$rewindTo": "E"})) == [("One", "1", "Summary 1"), ("Two", "2")]


def test_going_back_to_a_checkpoint_replaces_the_history(log):
    asked = {"id": "B", "type": "gemini", "content": [{"functionCall": {"id": "glob", "name": "glob", "args": {}}}]}
    answered = {"id": "R", "type": "user", "content": call("glob", {}, "a.py")["result"]}
    path = log(*THREE, user("A", "One"), asked, answered, removal(*"abcdef"))
    assert outline(path) == [("One", "")]
    assert [call.result.output for call in read(path).calls()] == ["a.py"]
    assert has_rewound(path)


def test_a_prompt_that_looks_like_a_command_outlives_the_resume_that_drops_it(log):
    path = log(user("a", "/srv/x is gone"), said("b", "1"), RESUME, removal("a"))
    assert outline(path) == [("/srv/x is gone", "1")]


def test_a_fork_gives_the_model_what_follows_the_compaction(log, sandbox):
    gemini, source = Gemini(), log(*ONCE)
    session = read(source)
    session.directory, session.turns[2] = str(sandbox.project), make.turn("More", "Done")
    fork = gemini.store.install(
        gemini.prepare(session, Notices(), None, 2), Notices(), Base(Entry.of_file("s", source), 2)
    )
    assert outline(fork.path) == [("One", "1", "Summary 1"), ("Two", "2"), ("More", "Done")]
    assert '{"$patch":{"removeIds":["a","b"]}}' in Path(fork.path).read_text()


def test_an_mcp_server_with_an_underscore_is_told_by_its_shown_name(log):
    path = log(user("a", "Go"), said("b", "", call("mcp_my_db_ask", {}, displayName="ask (my_db MCP Server)")))
    assert next(read(path).calls()).arguments == {"server": "my_db", "tool": "ask", "input": {}}


def test_the_calls_tell_the_mode_and_the_plan(log):
    draft = call("write_file", {"file_path": "/h/.gemini/tmp/x/plans/p.md", "content": "The plan"})
    planning = [user("a", "Plan"), said("b", "", call("enter_plan_mode", {})), said("c", "", draft)]
    waiting = read(log(*planning, said("d", "", call("exit_plan_mode", {}, result=None)))).status
    assert (waiting.mode, waiting.proposal, waiting.plan) == ("plan", "The plan", "")
    approved = read(log(*planning, said("d", "", call("exit_plan_mode", {}, "Plan approved. Switching")))).status
    assert (approved.mode, approved.proposal, approved.plan) == ("", "", "The plan")


def test_a_subagents_id_cannot_name_another_file(log, tmp_path):
    notices = Notices()
    path = log(user("a", "Go"), said("b", "", call("invoke_agent", {"prompt": "x"}, agentId="../session")))
    assert next(read(path, notices).calls()).child is None
    assert [notice.kind for notice in notices] == ["damaged"]


def restored(id, *texts):
    """A checkpoint joins neighbours of one role, so its first message starts with the date and the folder."""
    return user(id, "") | {"content": [{"text": text} for text in ("<session_context>…</session_context>", *texts)]}


def test_a_checkpoint_keeps_the_turns_that_it_repeats_as_they_were(log):
    thought = said("t") | {"thoughts": [{"description": "Hm"}]}
    first = [user("a", "One"), thought, said("u", "Looking", call("glob", {"x": 1})), said("b", "1")]
    before = [*first, user("n", "A note", h2go="context"), *THREE[2:4]]
    turns = read(log(*before)).turns
    asked = said("U", [{"text": "Looking"}, {"functionCall": {"id": "glob", "name": "glob", "args": {"x": 1}}}])
    answered = {"id": "R", "type": "user", "content": call("glob", {})["result"]}
    joined = user("C", "") | {"content": [{"text": "A note"}, {"text": "Two"}]}
    copies = [restored("A", "One"), asked, answered, said("B", "1"), joined, said("D", "2")]
    lines = [*before, *THREE[4:], *copies, removal(*"atubncdef")]
    assert read(path := log(*lines)).turns == turns and has_rewound(path)
    assert outline(log(*lines, {"$rewindTo": "C"})) == outline(log(*first))
    again = [copy | {"id": copy["id"] * 2} for copy in copies[:4]]
    assert read(log(*lines, *again, removal(*"AURBCD"))).turns == read(log(*first)).turns


def test_a_checkpoint_of_another_branch_or_session_is_read_whole(log, sandbox):
    copies = [restored("A", "One"), said("B", "1"), user("C", "Two"), said("D", "Other")]
    for lines in ([*THREE, *copies, removal(*"abcdef")], copies):
        path = log(*lines)
        assert outline(path) == [("One", "1"), ("Two", "Other")]
    gemini, session = Gemini(), read(path)
    assert gemini.store.describe(Entry.of_file("s", path)).title == "One"
    session.directory = str(sandbox.project)
    prepared = gemini.prepare(session, Notices(), native_turns=2)
    fork = gemini.store.install(prepared, Notices(), Base(Entry.of_file("s", path), 2))
    assert b"<session_context>" not in Path(fork.path).read_bytes()


def test_a_checkpoint_from_before_or_after_a_compaction(log):
    gone = removal("s1", "k1", *"CDEF")
    before = [restored("w", "One"), said("x", "1"), user("y", "Two"), said("z", "2")]
    assert outline(log(*ONCE, *before, gone)) == [("One", "1"), ("Two", "2")]
    after = [restored("w", "Summary 1"), said("x", ACKNOWLEDGEMENT), *before[2:]]
    assert outline(log(*ONCE, *after, gone)) == [("One", "1", "Summary 1"), ("Two", "2")]
