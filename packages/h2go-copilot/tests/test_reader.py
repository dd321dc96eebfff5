import json
import shutil
from pathlib import Path

import pytest

from h2go_copilot import Copilot, read, todos
from h2go_copilot.tools import TOOLS
from h2go_core import Compaction, Context, Media, Notices, Reasoning, Text
from h2go_core.transcript import MAX_DEPTH
from h2go_testkit import conversations as make

CLOCK = "<current_datetime>2026-03-01T09:00:00Z</current_datetime>\n\n"
REMINDER = "\n\n<system_reminder>\nTodos: 1 pending\n</system_reminder>"


@pytest.mark.parametrize(
    ("typed", "sent", "added"),
    [
        ("Hi", f"Hi{REMINDER}", []),
        ("time", "time", []),
        ("Why <reminder>?", f"Why <reminder>?{REMINDER}", []),
        ("Plan it", "<mode_changed_notice>\nPlan mode\n</mode_changed_notice>\n\n[[PLAN]] Plan it", []),
        ("Fix", f"Fix\n\n<ide_selection>x = 1</ide_selection>{REMINDER}", ["<ide_selection>x = 1</ide_selection>"]),
        ("/greet", 'The user invoked the "/greet" skill.', ['The user invoked the "/greet" skill.']),
    ],
)
def test_a_prompt_is_what_was_typed_with_what_was_attached(log, typed, sent, added):
    log.user(typed, transformedContent=CLOCK + sent)
    assert log.read().turns[0].prompt == [Text(typed), *map(Context, added)]


def test_a_mentioned_file_is_context_and_a_missing_image_is_a_loss(log):
    mention = {"type": "file", "path": "/srv/a.txt", "displayName": "@a.txt"}
    log.user("See", attachments=[mention, {"type": "blob", "mimeType": "image/png", "omittedReason": "too_large"}])
    assert log.read().turns[0].prompt == [Text("See"), Context("Attached: @a.txt\n/srv/a.txt")]
    assert [notice.kind for notice in log.notices] == ["damaged"]


def test_only_people_and_agents_start_turns(log):
    log.user("Go").say("Going").user("Keep going", isAutopilotContinuation=True).user("A skill", source="skill-pdf")
    log.add("system.notification", content="Agent done").user("From a peer", source="agent-7")
    first, second = log.read().turns
    assert first.steps[1:] == [Context("A skill"), Context("Agent done")]
    assert second.request == "From a peer"


def test_a_skill_that_the_user_invoked_is_not_doubled(log):
    log.add("skill.invoked", name="greet", content="Wave.", trigger="user-invoked")
    log.user("/greet", transformedContent=f"{CLOCK}Wave.").say("Hi").add("skill.invoked_ref", name="greet")
    (turn,) = log.read().turns
    assert turn.prompt == [Text("/greet"), Context("Wave.")]
    assert "Wave." in turn.steps[-1].text


def test_reasoning_that_is_recorded_twice_is_read_once(log):
    log.user("Go").add("assistant.reasoning", content="Hm").say("Yes", reasoningText="Hm")
    assert [part for reply in log.read().turns[0].replies for part in reply.parts] == [Reasoning("Hm"), Text("Yes")]


def test_a_compaction_goes_before_what_was_said_while_it_ran(log):
    log.user("One").say("1").add("session.compaction_start").user("Two").say("2")
    log.add("session.compaction_complete", success=True, summaryContent="So far")
    log.add("session.compaction_start").add("session.compaction_complete", success=False, error="Cancelled")
    first, second = log.read().turns
    assert [step.summary for step in first.steps if isinstance(step, Compaction)] == ["So far"]
    assert len(second.steps) == 1


def test_a_subagent_from_before_agent_ids_is_a_child(log):
    log.user("Go").call("t", "task", {"prompt": "Look"}).add("subagent.started", toolCallId="t", agentName="explore")
    log.call("c", "view", {"path": "/a"}, parentToolCallId="t").result("c", "seen").say("Fine", parentToolCallId="t")
    (call,) = log.result("t").read().calls()
    (turn,) = call.child.turns
    assert (call.child.agent, turn.request, turn.answer) == ("explore", "Look", "Fine")
    assert turn.calls[0].result.output == "seen"


