import json

import pytest

from h2go_core import Notices
from h2go_core.config import standing
from h2go_core.config.model import Variable
from h2go_core.config.plan import Planner
from h2go_core.errors import RefusedError
from h2go_cursor import Cursor
from h2go_testkit.config import by_name, write_files

SERVERS = {
    "db": {"command": "serve", "args": ["${workspaceFolder}/db"], "env": {"TOKEN": "${env:TOKEN}"}},
    "web": {"url": "https://example.com/mcp"},
    "odd": {"command": "${config:python}"},
}


@pytest.fixture(autouse=True)
def project(sandbox):
    files = {
        "mcp.json": json.dumps({"mcpServers": SERVERS}),
        "agents/critic.md": "---\nname: critic\ndescription: Judges\nreadonly: true\nmodel: inherit\n---\nJudge.\n",
        "commands/ship.md": "Ship it.\n",
        "skills/release/SKILL.md": "---\nname: release\ndescription: Releases\n---\nTag it.\n",
        "rules/always.mdc": "\ufeff---\r\ndescription:\r\nglobs: *.py\r\nalwaysApply: true\r\n---\r\nBe brief.\r\n",
        "rules/web/types.mdc": "---\nglobs: **/*.ts,src/*.{js,jsx}\nalwaysApply: false\n---\nUse types.\n",
        "rules/manual.mdc": "---\ndescription: For releases\nglobs:\nalwaysApply: false\n---\nOnly when asked.\n",
        "cli.json": '{"permissions": {"allow": ["Shell(ls)"], "deny": ["Shell(rm)"]}}',
    }
    write_files(sandbox.project / ".cursor", files)
    write_files(sandbox.project, {".cursorrules": "The old rule."})


def test_servers():
    found = by_name(Cursor().config(), "server")
    assert (found["db"].command[1], found["db"].env) == (("./db",), {"TOKEN": (Variable("TOKEN"),)})
    assert (found["web"].transport, bool(found["odd"].problem)) == ("http", True)


def test_a_read_only_agent_keeps_its_limit():
    agent = by_name(Cursor().config(), "agent")["critic"]
    assert (agent.abilities & {"read", "edit", "shell", "other"}, agent.model, agent.notes) == ({"read"}, "", [])


def test_a_rule_applies_always_to_some_files_or_only_when_attached():
    found = by_name(Cursor().config(), "instructions")
    assert {name: (rule.globs, bool(rule.problem)) for name, rule in found.items()} == {
        "always": ([], False), "manual": ([], True), "web/types": (["**/*.ts", "src/*.{js,jsx}"], False),
        ".cursorrules": ([], False),
    }  # fmt: skip


def test_a_hand_off_carries_the_rules_that_cursor_would_send(hub, sandbox):
    rules = standing.missing_rules([Cursor()], hub.harness("claude"), str(sandbox.project), 10_000, Notices())
    assert [text in rules for text in ("Be brief.", "Use types.", "The old rule.", "Only when")] == [1, 1, 1, 0]


def test_a_project_is_copied_from_cursor_and_never_to_it(hub, sandbox):
    steps = Planner(Cursor(), hub.harness("claude"), sandbox.project).plan("project")
    assert {step.item.name for step in steps if step.status != "new"} == {"odd", "manual", "permissions.deny"}
    assert {step.item.kind for step in steps if step.edits} == {"server", "agent", "command", "skill", "instructions"}
    with pytest.raises(RefusedError, match="cannot write"):
        Planner(hub.harness("claude"), Cursor(), sandbox.project)
