from hypothesis import given

from h2go_core.tools import Tool, Vocabulary, patches
from h2go_testkit import conversations as make

EDITOR = Vocabulary(
    Tool("edit", "Edit", {"path": "file"}),
    Tool("write", "Write"),
    Tool("shell", "Bash"),
    Tool("shell", "OldBash", {"command": "cmd"}),
)
PATCHER = Vocabulary(Tool("patch", "patch"))


def spelled(vocabulary, call):
    return [(c.name, c.input) for c in vocabulary.translate(call)]


def test_an_older_name_is_read_and_the_current_one_written():
    assert spelled(EDITOR, EDITOR.call("1", "OldBash", {"cmd": "ls"})) == [("Bash", {"command": "ls"})]


def test_a_call_with_wrong_arguments_survives_as_it_was():
    call = EDITOR.call("1", "Edit", {"file": 3})
    assert (call.kind, spelled(PATCHER, call)) == ("other", [("Edit", {"file": 3})])
    assert spelled(PATCHER, EDITOR.call("1", "odd name!", "text")) == [("odd_name_", {"input": "text"})]


def test_a_kind_survives_a_harness_that_lacks_it():
    ((name, input),) = spelled(PATCHER, EDITOR.call("1", "OldBash", {"cmd": "ls"}))
    assert spelled(EDITOR, PATCHER.call("1", name, input)) == [("Bash", {"command": "ls"})]


def test_an_argument_that_no_row_names_is_kept():
    arguments = {"command": "ls", "tty": True}
    assert spelled(EDITOR, make.call("shell", arguments)) == [("Bash", arguments)]


def test_a_patch_becomes_its_edits_unless_it_deletes():
    patch = "*** Begin Patch\n*** Update File: a\n@@ def f\n x\n-y\n+z\n@@\n-p\n*** Add File: b\n+new\n*** End Patch\n"
    assert spelled(EDITOR, make.call("patch", {"patch": patch})) == [
        ("Edit", {"file": "a", "old": "x\ny", "new": "x\nz"}),
        ("Edit", {"file": "a", "old": "p", "new": ""}),
        ("Write", {"path": "b", "content": "new\n"}),
    ]
    deleting = {"patch": patch.replace("Add File", "Delete File")}
    assert spelled(EDITOR, make.call("patch", deleting)) == [("apply_patch", deleting)]


@given(make.texts, make.texts)
def test_an_edit_comes_back_from_a_patch(old, new):
    assert patches.to_edits(patches.from_edit("a b.py", old, new)) == [
        ("edit", {"path": "a b.py", "old": old, "new": new})
    ]
