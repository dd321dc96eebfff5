"""Gemini CLI's MCP servers, agents, commands, skills and instructions."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from h2go_core.config import projects
from h2go_core.config.edits import Edit, text_file
from h2go_core.config.kinds import (
    braces,
    instructions,
    listed_servers,
    markdown,
    permissions,
    servers,
    settings,
    skills,
)
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import Agent, Command, Effect, Item, Layer, Server, Setting, Skill
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.harness.settings import table
from h2go_core.model import Json
from h2go_gemini import paths
from h2go_gemini.config import agents

_PASSED = (
    *listed_servers.PASSED,
    "general.[!d]*",
    "ui",
    "ide",
    "privacy",
    "security.auth",
    "context.fileName",
    "skills",
)
_TABLES = ("general", "mcp", "security", "context", "tools", "hooks")
_EFFECTS: dict[str, Effect] = {"deny": "deny", "ask_user": "ask"}


class GeminiConfig(TableConfig):
    kinds = (*TableConfig.kinds, "setting")
    built_in_agents = frozenset({"codebase_investigator", "cli_help", "generalist", "browser_agent"})

    def locations(self, layer: Layer) -> Iterator[Location]:
        is_user, home = layer.scope == "user", paths.home(self.environment)
        own = home if is_user else layer.directory / ".gemini"
        yield Location("server", own / "settings.json", partial(self._servers, layer), partial(_add_server, layer))
        yield Location("agent", own / "agents", partial(self._agents, layer), partial(agents.write, layer))
        yield Location("command", own / "commands", braces.toml_commands, _add_command)
        yield Location("skill", own / "skills", partial(self._skills, layer), partial(_add_skill, layer))
        yield Location("skill", own.parent / ".agents" / "skills", partial(self._skills, layer))
        yield Location("setting", own / "settings.json", partial(settings.read, passed=_PASSED, tables=_TABLES))
        yield Location("setting", own / "policies", _policies)
        names = self._setting(layer, "context", "fileName") or ["GEMINI.md"]
        yield Location(
            "instructions", (home if is_user else layer.directory) / Path(names[0]).name, None, instructions.append
        )
        for folder in [home] if is_user else projects.folders(layer.directory, self.environment):
            yield Location("instructions", folder, partial(instructions.named, names=names, root=folder))

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        folders = (location.path for location in self._of_kind("skill", layer))
        if isinstance(item, Skill) and item.is_manual and any(map(path.is_relative_to, folders)):
            yield "it could be started by the model in Gemini CLI, where its source lets only you start it"

    def needed_variables(self) -> Iterable[str]:
        return "GEMINI_CLI_HOME", "GOOGLE_*"

    def withholds(self, variable: str) -> bool:
        return re.search(r"(?i)TOKEN|SECRET|PASSW|KEY|AUTH|CRED|PRIVATE|CERT", variable) is not None

    def server_settings(self, seconds: int) -> dict[str, object]:
        return {"timeout": seconds * 1000}

    def _folders(self, layer: Layer) -> list[Path]:
        """Those whose settings hold at this scope, strongest first."""
        return [*([] if layer.scope == "user" else [layer.directory / ".gemini"]), paths.home(self.environment)]

    def _setting(self, layer: Layer, group: str, key: str) -> list[str]:
        found = (documents.load(folder / "settings.json", group).get(key) for folder in self._folders(layer))
        return [text for value in found for text in documents.strings(value)]

    def _servers(self, layer: Layer, path: Path) -> Iterator[Server]:
        folders = self._folders(layer)
        switches = documents.load(folders[-1] / "mcp-server-enablement.json")
        for server in listed_servers.read(path, servers.BARE, "http", [folder / "settings.json" for folder in folders]):
            switch = switches.get(server.name.lower().strip())
            server.enabled &= not (isinstance(switch, dict) and switch.get("enabled") is False)
            for folder in folders:
                _limit_by_policies(server, folder / "policies")
            yield server

    def _agents(self, layer: Layer, folder: Path) -> Iterator[Agent]:
        layers = [documents.load(each / "settings.json", "agents", "overrides") for each in self._folders(layer)]
        for agent in agents.read(folder):
            if any(table(overrides, agent.name).get("enabled") is False for overrides in layers):
                agent.switch_off("agents.overrides")
            yield agent

    def _skills(self, layer: Layer, folder: Path) -> Iterator[Skill]:
        for skill in skills.read(folder, fill=_check_skill):
            if skill.name in self._setting(layer, "skills", "disabled"):
                skill.switch_off("skills.disabled")
            yield skill


def _policies(folder: Path) -> Iterator[Setting]:
    return (Setting(name=f"policies/{name}.toml", path=path) for name, path in markdown.files(folder, ".toml"))


def _limit_by_policies(server: Server, folder: Path) -> None:
    """A rule counts whatever its priority and conditions, which errs towards fewer rights."""
    prefix = f"mcp_{server.name}_"
    for _, path in markdown.files(folder, ".toml"):
        for rule in documents.objects(documents.load(path).get("rule")):
            tools = documents.strings(rule.get("toolName"))
            if rule.get("mcpName") in (server.name, "*"):
                tools = tools or ["*"]
            else:
                tools = [tool.replace("mcp_*", f"{prefix}*") for tool in tools if tool.startswith((prefix, "mcp_*"))]
            if effect := _EFFECTS.get(str(rule.get("decision"))):
                permissions.limit(server, effect, [tool.removeprefix(prefix) for tool in tools], path)


def _add_server(layer: Layer, server: Server, path: Path, notes: list[str]) -> list[Edit]:
    if layer.scope == "project":
        notes.append("Gemini CLI starts a project's servers only once you trust the folder")
    return listed_servers.write(server, path, servers.BARE, "http")


def _add_command(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    from h2go_core.config.syntax import toml_edit  # A conversion only reads config.

    fields = {"description": command.description} if command.description else {}
    text = toml_edit.dumps(fields | {"prompt": braces.spell(command, notes)})
    return [text_file(markdown.command_path(folder, command).with_suffix(".toml"), text)]


def _add_skill(layer: Layer, skill: Skill, folder: Path, notes: list[str]) -> list[Edit]:
    """The model may start any skill, and only the user a command."""
    if skill.is_manual and (command := skills.to_command(skill, notes)):
        return _add_command(command, folder.with_name("commands"), notes)
    return skills.write_inert(skill, folder, notes, layer)


def _check_skill(skill: Skill, fields: Json, body: str) -> None:
    is_first = documents.read_text(skill.path).startswith("---")
    if not (is_first and frontmatter.text(fields, "name") and skill.description):
        skill.passed_over("it loads no skill without a name and a description in front matter at the very start")
