"""Claude Code's MCP servers, agents, commands, skills and instructions."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from h2go_claude import paths
from h2go_claude.config import hooks, memory, plugins, rules, settings
from h2go_core.config import (
    Config,
    documents,
    frontmatter,
    instructions,
    markdown,
    permissions,
    projects,
    prompts,
    servers,
    skills,
)
from h2go_core.config.abilities import CAPITALISED, Toolbox
from h2go_core.config.edits import Edit, Entry, text_file
from h2go_core.config.model import (
    EVERYTHING,
    KINDS,
    Agent,
    Command,
    Hook,
    Instructions,
    Item,
    Kind,
    Memory,
    Permission,
    Place,
    Plugin,
    Prompted,
    Server,
    Skill,
    Template,
    Unsupported,
    Variable,
    slug,
    unlimited,
)
from h2go_core.config.plugins import Loader
from h2go_core.model import Json

TOOLBOX = Toolbox(
    CAPITALISED,
    {"Agent": ("task",), "MultiEdit": ("edit",), "PowerShell": ("shell",), "Monitor": ("shell",)},
    "mcp__%s__%s",
)
_ESCAPED_DOLLAR = r"(?<!\\)\\\$"


class ClaudeConfig(Config):
    scopes = ("local", "project", "user")
    kinds = KINDS
    built_in_agents = frozenset({"general-purpose", "explore", "plan", "statusline-setup", "claude-code-guide"})

    def read(self, kind: Kind, place: Place) -> Iterable[Item]:
        folder = self._folder(place)
        if kind == "server":
            return self._servers(place)
        if kind == "permission":
            return self._rules(place)
        if kind == "hook":
            return hooks.read(self.environment, place)
        if kind == "plugin":
            return self._plugins(place)
        if kind == "memory":
            return memory.read(self.environment, place)
        if place.scope == "local":
            return self._instructions(place) if kind == "instructions" else ()
        if kind == "agent":
            return self._restricted(_agents(folder / "agents"), place)
        if kind == "command":
            return self._restricted(_commands(folder / "commands"), place)
        if kind == "skill":
            return self._restricted(_skills(folder / "skills"), place)
        return self._instructions(place)

    def write(self, item: Item, place: Place, notes: list[str]) -> list[Edit]:
        folder = self._folder(place)
        match item:
            case Server():
                return self._add_server(item, place, notes)
            case Instructions():
                return [self._add_instructions(item, place, notes)]
            case Permission():
                return rules.write(item, settings.for_writing(self.environment, place))
            case Hook():
                return hooks.write(item, self.environment, place, notes)
            case Memory():
                return memory.write(item, self.environment, place)
            case _ if place.scope == "local":
                raise Unsupported("the local scope holds no agents, commands or skills")
            case Agent():
                return [text_file(folder / "agents" / f"{slug(item.name)}.md", _agent_text(item, place, notes))]
            case Command():
                return [text_file(markdown.command_path(folder / "commands", item), _command_text(item))]
        assert isinstance(item, Skill)
        return skills.write(item, folder / "skills", notes)

    def gains(self, item: Item, path: Path, place: Place) -> Iterator[str]:
        if isinstance(item, Prompted) and item.shell == "text" and path.is_relative_to(self._folder(place)):
            yield from _shell_gains(item)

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
            with markdown.reading(server):
                rules.limit(server, name, settings.in_force(self.environment, place))
            yield server

    def _restricted(self, items: Iterable[Item], place: Place) -> Iterator[Item]:
        return rules.restricted(items, settings.in_force(self.environment, place))

    def _plugins(self, place: Place) -> Iterator[Plugin]:
        loader = Loader(place.directory, hooks.CONTRACT, _agents, _commands, _skills)
        return plugins.read(self.environment, place, loader, lambda: self._disabled_servers(place))

    def _rules(self, place: Place) -> Iterator[Permission]:
        def server_names() -> Iterator[tuple[str, str]]:
            for each in (Place(scope, place.directory) for scope in self.scopes):
                path, keys = self._server_table(each)
                yield from ((name, name) for name in documents.load(path, *keys))
                for item in (item for plugin in self._plugins(each) for item in plugin.items.get("server", ())):
                    yield f"plugin_{item.plugin}_{item.name}", item.name

        names = {permissions.plain_name(alias): name for alias, name in server_names()}
        path = settings.file(self.environment, place)
        return rules.read(path, names, f"{path.parent.as_posix()}/" if place.scope == "user" else "")

    def _disabled_servers(self, place: Place) -> set[str]:
        """Switched off with /mcp in this project, refused when it asked about .mcp.json, or denied by name."""
        project = documents.load(self._state_file, *self._project_keys(place))
        names = documents.strings(project.get("disabledMcpServers"))
        if place.scope == "project":
            for table in (project, *map(documents.load, settings.in_force(self.environment, place))):
                names += documents.strings(table.get("disabledMcpjsonServers"))
        for path in settings.in_force(self.environment, place):
            for entry in documents.objects(documents.load(path).get("deniedMcpServers")):
                names += documents.strings(entry.get("serverName"))
        return set(names)

    def _add_server(self, server: Server, place: Place, notes: list[str]) -> list[Edit]:
        # It ignores `enabled`, `disabled` and `cwd` in an entry, and starts the server regardless.
        servers.require(server, enabled=True, all_tools=server.only_tools is not None, no_cwd=True)
        entry = servers.entry(server, servers.SHELL)
        entry.pop("cwd", None)
        path, keys = self._server_table(place)
        if not settings.is_strict_json(path):
            notes.append(f"Claude Code cannot load {path.name} while it has comments or trailing commas")
        name = server.name if server.name in documents.load(path, *keys) else slug(server.name)
        edits = [Edit(path, Entry((*keys, name)), entry)]
        for rule in permissions.of_server(replace(server, name=name)):
            edits += rules.write(rule, settings.for_writing(self.environment, place))
        return edits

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
        found = [item for path in self._main_files(place) for item in instructions.read(path)]
        if place.scope != "local":
            found += instructions.rules(self._folder(place) / "rules", ".md", "paths")
        root = self._folder(place) if place.scope == "user" else projects.root(place.directory, self.environment)
        return instructions.with_imports(found, root)

    def _add_instructions(self, item: Instructions, place: Place, notes: list[str]) -> Edit:
        main = self._main_files(place)[0]
        # A new CLAUDE.md would stop it from loading AGENTS.md.
        if place.scope == "local" or (item.is_main and main.name != "AGENTS.md"):
            return instructions.block(main, item, notes)
        path = self._folder(place) / "rules" / f"{instructions.rule_name(item)}.md"
        return instructions.rule_file(path, item, "paths", item.globs or None)


def _parse(value: Any) -> Template:
    """Other harnesses have no variable for the project's folder, but start a server in it."""
    parts = servers.SHELL.parse(value)
    return servers.template(*("." if isinstance(p, Variable) and p.name == "CLAUDE_PROJECT_DIR" else p for p in parts))


