import json
import shutil
from pathlib import Path

import pytest

from h2go_core import Hub, Notices
from h2go_core.errors import FormatError
from h2go_core.model import Compaction, Context, Media, Reply, Text
from h2go_core.transcript import MAX_DEPTH
from h2go_opencode import OpenCode
from h2go_testkit.conversations import PNG

FIXTURES = Path(__file__).parent / "fixtures"


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def tool(name, input, output="ok", **metadata):
    state = {"status": "completed", "input": input, "output": output, "metadata": metadata}
    return {"type": "tool", "tool": name, "callID": "c", "state": state}


def user(*parts, **fields):
    return {"info": {"role": "user", **fields}, "parts": list(parts)}


def assistant(*parts, **fields):
    return {"info": {"role": "assistant", "finish": "stop", **fields}, "parts": list(parts)}


def document(*messages, id="ses_a", children=(), **info):
    return {"info": {"id": id, **info}, "messages": list(messages), "children": list(children)}


@pytest.fixture
def read(tmp_path):
    """Reads these messages as an export; gives the session and the kinds of its notices."""

    def read(*messages, **info):
        path, notices = tmp_path / "export.json", Notices()
        path.write_text(json.dumps(document(*messages, **info)))
        return Hub([OpenCode()]).read(path, notices), [notice.kind for notice in notices]

    return read


def by_title(harness):
    notices, hub = Notices(), Hub([harness])
    sessions = {summary.title: hub.load(summary, notices) for summary in hub.sessions().sessions}
    assert not list(notices)
    return sessions


def test_the_1x_tables_give_the_live_branch(opencode):
    sessions = by_title(opencode("1.19.5/sessions.sql"))
    assert len(sessions) == 7
    assert [turn.request for turn in sessions["Reverted"].turns] == ["Keep this turn"]
    assert [turn.request for turn in sessions["Reverted (fork #1)"].turns] == ["Keep this turn", "Only in the fork"]
    (child,) = sessions["Fix the cart total"].children()
    assert (child.agent, child.turns[0].answer) == ("explore", "No bugs found.")
    compacted = [type(turn.steps[-1]) for turn in sessions["Compacted"].turns]
    assert compacted == [Reply, Compaction, Reply, Reply]  # The third turn is the tail.


@pytest.mark.parametrize("dump", ["1.19.5/sessions.sql", "2.2.5/upgraded.sql"])
def test_failures_spilled_output_and_the_users_own_commands(dump, opencode):
    harness = opencode(dump)
    shutil.copytree(FIXTURES / "1.19.5" / "tool-output", harness.store.data / "tool-output")
    failing, long, image, banner, aborted = by_title(harness)["Errors and big output"].turns
    assert [call.result.is_error for call in failing.calls] == [True, True, True]
    assert long.calls[0].result.output.split() == [str(number + 1) for number in range(2500)]
    assert image.calls[0].result.media[0].mime == "image/png"
    assert (banner.error, banner.steps) == ("scripted failure", [])
    assert "ls\n\nOutput:\ncart.py" in banner.prompt[-1].text
    assert (aborted.answer, aborted.error) == ("Starting it.", "")


def test_an_upgrade_changes_no_prompt_answer_or_result(opencode, prepare_home, tmp_path):
    old, upgraded = opencode("1.19.5/sessions.sql"), OpenCode(location=tmp_path / "up.db")
    prepare_home(upgraded, "2.2.5/upgraded.sql")
    before, after = by_title(old), by_title(upgraded)
    del before["Reverted"]  # The upgrade brings the undone turn back.

    def said(session):  # The upgrade does regroup attachments and rewrite compactions.
        return [(turn.request, turn.answer, [call.result for call in turn.calls]) for turn in session.turns]

    assert {title: said(after[title]) for title in before} == {title: said(each) for title, each in before.items()}


