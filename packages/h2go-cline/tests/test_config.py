import json
import sys
from pathlib import Path

import pytest

from h2go_cline import Cline
from h2go_core.config.model import Server, Skill, Unsupported, Variable
from h2go_testkit.config import NOWHERE, by_name, write_files, written

SERVERS = ".cline/data/settings/cline_mcp_settings.json"


def test_the_shapes_of_a_server(sandbox):
    entries = {
        "flat": {"command": "a", "disabled": True},
        "nested": {"transport": {"type": "streamableHttp", "url": "https://example.com/a"}},
        "bare": {"url": "https://example.com/b"},
        "older": {"url": "https://example.com/c", "transportType": "http"},
    }
    write_files(sandbox.home, {SERVERS: json.dumps({"mcpServers": entries})})
    found = by_name(Cline().config(), "server", "user").values()
    assert [(s.transport, s.enabled, s.problem) for s in found] == [
        ("stdio", False, ""), ("http", True, ""), ("sse", True, ""), ("http", True, ""),
    ]  # fmt: skip


def test_a_variable_is_inherited_under_its_own_name_or_the_server_stays_behind(sandbox):
    server = Server(name="db", path=NOWHERE, command=[("serve",)], env={"TOKEN": (Variable("TOKEN"),)})
    entry = written(Cline().config(), server, "user")
    assert "env" not in entry
    write_files(sandbox.home, {SERVERS: json.dumps({"mcpServers": {"db": entry}})})
    assert by_name(Cline().config(), "server", "user")["db"].env == server.env
    server.env["OTHER"] = (Variable("TOKEN"),)
    with pytest.raises(Unsupported, match="would not fill in"):
        written(Cline().config(), server, "user")
    with pytest.raises(Unsupported, match="--to-scope user"):
        written(Cline().config(), server)


def test_rules_in_one_file_in_a_folder_and_switched_off(sandbox):
    rules = {"on.txt": "On", "off.md": "---\ndisabled: true\n---\nOff", "deep/no.md": "Not loaded"}
    write_files(sandbox.project / ".cline/rules", rules)
    write_files(sandbox.project, {".clinerules": "One file", ".cline/hooks/PreToolUse": "exit 1"})
    found = by_name(Cline().config(), "instructions")
    assert {name: rule.is_loaded for name, rule in found.items()} == {"on": True, "off": False, ".clinerules": True}
    assert [*by_name(Cline().config(), "setting")] == ["hooks/PreToolUse"]


def test_a_skill_that_only_the_user_may_start_becomes_a_workflow(sandbox):
    write_files(sandbox.root, {"ship/SKILL.md": "Ship."})
    skill = Skill(name="ship", path=sandbox.root / "ship/SKILL.md", prompt="Ship.", is_manual=True)
    assert written(Cline().config(), skill) == "Ship."


@pytest.mark.harnesses
@pytest.mark.all_routes
def test_the_real_program_uses_a_claude_code_project(drive, model, sandbox, pytestconfig):
    cline, seen = drive("cline", "stock"), sandbox.root / "seen.json"
    sandbox.set(ECHO_TOKEN="from-the-environment")
    arguments = [str(pytestconfig.rootpath / "tests/echo_server.py"), str(seen)]
    server = {"command": sys.executable, "args": arguments, "env": {"ECHO_TOKEN": "${ECHO_TOKEN}"}}
    files = {
        ".mcp.json": json.dumps({"mcpServers": {"echo": server}}),
        ".claude/agents/ro.md": "---\nname: ro\ndescription: Reads\ntools: Read, Grep\n---\nYou only read.\n",
        ".claude/commands/go.md": "---\ndescription: Goes\n---\nThe command's own words.\n",
        "CLAUDE.md": "The project's rule.",
    }
    write_files(sandbox.project, files)
    sandbox.run("h2go", "config", "copy", "--from", "claude", "--to", "cline", "--to-scope", "user", "--yes")
    cline.ask('/go now CALL<subagent_ro {"prompt": "Look around"}>')
    assert "The project's rule." in json.dumps(model.asked("The command's own words.").body["system"])
    (inner,) = (request for request in model.requests if "You only read." in json.dumps(request.body["system"]))
    assert {tool["name"] for tool in inner.body["tools"]} - {"web_search"} == {"read_files", "search_codebase"}
    assert json.loads(Path(seen).read_text())["env"]["ECHO_TOKEN"] == "from-the-environment"
