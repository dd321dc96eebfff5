import json

import pytest

from h2go_core.config.model import READING, Agent, Command, Server, Variable
from h2go_core.config.syntax import frontmatter
from h2go_testkit.config import NOWHERE, by_name, write_files, written
from h2go_vscode.config import VSCodeConfig


def server(sandbox, **entry):
    write_files(sandbox.project, {".vscode/mcp.json": json.dumps({"servers": {"my.db": entry}})})
    return by_name(VSCodeConfig(), "server")["my.db"]


@pytest.mark.parametrize(
    ("fields", "entry"),
    [
        (
            {"command": [("serve",), ("-v",)], "env": {"A": (Variable("B"),)}, "cwd": ("sub",)},
            {
                "type": "stdio",
                "command": "serve",
                "args": ["-v"],
                "env": {"A": "${env:B}"},
                "cwd": "${workspaceFolder}/sub",
            },
        ),
        (
            {"transport": "sse", "url": ("https://a",), "headers": {"H": ("Bearer ", Variable("B"))}},
            {"type": "sse", "url": "https://a", "headers": {"H": "Bearer ${env:B}"}},
        ),
    ],
)
def test_servers_have_the_documented_shape(sandbox, fields, entry):
    assert written(VSCodeConfig(), Server(name="a", path=NOWHERE, **fields)) == entry
    assert written(VSCodeConfig(), server(sandbox, **entry)) == entry


def test_inputs_become_variables_that_the_user_is_told_to_set(sandbox):
    found = server(sandbox, command="${workspaceFolder}/run", args=["${input:user}"], env={"KEY": "${input:key}"})
    assert found.command == [("./run",), (Variable("MCP_MY_DB_USER"),)]
    assert found.env == {"KEY": (Variable("KEY"),)}
    assert [note.split()[1] for note in found.notes] == ["MCP_MY_DB_USER", "KEY"]


@pytest.mark.parametrize("entry", [{"envFile": ".env"}, {"args": ["${config:a.b}"]}])
def test_what_only_the_editor_knows_cannot_be_copied(sandbox, entry):
    assert server(sandbox, command="run", **entry).problem


def test_agents_have_the_documented_shape():
    item = Agent(name="A b", path=NOWHERE, description="D", abilities=READING, mcp_tools=[("db", "*")], model="sonnet")
    fields, _ = frontmatter.parse(written(VSCodeConfig(), item), NOWHERE)
    assert fields == {"name": "A b", "description": "D", "tools": ["read", "search", "db/*"]}


def test_agents_of_every_age(sandbox):
    files = {
        ".github/agents/new.agent.md": "---\ntools: [read, read/problems, db/look]\n---\n",
        ".github/agents/lead.agent.md": "---\nagents: [new]\n---\n",
        ".github/chatmodes/old.chatmode.md": "---\ntools: ['codebase', 'fetch']\n---\n",
    }
    write_files(sandbox.project, files)
    found = by_name(VSCodeConfig(), "agent")
    assert (found["new"].abilities, found["new"].mcp_tools) == ({"read"}, [("db", "look")])
    assert found["old"].abilities == READING | {"fetch"}
    assert "any subagent" in found["lead"].gains[0]


def test_prompt_files(sandbox):
    files = {"one": "${input:a:Which?} ${input:a}", "two": "${input:a} ${input:b}", "ask": "---\nagent: ask\n---\n"}
    write_files(sandbox.project, {f".github/prompts/{name}.prompt.md": text for name, text in files.items()})
    found = by_name(VSCodeConfig(), "command")
    assert (found["one"].prompt, found["two"].prompt) == ("$ARGUMENTS $ARGUMENTS", "$1 $2")
    assert found["ask"].gains
    assert written(VSCodeConfig(), Command(name="a", path=NOWHERE, prompt="$ARGUMENTS")) == "${input:arguments}"


def test_instructions_keep_when_they_apply(sandbox):
    files = {"some": "---\napplyTo: **/*.{ts,tsx}, a/**\n---\nA", "all": "---\napplyTo: '**'\n---\nB", "manual": "C"}
    write_files(sandbox.project, {f".github/instructions/{name}.instructions.md": text for name, text in files.items()})
    found = by_name(VSCodeConfig(), "instructions")
    assert (found["some"].globs, found["all"].globs) == (["**/*.{ts,tsx}", "a/**"], [])
    assert "only when attached" in found["manual"].problem
