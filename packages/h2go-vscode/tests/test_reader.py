import json

import pytest

from h2go_core import Compaction, Context, Media, Notices, Reasoning, Reply, Text
from h2go_core.model import Status
from h2go_testkit import conversations as make
from h2go_testkit.conversations import PNG, essence
from h2go_vscode import VSCode, read, write

FILE = {"$mid": 1, "scheme": "file", "path": "/app/cart.py"}


@pytest.fixture
def chat(tmp_path):
    def load(*requests, expect=()):
        path, notices = tmp_path / "chat.json", Notices()
        path.write_text(json.dumps({"version": 3, "requests": requests}))
        session = read(path, notices)
        assert [notice.kind for notice in notices] == list(expect)
        return session

    return load


def request(text, *rounds, results=None, parts=(), metadata=None, **fields):
    results = {id: {"content": [{"value": output}]} for id, output in (results or {}).items()}
    metadata = {"toolCallRounds": rounds, "toolCallResults": results, **(metadata or {})}
    return {"message": text, "response": parts, "result": {"metadata": metadata}, **fields}


def round(id, text="", *calls):
    return {
        "id": id,
        "response": text,
        "toolCalls": [{"id": i, "name": n, "arguments": json.dumps(a)} for i, n, a in calls],
    }


def tool(name, id="t", **fields):
    return {"kind": "toolInvocationSerialized", "toolId": name, "toolCallId": id, "invocationMessage": "x", **fields}


def test_an_export_holds_what_the_log_holds(fixtures):
    assert essence(read(fixtures / "1.151/export.json")) == essence(read(fixtures / "1.151/tools.jsonl"))


def test_without_rounds_the_screen_gives_the_content(fixtures, chat):
    requests = json.loads((fixtures / "1.151/export.json").read_bytes())["requests"]
    first, second, third = chat(*({**request, "result": None} for request in requests)).turns
    assert first.replies[0].parts[:2] == [Reasoning("I should read the file first."), Text("Reading the file.")]
    assert first.answer == (
        "Reading the file.\n\nNow a command.\n\n"
        "I changed `hello.py` and wrote `notes.md`.\n\n```python\nprint(1)\n```\nDone."
    )
    calls = {call.kind: call for call in first.calls}
    assert calls["read"].arguments == {"path": "/srv/demo/codes/rec/project/hello.py"}
    assert calls["todo"].arguments == {"todos": [{"content": "Edit greeting", "status": "in_progress"}]}
    assert (calls["shell"].arguments["command"], calls["shell"].result.output) == (
        "echo from-terminal",
        "from-terminal",
    )
    assert [call.input["code"] for call in first.calls if "code" in call.input] == ["i", "# Notes\nline two\n"]
    assert [call.name for call in second.calls[0].child.calls()] == ["list_dir"]
    assert (third.calls[0].arguments["input"], third.calls[0].result.output) == ({"word": "ping"}, "echo ping")


def test_references_of_every_shape_are_words(chat):
    targets = [FILE, {"uri": FILE, "range": {}}, {"name": "total", "location": {"uri": FILE}}]
    parts = [p for t in targets for p in ({"kind": "inlineReference", "inlineReference": t}, {"value": ", "})]
    assert chat(request("q", parts=parts)).turns[0].answer == "`cart.py`, `cart.py`, `total`,"


def test_with_unrelated_ids_parts_pair_by_name_and_order(chat):
    calls = [(id, "run_in_terminal", {"command": id}) for id in "abc"]
    exits = [{"kind": "terminal", "terminalCommandState": {"exitCode": code}} for code in (0, 2)]
    parts = [tool("run_in_terminal", f"u{n}", toolSpecificData=data) for n, data in enumerate(exits)]
    parts += [tool("runSubagent", "u3"), tool("copilot_listDirectory", "u4", fromSubAgent=True)]
    results = {"a": "ERROR while calling tool: no", "b": "fine", "c": "broken", "d": "Found it."}
    rounds = round("1", "", *calls), round("2", "", ("d", "runSubagent", {"prompt": "Look"}))
    *shells, task = chat(request("q", *rounds, results=results, parts=parts)).calls()
    assert [call.result.is_error for call in shells] == [True, False, True]
    (turn,) = task.child.turns
    assert (turn.request, turn.calls[0].name, turn.answer) == ("Look", "list_dir", "Found it.")


