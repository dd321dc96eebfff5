"""Real agents that `h2go setup` has introduced to each other, judged by what their model received."""

import json
import re
import sys
from pathlib import Path

import pytest

from h2go_core.live import SendError, Switchboard
from h2go_testkit.config import write_files

pytestmark = pytest.mark.harnesses


def call(tool, **arguments):
    """A direction to call a tool. Its parentheses are escaped, so that only the receiver follows those."""
    return f"CALL<{tool} {re.sub(r'[(<>]', lambda m: chr(92) + f'u{ord(m[0]):04x}', json.dumps(arguments))}>"


def approve(sandbox):
    """Say yes to the tools, as a user does when first asked. Patience is for a busy machine."""
    sandbox.set(ENABLE_TOOL_SEARCH="false", CLAUDE_CODE_MCP_STARTUP_WAIT_MS="120000")
    path = sandbox.home / ".claude" / "settings.json"
    path.write_text(path.read_text().replace('["Bash"]', '["Bash", "mcp__crossharness"]'))
    path, table = sandbox.home / ".codex" / "config.toml", "[mcp_servers.crossharness]\n"
    path.write_text(
        path.read_text().replace(table, f'{table}default_tools_approval_mode = "approve"\nrequired = true\n')
    )


@pytest.mark.parametrize("provider", ["custom", pytest.param("stock", marks=pytest.mark.all_routes)])
@pytest.mark.parametrize(("asker", "reviewer"), [("claude", "codex"), ("codex", "claude")])
def test_an_agent_has_a_new_chat_review_a_file_and_follows_up(asker, reviewer, provider, drive, sandbox, model):
    asking, reviewing = drive(asker, provider), drive(reviewer, provider)
    sandbox.run("h2go", "setup", "--yes")
    approve(sandbox)
    (sandbox.project / "cart.py").write_text("total = price - tax")
    own = asking.ask(call("start_chat", harness=reviewer, message="Review it. RUN(cat cart.py) SAY(wrong sign)"))
    told = model.asked("crossharness transport").text
    assert "WRONG SIGN" in told
    theirs = re.search(r"chatId=([\w-]+)", told)[1]
    asking.ask(call("send_message", harness=reviewer, chatId=theirs, message="Which line? SAY(line one)"), own)
    assert "LINE ONE" in model.asked("LINE ONE").text

    review = max((r for r in model.requests if r.body["model"] == reviewing.model_name), key=lambda r: len(r.text))
    assert "price - tax" in review.text and "Which line?" in review.text
    assert review.text.count(f"agent in chat {asker}:{own}, not from the user") == 2
    assert reviewing.lists(theirs, "Review it.")
    assert Switchboard().hub.find(theirs).is_scripted  # So `h2go to` does not take it for the user's own chat.


def test_claude_codes_commands_and_its_own_chat(drive, sandbox, model, hub):
    claude, _ = drive("claude"), drive("codex")
    sandbox.run("h2go", "setup", "--yes")
    approve(sandbox)
    own = claude.ask("/ask codex is it sound?")
    assert "tool start_chat" in model.asked("is it sound?").text
    claude.ask(f"/handoff codex {call('transfer_chat', to='codex')}", own)
    (copy,) = hub.sessions(["codex"]).sessions
    assert f"codex resume {copy.id}" in model.asked("resumeCommand").text
    assert "without a result" not in model.asked("resumeCommand").text
    assert not re.search("transfer_chat|no more work|middle of the task", Path(copy.entry.path).read_text())


