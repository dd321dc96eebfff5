"""What a target cannot hold of a call is either read back from the copy, or reported as a loss."""

import pytest

from h2go_core import Notices, ToolCall
from h2go_core.tools import todo_text
from h2go_testkit import conversations as make
from h2go_testkit.capabilities import writable

EDIT = {"path": "/srv/a.py", "old": "a", "new": "b"}
CHILD = make.session(make.turn("Look around", "the-lost-words"))
CALLS = {
    "child": make.call("skill", {"name": "review"}, child=CHILD),
    "name": make.call("mcp", {"server": "shop", "tool": "x" * 70 + "the-lost-words", "input": {}}),
    "explanation": ToolCall("c", "replace", {**EDIT, "explanation": "the-lost-words"}, "edit", EDIT),
}


@pytest.mark.parametrize("name", writable())
@pytest.mark.parametrize("case", CALLS)
def test_it_is_kept_or_reported(name, case, hub, sandbox):
    harness, path = hub.harness(name), sandbox.root / "copy.jsonl"
    notices = harness.write(make.session(make.turn("Go", CALLS[case], "Gone")), path)
    is_kept = "the-lost-words" in repr(harness.read(path, Notices()))
    assert is_kept != any(notice.is_loss for notice in notices)


def test_a_title_that_is_cut_is_reported(hub, sandbox):
    notices = hub.harness("claude").write(make.session(make.turn("Go", "Gone"), title="long " * 50), sandbox.root / "a")
    assert ["title" in notice.message for notice in notices] == [True]


@pytest.mark.parametrize("name", writable())
def test_a_to_dos_priority_reaches_the_next_model_and_the_default_makes_no_noise(name, hub, sandbox):
    levels = {"Fix it": "high", "Test it": "medium", "Polish it": "low"}
    todos = [{"content": text, "status": "pending", "priority": level} for text, level in levels.items()]
    harness, path = hub.harness(name), sandbox.root / "copy.jsonl"
    assert not list(harness.write(make.session(make.turn("Go", make.call("todo", {"todos": todos}), "Gone")), path))
    expected = ["Fix it (high priority)", "Test it", "Polish it (low priority)"]
    assert [todo_text(item) for item in harness.read(path).todos()] == expected
    assert all(f"- {line}" in path.read_bytes().decode(errors="replace") for line in expected)


def test_a_priority_stays_a_field_where_the_target_has_one(hub, sandbox):
    todos = [{"content": "Fix it", "status": "pending", "priority": "high"}]
    call = hub.harness("claude").dialect.tools.call("c", "TodoWrite", {"todos": todos})
    hub.harness("opencode").write(make.session(make.turn("Go", call, "Gone")), path := sandbox.root / "copy.json")
    assert hub.harness("opencode").read(path).todos() == todos