def test_a_shortened_mcp_server_name_is_restored(chat):
    name = "mcp_big_shop_serv_get_price"
    source = {"type": "mcp", "label": "shop", "serverLabel": "Big Shop Server"}
    (call,) = chat(request("q", round("1", "", ("a", name, {})), parts=[tool(name, "a", source=source)])).calls()
    assert call.arguments == {"server": "shop", "tool": "get_price", "input": {}}


@pytest.mark.parametrize(("server", "name"), [("big_shop", "get_price"), ("my.db", "a.b"), ("s_" * 40, "look")])
def test_a_copy_keeps_the_whole_name_of_an_mcp_server(server, name, tmp_path):
    arguments, path = {"server": server, "tool": name, "input": {"sku": "a1"}}, tmp_path / "copy.jsonl"
    VSCode().write(make.session(make.turn("q", make.call("mcp", arguments, "42"))), path)
    (call,) = read(path).calls()
    assert (call.kind, call.arguments) == ("mcp", arguments)


def test_pressing_continue_goes_on_with_the_turn_and_answers_its_last_calls(chat):
    cut_off = request("q", round("1", "", ("a__vscode-1", "list_dir", {})))
    going_on = request("@agent Continue", round("2", "Done."), results={"a__vscode-1": "x.py"}, confirmation="Continue")
    (turn,) = chat(cut_off, going_on).turns
    assert (turn.request, turn.calls[0].id, turn.calls[0].result.output, turn.answer) == ("q", "a", "x.py", "Done.")


def test_a_notification_is_context_and_an_undone_turn_is_gone(chat):
    notified = request("The build ended.", round("2", "Good."), isSystemInitiated=True)
    undone = request("Oops", round("3", "No."), shouldBeRemovedOnSend={"requestId": "r"})
    (turn,) = chat(request("q", round("1", "Started.")), notified, undone).turns
    assert [type(step) for step in turn.steps] == [Reply, Context, Reply]


def test_a_summary_stands_after_the_round_that_it_covers(chat):
    summary = {"summary": {"toolCallRoundId": "1", "text": "So far."}}
    compact = request("/compact", parts=[{"value": "Compacted conversation."}], metadata=summary)
    first, second = chat(request("a", round("1", "A"), round("2", "B")), compact, request("b", round("3", "C"))).turns
    assert first.steps[1] == Compaction("So far.")
    assert (first.answer, second.request) == ("A\n\nB", "b")


def test_a_failure_is_no_speech_but_what_was_streamed_before_it_is(chat):
    failed = request("q", round("1", "", ("a", "list_dir", {})), round("2"), parts=[tool("x", "a"), {"value": "So"}])
    failed["result"]["errorDetails"] = {"message": "Rate limited"}
    (turn,) = chat(failed).turns
    assert (turn.answer, turn.error) == ("So", "Rate limited")


def test_attachments_are_context_unless_vs_code_added_them(chat):
    attached = '<attachment id="cart.py">\ntotal = 0\n</attachment>'
    text = f'<attachments>\n<attachment id="me/app">\nmain\n</attachment>\n{attached}\n</attachments>\n<userRequest>q'
    variables = [{"kind": "workspace", "id": "me/app"}, {"kind": "file", "value": FILE}]
    variables.append({"kind": "image", "mimeType": "image/gif", "value": {"0": 71, "1": 73, "2": 70}})
    rendered = request("q", metadata={"renderedUserMessage": [{"text": text}]}, variableData={"variables": variables})
    first, second = chat(rendered, request("q", variableData={"variables": variables})).turns
    assert first.prompt == [Text("q"), Media("image/gif", "R0lG"), Context(attached)]
    assert second.prompt[2:] == [Context("Attached: /app/cart.py")]


def test_an_odd_value_costs_only_itself(chat):
    odd = request("q", round("1", "A"), {"id": 7, "response": "B", "thinking": None}, parts=[{"kind": "hologram"}])
    assert chat(odd, expect=["damaged", "unknown"]).turns[0].answer == "A\n\nB"


def test_a_half_written_last_line_and_half_a_character_cost_only_themselves(tmp_path):
    path, notices = tmp_path / "chat.jsonl", Notices()
    path.write_bytes(b'{"kind":0,"v":{"requests":[{"message":"a\\ud83d"},{"message":"b\xc3"}]}}\n{"kind":1,"k":["cu')
    assert [turn.request for turn in read(path, notices).turns] == ["a\ufffd", "b\ufffd"]
    assert [notice.kind for notice in notices] == ["damaged"]