def _agents(folder: Path) -> Iterator[Agent]:
    return map(_qualify_model, markdown.agents(folder, TOOLBOX, check=_check_agent))


def _skills(folder: Path) -> Iterator[Skill]:
    return skills.read(folder, fill=_fill_prompted)


def _commands(folder: Path) -> Iterator[Command]:
    return (markdown.load(Command(name=name, path=path), _fill_command) for name, path in markdown.files(folder, ".md"))


def _qualify_model(agent: Agent) -> Agent:
    if agent.model == "inherit":
        agent.model = ""
    elif agent.model.startswith("claude-"):
        agent.model = f"anthropic/{agent.model}"
    return agent


def _agent_text(agent: Agent, place: Place, notes: list[str]) -> str:
    fields: Json = {"name": slug(agent.name), "description": agent.summary}
    is_limited = agent.abilities != EVERYTHING
    # The Copilot CLI loads a project's agents too, and ignores `disallowedTools`.
    if "other" not in agent.abilities or (is_limited and place.scope == "project"):
        fields["tools"] = ", ".join(TOOLBOX.allowed(agent, notes))
        if not fields["tools"]:
            raise Unsupported("it has none of Claude Code's tools, and an empty list means all of them there")
    if "other" in agent.abilities and is_limited:
        fields["disallowedTools"] = ", ".join(TOOLBOX.denied(agent))
    # It would send any other model's name to its own API.
    if agent.model in ("sonnet", "opus", "haiku") or agent.model.startswith("anthropic/claude-"):
        fields["model"] = agent.model.removeprefix("anthropic/")
    else:
        agent.note_model(notes)
    return frontmatter.dump(fields, agent.prompt)


def _check_agent(agent: Agent, fields: Json) -> None:
    text = documents.read_text(agent.path)
    name, description = frontmatter.text(fields, "name"), frontmatter.text(fields, "description")
    if not (text.startswith("---") and name and description):
        agent.passed_over("it loads no agent without a name and a description in front matter on its first line")
    elif ":" in name or "---" in name:
        agent.passed_over("it loads no agent with a colon or three dashes in its name")


def _fill_prompted(item: Prompted, fields: Json, body: str) -> None:
    item.shell, item.is_manual = "asks", frontmatter.is_true(fields, "disable-model-invocation")
    for variable in re.findall(r"\$\{CLAUDE_[A-Z_]+\}", body):
        is_folder, is_project = variable == "${CLAUDE_SKILL_DIR}", variable == "${CLAUDE_PROJECT_DIR}"
        item.variables[variable] = "folder" if is_folder else "project" if is_project else "other"
    if fields.get("agent") not in (None, "general-purpose"):
        item.gains.append(f"it could use more tools than the agent {fields['agent']}, as which it runs")
    item.gains += [unlimited(key) for key in ("disallowed-tools", "hooks") if fields.get(key)]


def _fill_command(command: Command, fields: Json, body: str) -> None:
    """Its `$0` and `$ARGUMENTS[0]` are the first word."""
    markdown.fill_command(command, fields, body, 0, _ESCAPED_DOLLAR)
    _fill_prompted(command, fields, body)


def _shell_gains(item: Prompted) -> Iterator[str]:
    if found := prompts.commands(item.prompt, prompts.SHELL_AS_WORD):
        yield f"it could run {found} in Claude Code, where its source takes that as text"


def _command_text(command: Command) -> str:
    fields: Json = {"description": command.description, "argument-hint": command.hint}
    if command.is_manual:
        fields["disable-model-invocation"] = True
    # It leaves a number alone unless that many words were typed, so `$500` needs no escape.
    prompt = prompts.spell(command, 0, lambda text: text if re.match(r"\$\d\d", text) else f"\\{text}")
    return frontmatter.dump(fields, prompt)
