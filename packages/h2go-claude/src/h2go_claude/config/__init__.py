"""Where Claude Code keeps its config, and its MCP servers, agents, commands, skills and instructions."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from h2go_claude import paths
from h2go_claude.config import hooks, memory, plugins, policy, rules, settings
from h2go_core.config import problems, projects
from h2go_core.config.edits import Edit, Entry, text_file
from h2go_core.config.kinds import instructions, markdown, permissions, prompts, servers, skills
from h2go_core.config.kinds.abilities import CAPITALISED, Toolbox
from h2go_core.config.kinds.memory import write as write_memory
from h2go_core.config.kinds.plugins import Loader
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import (
    EVERYTHING,
    KINDS,
    Agent,
    Command,
    Instructions,
    Item,
    Layer,
    Permission,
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
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.files import git
from h2go_core.model import Json

TOOLBOX = Toolbox(
    CAPITALISED,
    {"Agent": ("task",), "MultiEdit": ("edit",), "PowerShell": ("shell",), "Monitor": ("shell",)},
    "mcp__%s__%s",
)
_ESCAPED_DOLLAR = r"(?<!\\)\\\$"


class ClaudeConfig(TableConfig):
    scopes = ("local", "project", "user")
    kinds = KINDS
    built_in_agents = frozenset({"general-purpose", "explore", "plan", "statusline-setup", "claude-code-guide"})

    def locations(self, layer: Layer) -> Iterator[Location]:
        environment, folder = self.environment, self._folder(layer)
        own_settings, server_file = settings.file(environment, layer), self._server_table(layer)[0]
        restricted = partial(rules.restricted, files=settings.in_force(environment, layer))
        visible = partial(settings.visible, environment, layer)
        yield Location("server", server_file, partial(self._servers, layer), partial(self._add_server, layer))
        yield Location("instructions", folder, partial(self._instructions, layer), partial(self._add_text, layer))
        yield Location("permission", own_settings, partial(self._rules, layer), self._add_rule)
        yield Location(
            "hook", own_settings, partial(hooks.read, environment, layer), partial(hooks.write, environment, layer)
        )
        yield Location("plugin", own_settings, lambda _: self._plugins(layer))
        yield Location("setting", own_settings, settings.read)
        # A copy of memory becomes a rule, since Claude Code rewrites its own notes.
        yield Location(
            "memory",
            folder / "rules",
            partial(memory.read, environment, layer),
            lambda item, path, _: write_memory(item.text, path, layer, environment),
        )
        if layer.scope != "local":
            yield Location("agent", folder / "agents", lambda at: restricted(_agents(at)), partial(_add_agent, layer))
            yield Location("command", folder / "commands", lambda at: visible(restricted(_commands(at))), _add_command)
            yield Location("skill", folder / "skills", lambda at: visible(restricted(_skills(at))), skills.write)

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        if not (isinstance(item, Prompted) and item.shell == "text" and path.is_relative_to(self._folder(layer))):
            return
        if found := prompts.commands(item.prompt, prompts.SHELL_AS_WORD):
            yield f"it could run {found} in Claude Code, where its source takes that as text"

    def needed_variables(self) -> Iterator[str]:
        yield from ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
        yield from ("ANTHROPIC_BASE_URL", "ANTHROPIC_*")
        if self.environment.variables.get("CLAUDE_CODE_USE_BEDROCK"):
            yield "AWS_*"
        if self.environment.variables.get("CLAUDE_CODE_USE_VERTEX"):
            yield from ("CLOUD_ML_REGION", "GOOGLE_*", "VERTEX_*")

    def _folder(self, layer: Layer) -> Path:
        return paths.root(self.environment) if layer.scope == "user" else layer.directory / ".claude"

    @property
    def _state_file(self) -> Path:
        return (self.environment.path("CLAUDE_CONFIG_DIR") or self.environment.home) / ".claude.json"

    def _project_keys(self, layer: Layer) -> tuple[str, str]:
        return "projects", (git.root(layer.directory) or layer.directory).as_posix()

    def _server_table(self, layer: Layer) -> tuple[Path, tuple[str, ...]]:
        if layer.scope == "project":
            return layer.directory / ".mcp.json", ("mcpServers",)
        return self._state_file, (*(self._project_keys(layer) if layer.scope == "local" else ()), "mcpServers")

    def _servers(self, layer: Layer, path: Path) -> Iterator[Server]:
        entries = documents.load(path, *self._server_table(layer)[1])
        disabled = self._disabled_servers(layer) if entries else set()
        for name, entry in entries.items():
            server = servers.read(name, entry, path, _parse)
            server.enabled = server.enabled and name not in disabled
            with problems.recorded_on(server):
                server.enabled = server.enabled and not policy.bars_server(self.environment, name, entry)
                rules.limit(server, name, settings.in_force(self.environment, layer))
            yield server

    def _plugins(self, layer: Layer) -> Iterator[Plugin]:
        loader = Loader(layer.directory, hooks.CONTRACT, _agents, _commands, _skills)
        return plugins.read(self.environment, layer, loader, lambda: self._disabled_servers(layer))

    def _rules(self, layer: Layer, own: Path) -> Iterator[Permission]:
        def server_names() -> Iterator[tuple[str, str]]:
            for each in (Layer(scope, layer.directory) for scope in self.scopes):
                path, keys = self._server_table(each)
                yield from ((name, name) for name in documents.load(path, *keys))
                for item in (item for plugin in self._plugins(each) for item in plugin.items.get("server", ())):
                    yield f"plugin_{item.plugin}_{item.name}", item.name

        names = {permissions.plain_name(alias): name for alias, name in server_names()}
        return rules.read(own, names, f"{own.parent.as_posix()}/" if layer.scope == "user" else "")

    def _add_rule(self, rule: Permission, path: Path, notes: list[str]) -> list[Edit]:
        policy.require_off(self.environment, "allowManagedPermissionRulesOnly")
        return rules.write(rule, path, notes)

    def _disabled_servers(self, layer: Layer) -> set[str]:
        """Switched off with /mcp in this project, refused when it asked about .mcp.json, or denied by name."""
        project = documents.load(self._state_file, *self._project_keys(layer))
        names = documents.strings(project.get("disabledMcpServers"))
        if layer.scope == "project":
            for table in (project, *map(documents.load, settings.in_force(self.environment, layer))):
                names += documents.strings(table.get("disabledMcpjsonServers"))
        for path in settings.in_force(self.environment, layer):
            for entry in documents.objects(documents.load(path).get("deniedMcpServers")):
                names += documents.strings(entry.get("serverName"))
        return set(names)

    def _add_server(self, layer: Layer, server: Server, path: Path, notes: list[str]) -> list[Edit]:
        # It ignores `enabled`, `disabled` and `cwd` in an entry, and starts the server regardless.
        servers.require(server, enabled=True, all_tools=server.only_tools is not None, no_cwd=True)
        entry = servers.entry(server, servers.SHELL)
        entry.pop("cwd", None)
        _, keys = self._server_table(layer)
        if not settings.is_strict_json(path):
            notes.append(f"Claude Code cannot load {path.name} while it has comments or trailing commas")
        name = server.name if server.name in documents.load(path, *keys) else slug(server.name)
        if policy.bars_server(self.environment, name, entry):
            raise Unsupported("your organisation's settings keep Claude Code from starting it")
        edits = [Edit(path, Entry((*keys, name)), entry)]
        for rule in permissions.of_server(replace(server, name=name)):
            edits += self._add_rule(rule, settings.file(self.environment, layer), notes)
        return edits

    def _main_files(self, layer: Layer) -> list[Path]:
        """The one to add to comes first."""
        if layer.scope == "local":
            return [layer.directory / "CLAUDE.local.md"]
        inner = self._folder(layer) / "CLAUDE.md"
        if layer.scope == "user":
            return [inner]
        outer, fallback = layer.directory / "CLAUDE.md", layer.directory / "AGENTS.md"
        return [path for path in (outer, inner) if path.is_file()] or [fallback if fallback.is_file() else outer]

    def _instructions(self, layer: Layer, folder: Path) -> Iterator[Instructions]:
        found = [item for path in self._main_files(layer) for item in instructions.read(path)]
        if layer.scope != "local":
            found += instructions.rules(folder / "rules", ".md", "paths")
        root = folder if layer.scope == "user" else projects.root(layer.directory, self.environment)
        # An excluded file imports nothing, and an imported one may be excluded.
        excluded = partial(settings.excluded, self.environment, layer)
        return excluded(instructions.with_imports(excluded(found), root))

    def _add_text(self, layer: Layer, item: Instructions, folder: Path, notes: list[str]) -> list[Edit]:
        main = self._main_files(layer)[0]
        # A new CLAUDE.md would stop Claude Code from loading AGENTS.md.
        if layer.scope == "local" or (item.is_main and main.name != "AGENTS.md"):
            return instructions.append(item, main, notes)
        return instructions.write_rule(item, folder / "rules", ".md", {"paths": item.globs or None})


def _parse(value: Any) -> Template:
    """Other harnesses have no variable for the project's folder, but start a server in it."""
    parts = servers.SHELL.parse(value)
    return servers.template(*("." if isinstance(p, Variable) and p.name == "CLAUDE_PROJECT_DIR" else p for p in parts))