@pytest.mark.parametrize("path", ["../../../../secret", "{home}/secret", "{data}/tool-output/link", 7])
def test_spilled_output_is_read_only_from_its_own_folder(path, opencode, sandbox, sql):
    harness = opencode("1.19.5/sessions.sql")
    (sandbox.home / "secret").write_text("secret")
    (harness.store.data / "tool-output").mkdir()
    try:
        (harness.store.data / "tool-output" / "link").symlink_to(sandbox.home / "secret")
    except OSError:
        pytest.skip("no symbolic links")
    path = path if path == 7 else path.format(home=sandbox.home, data=harness.store.data)
    sql(harness, "UPDATE part SET data = json_replace(data, '$.state.metadata.outputPath', ?)", path)
    assert by_title(harness)["Errors and big output"].turns[1].calls[0].result.output.startswith("...output truncated")


def test_2x_spills_by_naming_a_file_and_keeps_media_and_streaming_content_apart(opencode, sql):
    harness = opencode("2.2.5/upgraded.sql")
    (harness.store.data / "shell" / "abc").mkdir(parents=True)
    (harness.store.data / "shell" / "abc" / "sh_1.out").write_text("all of it")
    cut = text("it\n[showing lines 2-2 of 2; full output saved to C:\\old home\\shell\\abc\\sh_1.out]")
    content = [cut, {"type": "file", "mime": "image/png", "uri": "media:f00"}]
    state = {"status": "completed", "input": {"command": "x"}, "content": content, "metadata": {"truncated": True}}
    sql(harness, "INSERT INTO blob VALUES ('f00', 'image/png', 3, 1, 1, ?, 0)", b"abc")
    sql(
        harness,
        "INSERT INTO session_part SELECT id, session_id, 0, 'tool', 'c', 0, 0, ? FROM session_message WHERE seq = 25",
        json.dumps({"type": "tool", "id": "c", "name": "shell", "state": state}),
    )
    result = by_title(harness)["Native v2"].turns[0].calls[-1].result
    assert (result.output, result.media) == ("all of it", [Media("image/png", "YWJj")])


def test_a_damaged_row_costs_only_itself(opencode, sql):
    harness, notices = opencode("1.19.5/sessions.sql"), Notices()
    sql(harness, "UPDATE part SET data = substr(data, 1, 20) WHERE data LIKE '%\"Noted: Second note%'")
    sql(harness, "UPDATE part SET data = replace(data, 'First note', 'First \\ud83d' || x'ff')")
    session = harness.store.load(harness.store.get("ses_d29aae436ffeEvQc67DZTbgQsP"), notices)
    assert [turn.answer for turn in session.turns][:3] == ["Noted: First \ufffd\ufffd", "", "Noted: Third note"]
    assert [(notice.kind, "opencode.db:prt_" in notice.message) for notice in notices] == [("damaged", True)]


def test_unknown_and_damaged_records_are_counted_and_bookkeeping_is_not(read):
    parts = [{"type": "hologram"}, {"type": "snapshot"}, {"type": "text", "text": 5}, text("Yes")]
    session, kinds = read(user(text("Hi")), None, {"type": "telegram"}, assistant(*parts))
    assert session.turns[0].answer == "Yes"
    assert sorted(kinds) == ["damaged", "damaged", "unknown", "unknown"]


def test_a_revert_may_start_inside_a_message(read):
    answer = assistant(text("Kept", id="p1"), text("Undone", id="p2"), id="m2")
    session, _ = read(user(text("Hi")), answer, user(text("Later")), revert={"messageID": "m2", "partID": "p2"})
    assert [turn.answer for turn in session.turns] == ["Kept"]


def test_only_what_was_typed_starts_a_turn(read):
    reminder, report = text("<system-reminder>Plan</system-reminder>", synthetic=True), text("Done", synthetic=True)
    session, _ = read(user(text("Hi"), reminder), assistant(text("One")), user(report), assistant(text("Two")))
    (turn,) = session.turns
    assert turn.prompt == [Text("Hi"), Context(reminder["text"], ambient=True)]
    assert turn.steps[1] == Context("Done")


