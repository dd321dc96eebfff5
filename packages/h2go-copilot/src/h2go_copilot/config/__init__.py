"""Copilot's MCP servers, agents, skills and instructions. It also loads many of Claude Code's project files."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from h2go_copilot import paths
from h2go_copilot.config import flaws, hooks, plugins, rules
from h2go_core.config import projects
from h2go_core.config.edits import Edit, Entry, text_file
from h2go_core.config.kinds import instructions, markdown, memory, permissions, servers, skills
from h2go_core.config.kinds.abilities import CAPITALISED, Toolbox
from h2go_core.config.kinds.plugins import Loader
from h2go_core.config.kinds.settings import read as read_settings
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import (
    EVERYTHING,
    KINDS,
    Agent,
    Command,
    Instructions,
    Item,
    Layer,
    Memory,
    Server,
    Skill,
    Unsupported,
    Variable,
    slug,
)
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json

T = TypeVar("T", bound=Item)
TOOLBOX = Toolbox(
    {
        "read": ("read",),
        "search": ("search", "glob"),
        "grep": ("search",),
        "glob": ("glob",),
        "edit": ("edit",),
        "execute": ("shell",),
        "web": ("fetch", "web_search"),
        "web_fetch": ("fetch",),
        "web_search": ("web_search",),
        "agent": ("task",),
        "todo": ("todo",),
        "skill": ("skill",),
    },
    {
        **CAPITALISED,
        "view": ("read",),
        "rg": ("search",),
        "create": ("edit",),
        "apply_patch": ("edit",),
        "bash": ("shell",),
        "shell": ("shell",),
        "powershell": ("shell",),
        "task": ("task",),
        # It knows these of VS Code's tools, with or without their group.
        **dict.fromkeys(("read/readFile", "readFile"), ("read",)),
        **dict.fromkeys(("search/codebase", "codebase"), ("search", "glob")),
        **dict.fromkeys(("search/textSearch", "textSearch"), ("search",)),
        **dict.fromkeys(("search/fileSearch", "fileSearch"), ("glob",)),
        **dict.fromkeys(("edit/editFiles", "editFiles", "edit/createFile", "createFile"), ("edit",)),
        **dict.fromkeys(("execute/runInTerminal", "runInTerminal", "runCommands"), ("shell",)),
    },
)
VARIABLES = servers.BARE
_SHARED_SERVERS = ".mcp.json"
_IMPORT = r"(?<![\w*])@(?P<path>[\w./-]++)(?![#\\])"
_MAIN = "copilot-instructions.md"
_OTHERS_MAIN = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_RULE = ".instructions.md"
_PASSED = (
    *("hooks", "disableAllHooks", "enabledPlugins", "extraKnownMarketplaces", "deniedUrls", "allowedUrls"),
    *("disabledSkills", "disabledMcpServers", "banner"),
)
_MEMORY = f"memory{_RULE}"


class CopilotConfig(TableConfig):
    kinds = KINDS
    has_manual_agents = True
    built_in_agents = frozenset({"explore", "task", "general-purpose", "code-review", "research", "security-review"})
    built_in_commands = frozenset({"ask"})

    def locations(self, layer: Layer) -> Iterator[Location]:
        home, folder, settings = paths.home(self.environment), self._folder(layer), self._settings_files(layer)
        server_file = self._server_file(layer)
        loader = Loader(layer.directory, hooks.CONTRACT, _agents, _commands, self._skills, VARIABLES.parse)
        yield Location("server", server_file, self._servers, partial(self._add_server, layer))
        yield Location("permission", settings[0], rules.read, partial(rules.write, layer, server_file))
        yield Location("permission", server_file, lambda at: chain(*map(permissions.of_server, self._servers(at))))
        yield Location("hook", settings[0], lambda _: hooks.read(folder, settings, layer.directory), hooks.write)
        yield Location("plugin", home, partial(plugins.read, settings=settings, loader=loader))
        for path in settings[:2]:
            yield Location("setting", path, partial(read_settings, passed=_PASSED))
        # Its own memory is kept on GitHub's servers, so only h2go's copy is read.
        yield Location(
            "memory", folder / "instructions", partial(memory.read_copy, name=_MEMORY), partial(self._add_memory, layer)
        )
        yield Location("agent", folder / "agents", None, partial(_add_agent, layer))
        yield Location("command", folder / "skills", None, skills.from_command)
        yield Location("skill", folder / "skills", None, partial(skills.write_inert, layer=layer))
        yield Location("instructions", folder, None, _add_instructions)
        if layer.scope == "user":
            yield from self._loaded_from(self.environment.home, folder, imports_within=folder)
        else:
            for project in projects.folders(layer.directory, self.environment):
                yield from self._loaded_from(project, project / ".github", imports_within=project)

    def _loaded_from(self, base: Path, own: Path, imports_within: Path) -> Iterator[Location]:
        """The Markdown files in the user's home, or in one of the folders from a project up to its git root."""
        claude, read_main = base / ".claude", partial(_main_files, imports_within)
        read_rules = partial(instructions.rules, suffix=_RULE, key="applyTo")
        yield Location("agent", own / "agents", _agents)
        yield Location("agent", claude / "agents", _agents, only="project")
        yield Location("command", claude / "commands", lambda at: self._enabled(_commands(at)), only="project")
        yield Location("skill", own / "skills", self._skills)
        yield Location("skill", base / ".agents" / "skills", self._skills)
        yield Location("skill", claude / "skills", self._skills, only="project")
        yield Location("instructions", own, partial(read_main, names=[_MAIN]))
        yield Location("instructions", own / "instructions", read_rules)
        yield Location("instructions", base, partial(read_main, names=_OTHERS_MAIN), only="project")
        yield Location(
            "instructions", claude / "rules", partial(instructions.rules, suffix=".md", key="paths"), only="project"
        )

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        if isinstance(item, Server) and path.name == _SHARED_SERVERS:
            yield from permissions.lost_limits(item, Server(name=item.name, path=path), "the Copilot CLI")

    def needed_variables(self) -> Iterable[str]:
        return "COPILOT_HOME", "COPILOT_GITHUB_TOKEN"

    def server_settings(self, seconds: int) -> dict[str, object]:
        return {"timeout": seconds * 1000}

    def _folder(self, layer: Layer) -> Path:
        return paths.home(self.environment) if layer.scope == "user" else layer.directory / ".github"

    def _switched_off(self, key: str) -> list[str]:
        return documents.strings(documents.load(paths.home(self.environment) / "settings.json").get(key))

    def _settings_files(self, layer: Layer) -> list[Path]:
        """The one to add to comes first. In a project it reads Claude Code's too, but not for permissions."""
        if layer.scope == "user":
            return [paths.home(self.environment) / "settings.json"]
        folders = (layer.directory / ".github" / "copilot", layer.directory / ".claude")
        return [folder / name for folder in folders for name in ("settings.json", "settings.local.json")]

    def _add_memory(self, layer: Layer, item: Memory, folder: Path, notes: list[str]) -> list[Edit]:
        return memory.write(frontmatter.dump({"applyTo": "**"}, item.text), folder, layer, self.environment, _MEMORY)

    def _skills(self, folder: Path) -> Iterator[Skill]:
        return self._enabled(skills.read(folder, nested=True, fill=flaws.check_skill))

    def _enabled(self, items: Iterable[T]) -> Iterator[T]:
        """A command is a skill to it."""
        for item in items:
            if item.name in self._switched_off("disabledSkills"):
                item.switch_off("disabledSkills")
            yield item

    def _server_file(self, layer: Layer) -> Path:
        if layer.scope == "user":
            return self._folder(layer) / "mcp-config.json"
        # It reads its own file only while there is no shared one.
        shared, own = layer.directory / _SHARED_SERVERS, self._folder(layer) / "mcp.json"
        return own if os.path.isfile(own) and not os.path.isfile(shared) else shared

    def _servers(self, path: Path) -> Iterable[Server]:
        for name, entry in documents.load(path, "mcpServers").items():
            server = servers.read(name, entry, path, VARIABLES.parse, ("excludeTools",))
            if isinstance(entry, dict):
                permissions.limit(server, "deny", documents.strings(entry.get("excludeTools")), path)
            server.enabled = server.enabled and name not in self._switched_off("disabledMcpServers")
            server.env |= {key: (Variable(bare),) for key, bare in self._bare_names(server).items()}
            yield server

    def _bare_names(self, server: Server) -> dict[str, str]:
        """In `env`, Copilot takes even the bare name of a variable that is set for a reference to it."""
        texts = {key: value[0] for key, value in server.env.items() if len(value) == 1}
        return {
            key: text for key, text in texts.items() if isinstance(text, str) and text in self.environment.variables
        }

    def _add_server(self, layer: Layer, server: Server, path: Path, notes: list[str]) -> list[Edit]:
        is_limited = not server.enabled or server.only_tools is not None or bool(server.blocked_tools)
        if is_limited and path.name == _SHARED_SERVERS:
            raise Unsupported(f"it is disabled or limited, and other programs that read {path.name} would ignore that")
        if self._bare_names(server):
            raise Unsupported("it holds literal text that the target would expand as a variable")
        entry = servers.entry(server, VARIABLES)
        servers.require(server, all_tools=bool(server.asked_tools))
        servers.require_named_tools(server)
        if server.only_tools is None:
            entry |= {"excludeTools": server.blocked_tools} if server.blocked_tools else {}
        else:
            entry["tools"] = [tool for tool in server.only_tools if tool not in server.blocked_tools]
        if not server.enabled:
            entry["disabled"] = True
        if layer.scope == "project":
            notes.append("Copilot starts a project's servers only once you trust the folder")
        return [Edit(path, Entry(("mcpServers", server.name)), entry)]


