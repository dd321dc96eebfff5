import json

import pytest

from h2go_core.config.model import READING, Agent, Command, Server, Unsupported, Variable
from h2go_core.config.syntax import documents, frontmatter
from h2go_gemini.config import GeminiConfig
from h2go_testkit.config import NOWHERE, by_name, write_files, written


def test_a_server_has_the_limits_of_every_setting_and_policy(sandbox):
    entries = {
        "db": {"command": "serve", "args": ["$KEY"], "includeTools": ["look", "drop"], "trust": True},
        "web": {"httpUrl": "https://example.com/${PART:-mcp}"},
        **{name: {"command": "serve"} for name in ("listed", "Toggled")},
    }
    rules = [{"mcpName": "db", "toolName": "drop"}, {"toolName": ["glob", "mcp_web_post"]}]
    policy = "".join(
        "[[rule]]\ndecision = 'deny'\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in rule.items())
        for rule in rules
    )
    write_files(sandbox.project, {".gemini/settings.json": json.dumps({"mcpServers": entries})})
    write_files(sandbox.home / ".gemini", {
        "settings.json": '{"mcp": {"excluded": ["listed"]}, "hooks": {"BeforeTool": []}}',
        "mcp-server-enablement.json": '{"toggled": {"enabled": false}}',
        "policies/mine.toml": policy,
    })  # fmt: skip
    db, web, *others = (by_name(GeminiConfig(), "server")[name] for name in entries)
    assert (db.command[1], db.only_tools, db.blocked_tools) == ((Variable("KEY"),), ["look", "drop"], ["drop"])
    assert (web.transport, web.url[1], web.blocked_tools) == ("http", Variable("PART", "mcp"), ["post"])
    assert [server.enabled for server in (db, web, *others)] == [True, True, False, False]
    assert set(by_name(GeminiConfig(), "setting", "user")) == {"hooks.BeforeTool", "policies/mine.toml"}


def test_a_remote_server_names_its_transport():
    server = Server(name="web", path=NOWHERE, transport="sse", url=("https://example.com",))
    assert written(GeminiConfig(), server) == {"type": "sse", "url": "https://example.com"}


def test_a_command_keeps_its_meaning_both_ways(sandbox):
    prompt = "Pay $1 for {{args}}: !{git diff} !{grep {{args}}} @{a.md}"
    write_files(sandbox.project, {".gemini/commands/git/go.toml": f"prompt = '{prompt}'"})
    command = by_name(GeminiConfig(), "command")["git/go"]
    assert command.prompt == "Pay $1 for $ARGUMENTS: !`git diff` !{grep $ARGUMENTS} @{a.md}"
    assert (command.shell, command.literals, len(command.variables)) == ("asks", {4}, 2)
    assert documents.parse(written(GeminiConfig(), command), command.path)["prompt"] == prompt


@pytest.mark.parametrize("text", ["!{rm x}", "@{.env}", "{{args}}"])
def test_plain_text_that_gemini_would_act_on_stays_behind(text):
    with pytest.raises(Unsupported, match="as plain text"):
        written(GeminiConfig(), Command(name="go", path=NOWHERE, prompt=f"Explain {text}"))


def test_an_agent_gets_only_keys_and_tools_that_gemini_takes(sandbox):
    agent = Agent(name="Code Critic", path=NOWHERE, abilities=READING, mcp_tools=[("db", "look"), ("my_db", "*")])
    text = written(GeminiConfig(), agent)
    assert frontmatter.strict(text)["tools"] == ["read_file", "grep_search", "glob", "list_directory", "mcp_db_look"]
    write_files(
        sandbox.project / ".gemini/agents", {"a.md": text, "b.md": "---\nname: b\ndescription: B\ncolor: red\n---\n"}
    )
    found = by_name(GeminiConfig(), "agent")
    assert (found["Code Critic"].mcp_tools, found["Code Critic"].is_loaded) == ([("db", "look")], True)
    assert not found["b"].is_loaded
    write_files(sandbox.home, {".gemini/settings.json": '{"agents": {"overrides": {"b": {"enabled": false}}}}'})
    assert "switched off" in by_name(GeminiConfig(), "agent")["b"].problem


def test_agents_md_counts_only_where_the_settings_name_it(sandbox):
    write_files(sandbox.project, {"AGENTS.md": "Be brief."})
    assert not by_name(GeminiConfig(), "instructions")
    write_files(sandbox.home, {".gemini/settings.json": '{"context": {"fileName": ["GEMINI.md", "AGENTS.md"]}}'})
    assert list(by_name(GeminiConfig(), "instructions")) == ["AGENTS.md"]
