"""Claude Code's MCP servers, agents, commands, skills and instructions."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from h2go_claude import paths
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
    Template,
    Unsupported,
    Variable,
    slug,
)
from h2go_core.model import Json

TOOLBOX = Toolbox(
    CAPITALISED,
    {"Agent": ("task",), "MultiEdit": ("edit",), "PowerShell": ("shell",), "Monitor": ("shell",)},
    "mcp__%s__%s",
)
_IMPORT_OF_AGENTS = r"(?m)^@(?:\./)?AGENTS\.md[ \t]*$\n?"


class ClaudeConfig(Config):
    scopes = ("local", "project", "user")
    built_in_agents = frozenset({"general-purpose", "explore", "plan", "statusline-setup", "claude-code-guide"})

    def read(self, kind: Kind, place: Place) -> Iterable[Item]:
        folder = self._folder(place)
        if kind == "server":
            return self._servers(place)
        if place.scope == "local":
            return markdown.instructions(place.directory / "CLAUDE.local.md") if kind == "instructions" else ()
        if kind == "agent":
            return map(_qualify_model, markdown.agents(folder / "agents", TOOLBOX))
        if kind == "command":
            found = markdown.files(folder / "commands", ".md")
            return (markdown.load(Command(name=name, path=path), _fill_command) for name, path in found)
        if kind == "skill":
            return skills.read(folder / "skills")
        return self._instructions(place)

    def write(self, item: Item, place: Place, notes: list[str]) -> list[Edit]:
        folder = self._folder(place)
        match item:
            case Server():
                return self._add_server(item, place, notes)
            case Instructions():
                return [self._add_instructions(item, place)]
            case _ if place.scope == "local":
                raise Unsupported("the local scope holds only servers and instructions")
            case Agent():
                return [text_file(folder / "agents" / f"{slug(item.name)}.md", _agent_text(item, notes))]
            case Command():
                fields = {"description": item.description, "argument-hint": item.hint}
                prompt = re.sub(r"\$([1-9]\d{0,5})(?!\w)", lambda match: f"${int(match[1]) - 1}", item.prompt)
                return [text_file(markdown.command_path(folder / "commands", item), frontmatter.dump(fields, prompt))]
        assert isinstance(item, Skill)
        return skills.write(item, folder / "skills", notes, without=("allowed-tools", "hooks"))

    def _folder(self, place: Place) -> Path:
        return paths.root(self.environment) if place.scope == "user" else place.directory / ".claude"

    @property
    def _state_file(self) -> Path:
        return (self.environment.path("CLAUDE_CONFIG_DIR") or self.environment.home) / ".claude.json"

    def _project_keys(self, place: Place) -> tuple[str, str]:
        return "projects", (projects.git_root(place.directory) or place.directory).as_posix()

    def _server_table(self, place: Place) -> tuple[Path, tuple[str, ...]]:
        if place.scope == "project":
            return place.directory / ".mcp.json", ("mcpServers",)
        return self._state_file, (*(self._project_keys(place) if place.scope == "local" else ()), "mcpServers")

    def _servers(self, place: Place) -> Iterator[Server]:
        path, keys = self._server_table(place)
        entries = documents.load(path, *keys)
        disabled = self._disabled_servers(place) if entries else set()
        for name, entry in entries.items():
            server = servers.read(name, entry, path, _parse)
            server.enabled = server.enabled and name not in disabled
            yield server

    def _disabled_servers(self, place: Place) -> set[str]:
        """Switched off with /mcp in this project, or refused when it asked about .mcp.json."""
        project = documents.load(self._state_file, *self._project_keys(place))
        names = documents.strings(project.get("disabledMcpServers"))
        if place.scope == "project":
            folder, root = self._folder(place), paths.root(self.environment)
            files = (folder / "settings.local.json", folder / "settings.json", root / "settings.json")
            for settings in (project, *map(documents.load, files)):
                names += documents.strings(settings.get("disabledMcpjsonServers"))
        return set(names)

    def _add_server(self, server: Server, place: Place, notes: list[str]) -> list[Edit]:
        # It ignores `enabled`, `disabled` and `cwd` in an entry, and starts the server regardless.
        servers.require(server, enabled=True, all_tools=True, no_cwd=True)
        entry = servers.entry(server, servers.SHELL)
        entry.pop("cwd", None)
        path, keys = self._server_table(place)
        if not _is_strict_json(path):
            notes.append(f"Claude Code cannot load {path.name} while it has comments or trailing commas")
        name = server.name if server.name in documents.load(path, *keys) else slug(server.name)
        return [Edit(path, Entry((*keys, name)), entry)]

    def _main_files(self, place: Place) -> list[Path]:
        """The one to add to comes first."""
        if place.scope == "local":
            return [place.directory / "CLAUDE.local.md"]
        inner = self._folder(place) / "CLAUDE.md"
        if place.scope == "user":
            return [inner]
        outer, fallback = place.directory / "CLAUDE.md", place.directory / "AGENTS.md"
        return [path for path in (outer, inner) if path.is_file()] or [fallback if fallback.is_file() else outer]

    def _instructions(self, place: Place) -> Iterator[Instructions]:
        for path in self._main_files(place):
            for item in markdown.instructions(path):
                text, imports = re.subn(_IMPORT_OF_AGENTS, "", item.text)
                if imports:
                    yield from markdown.instructions(path.with_name("AGENTS.md"))
                if re.search(r"(?<!\S)@[\w~./-]+\.md\b", text):
                    item.notes.append("the files that it imports with @ are not copied")
                item.text = text.strip("\n")
                if item.text.strip():
                    yield item
        yield from markdown.rules(self._folder(place) / "rules", ".md", "paths")

    def _add_instructions(self, item: Instructions, place: Place) -> Edit:
        main = self._main_files(place)[0]
        # A new CLAUDE.md would stop it from loading AGENTS.md.
        if place.scope == "local" or (item.is_main and main.name != "AGENTS.md"):
            return markdown.block(main, item)
        path = self._folder(place) / "rules" / f"{markdown.rule_name(item)}.md"
        return text_file(path, frontmatter.dump({"paths": item.globs or None}, item.text + "\n"))


def _parse(value: Any) -> Template:
    """Other harnesses have no variable for the project's folder, but start a server in it."""
    parts = servers.SHELL.parse(value)
    return servers.template(*("." if isinstance(p, Variable) and p.name == "CLAUDE_PROJECT_DIR" else p for p in parts))


