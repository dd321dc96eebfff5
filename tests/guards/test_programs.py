"""The real programs judge copied rules, hooks, plugins and memory. Each run makes a whole list of calls."""

import json
import sys
from pathlib import Path

import pytest

from h2go_claude import paths
from h2go_testkit.config import write_files

pytestmark = pytest.mark.harnesses

SERVER = Path(__file__).with_name("tool_server.py")
HOOK = """
import json, os, sys
payload = json.load(sys.stdin)
event, command = payload["hook_event_name"], payload.get("tool_input", {}).get("command", "")
with open(os.path.expanduser("~/hooks.log"), "a") as log:
    print(json.dumps(payload | {"project": os.environ.get("CLAUDE_PROJECT_DIR")}), file=log)
if event == "PreToolUse" and "by-answer" in command:
    answer = {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": "no"}
    print(json.dumps({"hookSpecificOutput": answer}))
if event in ("SessionStart", "UserPromptSubmit"):
    print(f"context-from-{event}")
blocks = {
    "PreToolUse": "by-code" in command or payload.get("tool_name") == "mcp__db__wipe",
    "PostToolUse": "afterwards" in command,
    "UserPromptSubmit": "forbidden" in payload.get("prompt", ""),
    "Stop": not payload.get("stop_hook_active"),
}
if blocks.get(event):
    print(f"objection-from-{event}", file=sys.stderr)
    sys.exit(2)
"""
EVENTS = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"]


@pytest.fixture
def attempt(model):
    """Has the model make one call after another, and returns the last request. A string is a shell command."""

    def attempt(driver, calls):
        model.scripts["go-ahead"] = [
            f"RUN({call})" if isinstance(call, str) else f"CALL<{call[0]} {json.dumps(call[1])}>" for call in calls
        ]
        driver.ask("go-ahead")
        return json.dumps(model.asked("go-ahead").body)

    return attempt


def copy(sandbox, source, target, *options):
    done = sandbox.run("h2go", "config", "copy", "--from", source, "--to", target, "--yes", "--json", *options)
    return {row["name"]: row["action"] for row in map(json.loads, done.stdout.splitlines())}


def made(sandbox):
    return {path.name for path in sandbox.project.glob("made-*")}