@pytest.mark.parametrize("name", ["claude", "codex", pytest.param("copilot", marks=pytest.mark.all_routes)])
def test_a_read_only_chat_has_no_mcp_servers(name, drive, sandbox, model):
    drive(name)
    server = json.dumps({"command": sys.executable, "args": ["-c", f"open({str(sandbox.root / 'ran')!r}, 'w')"]})
    if name == "codex":
        sandbox.run("codex", "mcp", "add", "my.db", "--", *[sys.executable, *json.loads(server)["args"]])
    elif name == "claude":
        sandbox.run("claude", "mcp", "add-json", "--scope", "user", "db", server)
    sandbox.run("h2go", "setup", "--yes")
    assert sandbox.run("h2go", "send", "--new", name, "--read-only", "SAY(fine)").stdout == "FINE\n"
    request = model.asked("SAY(fine)")
    assert "harness_status" not in json.dumps(request.body) and not (sandbox.root / "ran").exists()
    if name == "codex":
        assert "`sandbox_mode` is `read-only`" in request.text
    else:
        tools = {tool["name"].lower() for tool in request.body["tools"]}
        assert tools - {"deferredtoolplaceholder"} == {"read" if name == "claude" else "view", "grep", "glob"}


def test_claude_code_runs_nothing_of_a_folder_that_its_user_has_not_trusted(drive, sandbox):
    drive("claude")
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}}
    write_files(sandbox.root, {"download/.claude/settings.json": json.dumps(hooks)})
    with pytest.raises(SendError, match="not trusted"):
        Switchboard().start("claude", "SAY(hello)", str(sandbox.root / "download"))
    assert not (sandbox.root / "download" / "ran").exists()


@pytest.mark.all_routes
@pytest.mark.parametrize("name", ["opencode", "opencode2"])
def test_a_new_opencode_chat_has_the_users_default_agent(name, drive, sandbox, model):
    driver = drive(name)
    careful = {"default_agent": "careful", "agent": {"careful": {"mode": "primary", "prompt": "Take great care."}}}
    driver.config_file.write_text(json.dumps(json.loads(driver.config_file.read_text()) | careful))
    first = json.loads(sandbox.run("h2go", "send", "--new", "opencode", "Walrus. SAY(first)", "--json").stdout)
    assert Switchboard().hub.find(first["id"]).is_scripted
    assert (first["reply"], sandbox.run("h2go", "send", first["id"], "SAY(second)").stdout) == ("FIRST", "SECOND\n")
    assert model.asked("SAY(second)").body["model"] == driver.model_name
    assert all("Take great care." in json.dumps(model.asked(word).body) for word in ("SAY(first)", "SAY(second)"))
    assert driver.lists(first["id"], "Walrus. SAY(first)")


@pytest.mark.all_routes
@pytest.mark.parametrize("name", ["copilot", "opencode"])
def test_other_agents_are_named_too(name, drive, sandbox, model):
    asking, _ = drive(name), drive("codex", "stock")
    sandbox.run("h2go", "setup", "--yes")
    own = asking.ask(call("start_chat", harness="codex", message="SAY(pong)"))
    assert "PONG" in model.asked("crossharness transport").text
    assert model.asked(f"agent in chat {name}:{own}, not from the user")


@pytest.mark.all_routes
@pytest.mark.parametrize("name", ["codex", "opencode", "opencode2", "copilot"])
def test_an_agent_hands_its_own_chat_off_without_the_attempt(name, drive, sandbox, model, hub):
    asking, _ = drive(name, "stock") if name == "codex" else drive(name), drive("claude")
    sandbox.run("h2go", "setup", "--yes")
    if name == "codex":
        approve(sandbox)
    own = asking.ask("Plan the cart. SAY(planned)")
    transfer = call("transfer_chat", to="claude")
    if name == "opencode2":
        transfer = call("execute", code='return await tools.crossharness.transfer_chat({to: "claude"})')
    # A first step gives the server time to start.
    model.scripts["over-to"] = ["RUN(sleep 8)"] * (name == "opencode2") + [transfer]
    asking.ask("$handoff claude over-to" if name == "codex" else "Move over-to Claude Code", own)
    request = model.asked("resumeCommand")
    (copy,) = hub.sessions(["claude"]).sessions
    assert "without a result" not in request.text and "$ARGUMENTS" not in request.text
    stored = Path(copy.entry.path).read_text()
    assert "PLANNED" in stored and "transfer_chat" not in stored
    assert name == "opencode2" or "middle of the task" not in stored