def _is_strict_json(path: Path) -> bool:
    try:
        json.loads(documents.read_text(path).strip() or "{}")
    except ValueError:
        return False
    return True


def _qualify_model(agent: Agent) -> Agent:
    if agent.model == "inherit":
        agent.model = ""
    elif agent.model.startswith("claude-"):
        agent.model = f"anthropic/{agent.model}"
    return agent


def _agent_text(agent: Agent, notes: list[str]) -> str:
    fields: Json = {"name": slug(agent.name), "description": agent.summary}
    if "other" not in agent.abilities:
        fields["tools"] = ", ".join(TOOLBOX.allowed(agent, notes))
        if not fields["tools"]:
            raise Unsupported("it has none of Claude Code's tools, and an empty list means all of them there")
    elif agent.abilities != EVERYTHING:
        fields["disallowedTools"] = ", ".join(TOOLBOX.denied(agent))
    # It would send any other model's name to its own API.
    if agent.model in ("sonnet", "opus", "haiku") or agent.model.startswith("anthropic/claude-"):
        fields["model"] = agent.model.removeprefix("anthropic/")
    else:
        agent.note_model(notes)
    return frontmatter.dump(fields, agent.prompt)


def _fill_command(command: Command, fields: Json, body: str) -> None:
    """Its `$0` and `$ARGUMENTS[0]` are the first word."""
    prompt = re.sub(r"\$ARGUMENTS\[(\d{1,6})\]|\$(\d{1,6})(?!\w)", lambda m: f"${int(m[1] or m[2]) + 1}", body)
    markdown.fill_command(command, fields, prompt)
    if fields.get("agent") not in (None, "general-purpose") or fields.get("disallowed-tools") or fields.get("hooks"):
        raise Unsupported("it runs under limits of its own, which would be lost")