def test_subagents_are_followed_to_a_limit(log):
    log.user("Go")
    for level in range(MAX_DEPTH + 1):
        log.call(f"t{level}", "task", {"prompt": "Deeper"}, agent=level and f"a{level}")
        log.add("subagent.started", agent=f"a{level + 1}", toolCallId=f"t{level}").user("Deeper", agent=f"a{level + 1}")
    session, depth = log.read(), 0
    while session := next(session.children(), None):
        depth += 1
    assert depth == MAX_DEPTH
    assert [notice.kind for notice in log.notices] == ["unsupported"]


def test_damage_costs_one_event_and_news_is_counted(log):
    log.user("Go").user(7).add("session.novelty").add("session.novelty").add("hook.start").say("Done \ud83d")
    with log.path.open("a") as file:
        file.write('{"type": "user.mess')
    assert log.read().turns[0].answer == "Done \ufffd"
    damaged, unknown, cut = log.notices
    assert f"{log.path}:3" in damaged.message
    assert (unknown.kind, unknown.count) == ("unknown", 2)
    assert "cut off" in cut.message


def test_the_last_query_on_the_todo_table_stands_for_the_list(log):
    log.user("Plan").call("a", "sql", {"query": "INSERT INTO todos VALUES (1)"}).result("a")
    log.call("b", "sql", {"query": "update todos set status = 'done'"}).result("b")
    log.call("c", "sql", {"query": "SELECT * FROM todos"}).result("c")
    items = [{"content": "It's due", "status": "completed"}, {"content": "Never", "status": "cancelled"}]
    todos.save(log.folder / "session.db", items)
    session = log.read()
    assert ([call.kind for call in session.calls()], session.todos()) == (["other", "todo", "other"], items)

    (log.folder / "session.db").write_text("no database" * 20)
    assert log.read().todos() == []
    assert [notice.kind for notice in log.notices] == ["damaged"]


def test_a_file_on_its_own_takes_nothing_from_its_neighbours(recorded, tmp_path):
    shutil.copytree(recorded / "interactive", tmp_path / "copy")
    lone = (tmp_path / "copy" / "events.jsonl").rename(tmp_path / "copy" / "exported.jsonl")
    assert (read(lone).title, read(lone).directory) == ("RUN(echo one) SAY(first)", "/srv/demo/shop-copilot")


@pytest.mark.parametrize(
    ("kind", "neutral", "name", "native"),
    [
        ("shell", {"command": "make", "background": True}, "bash", {"command": "make", "mode": "async"}),
        ("read", {"path": "/a", "offset": 3, "limit": 2}, "view", {"path": "/a", "view_range": [3, 4]}),
        ("read", {"path": "/a", "offset": 3}, "view", {"path": "/a", "view_range": [3, -1]}),
        ("search", {"pattern": "x", "path": "/a"}, "grep", {"pattern": "x", "paths": "/a"}),
        ("task", {"prompt": "Go", "agent": "explore"}, "task", {"prompt": "Go", "agent_type": "explore"}),
        ("mcp", {"server": "my-shop", "tool": "get-it", "input": {"a": 1}}, "my-shop-get-it", {"a": 1}),
    ],
)
def test_tools_translate_both_ways(kind, neutral, name, native, tmp_path):
    Copilot().write(make.session(make.turn("Go", make.call(kind, neutral))), tmp_path / "out")
    (call,) = read(tmp_path / "out").calls()
    assert (call.kind, call.arguments, call.name, call.input) == (kind, neutral, name, native)


def test_a_patch_is_written_as_the_string_that_its_tool_takes(tmp_path):
    patch = "*** Begin Patch\n*** Delete File: a\n*** End Patch"
    Copilot().write(make.session(make.turn("Go", make.call("patch", {"patch": patch}))), tmp_path / "out")
    events = map(json.loads, (tmp_path / "out").read_bytes().splitlines())
    (request,) = (request for event in events for request in event["data"].get("toolRequests", ()))
    assert (request["arguments"], request["type"]) == (patch, "custom")


