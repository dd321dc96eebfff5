import json

import pytest

from h2go_claude.config import ClaudeConfig
from h2go_core.config.model import EVERYTHING, READING, Agent, Instructions, Layer, Server, Unsupported, Variable
from h2go_testkit.config import NOWHERE, by_name, write_files, written


def agent(sandbox, fields):
    write_files(sandbox.project, {".claude/agents/team/x.md": f"---\nname: a\ndescription: d\n{fields}\n---\nBody"})
    return by_name(ClaudeConfig(), "agent")["a"]


def test_servers_of_all_three_scopes_and_their_switches(sandbox):
    local = {"mcpServers": {"mine": {"url": "https://a/${PART:-b}"}}, "disabledMcpServers": ["all"]}
    state = {"mcpServers": {"all": {"command": "a"}}, "projects": {sandbox.project.as_posix(): local}}
    sandbox.set(CLAUDE_CONFIG_DIR=sandbox.root / "elsewhere")
    write_files(sandbox.root, {"elsewhere/.claude.json": json.dumps(state)})
    shared = {"ours": {"command": "${CLAUDE_PROJECT_DIR}/run", "args": ["$AS_IS"]}, "refused": {"command": "b"}, "x": 1}
    write_files(
        sandbox.project,
        {
            ".mcp.json": json.dumps({"mcpServers": shared}),
            ".claude/settings.local.json": '{"disabledMcpjsonServers": ["refused"]}',
        },
    )
    local, project, user = (by_name(ClaudeConfig(), "server", scope) for scope in ClaudeConfig.scopes)

    assert (local["mine"].transport, local["mine"].url) == ("http", ("https://a/", Variable("PART", "b")))
    assert project["ours"].command == [("./run",), ("$AS_IS",)]
    assert [project["ours"].enabled, project["refused"].enabled, user["all"].enabled] == [True, False, False]
    assert project["x"].problem == "its entry is not an object"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"enabled": False}, "disabled"),
        ({"cwd": ("sub",)}, "folder"),
        ({"only_tools": ["look"]}, "some of its tools"),
        ({"env": {"A": ("${LITERAL}",)}}, "would expand"),
    ],
)
def test_a_server_that_would_behave_otherwise_is_refused(fields, reason):
    with pytest.raises(Unsupported, match=reason):
        written(ClaudeConfig(), Server(name="a", path=NOWHERE, command=[("a",)], **fields))


@pytest.mark.parametrize(
    ("fields", "abilities"),
    [
        ("color: blue", EVERYTHING),
        ("tools: Read, Grep, Glob", READING),
        ("tools:\n  - Read\n  - Bash\ndisallowedTools: Bash", {"read"}),
        ("disallowedTools: Write, Edit", EVERYTHING - {"edit"}),
        ("tools: Read, Edit\npermissionMode: plan", {"read"}),
    ],
)
def test_an_agents_tools(sandbox, fields, abilities):
    found = agent(sandbox, fields)
    assert (found.abilities, found.problem) == (abilities, "")


@pytest.mark.parametrize(
    "fields",
    ["tools: Read, Bash(git log:*, git diff:*)", "disallowedTools: mcp__db__drop", "hooks:\n  PreToolUse: [x]"],
)
def test_an_agent_with_finer_limits_would_gain(sandbox, fields):
    assert len(agent(sandbox, fields).gains) == 1


def test_an_agent_keeps_its_mcp_tools(sandbox):
    assert "tools: Read, mcp__db__look\n" in written(ClaudeConfig(), agent(sandbox, "tools: Read, mcp__db__look"))


def test_an_agent_without_tools_is_not_given_them_all():
    with pytest.raises(Unsupported):
        written(ClaudeConfig(), Agent(name="a", path=NOWHERE, abilities=frozenset()))


@pytest.mark.parametrize(("model", "line"), [("anthropic/claude-x", "model: claude-x\n"), ("openai/gpt-x", "")])
def test_only_its_own_models_are_named(model, line):
    text = written(ClaudeConfig(), Agent(name="a", path=NOWHERE, model=model))
    assert text == f"---\nname: a\ndescription: a\n{line}---\n"


def test_a_commands_words_count_from_zero(sandbox):
    write_files(sandbox.project, {".claude/commands/git/fix.md": "$0 $ARGUMENTS[1] $ARGUMENTS"})
    command = by_name(ClaudeConfig(), "command")["git/fix"]
    assert command.prompt == "$1 $2 $ARGUMENTS"
    assert written(ClaudeConfig(), command) == "$0 $1 $ARGUMENTS"


def test_an_imported_agents_file_is_an_item_of_its_own(sandbox):
    write_files(sandbox.project, {"CLAUDE.md": "@AGENTS.md\nMine.\n", "AGENTS.md": "Ours.\n"})
    found = by_name(ClaudeConfig(), "instructions")
    assert {name: item.text for name, item in found.items()} == {"AGENTS.md": "Ours.", "CLAUDE.md": "Mine."}


def test_new_instructions_do_not_displace_an_agents_file(sandbox):
    write_files(sandbox.project, {"AGENTS.md": "Ours.\n"})
    item = Instructions(name="other.md", path=NOWHERE, text="More.")
    (edit,) = ClaudeConfig().write(item, Layer("project", sandbox.project), [])
    assert edit.path == sandbox.project / ".claude" / "rules" / "other.md"
