"""What only the real Gemini CLI can show."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from h2go_core import Result, clock
from h2go_core.config.apply import Copier
from h2go_core.config.model import Command
from h2go_core.config.plan import Planner
from h2go_core.live import SendError, Switchboard
from h2go_core.model import Status
from h2go_testkit import conversations as make
from h2go_testkit.config import NOWHERE, write_files
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses


def test_a_copy_hides_no_old_session_and_none_is_deleted(drive, hub, sandbox):
    gemini = drive("gemini")
    old = sandbox.home / ".gemini" / "tmp" / sha256(str(sandbox.project).encode()).hexdigest()
    (path,) = shutil.copytree(Path(__file__).parent / "fixtures" / "0.28.2", old).glob("chats/*")
    mine = json.loads(path.read_text()) | {"lastUpdated": clock.iso(None)}
    path.write_text(json.dumps(mine, indent=2))
    entry, _ = hub.harness("gemini").install(make.showcase(sandbox.project))
    assert gemini.lists(mine["sessionId"], "RUN(echo hi)")
    assert gemini.lists(entry.id, "Fix the cart")
    assert len(hub.sessions(["gemini"]).sessions) == 2


def test_the_model_gets_native_tools_images_and_a_prompt_that_starts_with_a_slash(drive, hub, model, sandbox):
    gemini, session = drive("gemini", "stock"), make.showcase(sandbox.project)
    picture = make.call("read", {"path": "a.png"}, result=Result("A picture", media=[make.picture(2, 2)]))
    session.turns.append(make.turn("/srv/logo is wrong", picture))
    entry, _ = hub.harness("gemini").install(session)
    gemini.ask("SAY(go on)", entry.id)
    request = model.asked("SAY(go on)")
    for text in ("/srv/logo is wrong", make.PNG.data, make.picture(2, 2).data, "Hand-off note"):
        assert request.text.count(text) == 1, text
    offered = {tool["name"] for tool in request.body["tools"][0]["functionDeclarations"]}
    called = {
        part["functionCall"]["name"] for item in request.history for part in item["parts"] if "functionCall" in part
    }
    assert called - offered == {"write_todos", "mcp_shop_price", "Frobnicate"}
    assert "The tests will tell." not in request.text
    assert make.essence(hub.load(hub.find(entry.id)))[:-1] == make.essence(hub.harness("gemini").prepare(session, _))


@pytest.mark.all_routes
def test_a_chat_in_plan_mode_opens_in_it_shows_its_briefing_and_is_busy(drive, hub, sandbox):
    drive("gemini")
    session = make.showcase(sandbox.project)
    session.status = Status("plan")
    store, (entry, _) = hub.harness("gemini").store, hub.harness("gemini").install(session)
    command = [*store.resume_command(entry), *store.mode_arguments("plan")]
    with Terminal(sandbox, command, size=(160, 200)) as terminal:
        assert "injected-context" not in terminal.wait_for("total = 1", "another coding agent", "plan Shift+Tab")
        with pytest.raises(SendError, match="busy"):
            Switchboard().send("gemini", entry.id, "Hello", 2)


def test_a_message_cannot_approve_its_own_plan_attaches_nothing_and_keeps_the_users_rules(drive, hub, model, sandbox):
    drive("gemini")
    rule = '[[rule]]\ntoolName = "glob"\ndecision = "deny"\npriority = 1\n'
    write_files(sandbox.root, {"home/.gemini/policies/mine.toml": rule, f"{sandbox.project.name}/a.txt": "only-named"})
    entry, _ = hub.harness("gemini").install(make.session(make.turn("Hello", "Hi"), directory=sandbox.project))
    assert Switchboard().send("gemini", entry.id, "See @a.txt SAY(seen)", 120).text == "SEEN"
    request = model.asked("SAY(seen)")
    offered = {tool["name"] for tool in request.body["tools"][0]["functionDeclarations"]}
    assert offered & {"read_file", "enter_plan_mode", "exit_plan_mode", "glob", "run_shell_command"} == {"read_file"}
    assert "only-named" not in request.text


@pytest.mark.all_routes
def test_a_read_only_chat_is_not_offered_what_the_user_has_allowed(drive, hub, model, sandbox):
    allowed = {"tools": {"allowed": ["run_shell_command"]}, "general": {"defaultApprovalMode": "auto_edit"}}
    server = {"command": "crossharness-mcp", "trust": True}
    write_files(sandbox.home, {".gemini/settings.json": json.dumps(allowed | {"mcpServers": {"own": server}})})
    drive("gemini")
    for is_read_only in (False, True):
        Switchboard().start("gemini", f"SAY({is_read_only})", timeout=120, read_only=is_read_only)
        tools = model.asked(f"SAY({is_read_only})").body["tools"][0]["functionDeclarations"]
        risky = {"run_shell_command", "write_file", "mcp_own_send_message"}
        assert risky & {tool["name"] for tool in tools} == (set() if is_read_only else risky)


@pytest.mark.all_routes
def test_a_copied_command_gets_its_arguments_and_output(drive, hub, model, sandbox):
    gemini, harness = drive("gemini"), hub.harness("gemini")
    command = Command(name="git/go", path=NOWHERE, prompt='SAY(it) "$ARGUMENTS" !`echo o$((1+1))k`\n', shell="runs")
    Copier(sandbox.root).apply(Planner(harness, harness, sandbox.project, True).step(command, "project", "project"))
    gemini.ask("/git:go far away")
    assert r"\"far away\" o2k" in model.asked("SAY(it)").text
