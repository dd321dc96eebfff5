"""Qwen Code's MCP servers, agents, commands, skills and instructions. It also loads `.mcp.json` and `AGENTS.md`."""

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
    memory,
    permissions,
    servers,
    settings,
    skills,
    wildcards,
)  # fmt: skip
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import Command, Instructions, Item, Layer, Memory, Server, Skill, Variable
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json
from h2go_qwen import paths
from h2go_qwen.config import agents

VARIABLES = servers.Syntax(rf"\$(?P<brace>\{{)?(?P<name>{servers.NAME})(?(brace)\}})", "${%s}")
_SHARED_SERVERS = ".mcp.json"
_PASSED = (
    *listed_servers.PASSED, "general", "ui", "ide", "privacy", "modelProviders", "security.auth", "context.fileName",
    "skills", "memory",
)  # fmt: skip
_TABLES = ("mcp", "security", "context", "tools", "hooks", "permissions")


class QwenConfig(TableConfig):
    kinds = (*TableConfig.kinds, "memory", "setting")
    built_in_agents = frozenset({"general-purpose", "explore"})

    def locations(self, layer: Layer) -> Iterator[Location]:
        is_user, home = layer.scope == "user", paths.home(self.environment)
        own, base = (home, self.environment.home) if is_user else (layer.directory / ".qwen", layer.directory)
        yield Location("server", own / "settings.json", partial(self._servers, layer), partial(_add_server, layer))
        yield Location("server", base / _SHARED_SERVERS, partial(self._shared_servers, layer), only="project")
        yield Location("agent", own / "agents", agents.read, agents.write)
        yield Location("command", own / "commands", partial(markdown.commands, fill=_fill_command), _add_command)
        yield Location("command", own / "commands", braces.toml_commands)
        yield Location("skill", own / "skills", partial(self._skills, layer), partial(skills.write_inert, layer=layer))
        yield Location("skill", base / ".agents" / "skills", partial(self._skills, layer))
        yield Location("setting", own / "settings.json", partial(settings.read, passed=_PASSED, tables=_TABLES))
        yield Location("memory", paths.memory(self.environment, str(layer.directory)), memory.read, only="project")
        yield Location("memory", own / "rules", memory.read_copy, partial(self._add_memory, layer))
        names = self._setting(layer, "context", "fileName") or ["QWEN.md", "AGENTS.md"]
        main = (home if is_user else base) / Path(names[0]).name
        yield Location("instructions", own / "rules", _rules, partial(_add_instructions, main))
        for folder in [home] if is_user else projects.folders(layer.directory, self.environment):
            yield Location("instructions", folder, partial(instructions.named, names=names, root=folder))
        yield Location("instructions", own / "QWEN.local.md", _private_instructions, only="project")

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        if isinstance(item, Server) and path.name == _SHARED_SERVERS:
            yield from permissions.lost_limits(item, Server(name=item.name, path=path), "Qwen Code")

    def needed_variables(self) -> Iterable[str]:
        return "QWEN_HOME", "QWEN_RUNTIME_DIR", "OPENAI_MODEL"

    def server_settings(self, seconds: int) -> dict[str, object]:
        return {"timeout": seconds * 1000}

    def _settings(self, layer: Layer) -> list[Path]:
        """Those that hold at this scope, strongest first."""
        folders = [*([] if layer.scope == "user" else [layer.directory / ".qwen"]), paths.home(self.environment)]
        return [folder / "settings.json" for folder in folders]

    def _setting(self, layer: Layer, table: str, key: str) -> list[str]:
        return [
            text for path in self._settings(layer) for text in documents.strings(documents.load(path, table).get(key))
        ]

    def _servers(self, layer: Layer, path: Path, syntax: servers.Syntax = VARIABLES) -> Iterator[Server]:
        for server in listed_servers.read(path, syntax, "sse", self._settings(layer)):
            for file in self._settings(layer):
                rules = documents.load(file, "permissions")
                permissions.limit(server, "ask", _tools_of(server, rules.get("ask")), file)
                permissions.limit(server, "deny", _tools_of(server, rules.get("deny")), file)
            yield server

    def _shared_servers(self, layer: Layer, path: Path) -> Iterator[Server]:
        """They are read as they were meant."""
        for server in self._servers(layer, path, servers.SHELL):
            values = (*server.command, *server.env.values(), server.url, *server.headers.values())
            if any(isinstance(part, Variable) for value in values for part in value):
                server.flaw = f"it fills in no variables in {_SHARED_SERVERS}"
            yield server

    def _skills(self, layer: Layer, folder: Path) -> Iterator[Skill]:
        hidden = {*self._setting(layer, "skills", "defaultDisabled")} - {*self._setting(layer, "skills", "enabled")}
        hidden = {name.lower() for name in (*hidden, *self._setting(layer, "skills", "disabled"))}
        for skill in skills.read(folder, fill=_check_skill):
            if skill.name.lower() in hidden:
                skill.switch_off("skills.disabled")
            yield skill

    def _add_memory(self, layer: Layer, item: Memory, folder: Path, notes: list[str]) -> list[Edit]:
        return memory.write(item.text, folder, layer, self.environment)


def _tools_of(server: Server, rules: object) -> list[str]:
    """The server's tools that rules such as `mcp__db`, `mcp__db__drop` and `mcp__*` name."""
    name = f"mcp__{permissions.plain_name(server.name)}"
    wildcard = (f"{name}__*" if rule == name else rule for rule in documents.strings(rules))
    return [tool for rule in wildcard for tool in wildcards.after(rule, f"{name}__")]


def _add_server(layer: Layer, server: Server, path: Path, notes: list[str]) -> list[Edit]:
    if layer.scope == "project":
        notes.append("Qwen Code starts a project's server only once you approve it, as with `qwen mcp approve`")
    return listed_servers.write(server, path, VARIABLES, "sse")


def _fill_command(command: Command, fields: Json, body: str) -> None:
    markdown.fill_command(command, fields, "")
    braces.parse(command, body)


def _add_command(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    fields = {"description": command.description, "argument-hint": command.hint}
    text = frontmatter.dump({**fields, "disable-model-invocation": command.is_manual}, braces.spell(command, notes))
    return [text_file(markdown.command_path(folder, command), text)]


def _check_skill(skill: Skill, fields: Json, body: str) -> None:
    is_first = documents.read_text(skill.path).startswith("---\n")
    if not (is_first and re.fullmatch(r"[\w:.-]+", frontmatter.text(fields, "name")) and skill.description):
        skill.passed_over("it loads no skill without a plain name and a description in front matter at the very start")


def _rules(folder: Path) -> Iterator[Instructions]:
    found = instructions.rules(folder, ".md", "paths")
    return (rule for rule in found if rule.path.parent.name != memory.FOLDER)


def _private_instructions(path: Path) -> Iterator[Instructions]:
    for item in instructions.read(path):
        item.problem = item.problem or "it is private to you, and a copy would be shared with the project"
        yield item


def _add_instructions(main: Path, item: Instructions, rules: Path, notes: list[str]) -> list[Edit]:
    if item.is_main:
        return instructions.append(item, main, notes)
    return instructions.write_rule(item, rules, ".md", {"paths": item.globs or None})
