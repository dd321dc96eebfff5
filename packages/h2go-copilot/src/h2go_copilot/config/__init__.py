"""Copilot's MCP servers, agents, skills and instructions. It also loads many of Claude Code's project files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from h2go_copilot import paths
from h2go_copilot.config import flaws, hooks, plugins, rules, settings
from h2go_core.config import Config, projects
from h2go_core.config.edits import Edit, Entry, text_file
from h2go_core.config.kinds import instructions, markdown, memory, permissions, prompts, servers, skills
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
    Variable,
    slug,
)
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json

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
VARIABLES = servers.Syntax(
    rf"\$(?P<brace>\{{)?(?P<name>{servers.NAME})(?(brace)(?::-(?P<default>[^}}]*))?\}})", "${%s}", "${%s:-%s}"
)
_SHARED_SERVERS = ".mcp.json"
_IMPORT = r"(?<![^\s(])@(?P<path>[\w./-]++)(?![#\\])"
_MAIN = "copilot-instructions.md"
_RULE = ".instructions.md"
_MEMORY = f"memory{_RULE}"


class CopilotConfig(Config):
    kinds = KINDS
    built_in_agents = frozenset({"explore", "task", "general-purpose", "code-review", "research", "security-review"})

    def read(self, kind: Kind, layer: Layer) -> Iterator[Item]:
        if kind == "server":
            yield from self._servers(layer)
        elif kind == "permission":
            yield from rules.read(settings.files(self.environment, layer)[0])
            yield from (rule for server in self._servers(layer) for rule in permissions.of_server(server))
        elif kind == "hook":
            yield from hooks.read(self._folder(layer), settings.files(self.environment, layer), layer.directory)
        elif kind == "plugin":
            loader = Loader(layer.directory, hooks.CONTRACT, _agents, _commands, self._skills, VARIABLES.parse)
            yield from plugins.read(paths.home(self.environment), settings.files(self.environment, layer), loader)
        elif kind == "memory":  # Its own is kept on GitHub's servers.
            yield from memory.read_copy(self._folder(layer) / "instructions", _MEMORY)
        elif layer.scope == "user":
            yield from self._files(kind, self._folder(layer), self.environment.home)
        else:
            for folder in projects.folders(layer.directory, self.environment):
                yield from self._files(kind, folder / ".github", folder)
                yield from self._foreign_files(kind, folder)

    def write(self, item: Item, layer: Layer, notes: list[str]) -> list[Edit]:
        folder = self._folder(layer)
        match item:
            case Server():
                return [self._add_server(item, layer, notes)]
            case Permission():
                own = settings.files(self.environment, layer)[0]
                return rules.write(item, layer, own, self._server_file(layer), notes)
            case Hook():
                return hooks.write(item, settings.files(self.environment, layer)[0], notes)
            case Memory():
                text = frontmatter.dump({"applyTo": "**"}, item.text)
                return memory.write(text, folder / "instructions", layer, self.environment, _MEMORY)
            case Agent():
                # Under the same file name, the copy hides an original that Copilot loads without its limits.
                name = item.path.stem if item.path.parent == layer.directory / ".claude" / "agents" else slug(item.name)
                return [text_file(folder / "agents" / f"{name}.agent.md", _agent_text(item, notes))]
            case Command():
                return skills.from_command(item, folder / "skills", notes)
            case Skill():
                prompts.note_shell(item, notes)
                return skills.write(item, folder / "skills", notes, layer=layer)
        assert isinstance(item, Instructions)
        if item.is_main:
            return [instructions.block(folder / _MAIN, item, notes)]
        path = folder / "instructions" / f"{instructions.rule_name(item)}{_RULE}"
        return [instructions.rule_file(path, item, "applyTo", ",".join(item.globs) or "**")]

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        if isinstance(item, Server) and path.name == _SHARED_SERVERS:
            yield from permissions.lost_limits(item, Server(name=item.name, path=path), "the Copilot CLI")

    def _folder(self, layer: Layer) -> Path:
        return paths.home(self.environment) if layer.scope == "user" else layer.directory / ".github"

    def _switched_off(self, key: str) -> list[str]:
        return documents.strings(documents.load(paths.home(self.environment) / "settings.json").get(key))

    def _files(self, kind: Kind, own: Path, root: Path) -> Iterator[Item]:
        if kind == "agent":
            yield from markdown.agents(own / "agents", TOOLBOX, check=flaws.check_agent)
        elif kind == "skill":
            yield from self._skills(own / "skills", root / ".agents" / "skills")
        elif kind == "instructions":
            yield from self._main_files(own if root == self.environment.home else root, own / _MAIN)
            yield from instructions.rules(own / "instructions", _RULE, "applyTo")

    def _foreign_files(self, kind: Kind, project: Path) -> Iterator[Item]:
        claude = project / ".claude"
        if kind == "agent":
            yield from markdown.agents(claude / "agents", TOOLBOX, check=flaws.check_agent)
        elif kind == "command":
            yield from _commands(claude / "commands")
        elif kind == "skill":
            yield from self._skills(claude / "skills")
        elif kind == "instructions":
            yield from self._main_files(project, *(project / name for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md")))
            yield from instructions.rules(claude / "rules", ".md", "paths")

    def _main_files(self, root: Path, *paths: Path) -> Iterator[Instructions]:
        """It follows imports from these, and not from rules."""
        return instructions.with_imports((item for path in paths for item in instructions.read(path)), root, _IMPORT)

    def _skills(self, *folders: Path) -> Iterator[Skill]:
        for skill in skills.read(*folders, nested=True, fill=flaws.check_skill):
            if skill.name in self._switched_off("disabledSkills"):
                skill.problem = "it is disabled, and elsewhere it would be on"
            yield skill

    def _server_file(self, layer: Layer) -> Path:
        if layer.scope == "user":
            return self._folder(layer) / "mcp-config.json"
        # It reads its own file only while there is no shared one.
        shared, own = layer.directory / _SHARED_SERVERS, self._folder(layer) / "mcp.json"
        return own if own.is_file() and not shared.is_file() else shared

    def _servers(self, layer: Layer) -> Iterable[Server]:
        path = self._server_file(layer)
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

    def _add_server(self, server: Server, layer: Layer, notes: list[str]) -> Edit:
        path = self._server_file(layer)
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
        return Edit(path, Entry(("mcpServers", server.name)), entry)


def _agents(folder: Path) -> Iterator[Agent]:
    return markdown.agents(folder, TOOLBOX, check=flaws.check_agent)


def _commands(folder: Path) -> Iterator[Command]:
    found = ((name, path) for name, path in markdown.files(folder, ".md") if "/" not in name)  # It has no namespaces.
    return (markdown.load(Command(name=name, path=path), _fill_command) for name, path in found)


def _fill_command(command: Command, fields: Json, body: str) -> None:
    """The file is written for Claude Code, so its words count from zero."""
    markdown.fill_command(command, fields, body, 0, r"\\\$")
    flaws.check_command(command)


def _agent_text(agent: Agent, notes: list[str]) -> str:
    fields: Json = {"name": slug(agent.name), "description": agent.summary}
    if agent.abilities != EVERYTHING:  # It has no list of tools to deny.
        fields["tools"] = TOOLBOX.allowed(agent, notes)
    agent.note_model(notes)
    return frontmatter.dump(fields, agent.prompt)