def _agents(folder: Path) -> Iterator[Agent]:
    return markdown.agents(folder, TOOLBOX, check=flaws.check_agent)


def _commands(folder: Path) -> Iterator[Command]:
    """Copilot has no namespaces, so it passes over subfolders."""
    return (command for command in markdown.commands(folder, _fill_command) if "/" not in command.name)


def _main_files(root: Path, folder: Path, names: Iterable[str]) -> Iterator[Instructions]:
    """Copilot follows imports from these, and not from rules."""
    found = (item for name in names for item in instructions.read(folder / name))
    return instructions.with_imports(found, root, _IMPORT)


def _add_instructions(item: Instructions, folder: Path, notes: list[str]) -> list[Edit]:
    if item.is_main:
        return instructions.append(item, folder / _MAIN, notes)
    return instructions.write_rule(item, folder / "instructions", _RULE, {"applyTo": ",".join(item.globs) or "**"})


def _fill_command(command: Command, fields: Json, body: str) -> None:
    """The file is written for Claude Code, so its words count from zero."""
    markdown.fill_command(command, fields, body, 0, r"\\\$")
    flaws.check_command(command)


def _add_agent(layer: Layer, agent: Agent, folder: Path, notes: list[str]) -> list[Edit]:
    fields: Json = {"name": slug(agent.name), "description": agent.summary}
    if agent.abilities != EVERYTHING:  # It has no list of tools to deny.
        fields["tools"] = TOOLBOX.allowed(agent, notes)
    fields["disable-model-invocation"] = agent.is_manual or None
    agent.note_model(notes)
    # Under the same file name, the copy hides an original that Copilot loads without its limits.
    name = agent.path.stem if agent.path.parent == layer.directory / ".claude" / "agents" else slug(agent.name)
    return [text_file(folder / f"{name}.agent.md", frontmatter.dump(fields, agent.prompt))]
