"""What an organisation's managed settings mean for a copy from Claude Code, and for one to it."""

import json
import os
from pathlib import Path

import pytest

from h2go_core.config.apply import copying
from h2go_core.config.plan import Planner
from h2go_testkit.config import write_files

DB = {"command": "serve", "args": ["db"]}
SETTINGS = "managed-settings.json"
POLICIES = {
    "none": ({}, True),
    "exclusive": ({"managed-mcp.json": {"mcpServers": {}}}, False),
    "denied": ({"managed-settings.d/1.json": {"deniedMcpServers": [{"serverName": "db"}]}}, False),
    "denied command": ({SETTINGS: {"deniedMcpServers": [{"serverCommand": ["serve", "db"]}]}}, False),
    "none allowed": ({SETTINGS: {"allowedMcpServers": []}}, False),
    "allowed": ({SETTINGS: {"allowedMcpServers": [{"serverName": "db"}, {"serverUrl": "https://*"}]}}, True),
    "other command": ({SETTINGS: {"allowedMcpServers": [{"serverName": "db"}, {"serverCommand": ["x"]}]}}, False),
}
"""Each with whether `claude mcp list` of 2.1.358 shows the server under it."""


def manage(files):
    folder = Path(os.environ["H2GO_CLAUDE_POLICY"])
    write_files(folder, {name: json.dumps(content) for name, content in files.items()})


@pytest.fixture
def steps(hub, sandbox):
    def plan(source, target, files):
        write_files(sandbox.home, files)
        return Planner(hub.harness(source), hub.harness(target), sandbox.project, widen=True).plan("user")

    return plan


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("source", ["claude", "gemini"])
def test_a_server_that_may_not_start_is_copied_neither_way(steps, policy, source):
    files, may_start = POLICIES[policy]
    manage(files)
    own = ".claude.json" if source == "claude" else ".gemini/settings.json"
    (step,) = steps(source, "codex" if source == "claude" else "claude", {own: json.dumps({"mcpServers": {"db": DB}})})
    assert (step.status == "new" and step.item.enabled) == may_start


def test_a_managed_rule_on_a_tool_goes_with_its_server(steps, hub, sandbox):
    manage({SETTINGS: {"permissions": {"deny": ["mcp__db__wipe"]}}})
    with copying(hub) as copier:
        copier.apply(*steps("claude", "codex", {".claude.json": json.dumps({"mcpServers": {"db": DB}})}))
    assert 'disabled_tools = ["wipe"]' in (sandbox.home / ".codex/config.toml").read_text()


HOOKS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "beep"}]}]}}


@pytest.mark.parametrize(
    ("switch", "files"),
    [
        ("PermissionRules", {".codex/config.toml": '[mcp_servers.db]\ncommand = "serve"\ndisabled_tools = ["wipe"]'}),
        ("PermissionRules", {".codex/rules/a.rules": 'prefix_rule(pattern=["rm"], decision="forbidden")'}),
        ("Hooks", {".codex/hooks.json": json.dumps(HOOKS)}),
    ],
)
def test_nothing_is_copied_that_claude_would_ignore(steps, switch, files):
    assert {step.status for step in steps("codex", "claude", files)} == {"new"}
    manage({SETTINGS: {f"allowManaged{switch}Only": True}})
    assert {f"allowManaged{switch}Only" in step.reason for step in steps("codex", "claude", {})} == {True}


def test_a_hook_that_claude_may_not_run_stays_behind(steps):
    manage({SETTINGS: {"allowManagedHooksOnly": True}})
    assert [step.status for step in steps("claude", "codex", {".claude/settings.json": json.dumps(HOOKS)})] == [
        "skipped"
    ]
