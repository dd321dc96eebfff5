"""What a target cannot hold of a call is either read back from the copy, or reported as a loss."""

import pytest

from h2go_core import Notices, ToolCall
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
