import json
from pathlib import Path

import pytest

from h2go_cline import Cline
from h2go_cline.tools import TOOLS
from h2go_core import Compaction, Context, H2goError, Notices, Result
from h2go_testkit import conversations as make


def user(text, mode="act", **metadata):
    return {"role": "user", "content": f'<user_input mode="{mode}">{text}</user_input>', "metadata": metadata}


def said(*blocks, **metadata):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return {"role": "assistant", "content": blocks, "metadata": metadata}


def used(name, input, content, **fields):
    result = {"type": "tool_result", "tool_use_id": "t", "name": name, "content": content, **fields}
    return said({"type": "tool_use", "id": "t", "name": name, "input": input}), {"role": "user", "content": [result]}


def load(entry):
    return Cline().store.load(entry, Notices())


def test_a_batch_is_one_call_for_each_item_with_its_own_outcome(recorded):
    calls = list(load(recorded("3d310")).calls())
    assert [(call.kind, call.result.is_error) for call in calls[:4]] == [
        ("shell", False), ("shell", True), ("read", False), ("read", True),
    ]  # fmt: skip
    assert calls[2].arguments == {"path": "/srv/demo/shop/a.txt", "offset": 1, "limit": 2}
    assert [call.child.turns[0].answer for call in calls if call.child] == ["COUNTED", "REVIEWED"]


def test_a_batch_that_was_refused_fails_as_a_whole(read):
    session, _ = read(user("Go"), *used("run_commands", {"commands": ["a", "b"]}, '{"error":"denied"}', is_error=True))
    assert [call.result for call in session.calls()] == [Result("denied", True)] * 2


@pytest.mark.parametrize(
    ("name", "input", "arguments"),
    [
        ("run_commands", {"commands": "ls"}, {"command": "ls"}),
        ("run_commands", {"commands": [{"command": "ls", "args": ["a b"]}]}, {"command": "ls 'a b'"}),
        ("run_commands", {"command": "ls", "args": ["-l"]}, {"command": "ls -l"}),
        ("read_files", {"paths": ["a"]}, {"path": "a"}),
        ("read_files", {"files": [{"path": "a", "start_line": None, "end_line": 9}]}, {"path": "a", "limit": 9}),
        ("editor", {"path": "a", "new_text": "b", "old_text": None}, {"path": "a", "content": "b"}),
        ("editor", {"path": "a", "new_text": "b", "insert_line": 3}, {}),
        ("run_commands", {"commands": []}, {}),
    ],
)
def test_the_other_shapes_that_cline_takes_from_a_model(name, input, arguments):
    assert TOOLS.call("t", name, input).arguments == arguments


def test_what_is_typed_during_a_run_is_a_prompt_and_a_hooks_text_is_not(read):
    hook = {"role": "user", "content": "From a hook", "metadata": {"userRunSpan": 0, "displayRole": "system"}}
    session, _ = read(user("Go"), hook, said("Going"), user("Faster", userRunSpan=0), said("Done"))
    assert [turn.request for turn in session.turns] == ["Go", "Faster"]
    assert session.turns[0].prompt[1] == Context("From a hook")


def test_a_slash_command_reads_as_it_was_typed(read):
    session, _ = read(user('<user_command slash="team">review it</user_command>'))
    assert session.turns[0].request == "/team review it"


def test_why_a_turn_stopped(recorded, read):
    assert load(recorded("cyd1j")).turns[-1].stop == "limit"
    assert [turn.stop for turn in load(recorded("ost0w")).turns] == ["", "", "", "interrupted", ""]
    assert read(user("Go"), said("Bad gateway", displayOnly=True, displayRole="error"))[0].turns[0].stop == "error"


def test_the_mode_is_that_of_the_last_prompt_until_the_plan_is_approved(read):
    planning = user("Plan", "plan"), said("A plan")
    assert read(*planning)[0].status.mode == "plan"
    assert read(*planning, user("Do it"))[0].status.mode == ""
    assert read(*planning, *used("switch_to_act_mode", {}, "ok"))[0].status.mode == ""


def test_a_search_that_the_provider_ran_is_a_call(read):
    search = {"toolCallId": "s", "toolName": "web_search", "input": {"query": "q"}, "output": [{"url": "u"}]}
    (call,) = read(user("Go"), said("Found", modelToolActivities=[search]))[0].calls()
    assert (call.kind, call.result.output) == ("web_search", '{"url":"u"}')


def test_a_summary_stands_before_the_messages_that_cline_kept(recorded):
    entry = recorded("ux6z9")
    assert [type(turn.steps[0]) is Compaction for turn in load(entry).turns] == [False, True, False, False]
    state = Path(entry.path.replace(".messages.", ".compaction."))
    state.write_text(state.read_text().replace("id:msg_h1_fmqt3", "id:another"))
    assert not any(type(step) is Compaction for turn in load(entry).turns for step in turn.steps)


def test_a_bad_message_or_block_costs_only_itself(read):
    session, notices = read(user("Go"), {"role": 3}, said({"type": "hologram"}, "Gone"))
    assert session.turns[0].answer == "Gone"
    assert [notice.kind for notice in notices] == ["damaged", "unknown"]


def test_a_file_that_breaks_off_is_a_plain_error(recorded):
    path = Path((entry := recorded("ost0w")).path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(H2goError, match=r"ost0w\.messages\.json cannot be read"):
        load(entry)


def test_a_subagent_that_is_missing_or_outside_the_folder_is_reported(sandbox):
    entry, _ = Cline().install(make.showcase(sandbox.project))
    path = Path(entry.path)
    (child,) = path.parent.glob("agent_*")
    child.rename(path.parent.parent / child.name)
    path.write_text(path.read_text().replace(child.name, f"../{child.name}"))
    assert not list(Cline().read(path, notices := Notices()).children())
    assert [notice.kind for notice in notices] == ["damaged"]


def test_an_older_task(older_task):
    session = load(Cline().store.get(older_task.name))
    assert [(turn.request[:13], turn.stop) for turn in session.turns] == [
        ("Fix the total", ""), ("Leave the pri", ""), ("Now write the", "interrupted"), ("Plan the rele", ""),
    ]  # fmt: skip
    assert [(call.kind, call.result.is_error) for call in session.calls()] == [
        ("shell", False), ("edit", False), ("edit", False), ("mcp", True), ("write", False),
    ]  # fmt: skip
    assert (session.status.mode, session.turns[-1].answer, session.created.year) == (
        "plan",
        "Tag it, then publish.",
        2025,
    )


def test_a_task_that_the_extension_took_over_goes_on_in_todays_form(older_task, read):
    messages = json.loads((older_task / "api_conversation_history.json").read_text())
    session, _ = read(*messages, user("Explain <task>"), said("It is like <read_file>."))
    assert (len(session.turns), session.turns[-1].answer) == (5, "It is like <read_file>.")
