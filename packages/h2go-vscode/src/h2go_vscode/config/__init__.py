"""VS Code's MCP servers, agents, prompt files, skills and instructions, with those of others that it loads."""

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from h2go_core.config.edits import Edit, text_file
from h2go_core.config.kinds import abilities, instructions, markdown, permissions, prompts, servers, skills
from h2go_core.config.kinds.abilities import CAPITALISED, Toolbox
from h2go_core.config.kinds.plugins import Loader
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import (
    EVERYTHING,
    KINDS,
    Agent,
    Command,
    Instructions,
    Item,
    Kind,
    Layer,
    Server,
    Unsupported,
    slug,
)
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.environment import Environment
from h2go_core.model import Json
from h2go_vscode import installs, paths, workspaces
from h2go_vscode.config import mcp, profiles, settings

TOOLBOX = Toolbox(
    {
        "read": ("read",),
        "search": ("search", "glob"),
        "search/textSearch": ("search",),
        "search/fileSearch": ("glob",),
        "edit": ("edit",),
        "execute": ("shell",),
        "web": ("fetch", "web_search"),
        "web/fetch": ("fetch",),
        "agent": ("task",),
        "todo": ("todo",),
    },
    CAPITALISED
    | dict.fromkeys(("read/readFile", "search/readFile", "readFile"), ("read",))
    | dict.fromkeys(("search/codebase", "codebase"), ("read", "search", "glob"))
    | dict.fromkeys(("edit/editFiles", "editFiles"), ("edit",))
    | dict.fromkeys(("execute/runInTerminal", "runInTerminal", "runCommands", "shell"), ("shell",))
    | dict.fromkeys(("agent/runSubagent", "runSubagent", "Agent"), ("task",))
    | {"fetch": ("fetch",), "todos": ("todo",)},
)
_MAIN, _RULE = "copilot-instructions.md", ".instructions.md"
_PLAIN_DOLLAR = "\0"
"""Stands for a dollar sign before a number while inputs become `$1` and `$2`."""
_ARGUMENTS = "${input:arguments}"


class VSCodeConfig(TableConfig):
    kinds = KINDS
    has_manual_agents = True
    built_in_agents = frozenset({"agent", "ask", "edit", "plan", "explore"})

    def __init__(self, environment: Environment | None = None, user_folders: list[Path] | None = None) -> None:
        """Of several `User` folders, that of the product which opened the project is used, or which ran last."""
        super().__init__(environment)
        found = paths.user_folders(self.environment)
        self._folders = user_folders or found
        self._why_not = installs.why_out_of_reach(found, self.environment) if self._folders == found else ""
        self._user_folder = cache(self._find_user_folder)
        self._profile = cache(lambda folder: profiles.of_folder(self._user_folder(folder), folder, self.environment))

    def locations(self, layer: Layer) -> Iterator[Location]:
        home, project, is_user = self.environment.home, layer.directory, layer.scope == "user"
        base, own = (home, home / ".copilot") if is_user else (project, project / ".github")
        claude, own_settings = base / ".claude", self._settings_file(layer)
        # A profile keeps agents, prompts and instructions in one folder.
        names = ("agents", "chatmodes", "prompts", "instructions")
        folders = {name: self._profile(project).prompts if is_user else own / name for name in names}
        loader = Loader(project, settings.CONTRACT, _agents, _commands)
        read_rules = partial(instructions.rules, suffix=_RULE, key="applyTo", always=False)
        for path in self._server_files(layer):
            yield Location("server", path, partial(self._servers, layer), mcp.write)
        yield Location("agent", folders["agents"], partial(_selectable, ".agent.md" if is_user else ".md"), _add_agent)
        yield Location("agent", folders["chatmodes"], partial(_selectable, ".chatmode.md"))
        yield Location("agent", own / "agents", partial(_selectable, ".md"), only="user")
        yield Location("agent", claude / "agents", _agents)
        yield Location("command", folders["prompts"], partial(_commands, suffix=".prompt.md"), _add_command)
        yield Location("skill", own / "skills", skills.read, partial(skills.write_inert, layer=layer))
        yield Location("skill", base / ".agents" / "skills", skills.read)
        yield Location("skill", claude / "skills", skills.read)
        yield Location("instructions", claude / "CLAUDE.md", instructions.read)
        for path in (own / _MAIN, base / "AGENTS.md", base / "CLAUDE.md"):
            yield Location("instructions", path, instructions.read, only="project")
        yield Location("instructions", folders["instructions"], read_rules, partial(_add_instructions, layer))
        yield Location("instructions", own / "instructions", read_rules, only="user")
        yield Location("instructions", claude / "rules", partial(instructions.rules, suffix=".md", key="paths"))
        yield Location("permission", own_settings, settings.rules, _refuse)
        yield Location("hook", own, partial(settings.read_hooks, project=project), _refuse)
        yield Location("plugin", own_settings, partial(settings.plugins, home=home, loader=loader))
        read_memory = partial(settings.read_memory, layer=layer, environment=self.environment)
        yield Location("memory", self._user_folder(project), read_memory, _refuse)
        yield Location("setting", own_settings, settings.read)

    def read(self, kind: Kind, layer: Layer) -> Iterator[Item]:
        files = [self._settings_file(Layer(scope, layer.directory)) for scope in self.scopes]
        return settings.visible(super().read(kind, layer), files)

    def write(self, item: Item, layer: Layer, notes: list[str]) -> list[Edit]:
        edits, client = super().write(item, layer, notes), self._user_folder(layer.directory)
        if any(edit.path.is_relative_to(client) for edit in edits):
            if self._why_not:
                raise Unsupported(f"VS Code would not load it from here. {self._why_not.removesuffix('.')}")
            if item.kind == "server" and paths.windows_drives(client):
                raise Unsupported("VS Code would start it in Windows. Open a folder in WSL with it first")
        return edits

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        if isinstance(item, Server) and path.name == ".mcp.json":
            yield from permissions.lost_limits(item, Server(name=item.name, path=path), "VS Code")

    def _settings_file(self, layer: Layer) -> Path:
        is_user = layer.scope == "user"
        return self._profile(layer.directory).settings if is_user else layer.directory / ".vscode" / "settings.json"

    def _server_files(self, layer: Layer) -> list[Path]:
        """A remote window starts the servers of its client's file on the client, and those of a file here, here."""
        if layer.scope != "user":
            return [layer.directory / ".vscode" / "mcp.json"]
        is_remote = self._why_not or paths.windows_drives(self._user_folder(layer.directory))
        server = installs.server_folder(self.environment) if is_remote else None
        return [*([server / "mcp.json"] if server else []), self._profile(layer.directory).mcp]

    def _find_user_folder(self, directory: Path) -> Path:
        window = workspaces.find(self._folders, str(directory), self.environment)
        return window.user_folder if window else installs.likeliest(self._folders, self.environment)

    def _servers(self, layer: Layer, path: Path) -> Iterator[Server]:
        found = [mcp.read(*pair, path, layer.directory) for pair in documents.load(path, "servers").items()]
        if layer.scope == "project":
            path = layer.directory / ".mcp.json"
            found += (
                servers.read(*pair, path, servers.SHELL.parse) for pair in documents.load(path, "mcpServers").items()
            )
        files = [self._settings_file(Layer(scope, layer.directory)) for scope in self.scopes]
        return (settings.limited(server, files) for server in found)


