"""What only the real Qwen Code can show."""

import json

import pytest

from h2go_core import Result
from h2go_core.config.apply import Copier
from h2go_core.config.model import Agent, Command
from h2go_core.config.plan import Planner
from h2go_core.errors import RefusedError
from h2go_core.live import SendError, Switchboard
from h2go_core.model import Status
from h2go_testkit import conversations as make
from h2go_testkit.config import NOWHERE, write_files
from h2go_testkit.live import until
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses


@pytest.mark.parametrize("provider", ["stock", pytest.param("custom", marks=pytest.mark.all_routes)])
def test_the_model_gets_native_tools_and_images_but_no_foreign_reasoning(provider, drive, hub, model, sandbox):
    drive("qwen", provider)
    session = make.showcase(sandbox.project)
    picture = make.call("read", {"path": "a.png"}, result=Result("A picture", media=[make.picture(2, 2)]))
    session.turns.append(make.turn("/srv/logo is wrong", picture))
    entry, _ = hub.harness("qwen").install(session)
    assert Switchboard().send("qwen", entry.id, "SAY(go on)", 120).text == "GO ON"
    request = model.asked("SAY(go on)")
    for text in ("/srv/logo is wrong", make.PNG.data, make.picture(2, 2).data, "Hand-off note", '"run_shell_command"'):
        assert request.text.count(text) == 1, text
    assert "The tests will tell." not in request.text


@pytest.mark.all_routes
def test_a_chat_in_plan_mode_opens_in_it_shows_its_briefing_and_counts_as_open(drive, hub, model, sandbox):
    drive("qwen")
    session = make.showcase(sandbox.project)
    session.status = Status("plan")
    store, (entry, _) = hub.harness("qwen").store, hub.harness("qwen").install(session)
    with Terminal(sandbox, [*store.resume_command(entry), *store.mode_arguments("plan")], size=(160, 200)) as terminal:
        terminal.wait_for("total = 1", "another coding agent", "plan mode (")
        terminal.type("SAY(go on)")
        terminal.wait_for("SAY(go on)")
        terminal.press("Enter")
        assert "injected-context" not in terminal.wait_for("GO ON")
        until(lambda: hub.load(hub.find(entry.id)).turns[-1].answer == "GO ON")
        with pytest.raises(RefusedError, match="is open in Qwen Code"):
            store.check_removable(entry)
        with pytest.raises(SendError, match="busy"):
            Switchboard().send("qwen", entry.id, "Hello", 2)
    assert "Hand-off note" in model.asked("SAY(go on)").text


@pytest.mark.all_routes
def test_a_read_only_chat_cannot_use_what_the_user_has_allowed(drive, sandbox):
    allowed = {"tools": {"approvalMode": "yolo"}, "permissions": {"allow": ["Bash", "Edit", "mcp__own"]}}
    server = {"command": "crossharness-mcp", "trust": True}
    write_files(sandbox.home, {".qwen/settings.json": json.dumps(allowed | {"mcpServers": {"own": server}})})
    drive("qwen")
    path, board = sandbox.project / "a.txt", Switchboard()
    write = json.dumps({"file_path": str(path), "content": "x"})
    status = json.dumps({"name": "mcp__own__harness_status", "arguments": {}})
    for is_read_only in (True, False):
        board.start("qwen", f"CALL<write_file {write}>", timeout=120, read_only=is_read_only)
        chat = board.start("qwen", f"CALL<tool_call {status}>", timeout=120, read_only=is_read_only).chat
        (call,) = board.hub.load(board.hub.find(chat)).calls()
        assert (not path.exists(), call.result.is_error) == (is_read_only, is_read_only), call.result.output


@pytest.mark.all_routes
def test_a_copied_command_gets_its_arguments_and_an_agent_without_tools_gets_none(drive, hub, model, sandbox):
    qwen, harness = drive("qwen"), hub.harness("qwen")
    task = {"subagent_type": "idle", "description": "Rest", "prompt": "SAY(inner)", "run_in_background": False}
    prompt = f'To "$ARGUMENTS" !`printf o%sk 2`\nCALL<agent {json.dumps(task)}>'
    for item in (
        Command(name="git/go", path=NOWHERE, prompt=prompt, shell="runs"),
        Agent(name="idle", path=NOWHERE, prompt="Rest.", abilities=frozenset()),
    ):
        Copier(sandbox.root).apply(Planner(harness, harness, sandbox.project, True).step(item, "project", "project"))
    id = qwen.ask("/git:go far away")
    assert r"\"far away\" o2k" in model.asked("far away").text
    (inner,) = [request for request in model.requests if "far away" not in request.text and "inner" in request.text]
    assert not inner.body.get("tools")
    assert [child.turns[0].answer for child in hub.load(hub.find(id)).children()] == ["INNER"]
