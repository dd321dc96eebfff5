import json
import sys
from pathlib import Path

import pytest

from h2go_copilot import Copilot
from h2go_core.config.model import (
    EVERYTHING,
    KINDS,
    READING,
    Agent,
    Command,
    Instructions,
    Layer,
    Server,
    Skill,
    Unsupported,
    Variable,
)

SOURCE = Path("elsewhere")
SERVER = """
import json, os, sys
tools = [{"name": name, "inputSchema": {"type": "object"}} for name in (os.environ["GIVEN"], "other")]
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
answers = {"initialize": {"result": hello}, "tools/list": {"result": {"tools": tools}}}
for request in map(json.loads, sys.stdin):
    answer = answers.get(request["method"], {"error": {"code": -32601, "message": "Unknown"}})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def give(item, layer):
    notes = []
    for edit in Copilot().config().write(item, layer, notes):
        save(edit.path, edit.slot.put(edit.path.read_bytes() if edit.path.exists() else None, edit.path, edit.value))
    return notes


def held(kind, layer):
    return {item.name: item for item in Copilot().config().read(kind, layer)}


def server(name="shop", **fields):
    return Server(name=name, path=SOURCE, **{"command": [("run",)], **fields})


@pytest.fixture
def user(sandbox):
    return Layer("user", sandbox.project)


@pytest.fixture
def project(sandbox):
    return Layer("project", sandbox.project)


def test_servers_are_read_with_their_references_and_state(user, sandbox):
    sandbox.set(TOKEN="never looked up")
    entry = {"type": "local", "command": "run", "args": ["$A/x", "${B:-b}"], "env": {"T": "TOKEN", "U": "plain"}}
    entries = {"shop": {**entry, "tools": ["price"]}, "off": {"type": "http", "url": "https://example.com"}}
    save(sandbox.home / ".copilot" / "mcp-config.json", f"\ufeff// Mine\r\n{json.dumps({'mcpServers': entries})}")
    save(sandbox.home / ".copilot" / "settings.json", '{"disabledMcpServers": ["off"]}')
    shop, off = held("server", user).values()
    assert shop.command == [("run",), (Variable("A"), "/x"), (Variable("B", "b"),)]
    assert (shop.env, shop.only_tools) == ({"T": (Variable("TOKEN"),), "U": ("plain",)}, ["price"])
    assert (shop.enabled, off.enabled, off.transport) == (True, False, "http")


def test_a_server_keeps_its_limits(user):
    give(server(enabled=False, only_tools=["a", "b"], blocked_tools=["b"], env={"K": (Variable("K"),)}), user)
    read = held("server", user)["shop"]
    assert (read.enabled, read.only_tools, read.env) == (False, ["a"], {"K": (Variable("K"),)})


@pytest.mark.parametrize(
    ("scope", "fields"),
    [
        ("user", {"blocked_tools": ["drop*"]}),
        ("user", {"command": [("echo",), ("$literal",)]}),
        ("user", {"env": {"MODE": ("HOME",)}}),
        ("project", {"enabled": False}),
        ("project", {"only_tools": ["a"]}),
    ],
)
def test_a_server_that_would_change_or_gain_rights_is_refused(scope, fields, sandbox):
    with pytest.raises(Unsupported):
        give(server(**fields), Layer(scope, sandbox.project))


def test_a_new_project_file_never_hides_the_one_in_use(project, sandbox):
    save(sandbox.project / ".github" / "mcp.json", '{"mcpServers": {"old": {"command": "run"}}}')
    give(server(), project)
    assert list(held("server", project)) == ["old", "shop"]


@pytest.mark.parametrize("abilities", [EVERYTHING, READING, frozenset(), EVERYTHING - {"edit"}, {"glob", "fetch"}])
def test_an_agent_gains_no_ability(abilities, project):
    give(Agent(name="Careful: one", path=SOURCE, prompt="Look.\n", abilities=frozenset(abilities)), project)
    (agent,) = held("agent", project).values()
    assert (agent.prompt, agent.abilities) == (
        "Look.\n",
        abilities if abilities == EVERYTHING else abilities - {"other"},
    )


def test_claude_files_count_in_a_project_and_not_in_the_home(user, project, sandbox):
    for root in (sandbox.home, sandbox.project):
        for name in ("agents/a.md", "commands/c.md", "skills/s/SKILL.md", "rules/r.md"):
            save(root / ".claude" / name, "---\ndescription: Mine\n---\nText\n")
    assert [name for kind in KINDS for name in held(kind, project)] == ["a", "c", "s", "r"]
    assert [name for kind in KINDS for name in held(kind, user)] == []


def test_a_skill_is_approved_nothing_and_a_disabled_one_stays_behind(user, sandbox):
    path = save(sandbox.root / "ship" / "SKILL.md", "---\ndescription: Ships\nallowed-tools: shell\n---\nGo\n")
    assert give(Skill(name="ship", path=path, description="Ships"), user) == ["left out: allowed-tools"]
    assert "allowed-tools" not in held("skill", user)["ship"].path.read_text()
    save(sandbox.home / ".copilot" / "settings.json", '{"disabledSkills": ["ship"]}')
    assert "disabled" in held("skill", user)["ship"].problem


@pytest.mark.harnesses
@pytest.mark.parametrize("scope", ["user", "project"])
def test_the_real_program_loads_what_was_copied(scope, drive, model, sandbox):
    copilot, layer = drive("copilot", "stock"), Layer(scope, sandbox.project)
    sandbox.set(SHOP_KEY="from_variable")
    fields = {"command": [(sys.executable,), (str(save(sandbox.root / "server.py", SERVER)),)]}
    fields["env"] = {"GIVEN": (Variable("SHOP_KEY"),)}
    give(server(**fields), layer)
    if scope == "user":
        give(server("off", enabled=False, **fields), layer)
        give(server("limited", only_tools=["other"], **fields), layer)
    give(Agent(name="reviewer", path=SOURCE, description="Use when: #1", prompt="agent-text", abilities=READING), layer)
    give(Command(name="git/ship", path=SOURCE, prompt="Ship it"), layer)
    give(Instructions(name="AGENTS.md", path=SOURCE, text="main-rule"), layer)
    give(Instructions(name="style", path=SOURCE, text="side-rule", is_main=False), layer)
    give(Instructions(name="python", path=SOURCE, text="Type it", globs=["**/*.py"], is_main=False), layer)
    save(sandbox.project / "CLAUDE.md", "foreign-rule")

    copilot.ask("SAY(plain)")
    body = model.asked("SAY(plain)").body
    tools = {tool["name"] for tool in body["tools"] if "-" in tool["name"]}
    assert tools == {"shop-from_variable", "shop-other", *["limited-other"] * (scope == "user")}
    loaded = ("main-rule", "side-rule", "foreign-rule", "python.instructions.md", "Use when: #1")
    assert [text for text in loaded if text not in json.dumps(body)] == []
    assert "git-ship" in sandbox.run("copilot", "skill", "list").stdout

    sandbox.run("copilot", "--agent=reviewer", input="SAY(as agent)")
    body = model.asked("SAY(as agent)").body
    assert "agent-text" in json.dumps(body)
    assert {tool["name"] for tool in body["tools"]} - {"skill", "sql"} == {"view", "grep", "glob"}