@pytest.mark.parametrize("link", ["../secret.agent-1", "chat.agent-1", "other"])
def test_a_link_to_a_subagent_leads_neither_outside_nor_in_a_circle(tmp_path, link):
    linking = request("q", round("1", "", ("a", "runSubagent", {})), parts=[tool("runSubagent", "a", h2goChat=link)])
    (tmp_path / "chats").mkdir()
    for name in ("secret.agent-1", "chats/other", "chats/chat.agent-1"):
        (tmp_path / f"{name}.jsonl").write_text(json.dumps({"kind": 0, "v": {"requests": [linking]}}))
    assert not list(read(tmp_path / "chats/chat.agent-1.jsonl").children())


@pytest.mark.parametrize("name", ["chat.json", "chat.jsonl"])
def test_a_turn_that_is_written_in_pieces_reads_back(tmp_path, name):
    calls = [make.call("read", {"path": f"/{n}"}, f"text {n}", id=f"c{n}") for n in range(250)]
    session = make.session(make.turn("Read all", *calls, "Done."), make.turn("Thanks", "Sure."))
    session.turns[0].prompt.append(PNG)
    write(session, tmp_path / name)
    copy = read(tmp_path / name)
    assert [call.result.output for call in copy.calls()] == [call.result.output for call in calls]
    assert (len(copy.turns), copy.directory) == (2, session.directory)


def test_a_log_whose_keys_were_reordered_is_recognised(hub, tmp_path):
    path = tmp_path / "chat.jsonl"
    path.write_text(json.dumps({"v": {"requests": [{"message": {"text": "q"}}]}, "kind": 0}))
    assert hub.read(path).turns[0].request == "q"


def test_a_request_that_was_pushed_twice_counts_once(tmp_path):
    def push(id):
        return {"kind": 2, "k": ["requests"], "v": [{"requestId": id, "message": {"text": "Go on"}}]}

    answer = {"kind": 1, "k": ["requests", 1, "response"], "v": [{"value": "Done"}]}
    log = [{"kind": 0, "v": {"requests": []}}, push("a"), push("a"), push("b"), answer]
    (path := tmp_path / "chat.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in log))
    assert [(turn.request, turn.answer) for turn in VSCode().read(path).turns] == [("Go on", ""), ("Go on", "Done")]


def test_a_missing_chat_of_a_subagent_is_reported(sandbox):
    harness = VSCode()
    harness.write(make.showcase(), path := sandbox.root / "copy" / "chat.jsonl")
    for child in set(path.parent.iterdir()) - {path}:
        child.unlink()
    harness.read(path, notices := Notices())
    assert [notice.kind for notice in notices] == ["damaged"]


@pytest.mark.parametrize(
    ("failure", "stop"),
    [
        ({"message": "Quota", "isQuotaExceeded": True}, "limit"),
        ({"message": "Slow down", "isRateLimited": True}, "limit"),
        ({"message": "Bad key"}, "error"),
        ({"message": "Canceled"}, "interrupted"),
    ],
)
def test_a_turn_says_why_it_stopped(chat, failure, stop):
    assert chat(request("Go", result={"errorDetails": failure})).turns[0].stop == stop


def test_open_plans_questions_and_terminals_are_read(chat):
    calls = [(id, "run_in_terminal", {"command": f"job {id}"}) for id in "ab"]
    calls += [("p", "vscode_reviewPlan", {"content": "First"}), ("n", "vscode_reviewPlan", {"content": "Second"})]
    calls += [("q", "vscode_askQuestions", {"questions": [{"question": "Which?"}]})]
    results = {id: f"Command is running in terminal with ID={id}" for id in "ab"}
    results |= {"p": '{"action":"Start","rejected":false}', "q": "The user cancelled the tool call."}
    report = request("[Terminal a notification: command completed.]", isSystemInitiated=True)
    session = chat(request("Go", round("r", "", *calls), results=results), report)
    assert session.status == Status("", "First", "Second", ("job b",))
    assert session.turns[0].calls[-1].result is None


@pytest.mark.parametrize(("mode", "is_named"), [("", True), ("plan", False), ("read_only", False)])
def test_a_copy_reads_back_with_its_mode_and_kind_of_title(tmp_path, mode, is_named):
    session = make.showcase()
    session.status, session.is_named = Status(mode), is_named
    write(session, tmp_path / "chat.jsonl")
    copy = read(tmp_path / "chat.jsonl")
    assert (copy.status.mode, copy.is_named) == (mode, is_named)