@pytest.mark.parametrize(
    ("name", "input", "kind", "neutral"),
    [
        ("str_replace_editor", {"command": "view", "path": "/a"}, "read", {"path": "/a"}),
        ("str_replace_editor", {"command": "insert", "path": "/a"}, "other", {}),
        ("update_todo", {"todos": "Plan\n- [x] Fix"}, "todo", {"todos": [{"content": "Fix", "status": "completed"}]}),
        ("rg", {"pattern": "x", "paths": ["/a"]}, "search", {"pattern": "x", "path": "/a"}),
        ("sql", {"query": "DELETE FROM todos WHERE id = 'a'"}, "other", {}),
    ],
)
def test_older_and_other_tools_are_understood(name, input, kind, neutral):
    call = TOOLS.call("c", name, input)
    assert (call.kind, call.arguments) == (kind, neutral)


def test_a_copy_within_copilot_keeps_the_todo_list(recorded):
    entry, _ = Copilot().install(read(recorded / "tools" / "events.jsonl"))
    assert Copilot().store.load(entry, Notices()).todos() == [{"content": "Fix tests", "status": "pending"}]


def test_an_image_that_was_cut_off_is_left_out(tmp_path):
    turn = make.turn("See", "Seen")
    turn.prompt += [Media("image/png", make.PNG.data[:41]), make.PNG]
    assert [notice.kind for notice in Copilot().write(make.session(turn), tmp_path / "out")] == ["damaged"]
    assert read(tmp_path / "out").turns[0].prompt == [Text("See"), make.PNG]


def test_a_null_field_and_a_crash_in_mid_line_cost_only_the_cut_record(log, fork):
    with log.path.open("a") as file:
        file.write('{"type":"user.message","data":{"content":"H')
    log.user("Hi", attachments=[None]).call("c", "bash", {"command": "ls"})
    log.result("c", shellExecution={"exitCode": None}).say("Done.")
    (turn,) = log.read().turns
    assert (turn.request, turn.calls[0].result.output, [n.kind for n in log.notices]) == ("Hi", "ok", ["damaged"])
    with open(fork(log.id, 1, make.turn("More", "Yes")).path, "rb") as copy:
        assert "Hi" in [json.loads(line)["data"].get("content") for line in copy]


@pytest.mark.parametrize("tag", ["tools_changed_notice", "model_changed_notice", "sql_tables", "agent_instructions"])
def test_news_of_copilots_own_tools_and_modes_is_not_carried(log, tag):
    news = f"<{tag}>\nnews\n</{tag}>"
    log.user("Hi", transformedContent=f"{CLOCK}{news}\n\nHi").user(news, source="system")
    assert log.read().turns[0].prompt == [Text("Hi")]


@pytest.mark.parametrize("requested", [None, {}, "not at all"])
def test_a_call_is_completed_from_the_event_that_starts_it(log, fork, requested):
    log.user("List")
    if requested != "not at all":
        log.call("c", "bash", requested)
    log.add("tool.execution_start", toolCallId="c", toolName="bash", arguments={"command": "ls"}).result("c")
    for session in (log.read(), Copilot().store.load(fork(log.id, 1), log.notices)):
        assert [(c.kind, c.arguments, c.result.output) for c in session.calls()] == [("shell", {"command": "ls"}, "ok")]
    assert not log.notices


def test_split_and_repeated_lines_read_and_fork_as_sound_ones(log, fork):
    log.user("One\ntwo").call("c", "bash", {"command": "a\n\nb"}).result("c", '{\n"x": "\\\\"\n}\n{').say("Done")
    sound = log.read().turns
    lines = log.path.read_bytes().splitlines(keepends=True)
    log.path.write_bytes(b"".join(line * 2 for line in lines).replace(b"\\n", b"\n"))
    assert log.read().turns == sound
    copy = fork(log.id, 1)
    assert Copilot().store.load(copy, log.notices).turns == sound
    assert len([json.loads(line) for line in Path(copy.path).read_bytes().splitlines()]) == len(lines)
    assert not log.notices
