"""VS Code's MCP servers, agents, prompt files, skills and instructions, with those of others that it loads."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from h2go_core.config import Config
from h2go_core.config.edits import Edit, Entry, text_file
from h2go_core.config.kinds import abilities, instructions, markdown, permissions, prompts, servers, skills
from h2go_core.config.kinds.abilities import CAPITALISED, Toolbox
from h2go_core.config.kinds.plugins import Loader
from h2go_core.config.model import (
    EVERYTHING,
    KINDS,
    Agent,
    Command,
    Hook,
    Instructions,
    Item,
    Kind,
    Layer,
    Memory,
    Permission,
    Server,
    Skill,
    Unsupported,
    slug,
)
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.environment import Environment
from h2go_core.model import Json
from h2go_vscode import paths
from h2go_vscode.config import mcp, settings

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
_PLAIN_DOLLAR = "\0"
"""Stands for a dollar sign before a number while inputs become `$1` and `$2`."""
_ARGUMENTS = "${input:arguments}"


class VSCodeConfig(Config):
    kinds = KINDS
    built_in_agents = frozenset({"agent", "ask", "edit", "plan", "explore"})

    def __init__(self, environment: Environment | None = None, user_folders: list[Path] | None = None) -> None:
        """Of several `User` folders, the first that exists is used."""
        super().__init__(environment)
        folders = user_folders or paths.user_folders(self.environment)
        self.user_folder = next(filter(Path.is_dir, folders), folders[0])

    def read(self, kind: Kind, layer: Layer) -> Iterable[Item]:
        base = self.environment.home if layer.scope == "user" else layer.directory
        if kind == "server":
            files = [self._settings_file(Layer(scope, layer.directory)) for scope in self.scopes]
            return (settings.limited(server, files) for server in self._servers(layer))
        if kind == "permission":
            return settings.rules(self._settings_file(layer))
        if kind == "hook":
            return settings.read_hooks(layer, self.environment.home)
        if kind == "plugin":
            loader = Loader(
                layer.directory, settings.CONTRACT, lambda folder: markdown.agents(folder, TOOLBOX), _commands
            )
            return settings.plugins(self._settings_file(layer), self.environment.home, loader)
        if kind == "memory":
            return settings.read_memory(self.user_folder, layer, self.environment.platform)
        if kind == "agent":
            return chain(self._agents(layer), markdown.agents(base / ".claude" / "agents", TOOLBOX))
        if kind == "command":
            found = markdown.files(self._folder(layer, "prompts"), ".prompt.md")
            return (markdown.load(Command(name=name, path=path), _fill_command) for name, path in found)
        if kind == "skill":
            return skills.read(self._skills(layer), base / ".agents" / "skills", base / ".claude" / "skills")
        mains = [base / ".claude" / "CLAUDE.md"]
        if layer.scope == "project":
            mains += [base / name for name in (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md")]
        return chain(
            *map(instructions.read, mains),
            instructions.rules(self._folder(layer, "instructions"), ".instructions.md", "applyTo", always=False),
            instructions.rules(base / ".claude" / "rules", ".md", "paths"),
        )

    def write(self, item: Item, layer: Layer, notes: list[str]) -> list[Edit]:
        name = slug(item.name)
        match item:
            case Server():
                return [Edit(self._server_file(layer), Entry(("servers", item.name)), mcp.entry(item))]
            case Permission() | Hook() | Memory():
                raise Unsupported("h2go writes none for VS Code, since it cannot show that VS Code would obey it")
            case Agent():
                item.note_model(notes)
                tools = None if item.abilities == EVERYTHING else TOOLBOX.allowed(item, notes)
                text = frontmatter.dump({"name": item.name, "description": item.summary, "tools": tools}, item.prompt)
                return [text_file(self._folder(layer, "agents") / f"{name}.agent.md", text)]
            case Command():
                prompt = prompts.without_variables(item, prompts.as_text(item, notes, _ARGUMENTS), notes)
                fields = {"description": item.description, "argument-hint": item.hint}
                text = frontmatter.dump(fields, prompt)
                return [text_file(self._folder(layer, "prompts") / f"{name}.prompt.md", text)]
            case Skill():
                prompts.note_shell(item, notes)
                return skills.write(item, self._skills(layer), notes, layer=layer)
        assert isinstance(item, Instructions)
        if item.is_main and layer.scope == "project":
            return [instructions.block(layer.directory / ".github" / "copilot-instructions.md", item, notes)]
        path = self._folder(layer, "instructions") / f"{instructions.rule_name(item)}.instructions.md"
        return [instructions.rule_file(path, item, "applyTo", ",".join(item.globs) or "**")]

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        if isinstance(item, Server) and path.name == ".mcp.json":
            yield from permissions.lost_limits(item, Server(name=item.name, path=path), "VS Code")

    def _settings_file(self, layer: Layer) -> Path:
        return self._server_file(layer).with_name("settings.json")

    def _folder(self, layer: Layer, name: str) -> Path:
        """A profile keeps agents, prompts and instructions in one folder."""
        return self.user_folder / "prompts" if layer.scope == "user" else layer.directory / ".github" / name

    def _skills(self, layer: Layer) -> Path:
        return (self.environment.home / ".copilot" if layer.scope == "user" else layer.directory / ".github") / "skills"

    def _server_file(self, layer: Layer) -> Path:
        return (self.user_folder if layer.scope == "user" else layer.directory / ".vscode") / "mcp.json"

    def _servers(self, layer: Layer) -> Iterator[Server]:
        path = self._server_file(layer)
        for name, entry in documents.load(path, "servers").items():
            yield mcp.read(name, entry, path, layer.directory)
        if layer.scope == "project":
            path = layer.directory / ".mcp.json"
            for name, entry in documents.load(path, "mcpServers").items():
                yield servers.read(name, entry, path, servers.SHELL.parse)

    def _agents(self, layer: Layer) -> Iterator[Agent]:
        is_user = layer.scope == "user"
        for agent in chain(
            markdown.agents(self._folder(layer, "agents"), TOOLBOX, ".agent.md" if is_user else ".md"),
            markdown.agents(self._folder(layer, "chatmodes"), TOOLBOX, ".chatmode.md"),
            markdown.agents(self.environment.home / ".copilot" / "agents", TOOLBOX) if is_user else (),
        ):
            agent.is_selectable = True
            yield agent


def _commands(folder: Path) -> Iterator[Command]:
    """A plugin's, whose names lack `.prompt`."""
    found = markdown.files(folder, ".md")
    return (markdown.load(Command(name=name, path=path), _fill_command) for name, path in found)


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
