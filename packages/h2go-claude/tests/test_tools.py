import json

import pytest

from h2go_claude import Claude
from h2go_claude.tools import TOOLS
from h2go_core.tools import patches
from h2go_testkit import conversations as make


@pytest.mark.parametrize(
    ("name", "input", "kind", "arguments"),
    [
        ("Task", {"prompt": "p", "subagent_type": "a"}, "task", {"prompt": "p", "agent": "a"}),
        ("TaskOutput", {"task_id": "b"}, "task_output", {"task_id": "b"}),
        ("BashOutput", {"bash_id": "b"}, "task_output", {"task_id": "b"}),
        ("AskUserQuestion", {"questions": [{"multiSelect": True}]}, "question", {"questions": [{"multiple": True}]}),
        ("mcp__imported__run_command", {"command": "ls"}, "shell", {"command": "ls"}),
        ("Bash", {"cmd": "ls"}, "other", {}),
        ("MultiEdit", {"file_path": "f", "edits": [{"old_string": "a", "replace_all": True}]}, "other", {}),
    ],
)
def test_older_and_other_names(name, input, kind, arguments):
    call = TOOLS.call("id", name, input)
    assert (call.kind, call.arguments) == (kind, arguments)


def test_a_multi_edit_is_a_patch_of_its_edits():
    edits = [{"old_string": "a\nb", "new_string": "c"}, {"old_string": "d", "new_string": ""}]
    patch = TOOLS.call("id", "MultiEdit", {"file_path": "f", "edits": edits}).arguments["patch"]
    assert [(edit["old"], edit["new"]) for _, edit in patches.to_edits(patch)] == [("a\nb", "c"), ("d", "")]


@pytest.mark.parametrize("described", [{}, {"description": "List [all]"}])
def test_a_command_s_folder_travels_in_its_description(described):
    arguments = {"command": "ls", "directory": "/srv/a b", **described}
    (call,) = TOOLS.translate(make.call("shell", arguments))
    assert call.input.keys() == {"command", "description"}
    assert call.input["command"] == "ls"
    assert call.arguments == arguments


def test_only_names_that_claude_code_lacks_are_respelled_and_no_model_is_named(tmp_path):
    session = make.showcase()
    session.turns[0].replies[0].model = "claude-haiku-4-5"
    Claude().write(session, tmp_path / "copy.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "copy.jsonl").read_bytes().splitlines()]
    messages = [row["message"] for row in rows if row["type"] == "assistant"]
    names = [block["name"] for message in messages for block in message["content"] if "name" in block]
    own = ["Bash", "Read", "Edit", "Write", "Grep", "TodoWrite", "Agent"]
    assert names == [*own, "mcp__shop__price", "mcp__imported__Frobnicate"]
    assert {message.get("model") for message in messages} <= {None, "<synthetic>"}
