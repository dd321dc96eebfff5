import json

import pytest

from h2go_core.config.kinds import stubs
from h2go_core.config.model import EVERYTHING, READING, Agent, Instructions, Layer, Server, Variable
from h2go_core.config.syntax import frontmatter
from h2go_opencode.config import OpenCodeConfig
from h2go_testkit.config import NOWHERE, by_name, write_files, written

USER = ".config/opencode/opencode.json"
LOCAL = {"type": "local", "command": ["serve", "{env:ARG}"]}


def agent(sandbox, fields):
    write_files(sandbox.project, {".opencode/agent/a.md": f"---\ndescription: d\n{fields}\n---\nBody"})
    return by_name(OpenCodeConfig(), "agent")["a"]


def test_servers_as_all_the_files_together_have_them(sandbox):
    write_files(sandbox.home, {USER: json.dumps({"mcp": {"a": LOCAL, "b": LOCAL, "c": LOCAL}})})
    nested = {"d": LOCAL | {"disabled": True}, "e": {"type": "remote", "url": "https://a/{file:key}"}}
    settings = {"mcp": {"a": {"enabled": False}, "servers": nested}, "tools": {"b_*": False, "c_drop": False}}
    write_files(sandbox.project, {"opencode.jsonc": json.dumps(settings)})
    user, project = by_name(OpenCodeConfig(), "server", "user"), by_name(OpenCodeConfig(), "server")

    assert {name: server.enabled for name, server in user.items()} == {"a": False, "b": False, "c": True}
    assert (user["c"].command, user["c"].blocked_tools) == ([("serve",), (Variable("ARG"),)], ["drop"])
    assert (list(project), project["d"].enabled) == (["d", "e"], False)
    assert "takes a value from a file" in project["e"].problem


def test_a_server_joins_the_form_that_the_file_has(sandbox):
    write_files(sandbox.project, {"opencode.json": '{"mcp": {"servers": {}}}'})
    server = Server(name="a", path=NOWHERE, command=[("a",)], enabled=False)
    (edit,) = OpenCodeConfig().write(server, Layer("project", sandbox.project), [])
    assert (edit.slot.keys, edit.value["disabled"]) == (("mcp", "servers", "a"), True)


@pytest.mark.parametrize(
    ("fields", "abilities"),
    [
        ("mode: all", EVERYTHING),
        ("tools:\n  write: false\n  edit: true", EVERYTHING - {"edit"}),
        ("tools:\n  '*': false\n  read: true", {"read"}),
        ("permission:\n  '*': deny\n  read: allow\n  grep: allow\n  glob: allow", READING),
        ("permission:\n  read: allow\n  '*': deny", set()),
        ("permissions:\n- {action: shell, resource: '*', effect: deny}", EVERYTHING - {"shell"}),
    ],
)
def test_an_agents_rules(sandbox, fields, abilities):
    found = agent(sandbox, fields)
    assert (found.abilities, found.problem) == (abilities, "")


@pytest.mark.parametrize(
    "fields",
    [
        "permission:\n  bash: ask",
        "permission:\n  bash:\n    git push: deny",
        "permission:\n  db_*: deny",
        "disable: true",
        "tools: Read, Grep",
    ],
)
def test_an_agent_with_finer_limits_is_not_copied_unasked(sandbox, fields):
    found = agent(sandbox, fields)
    assert found.problem or found.gains


def test_the_settings_limit_an_agent_that_a_file_defines(sandbox):
    write_files(sandbox.project, {"opencode.json": '{"agent": {"a": {"permission": {"edit": "deny"}}}}'})
    assert "edit" not in agent(sandbox, "mode: all").abilities


def test_an_agent_is_allowed_no_more_than_the_user_allows(sandbox):
    bash = {"*": "ask", "ls": "allow"}
    write_files(sandbox.home, {USER: json.dumps({"model": "a/b", "permission": {"bash": bash}})})
    item = Agent(name="a", path=NOWHERE, abilities=frozenset({"read", "shell"}), model="a/b")
    fields, _ = frontmatter.parse(written(OpenCodeConfig(), item), NOWHERE)
    assert (fields["permission"], fields["model"]) == ({"*": "deny", "read": "allow", "bash": bash}, "a/b")


def test_agents_and_commands_in_the_settings(sandbox):
    agents = {"a": {"prompt": "{file:./a.md}"}, "b": {"prompt": "{file:.env}"}, "build": {"model": "a/b"}}
    settings = {"agent": agents, "command": {"go": {"template": "Go $1"}, "plan": {"template": "x", "agent": "plan"}}}
    write_files(sandbox.project, {"opencode.json": json.dumps(settings), "a.md": "From a file.\n", ".env": "A=b"})
    (a, b), (go, plan) = by_name(OpenCodeConfig(), "agent").values(), by_name(OpenCodeConfig(), "command").values()
    assert (a.prompt, go.prompt) == ("From a file.", "Go $1")
    assert b.problem and plan.gains


def test_a_plugins_agents_are_stubs_unless_a_file_defines_them(sandbox):
    listed = {"agents": {"oracle": {"model": "far/away", "tools": {"edit": False}}, "a": {}, "explore": {}}}
    write_files(sandbox.project, {".opencode/oh-my-openagent.json": json.dumps(listed)})
    assert agent(sandbox, "mode: all").prompt == "Body"
    _, oracle = by_name(OpenCodeConfig(), "agent").values()
    assert stubs.is_stub(oracle)
    assert "- Model: far/away" in oracle.prompt
    assert "edit" not in oracle.abilities


def test_new_instructions_do_not_displace_a_claude_file(sandbox):
    write_files(sandbox.project, {"CLAUDE.md": "Ours.\n"})
    item = Instructions(name="other.md", path=NOWHERE, text="More.")
    _, listed = OpenCodeConfig().write(item, Layer("project", sandbox.project), [])
    assert listed.value == ".opencode/rules/other.md"


def test_the_opencode_folder_in_the_home_outranks_a_projects_settings(sandbox):
    write_files(sandbox.home, {".opencode/opencode.json": '{"model": "a/home"}'})
    write_files(sandbox.project, {"opencode.json": '{"model": "a/project"}'})
    assert "a/home" in written(OpenCodeConfig(), Agent(name="one", path=NOWHERE, model="a/home"))