def _refuse(item: Item, path: Path, notes: list[str]) -> list[Edit]:
    raise Unsupported("h2go writes none for VS Code, since it cannot show that VS Code would obey it")


def _agents(folder: Path) -> Iterator[Agent]:
    return markdown.agents(folder, TOOLBOX, check=markdown.read_manual)


def _selectable(suffix: str, folder: Path) -> Iterator[Agent]:
    return (
        replace(agent, is_selectable=True) for agent in markdown.agents(folder, TOOLBOX, suffix, markdown.read_manual)
    )


def _add_agent(agent: Agent, folder: Path, notes: list[str]) -> list[Edit]:
    agent.note_model(notes)
    tools = None if agent.abilities == EVERYTHING else TOOLBOX.allowed(agent, notes)
    fields = {"name": agent.name, "description": agent.summary, "tools": tools}
    text = frontmatter.dump(fields | {"disable-model-invocation": agent.is_manual or None}, agent.prompt)
    return [text_file(folder / f"{slug(agent.name)}.agent.md", text)]


def _add_instructions(layer: Layer, item: Instructions, folder: Path, notes: list[str]) -> list[Edit]:
    if item.is_main and layer.scope == "project":
        return instructions.append(item, folder.parent / _MAIN, notes)
    return instructions.write_rule(item, folder, _RULE, {"applyTo": ",".join(item.globs) or "**"})


def _commands(folder: Path, suffix: str = ".md") -> Iterator[Command]:
    return markdown.commands(folder, _fill_command, suffix)


def _add_command(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    prompt = prompts.without_variables(command, prompts.as_text(command, notes, _ARGUMENTS), notes)
    text = frontmatter.dump({"description": command.description, "argument-hint": command.hint}, prompt)
    return [text_file(folder / f"{slug(command.name)}.prompt.md", text)]


def _fill_command(command: Command, fields: Json, body: str) -> None:
    """One input is all the arguments; several are one word each."""
    pattern = r"\$\{input:([^:}]+)[^}]*\}"
    inputs = list(dict.fromkeys(re.findall(pattern, body)))
    marked = re.sub(r"\$(?=\d)", _PLAIN_DOLLAR, body)
    prompt = re.sub(pattern, lambda m: f"${inputs.index(m[1]) + 1}" if len(inputs) > 1 else "$ARGUMENTS", marked)
    markdown.fill_command(command, fields, prompt, 1, _PLAIN_DOLLAR)
    if len(inputs) > 1 and not command.hint:
        command.hint = " ".join(f"[{name}]" for name in inputs)
    if re.search(r"\$\{(?:selection|selectedText|file|workspaceFolder)", prompt):
        command.notes.append("its editor variables, such as ${file}, stay as text")
    runner = Agent(name=command.name, path=command.path)
    TOOLBOX.read(runner, fields.get("tools"))
    if (agent := fields.get("agent", fields.get("mode"))) not in (None, "agent"):
        command.gains.append(f"it could use more tools than the agent {agent}, as which it runs")
    if lacking := abilities.in_words(EVERYTHING - runner.abilities):
        command.gains.append(f"it could {lacking}, since its list of tools is not copied")
