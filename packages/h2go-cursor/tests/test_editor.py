import json

import pytest

from h2go_core import Context, Hub, Notices, Result
from h2go_core.catalog import health
from h2go_cursor import Cursor

FOUND = {"absPath": "/d", "files": [{"relPath": "a"}]}
ASKED = {"serverName": "shop", "name": "price", "parameters": "{}"}


def used(name, params, result=None, status="completed", **fields):
    outcome = {} if result is None else {"result": json.dumps(result)}
    data = {"toolCallId": "a\nb", "name": name, "params": json.dumps(params), "status": status}
    return {"toolFormerData": data | outcome | fields}


def load(id="chat"):
    store = Cursor().store
    return store.load(store.get(id), notices := Notices()), list(notices)


def listed():
    return {s.id: (s.title, s.directory) for s in Hub([Cursor()]).sessions().sessions}


def test_bubbles_come_in_the_listed_order_and_a_missing_one_is_reported(editor):
    prompt = {"type": 1, "text": "Why?", "images": [{}], "context": {"selections": [{"text": "total = 0"}]}}
    editor.chat("chat", prompt, {"thinking": {"text": "Hm"}}, {"text": "Lost"}, {"text": "Because"}, "Thanks")
    editor.put("cursorDiskKV", {"bubbleId:chat:97": None, "bubbleId:chat:5": {"type": 1, "text": "Taken back"}})
    session, notices = load()
    assert [(turn.request, turn.answer) for turn in session.turns] == [("Why?", "Because"), ("Thanks", "")]
    assert (session.turns[0].prompt[1], len(session.turns[0].steps)) == (Context("total = 0"), 1)
    assert [notice.kind for notice in notices] == ["unsupported", "damaged"]


@pytest.mark.parametrize(
    ("bubble", "kind", "arguments", "result"),
    [
        (
            used("run_terminal_command_v2", {"command": "ls", "cwd": "", "x": {}}, {"output": "a", "exitCode": 2}),
            "shell", {"command": "ls"}, Result("a", True),
        ),
        (
            used("run_terminal_cmd", {"command": "rm a"}, {"rejected": True}),
            "shell", {"command": "rm a"}, Result("The user rejected this call.", True),
        ),
        (
            used("read_file_v2", {"targetFile": "a"}, None, "error", error='{"modelVisibleErrorMessage": "Gone"}'),
            "read", {"path": "a"}, Result("Gone", True),
        ),
        (
            used("glob_file_search", {"globPattern": "*"}, {"directories": [FOUND]}),
            "glob", {"pattern": "*"}, Result("/d/a"),
        ),
        (
            used("search_replace", {}, {}, rawArgs='{"file_path": "a", "old_string": "b", "new_string": ""}'),
            "edit", {"path": "a", "old": "b", "new": ""}, Result("{}"),
        ),
        (
            used("mcp_shop_price", {"tools": [ASKED]}, None, "loading"),
            "mcp", {"server": "shop", "tool": "price", "input": {}}, None,
        ),
        (
            used("todo_write", {"merge": True}),
            "other", {}, Result("(Cursor did not keep this call's output.)"),
        ),
    ],
)  # fmt: skip
def test_a_call_and_its_result(editor, bubble, kind, arguments, result):
    editor.chat("chat", "Go", bubble)
    (call,) = load()[0].calls()
    assert (call.kind, call.arguments, call.result) == (kind, arguments, result)


def test_a_result_may_be_an_object(editor):
    bubble = used("todo_write", {"merge": True})
    bubble["toolFormerData"]["result"] = {"finalTodos": [{"id": "1", "content": "Ship", "status": "pending"}]}
    editor.chat("chat", "Go", bubble)
    assert load()[0].todos() == [{"content": "Ship", "status": "pending"}]


def test_an_edit_is_worked_out_from_the_whole_files(editor):
    lines = [f"{number}\n" for number in range(20)]
    editor.put("cursorDiskKV", {"empty": "", "old": "".join(lines), "new": "".join([*lines[:9], "x\n", *lines[10:]])})
    steps = [
        {"beforeContentId": a, "afterContentId": b} for a, b in (("empty", "old"), ("old", "new"), ("gone", "new"))
    ]
    editor.chat("chat", "Go", *(used("edit_file_v2", {"relativeWorkspacePath": "/a"}, step) for step in steps))
    made, edited, unknown = load()[0].calls()
    assert (made.kind, made.arguments["content"], unknown.kind) == ("write", "".join(lines), "write")
    assert edited.arguments == {"path": "/a", "old": "6\n7\n8\n9\n10\n11\n12\n", "new": "6\n7\n8\nx\n10\n11\n12\n"}


def test_a_subagent_is_read_inside_its_call_and_not_listed(editor):
    editor.chat("child", "Count", used("task_v2", {"prompt": "Loop"}, {"agentId": "chat"}), {"text": "Three"})
    editor.chat("chat", "Go", used("task_v2", {"prompt": "Count"}, {"agentId": "child"}), subagentComposerIds=["child"])
    (call,) = load()[0].calls()
    assert (call.result.output, list(call.child.children()), [*listed()]) == ("Three", [], ["chat"])


def test_why_the_work_stopped_and_in_which_mode(editor):
    editor.chat("chat", "Go", {"errorDetails": '{"message": "You hit your usage limit"}'}, unifiedMode="plan")
    editor.chat("other", "Go", {"text": "Going"}, status="aborted", unifiedMode="chat")
    found = [(s.turns[0].stop, s.status.mode) for s, _ in (load(), load("other"))]
    assert found == [("limit", "plan"), ("interrupted", "read_only")]


def test_each_generation_names_the_folder_in_its_own_place(editor):
    def header(id, folder):
        return {"composerId": id, "workspaceIdentifier": {"uri": {"fsPath": folder}}}

    for id in ("table", "key", "workspace", "none"):
        editor.chat(id, "Go", name=id.title())
    editor.chat("inline", conversation=[{"type": 1, "text": "Old", "workspaceUris": ["file:///srv/in%20line"]}])
    editor.chat("draft")
    editor.put("composerHeaders", {"table": header("table", "/srv/a")})
    editor.put("ItemTable", {"composer.composerHeaders": {"allComposers": [header("key", "/srv/b")]}})
    workspace = editor.path.parent.parent / "workspaceStorage/1"
    own = {"composer.composerData": {"allComposers": [{"composerId": "workspace"}]}}
    editor.put("ItemTable", own, workspace / "state.vscdb")
    (workspace / "workspace.json").write_text('{"folder": "vscode-remote://ssh-remote%2Bbox/srv/c"}')
    assert listed() == {
        "table": ("Table", "/srv/a"), "key": ("Key", "/srv/b"), "workspace": ("Workspace", "/srv/c"),
        "none": ("None", ""), "inline": ("Old", "/srv/in line"),
    }  # fmt: skip


def test_a_damaged_chat_hides_no_other_and_doctor_names_it(editor):
    editor.chat("chat", "Go")
    editor.put("cursorDiskKV", {"composerData:bad": '{"name": "cut', "composerData:null": None})
    assert [*listed()] == ["chat"]
    assert ["cursor:bad" in problem for problem in health.problems(Cursor())] == [True]


def test_an_unknown_layout_is_an_error(editor):
    editor.path.write_bytes(b"")
    assert "cursorDiskKV" in Hub([Cursor()]).sessions().problems[0]