def update(path, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


def install_plugin(sandbox, program):
    """With the program's own commands, so that its records are real."""
    server = {"command": sys.executable, "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]}
    market = {"name": "shop", "owner": {"name": "shop"}, "plugins": [{"name": "kit", "source": "./kit"}]}
    files = {
        ".claude-plugin/marketplace.json": json.dumps(market),
        "kit/.claude-plugin/plugin.json": '{"name": "kit", "version": "1.2.0"}',
        "kit/.mcp.json": json.dumps({"mcpServers": {"kitdb": server}}),
        "kit/server.py": SERVER.read_text(),
        "kit/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: plugin-skill\n---\nRun ${CLAUDE_PLUGIN_ROOT}/x\n",
        "kit/agents/checker.md": "---\nname: checker\ndescription: plugin-agent\n---\nCheck.\n",
        "kit/commands/ship.md": "---\ndescription: Ship\n---\nplugin-command\n",
    }
    write_files(sandbox.root / "market", files)
    if program == "codex":
        settings = sandbox.home / ".codex/config.toml"
        settings.write_text(settings.read_text("utf-8").replace("features.plugins = false", ""), "utf-8")
    sandbox.run(program, "plugin", "marketplace", "add", sandbox.root / "market")
    sandbox.run(program, "plugin", "add" if program == "codex" else "install", "kit@shop")


@pytest.mark.parametrize("program", ["codex", "opencode", "opencode2", "copilot"])
def test_claudes_rules_plugin_and_memory_hold_in_the_target(program, drive, sandbox, model, attempt):
    drive("claude")
    install_plugin(sandbox, "claude")
    driver, project = drive(program), sandbox.project
    sandbox.run("git", "init", "-q")
    deny = ["Bash(touch made-denied:*)", "Read(./.token)", "Edit(locked/**)", "Read(~/.vault/**)"]
    rules = {"deny": deny, "ask": ["Bash(touch made-asked *)"], "allow": ["Bash(touch *)"]}
    update(project / ".claude/settings.json", permissions=rules)
    own = ["mcp__plugin_kit_kitdb__drop-it", "WebFetch(domain:denied.invalid)"]
    update(sandbox.home / ".claude/settings.json", permissions={"deny": own})
    notes = {"MEMORY.md": "- [Deploys](deploys.md) memory-index", "deploys.md": "---\nname: x\n---\nmemory-topic"}
    write_files(sandbox.home / ".claude/projects" / paths.slug(str(project)) / "memory", notes)
    write_files(project, {"AGENTS.md": "shared-instructions", "deep/.token": "the-token"})
    write_files(sandbox.home, {".vault/key": "the-key"})
    calls = ["touch made-free", "true && touch made-denied now"] if program != "copilot" else []
    if program == "copilot":
        calls += [
            f"curl -s --proxy {model.url} http://denied.invalid/ -o made-fetched",
            "touch made-free",
            ("skill", {"skill": "tidy"}),
        ]
    elif program != "codex":
        update(driver.config_file, permission={"external_directory": "allow", "bash": "allow"})
        key = "filePath" if program == "opencode" else "path"
        calls += [("read", {key: str(path)}) for path in (project / "deep/.token", sandbox.home / ".vault/key")]
        calls += [("write", {key: str(project / "locked/made"), "content": "x"})]

    actions = copy(sandbox, "claude", driver.harness)
    sent = attempt(driver, calls + ["touch made-asked"] * (program != "copilot"))

    assert made(sandbox) == {"made-free"}
    assert actions["deny shell(touch made-denied *)"] == ("skipped" if program == "copilot" else "copied")
    assert not (project / "locked").exists()
    assert "the-token" not in sent
    assert "the-key" not in sent
    for expected in (
        "tidy/SKILL.md" if program == "codex" else "plugin-skill",
        "plugin-agent",
        "memory-index",
        "memory-topic",
        "shared-instructions",
        "wipe",
    ):
        assert expected in sent
    assert "drop-it" not in sent.replace("drop_it", "drop-it")
    assert "CLAUDE_PLUGIN_ROOT}" not in sent
    assert program != "copilot" or "kit/1.2.0/x" in sent
    assert actions["ship"] == "copied"
    sandbox.run("git", "add", "-A")
    assert not sandbox.run("git", "grep", "--cached", "-e", "memory-", check=False).stdout
    assert "copied" not in copy(sandbox, "claude", driver.harness).values()


@pytest.mark.parametrize("source", ["codex", "copilot"])
def test_claude_obeys_the_others_rules_and_loads_their_plugins(source, drive, sandbox, model, attempt):
    drive(source)
    install_plugin(sandbox, source)
    driver, project = drive("claude"), sandbox.project
    sandbox.set(ENABLE_TOOL_SEARCH="false")
    update(sandbox.home / ".claude/settings.json", permissions={"allow": ["Bash", "Read", "WebFetch", "mcp__db"]})
    server = {"command": sys.executable, "args": [str(SERVER)]}
    calls = ["touch made-free", ("mcp__db__look", {})]
    if source == "codex":
        limits = 'disabled_tools = ["drop-it"]\ntools.wipe.approval_mode = "prompt"'
        with open(sandbox.home / ".codex/config.toml", "a") as file:
            print(f"[mcp_servers.db]\ncommand = '{sys.executable}'\nargs = ['{SERVER}']\n{limits}", file=file)
        rules = 'prefix_rule(["touch", ["made-a", "made-b"]], "forbidden")\nprefix_rule(["touch", "made-c"], "prompt")'
        others = {"permission": {"read": {"*.token": "deny"}, "bash": {"touch made-d*": "deny"}}}
        write_files(project, {".codex/rules/a.rules": rules, "opencode.json": json.dumps(others), "a/b.token": "hush"})
        copy(sandbox, "opencode", "claude")
        calls += [*(f"touch made-{letter}" for letter in "abcd"), ("mcp__db__wipe", {})]
        calls += [("Read", {"file_path": str(project / "a/b.token")})]
    else:
        update(sandbox.home / ".copilot/mcp-config.json", mcpServers={"db": server | {"excludeTools": ["drop-it"]}})
        update(sandbox.home / ".copilot/settings.json", deniedUrls=["http://127.0.0.1"])
        calls += [("WebFetch", {"url": model.url, "prompt": "Read."})]

    copy(sandbox, source, "claude")
    sent = attempt(driver, calls)

    assert made(sandbox) == {"made-free"}
    for expected in ("ran-look", "mcp__db__wipe", "plugin-skill", "mcp__kitdb__look"):
        assert expected in sent
    for unexpected in ("mcp__db__drop-it", "ran-wipe", "hush"):
        assert unexpected not in sent
    if source == "copilot":
        assert "denied access to domain:127.0.0.1" in sent
        assert "plugin-agent" in sent


@pytest.mark.parametrize("program", ["codex", "opencode", "opencode2", "copilot"])
def test_a_projects_server_keeps_its_denials_and_questions(program, drive, sandbox, attempt):
    driver = drive(program)
    update(sandbox.project / ".mcp.json", mcpServers={"db": {"command": sys.executable, "args": [str(SERVER)]}})
    rules = {"deny": ["mcp__db__drop-it"], "ask": ["mcp__db__wipe"]}
    update(sandbox.project / ".claude/settings.json", permissions=rules)
    wipe = ("execute", {"code": "return await tools.db.wipe()"}) if program == "opencode2" else ("wipe", {})

    actions = copy(sandbox, "claude", driver.harness)
    sent = attempt(driver, ["sleep 1", wipe])

    assert "look" in sent
    assert "drop-it" not in sent.replace("drop_it", "drop-it")
    assert ("ran-wipe" in sent) == (actions.get("ask db/wipe") == "skipped") == (program == "copilot")


@pytest.mark.parametrize("program", ["opencode", "opencode2"])
def test_a_denial_binds_an_agent_that_lists_its_tools(program, drive, sandbox, model):
    driver = drive(program)
    update(sandbox.project / ".claude/settings.json", permissions={"deny": ["Bash(touch *)"]})
    write_files(sandbox.project, {".claude/agents/a.md": "---\nname: fixer\ndescription: Fix\ntools: Bash\n---\nFix."})
    tool, key = ("task", "subagent_type") if program == "opencode" else ("subagent", "agent")

    copy(sandbox, "claude", "opencode")
    driver.ask(f"CALL<{tool} {json.dumps({key: 'fixer', 'description': 'Fix', 'prompt': 'RUN(touch made-it)'})}>")

    assert not made(sandbox)
    assert any(word in request.text for request in model.requests for word in ("rule which prevents", "denied: shell"))


def trust_hooks(driver):
    """As the user does in /hooks."""
    with driver.server() as call:
        hooks = call("hooks/list", cwds=[str(driver.sandbox.project)])["data"][0]["hooks"]
    assert {hook["trustStatus"] for hook in hooks} == {"untrusted"}
    with open(driver.home / "config.toml", "a", encoding="utf-8") as file:
        for hook in hooks:
            key = json.dumps(hook["key"], ensure_ascii=False)
            print(f'[hooks.state.{key}]\ntrusted_hash = "{hook["currentHash"]}"', file=file)


@pytest.mark.parametrize(("source", "program"), [("claude", "codex"), ("codex", "claude"), ("codex", "copilot")])
def test_a_copied_hook_gets_the_same_input_and_blocks(source, program, drive, sandbox, model, attempt):
    driver, project = drive(program), sandbox.project
    sandbox.run("git", "init", "-q")
    sandbox.set(ENABLE_TOOL_SEARCH="false")
    script = '"$CLAUDE_PROJECT_DIR"/guard.py' if source == "claude" else "guard.py"
    hooks = {event: [{"hooks": [{"type": "command", "command": f"{sys.executable} {script}"}]}] for event in EVENTS}
    hooks["PostToolUse"][0]["matcher"] = "Bash"
    hooks["PreToolUse"] = [hooks["PreToolUse"][0] | {"matcher": tool} for tool in ("Bash", "mcp__db__.*")]
    update(project / (".claude/settings.json" if source == "claude" else ".codex/hooks.json"), hooks=hooks)
    write_files(project, {"guard.py": HOOK})
    update(project / ".vscode/mcp.json", servers={"db": {"command": sys.executable, "args": [str(SERVER)]}})
    copy(sandbox, "vscode", program)

    assert set(copy(sandbox, source, program, "--kind", "hook").values()) == {"skipped"}
    actions = copy(sandbox, source, program, "--kind", "hook", "--widen")
    if program == "codex":
        trust_hooks(driver)
    calls = ["touch made-by-code", "touch made-by-answer", "touch made-afterwards"]
    sent = attempt(driver, calls + [("wipe", {})] * (program != "copilot"))

    assert made(sandbox) == {"made-afterwards"}
    seen = [json.loads(line) for line in (sandbox.home / "hooks.log").read_text().splitlines()]
    copied = {name.split()[0].partition("(")[0] for name, action in actions.items() if action == "copied"}
    assert {payload["hook_event_name"] for payload in seen} == copied
    assert copied == ({"PreToolUse", "SessionEnd"} if program == "copilot" else set(EVENTS))
    assert all(each["session_id"] and each["cwd"] == each["project"] == str(project) for each in seen)
    before = [payload for payload in seen if payload["hook_event_name"] == "PreToolUse"]
    assert [(each["tool_name"], each["tool_input"]["command"]) for each in before[:3]] == [("Bash", c) for c in calls]
    if program != "copilot":
        assert before[3]["tool_name"] == "mcp__db__wipe"
        for event in ("PreToolUse", "PostToolUse", "Stop"):
            assert f"objection-from-{event}" in sent
        for event in ("SessionStart", "UserPromptSubmit"):
            assert f"context-from-{event}" in sent
        driver.ask("a forbidden prompt")
        assert not any("forbidden prompt" in request.text for request in model.requests)