def test_inline_attachments_are_kept_and_a_link_is_reported(read):
    urls = {"text/plain": "data:text/plain,caf%C3%A9", "image/png": f"data:image/png;base64,{PNG.data}"}
    urls["image/gif"] = "https://example.com/a.gif"
    session, kinds = read(user(text("See"), *({"type": "file", "mime": m, "url": url} for m, url in urls.items())))
    assert (session.turns[0].prompt[1].text[-4:], session.turns[0].prompt[2:], kinds) == (
        "café",
        [PNG],
        ["unsupported"],
    )


@pytest.mark.parametrize(
    ("tail", "outcome", "steps"),
    [
        (None, {}, [Reply, Reply, Compaction]),
        ("m3", {}, [Reply, Compaction, Reply]),
        ("m1", {}, [Reply, Reply, Context]),
        (None, {"error": {"name": "APIError"}}, [Reply, Reply]),
    ],
)
def test_a_compaction_stands_before_its_tail(tail, outcome, steps, read):
    earlier = user(text("Hi"), id="m1"), assistant(text("One")), assistant(text("Two"), id="m3")
    request = user({"type": "compaction", "tail_start_id": tail})
    session, _ = read(*earlier, request, assistant(text("So far"), summary=True, **outcome))
    assert [[type(step) for step in turn.steps] for turn in session.turns] == [steps]


def test_tool_names(read, sandbox):
    (sandbox.project / "opencode.jsonc").write_text('\ufeff{"mcp": {"my": {}, "my.shop": {},}} // Two', "utf-8")
    calls = [
        tool("my_shop_get_price", {"sku": 1}),
        tool("plan_exit", {}),
        tool("apply_patch", {"patchText": "*** Begin Patch"}),
        tool("background_output", {"task_id": "bg_1"}),
    ]
    session, _ = read(user(text("Hi")), assistant(*calls), directory=str(sandbox.project))
    assert [call.kind for call in session.calls()] == ["mcp", "other", "patch", "task_output"]
    assert next(session.calls()).arguments == {"server": "my.shop", "tool": "get_price", "input": {"sku": 1}}


def test_subagents_are_read_once_and_to_a_limit(read):
    def spawning(number):
        calls = (tool("task", {"prompt": "Go"}, sessionId=f"ses_{id}") for id in (number + 1, number + 1, "a"))
        return user(text("Go")), assistant(*calls)

    children = [document(*spawning(n), id=f"ses_{n}", parentID=f"ses_{n - 1}") for n in range(1, MAX_DEPTH + 3)]
    (session, kinds), depth = read(*spawning(0), children=children), 0
    while below := list(session.children()):
        (session,), depth = below, depth + 1
    assert (depth, kinds) == (MAX_DEPTH, ["oversized"])


def test_an_export_with_its_greeting_reads_and_a_cut_one_is_refused(tmp_path, hub):
    data, path = (FIXTURES / "1.19.5" / "tools.json").read_bytes(), tmp_path / "export.json"
    path.write_bytes(b"Exporting session: ses_abc\n" + data)
    assert len(hub.read(path).turns) == 4
    path.write_bytes(data[:9000])
    with pytest.raises(FormatError, match="truncated"):
        hub.read(path)


def test_arguments_stored_as_text_and_an_output_that_is_not_text_are_kept(read):
    calls = tool("bash", '{"command": "ls"}'), tool("bash", '{"comm'), tool("count", {}, {"rows": [1]})
    session, notices = read(user(text("q")), assistant(*calls, error={"name": "E", "data": {"message": {"code": 1}}}))
    assert [(call.kind, call.input, call.result.output) for call in session.calls()] == [
        ("shell", {"command": "ls"}, "ok"),
        ("other", {"input": '{"comm'}, "ok"),
        ("other", {}, '{"rows":[1]}'),
    ]
    assert not notices


def test_an_export_whose_keys_were_reordered_is_recognised(hub, tmp_path):
    path = tmp_path / "export.json"
    path.write_text(json.dumps({"messages": [user(text("q"))], "info": {"id": "ses_a"}}, indent=2))
    assert hub.read(path).turns[0].request == "q"
