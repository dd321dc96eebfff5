"""Copilot's MCP servers, agents, skills and instructions. It also loads many of Claude Code's project files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from h2go_copilot import paths
from h2go_core.config import Config, documents, frontmatter, markdown, projects, servers, skills
from h2go_core.config.abilities import CAPITALISED, Toolbox
from h2go_core.config.edits import Edit, Entry, text_file
from h2go_core.config.model import (
    EVERYTHING,
    Agent,
    Command,
    Instructions,
    Item,
    Kind,
    Place,
    Server,
    Skill,
    Unsupported,
    Variable,
    slug,
)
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
    },
)
VARIABLES = servers.Syntax(
    rf"\$(?P<brace>\{{)?(?P<name>{servers.NAME})(?(brace)(?::-(?P<default>[^}}]*))?\}})", "${%s}", "${%s:-%s}"
)
_SHARED_SERVERS = ".mcp.json"
_MAIN = "copilot-instructions.md"
_RULE = ".instructions.md"


class CopilotConfig(Config):
    built_in_agents = frozenset({"explore", "task", "general-purpose", "code-review", "research", "security-review"})

    def read(self, kind: Kind, place: Place) -> Iterator[Item]:
        if kind == "server":
            yield from self._servers(place)
        elif place.scope == "user":
            yield from self._files(kind, self._folder(place), self.environment.home)
        else:
            for folder in projects.folders(place.directory, self.environment):
                yield from self._files(kind, folder / ".github", folder)
                yield from self._foreign_files(kind, folder)

    def write(self, item: Item, place: Place, notes: list[str]) -> list[Edit]:
        folder = self._folder(place)
        match item:
            case Server():
                return [self._add_server(item, place, notes)]
            case Agent():
                return [text_file(folder / "agents" / f"{slug(item.name)}.agent.md", _agent_text(item, notes))]
            case Command():
                return skills.from_command(item, folder / "skills", notes)
            case Skill():  # Copilot runs a skill's allowed tools without asking.
                return skills.write(item, folder / "skills", notes, without=("allowed-tools", "hooks"))
        assert isinstance(item, Instructions)
        if item.is_main:
            return [markdown.block(folder / _MAIN, item)]
        text = frontmatter.dump({"applyTo": ",".join(item.globs) or "**"}, item.text + "\n")
        return [text_file(folder / "instructions" / f"{markdown.rule_name(item)}{_RULE}", text)]

    def _folder(self, place: Place) -> Path:
        return paths.home(self.environment) if place.scope == "user" else place.directory / ".github"

    def _switched_off(self, key: str) -> list[str]:
        return documents.strings(documents.load(paths.home(self.environment) / "settings.json").get(key))

    def _files(self, kind: Kind, own: Path, root: Path) -> Iterator[Item]:
        if kind == "agent":
            yield from markdown.agents(own / "agents", TOOLBOX)
        elif kind == "skill":
            yield from self._skills(own / "skills", root / ".agents" / "skills")
        elif kind == "instructions":
            yield from markdown.instructions(own / _MAIN)
            yield from markdown.rules(own / "instructions", _RULE, "applyTo")

    def _foreign_files(self, kind: Kind, project: Path) -> Iterator[Item]:
        claude = project / ".claude"
        if kind == "agent":
            yield from markdown.agents(claude / "agents", TOOLBOX)
        elif kind == "command":
            for name, path in markdown.files(claude / "commands", ".md"):
                yield markdown.load(Command(name=name, path=path), markdown.fill_command)
        elif kind == "skill":
            yield from self._skills(claude / "skills")
        elif kind == "instructions":
            for path in (project / "AGENTS.md", project / "CLAUDE.md", project / "GEMINI.md"):
                yield from markdown.instructions(path)
            yield from markdown.rules(claude / "rules", ".md", "paths")

    def _skills(self, *folders: Path) -> Iterator[Skill]:
        for skill in skills.read(*folders):
            if skill.name in self._switched_off("disabledSkills"):
                skill.problem = "it is disabled, and elsewhere it would be on"
            yield skill

    def _server_file(self, place: Place) -> Path:
        if place.scope == "user":
            return self._folder(place) / "mcp-config.json"
        # It reads its own file only while there is no shared one.
        shared, own = place.directory / _SHARED_SERVERS, self._folder(place) / "mcp.json"
        return own if own.is_file() and not shared.is_file() else shared

    def _servers(self, place: Place) -> Iterable[Server]:
        path = self._server_file(place)
        for name, entry in documents.load(path, "mcpServers").items():
            server = servers.read(name, entry, path, VARIABLES.parse)
            server.enabled = server.enabled and name not in self._switched_off("disabledMcpServers")
            server.env |= {key: (Variable(bare),) for key, bare in self._bare_names(server).items()}
            yield server

    def _bare_names(self, server: Server) -> dict[str, str]:
        """In `env`, Copilot takes even the bare name of a variable that is set for a reference to it."""
        texts = {key: value[0] for key, value in server.env.items() if len(value) == 1}
        return {
            key: text for key, text in texts.items() if isinstance(text, str) and text in self.environment.variables
        }

    def _add_server(self, server: Server, place: Place, notes: list[str]) -> Edit:
        path = self._server_file(place)
        is_limited = not server.enabled or server.only_tools is not None or bool(server.blocked_tools)
        if is_limited and path.name == _SHARED_SERVERS:
            raise Unsupported(f"it is disabled or limited, and other programs that read {path.name} would ignore that")
        if self._bare_names(server):
            raise Unsupported("it holds literal text that the target would expand as a variable")
        entry = servers.entry(server, VARIABLES)
        if server.only_tools is None:
            servers.require(server, all_tools=True)
        else:
            entry["tools"] = [tool for tool in server.only_tools if tool not in server.blocked_tools]
        if not server.enabled:
            entry["disabled"] = True
        if place.scope == "project":
            notes.append("Copilot starts a project's servers only once you trust the folder")
        return Edit(path, Entry(("mcpServers", server.name)), entry)


def _agent_text(agent: Agent, notes: list[str]) -> str:
    fields: Json = {"name": slug(agent.name), "description": agent.summary}
    if agent.abilities != EVERYTHING:  # It has no list of tools to deny.
        fields["tools"] = TOOLBOX.allowed(agent, notes)
    agent.note_model(notes)
    return frontmatter.dump(fields, agent.prompt)
