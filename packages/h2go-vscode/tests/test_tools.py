import pytest

from h2go_testkit import conversations as make
from h2go_vscode.tools import TOOLS


@pytest.mark.parametrize(
    ("kind", "neutral", "name", "native"),
    [
        ("read", {"path": "a", "offset": 3, "limit": 2}, "read_file", {"filePath": "a", "startLine": 3, "endLine": 4}),
        ("shell", {"command": "x", "background": True}, "run_in_terminal", {"command": "x", "isBackground": True}),
        ("fetch", {"url": "u", "prompt": "p"}, "fetch_webpage", {"urls": ["u"], "query": "p"}),
        (
            "search",
            {"pattern": "a.", "glob": "*"},
            "grep_search",
            {"query": "a.", "includePattern": "*", "isRegexp": True},
        ),
        (
            "question",
            {"questions": [{"multiple": True}]},
            "vscode_askQuestions",
            {"questions": [{"multiSelect": True}]},
        ),
    ],
)
def test_a_call_is_spelled_as_copilot_would_and_understood_again(kind, neutral, name, native):
    (call,) = TOOLS.translate(make.call(kind, neutral))
    assert (call.name, call.input, call.kind, call.arguments) == (name, native, kind, neutral)


def test_a_search_for_plain_text_becomes_a_pattern_for_it():
    assert TOOLS.call("c", "grep_search", {"query": "f(a.b)", "isRegexp": False}).arguments == {"pattern": r"f\(a\.b\)"}


def test_several_replacements_are_one_patch():
    edits = [{"filePath": path, "oldString": "x", "newString": "y"} for path in "ab"]
    patch = TOOLS.call("c", "multi_replace_string_in_file", {"replacements": edits}).arguments["patch"]
    assert patch == "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** Update File: b\n@@\n-x\n+y\n*** End Patch"