def _agents(folder: Path) -> Iterator[Agent]:
    return map(_qualify_model, markdown.agents(folder, TOOLBOX, check=_check_agent))


def _skills(folder: Path) -> Iterator[Skill]:
    return skills.read(folder, fill=_fill_prompted)


def _commands(folder: Path) -> Iterator[Command]:
    return markdown.commands(folder, _fill_command)


def _qualify_model(agent: Agent) -> Agent:
    if agent.model == "inherit":
        agent.model = ""
    elif agent.model.startswith("claude-"):
        agent.model = f"anthropic/{agent.model}"
    return agent


def _add_agent(layer: Layer, agent: Agent, folder: Path, notes: list[str]) -> list[Edit]:
    fields: Json = {"name": slug(agent.name), "description": agent.summary}
    is_limited = agent.abilities != EVERYTHING
    # The Copilot CLI loads a project's agents too, and ignores `disallowedTools`.
    if "other" not in agent.abilities or (is_limited and layer.scope == "project"):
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
    return [text_file(folder / f"{slug(agent.name)}.md", frontmatter.dump(fields, agent.prompt))]


def _check_agent(agent: Agent, fields: Json) -> None:
    text = documents.read_text(agent.path)
    name, description = frontmatter.text(fields, "name"), frontmatter.text(fields, "description")
    if not (text.startswith("---") and name and description):
        agent.passed_over("it loads no agent without a name and a description in front matter on its first line")
    elif ":" in name or "---" in name:
        agent.passed_over("it loads no agent with a colon or three dashes in its name")


def _fill_prompted(item: Prompted, fields: Json, body: str) -> None:
    item.shell, item.is_manual = "asks", frontmatter.is_true(fields, "disable-model-invocation")
    item.attaches = "words"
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


def _add_command(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    fields: Json = {"description": command.description, "argument-hint": command.hint}
    if command.is_manual:
        fields["disable-model-invocation"] = True
    # It leaves a number alone unless that many words were typed, so `$500` needs no escape.
    prompt = prompts.spell_by_word(command, 0, lambda text: text if re.match(r"\$\d\d", text) else f"\\{text}", notes)
    notes += prompts.unfilled(command, prompt) if command.shell != "asks" else []
    return [text_file(markdown.command_path(folder, command), frontmatter.dump(fields, prompt))]
