"""Cursor's MCP servers, agents, commands, skills and rules. They are only read."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from h2go_core.config.kinds import instructions, markdown, servers, settings, skills
from h2go_core.config.kinds.abilities import Toolbox
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import READING, Agent, Layer, Server, Setting, Unsupported, Variable
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json
from h2go_cursor import paths

_VARIABLES = servers.Syntax(rf"\$\{{(?:env:(?P<name>{servers.NAME})|[^}}]*)\}}", "${env:%s}")


class CursorConfig(TableConfig):
    kinds = ("server", "agent", "command", "skill", "instructions", "setting")

    def locations(self, layer: Layer) -> Iterator[Location]:
        base = self.environment.home if layer.scope == "user" else layer.directory
        own = paths.home(self.environment) if layer.scope == "user" else base / ".cursor"
        yield Location("server", own / "mcp.json", partial(self._servers, layer))
        yield Location("agent", own / "agents", partial(markdown.agents, toolbox=Toolbox({}), check=_limit))
        yield Location("command", own / "commands", partial(markdown.commands, fill=markdown.fill_command))
        for folder in (own, base / ".agents", base / ".claude", base / ".codex"):
            yield Location("skill", folder / "skills", skills.read)
        read_rules = partial(instructions.rules, suffix=".mdc", key="globs", always="alwaysApply")
        yield Location("instructions", own / "rules", read_rules, only="project")
        for name in ("AGENTS.md", ".cursorrules"):
            yield Location("instructions", base / name, instructions.read, only="project")
        # Its rules for permissions and its hooks are not translated, so they are named as staying behind.
        for name in ("cli-config.json" if layer.scope == "user" else "cli.json", "hooks.json"):
            yield Location("setting", own / name, _limits)

    def _servers(self, layer: Layer, path: Path) -> Iterator[Server]:
        def meaning(reference: str) -> str | Variable:
            home = Variable("USERPROFILE" if os.name == "nt" else "HOME")
            known: dict[str, str | Variable] = {"${userHome}": home, "${pathSeparator}": os.sep, "${/}": os.sep}
            if layer.scope != "user":  # Other harnesses have no variable for the project, but start a server there.
                known |= {"${workspaceFolder}": ".", "${workspaceFolderBasename}": layer.directory.name}
            if reference not in known:
                raise Unsupported("it has a reference that only Cursor fills in")
            return known[reference]

        for name, entry in documents.load(path, "mcpServers").items():
            yield servers.read(name, entry, path, partial(_VARIABLES.parse, other=meaning))


def _limit(agent: Agent, fields: Json) -> None:
    """`readonly` is taken out of `fields`, so that it is not reported as left out."""
    if frontmatter.is_true(fields, "readonly"):
        agent.abilities = READING | {"fetch", "web_search", "todo", "skill"}
    fields.pop("readonly", None)
    agent.model = "" if agent.model in ("inherit", "fast") else agent.model


def _limits(path: Path) -> Iterator[Setting]:
    named = settings.read(path, (), ("permissions", "hooks"))
    return (each for each in named if each.name.startswith(("permissions.deny", "hooks.", "sandbox")))
