import json

import pytest

from h2go_core.config import inventory
from h2go_core.config.apply import Copier
from h2go_core.config.model import Agent, Instructions, Layer, Server, Variable
from h2go_core.config.plan import Planner
from h2go_pi import Pi
from h2go_testkit.config import NOWHERE, write_files


def items(sandbox, files):
    write_files(sandbox.project, files)
    return {item.name: item for item in inventory.items(Pi().config(), Layer("project", sandbox.project))}


def step_for(item, sandbox):
    return Planner(Pi(), Pi(), sandbox.project).step(item, "project", "project", is_named=True)


def test_a_value_from_a_command_is_never_copied_as_text(sandbox):
    entries = {"a": {"command": "x", "env": {"K": "!pass show k"}}, "b": {"command": "$X", "env": {"K": "$!$$$K"}}}
    found = items(sandbox, {".pi/mcp.json": json.dumps({"mcpServers": entries})})
    assert "from a command" in found["a"].problem
    assert (found["b"].command, found["b"].env) == ([("$X",)], {"K": ("!$", Variable("K"))})


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        (Agent(name="critic", path=NOWHERE), "Pi has no agents"),
        (Server(name="a.b", path=NOWHERE, command=[("x",)]), "name"),
        (Server(name="a", path=NOWHERE, transport="sse", url=("https://example.com/sse",)), "SSE"),
        (Server(name="a", path=NOWHERE, command=[("x",), (Variable("KEY"),)]), "variable"),
        (Server(name="a", path=NOWHERE, command=[("x",)], asked_tools=["drop"]), "asked about"),
    ],
)
def test_what_pi_would_not_honour_stays_behind(item, reason, sandbox):
    assert reason in step_for(item, sandbox).reason


def test_added_instructions_neither_hide_nor_change_a_claude_md(sandbox):
    write_files(sandbox.project, {"CLAUDE.md": "Be kind."})
    Copier(sandbox.root / "backups").apply(step_for(Instructions(name="a", path=NOWHERE, text="Be brief."), sandbox))
    assert [item.text for item in items(sandbox, {}).values()] == ["Be kind.", "Be brief."]
    assert (sandbox.project / "CLAUDE.md").read_text() == "Be kind."


def test_templates_keep_their_meaning_and_their_switch(sandbox):
    files = {".pi/prompts/on.md": "Do $@ in ${2:-main}", ".pi/prompts/off.md": "No", ".pi/prompts/deep/er.md": "No"}
    found = items(sandbox, files | {".pi/settings.json": '{"prompts": ["-prompts/off.md"]}'})
    assert (found["on"].prompt, [*found["on"].variables]) == ("Do $ARGUMENTS in ${2:-main}", ["${2:-main}"])
    assert {name: bool(item.problem) for name, item in found.items()} == {"on": False, "off": True}
