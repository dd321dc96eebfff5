"""Where OpenCode keeps its config, and its commands, skills and instructions. What is written suits 1.x and 2.x."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from glob import glob
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from h2go_core import files
from h2go_core.config import problems
from h2go_core.config.edits import Edit, Entry, File, Member, text_file
from h2go_core.config.kinds import instructions, markdown, memory, mentions, permissions, prompts, skills, stubs
from h2go_core.config.kinds.settings import read as read_settings
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import (
    KINDS,
    Agent,
    Command,
    Hook,
    Instructions,
    Item,
    Layer,
    Memory,
    Permission,
    Prompted,
    Server,
    Setting,
    Skill,
    Unsupported,
    slug,
)
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.environment import Environment
from h2go_core.errors import H2goError
from h2go_core.model import Json
from h2go_opencode.config import agents, mcp, permission, plugins
from h2go_opencode.config.permission import merge
from h2go_opencode.paths import OPENCODE, Installation
from h2go_opencode.settings import files as settings_files
from h2go_opencode.settings import user_folders

_DOLLAR = "$!`true`"
"""OpenCode fills in every `$500` and has no escape. It runs commands afterwards, and this one prints nothing."""
_PASSED = (
    *("mcp", "command", "commands", "instructions", "permission", "permissions", "tools", "plugin", "plugins"),
    *("provider", "providers", "small_model", "keybinds", "autoupdate"),
)
_PLUGIN_FILES = [f"oh-my-{name}.{suffix}" for name in ("openagent", "opencode") for suffix in ("jsonc", "json")]


class OpenCodeConfig(TableConfig):
    kinds = KINDS
    last_rule_wins = True
    has_manual_agents = True
    built_in_agents = frozenset({"build", "plan", "general", "explore", "compaction", "title", "summary"})
    built_in_rules: tuple[agents.Rule, ...] = ()
    """What it asks about unless the settings say otherwise."""
    product = OPENCODE
    environment: Installation

    def __init__(self, environment: Environment | None = None) -> None:
        super().__init__(Installation.of(self.product, environment))

    def locations(self, layer: Layer) -> Iterator[Location]:
        """Most kinds may also be entries in the settings, which are merged from several files."""
        folder = self._folders(layer)[0]
        restricted = partial(self._restricted, layer)
        yield Location("server", folder, lambda _: self._servers(layer), partial(self._add_server, layer))
        yield Location(
            "agent",
            folder / "agents",
            lambda _: restricted("task", self._agents(layer)),
            partial(self._add_agent, layer),
        )
        yield Location("command", folder / "commands", lambda _: self._commands(layer), _add_command)
        for path in self._skill_folders(layer):
            yield Location(
                "skill", path, lambda at: restricted("skill", self._skills(at, layer)), partial(_add_skill, layer)
            )
        yield Location("instructions", folder, lambda _: self._instructions(layer), partial(self._add_text, layer))
        yield Location("permission", folder, lambda _: self._rules(layer), partial(self._add_rule, layer))
        yield Location("hook", folder, None, _refuse_hook)
        yield Location("plugin", folder, lambda _: plugins.read(self._files(layer), self._folders(layer)))
        yield Location("memory", folder, memory.read_copy, partial(self._add_memory, layer))
        yield Location("setting", folder, lambda _: self._session_settings(layer))

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        """It offers each skill as a command too, and runs a command's !`commands` even with `bash: deny`."""
        if not isinstance(item, Prompted):
            return
        is_skill = any(map(path.is_relative_to, self._skill_folders(layer)))
        if not (is_skill or any(map(path.is_relative_to, self._folders(layer)))):
            return
        texts = skills.texts(item) if isinstance(item, Skill) else [item.prompt]
        title = self.product.title
        if (
            item.shell != "runs"
            and (not is_skill or self._runs_skills(layer))
            and (found := ", ".join(filter(None, map(prompts.commands, texts))))
        ):
            yield f"it could run {found} without asking in {title}"
        inner = (replace(item, prompt=text) for text in texts[1:])
        if any(mentions.inert(each, layer.directory) != each for each in inner):
            yield f"it could send the model a file in {title}, by an @path in a skill within its folder"
        if is_skill and item.is_manual:
            yield f"it could be started by the model in {title}, where its source lets only you start it"

    def _runs_skills(self, layer: Layer) -> bool:
        """Whether it runs the !`commands` in a skill."""
        return True

    def _skills(self, folder: Path, layer: Layer) -> Iterator[Skill]:
        for skill in skills.read(folder, nested=True, fill=_fill_skill):
            skill.shell = "runs" if self._runs_skills(layer) else "text"
            yield skill

    def _skill_folders(self, layer: Layer) -> list[Path]:
        base = self.environment.home if layer.scope == "user" else layer.directory
        own = [folder / name for folder in self._folders(layer) for name in ("skills", "skill")]
        others = (".claude", ".agents") if self._borrows("SKILLS") else (".agents",)
        return [*own, *(base / name / "skills" for name in others)]

    def _restricted(self, layer: Layer, action: str, items: Iterator[Item]) -> Iterator[Item]:
        return agents.restricted(items, action, self._in_force(layer))

    def _session_settings(self, layer: Layer) -> Iterator[Setting]:
        """An entry under `agent` is one too where it only adjusts a built-in agent, as by denying it a tool."""
        for path in self._files(layer):
            for item in read_settings(path, _PASSED, ("agent", "agents")):
                table, _, name = item.name.partition(".")
                if table not in ("agent", "agents") or name in self.built_in_agents:
                    yield item

    def _native(self, rule: Permission, layer: Layer) -> list[agents.Rule]:
        return permission.native(rule, layer.directory, self.environment.home, [])

    def _rules(self, layer: Layer) -> Iterator[Permission]:
        names = (name for scope in self.scopes for name in self._entries(Layer(scope, layer.directory), "mcp"))
        return permission.read(self._files(layer), names)

    def _add_rule(self, layer: Layer, rule: Permission, folder: Path, notes: list[str]) -> list[Edit]:
        # An agent's own rules come after those of the settings, and may override this one.
        tables = [*self._entries(layer, "agent", "agents").items()]
        own = {name: entry for name, (_, entry) in tables if isinstance(entry, dict)}
        for name, path in self._markdown(layer, "agent"):
            with suppress(H2goError):
                own[name] = frontmatter.parse(documents.read_text(path), path)[0]
        if free := [name for name, fields in own.items() if permission.overrides(fields, self._native(rule, layer))]:
            notes.append(f"it does not bind the agents whose own rules allow that: {', '.join(free)}")
        return self._add_rules([rule], layer, notes)

    def _add_agent(self, layer: Layer, agent: Agent, folder: Path, notes: list[str]) -> list[Edit]:
        coming = [(rule.path, self._native(rule, layer)) for rule in agent.rules]
        rules = (each for _, some in coming for each in some)
        text = agents.text(agent, self._settings(layer), notes, rules, self.built_in_rules)
        origin = self._private_rules(agent, layer, coming)
        return [Edit(folder / f"{slug(agent.name)}.md", File(), text.encode(), origin=origin)]

    def _private_rules(self, agent: Agent, layer: Layer, coming: list[tuple[Path, list[agents.Rule]]]) -> Path | None:
        """The settings file, the user's own before the project's, whose patterns an agent's copy has to repeat."""
        if "other" in agent.abilities:
            return None
        held = [(path, agents.rules(documents.load(path))) for path in self._in_force(layer)]
        found = [path for path, some in (*held, *coming) if agents.repeats_patterns(agent, some)]
        return min(found, key=lambda path: path.is_relative_to(layer.directory), default=None)

    def _folders(self, layer: Layer) -> list[Path]:
        """The one to add to comes first."""
        own = [layer.directory / name for name in self.product.folders]
        return own if layer.scope == "project" else user_folders(self.environment)

    def _files(self, layer: Layer) -> list[Path]:
        """The settings files that exist, weakest first."""
        return [path for scope, path in self._loaded_files(layer) if scope == layer.scope]

    def _loaded_files(self, layer: Layer) -> list[tuple[str, Path]]:
        """Those of both scopes, each with its scope."""
        return [(scope, path) for scope, path in settings_files(self.environment, [layer.directory]) if path.is_file()]

    def _default_file(self, layer: Layer) -> Path:
        folder = layer.directory if layer.scope == "project" else self._folders(layer)[0]
        found, usual = self._own_files(layer), folder / self.product.settings[0]
        return ([path for path in found if path.parent == folder] or found or [usual])[-1]

    def _own_files(self, layer: Layer) -> list[Path]:
        """Those that no other program loads."""
        return self._files(layer)

    def _settings(self, layer: Layer) -> Json:
        """All that holds in the project, merged as OpenCode does."""
        merged: Json = {}
        for path in self._in_force(layer):
            merged = merge(merged, documents.load(path))
        return merged

    def _entries(self, layer: Layer, *keys: str) -> dict[str, tuple[Path, Any]]:
        """Those under any of the top-level keys, each merged, with the last file that has it."""
        found: dict[str, tuple[Path, Any]] = {}
        for path in self._files(layer):
            for key in keys:
                table = documents.load(path, key)
                for name, entry in (mcp.flatten(table) if key == "mcp" else table).items():
                    found[name] = path, merge(found[name][1], entry) if name in found else entry
        return found

    def _defining(self, layer: Layer, name: str, *keys: str) -> list[Path]:
        """The files that an entry is merged from."""
        tables = ((path, mcp.flatten(documents.load(path, key))) for path in self._files(layer) for key in keys)
        return [path for path, table in tables if name in table]

    def needed_variables(self) -> Iterator[str]:
        yield from map(self.product.variable, ("SERVER_URL", "SERVER_PASSWORD"))
        for path in self._files(Layer("user", self.environment.home)):
            yield from re.findall(r"\{env:(\w+)\}", documents.read_text(path))

    def server_settings(self, seconds: int) -> dict[str, object]:
        return {"timeout": seconds * 1000}

    def _servers(self, layer: Layer) -> Iterator[Server]:
        settings = self._settings(layer)
        for name, (path, entry) in self._entries(layer, "mcp").items():
            # An entry with nothing else only switches a server that is defined elsewhere.
            if not (isinstance(entry, dict) and entry.keys() <= {"enabled", "disabled"}):
                server = mcp.read(name, entry, path, settings)
                server.origins = self._defining(layer, name, "mcp")
                with problems.recorded_on(server):
                    permission.limit(server, self._in_force(layer))
                yield server

    def _in_force(self, layer: Layer) -> list[Path]:
        """The settings files that hold in the project, weakest first."""
        return [path for _, path in self._loaded_files(layer)]

    def _add_rules(self, rules: list[Permission], layer: Layer, notes: list[str]) -> list[Edit]:
        if not rules:
            return []
        home = self.environment.home
        new = [each for rule in rules for each in permission.native(rule, layer.directory, home, notes)]
        layers = (Layer("user", layer.directory), Layer("project", layer.directory))
        files = {each.scope: self._files(each) or [self._default_file(each)] for each in layers}
        ordered = dict.fromkeys(path for _, path in settings_files(self.environment, [layer.directory]))
        in_force = [path for path in ordered if path in files["user"] + files["project"]]
        return permission.write(new, files[layer.scope][-1], in_force, rules[0].earlier)

    def _add_memory(self, layer: Layer, item: Memory, folder: Path, notes: list[str]) -> list[Edit]:
        edits = memory.write(item.text, folder, layer, self.environment)
        # The name is relative, so in the user's settings it means each project's own file. No shared file changes.
        name = edits[0].path.relative_to(layer.directory).as_posix()
        return [*edits, Edit(self._default_file(Layer("user", layer.directory)), Member(("instructions",), name), name)]

    def _add_server(self, layer: Layer, server: Server, folder: Path, notes: list[str]) -> list[Edit]:
        held = self._entries(layer, "mcp").get(server.name)
        path = held[0] if held else self._default_file(layer)
        table = documents.load(path, "mcp")
        is_nested = mcp.is_nested(table) and server.name not in table
        keys = ("mcp", "servers", server.name) if is_nested else ("mcp", server.name)
        edit = Edit(path, Entry(keys), mcp.entry(server, is_nested))
        return [edit, *self._add_rules([*permissions.of_server(server)], layer, notes)]

    def _markdown(self, layer: Layer, noun: str) -> Iterator[tuple[str, Path]]:
        for folder in reversed(self._folders(layer)):
            for name in (f"{noun}s", noun):
                yield from markdown.files(folder / name, ".md")

    def _agents(self, layer: Layer) -> Iterator[Agent]:
        def fill(agent: Agent, fields: Json, body: str) -> None:
            # Settings may limit an agent that a file defines.
            settings, name = self._settings(layer), frontmatter.text(fields, "name") or agent.name
            overrides = merge(*(documents.table(settings, [key, name], agent.path) for key in ("agent", "agents")))
            if overrides.keys() & {"description", "model"}:
                agent.origins = self._defining(layer, name, "agent", "agents")
            agents.fill(agent, merge(overrides, fields), body)

        for name, path in self._markdown(layer, "agent"):
            yield markdown.load(Agent(name=name, path=path), fill)
        for name, (path, entry) in self._entries(layer, "agent", "agents").items():
            if isinstance(entry, dict) and (prompt := entry.get("prompt", entry.get("system"))):
                origins = self._defining(layer, name, "agent", "agents")
                yield agents.from_settings(Agent(name=name, path=path, origins=origins), entry, prompt)
        for path in (folder / name for folder in self._folders(layer) for name in _PLUGIN_FILES):
            for name, entry in documents.load(path, "agents").items():
                if isinstance(entry, dict) and name.lower() not in self.built_in_agents:
                    known = stubs.stub(name, path, models=documents.strings(entry.get("model")))
                    yield agents.from_settings(known, entry, entry.get("prompt") or known.prompt)

    def _command(self, name: str, path: Path) -> Command:
        return markdown.load(Command(name=name, path=path), _fill_command)

    def _commands(self, layer: Layer) -> Iterator[Command]:
        for name, path in self._markdown(layer, "command"):
            yield self._command(name, path)
        for name, (path, entry) in self._entries(layer, "command", "commands").items():
            if isinstance(entry, dict) and (body := frontmatter.text(entry, "template")):
                command = Command(name=name, path=path, origins=self._defining(layer, name, "command", "commands"))
                with problems.recorded_on(command):
                    command.variables = dict.fromkeys(re.findall(r"\{env:[^}]+\}", body), "other")
                    body = agents.with_files(command, body)
                    _fill_command(command, {key: value for key, value in entry.items() if key != "template"}, body)
                yield command

    def _main_file(self, layer: Layer) -> Path:
        """Where there is no AGENTS.md, 1.x loads CLAUDE.md. 2.x does not."""
        from h2go_opencode.store import OpenCodeStore

        is_user = layer.scope == "user"
        own = (self._folders(layer)[0] if is_user else layer.directory) / "AGENTS.md"
        other = (self.environment.home / ".claude" if is_user else layer.directory) / "CLAUDE.md"
        falls_back = not own.is_file() and other.is_file() and self._borrows("PROMPT")
        return other if falls_back and OpenCodeStore(self.environment).version == 1 else own

    def _borrows(self, what: str) -> bool:
        """Whether it may load Claude Code's files."""
        switches = ("DISABLE_CLAUDE_CODE", f"DISABLE_CLAUDE_CODE_{what}")
        return not any(self.environment.own(name).lower() in ("1", "true") for name in switches)

    def _instructions(self, layer: Layer) -> Iterator[Instructions]:
        yield from instructions.read(self._main_file(layer))
        base = self._folders(layer)[0] if layer.scope == "user" else layer.directory
        for settings in self._files(layer):
            for pattern in documents.strings(documents.load(settings).get("instructions")):
                for name in sorted(glob(pattern, root_dir=base, recursive=True)):
                    # A project's settings must not bring the user's other files into the project.
                    if files.inside(base, name) or (layer.scope == "user" and (base / name).is_file()):
                        for item in instructions.read(base / name, Path(name).stem):
                            item.is_main = False
                            yield item

    def _add_text(self, layer: Layer, item: Instructions, folder: Path, notes: list[str]) -> list[Edit]:
        main = self._main_file(layer)
        if item.is_main and main.name == "AGENTS.md":
            return instructions.append(item, main, notes)
        # A file that the settings name: a new AGENTS.md could stop it from loading CLAUDE.md.
        path = folder / "rules" / f"{instructions.rule_name(item)}.md"
        listed = (path if layer.scope == "user" else path.relative_to(layer.directory)).as_posix()
        member = Edit(self._default_file(layer), Member(("instructions",), listed), listed)
        return [text_file(path, instructions.scoped_text(item, notes) + "\n"), member]


def _refuse_hook(hook: Hook, folder: Path, notes: list[str]) -> list[Edit]:
    raise Unsupported("the target has no hooks that run a command")


def _add_skill(layer: Layer, skill: Skill, folder: Path, notes: list[str]) -> list[Edit]:
    if skill.is_manual and (command := skills.to_command(skill, notes)):
        return _add_command(command, folder.with_name("commands"), notes)
    return skills.write(skill, folder, notes, layer)


def _fill_skill(skill: Skill, fields: Json, body: str) -> None:
    skill.attaches = "always"
    found = frontmatter.strict(documents.read_text(skill.path), ".*:")
    if not (found and frontmatter.text(found, "name") and frontmatter.text(found, "description")):
        flaw = "it offers no skill without a name and a description in valid front matter"
        skill.passed_over(frontmatter.refusal(documents.read_text(skill.path), flaw))


def _fill_command(command: Command, fields: Json, body: str) -> None:
    markdown.fill_command(command, fields, body, 1, re.escape(_DOLLAR))
    command.shell, command.attaches, command.takes_rest = "runs", "always", True
    if fields.get("agent") not in (None, "build", "general"):
        command.gains.append(f"it could use more tools than the agent {fields['agent']}, as which it runs")


def _add_command(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    prompt = prompts.spell(command, 1, lambda text: _DOLLAR + text[1:])
    runs, meant = (re.findall(prompts.SHELL, text) for text in (prompt, command.prompt))
    if [run for run in runs if run != _DOLLAR[1:]] != [run for run in meant if run != _DOLLAR[1:]]:
        raise Unsupported("it has a plain dollar sign within a !`command`, which would be taken for an argument")
    if command.literals:
        notes.append(f"a plain dollar sign is written {_DOLLAR}, or it would be taken for an argument")
    if (last := prompts.last_word(command)) and not command.takes_rest:
        notes.append(f"in the target its last argument, ${last}, also takes all further words")
    if "```!" in prompt:
        notes.append("the target does not run its ```! blocks; the model sees them as text")
    text = frontmatter.dump({"description": command.description}, prompts.without_variables(command, prompt, notes))
    return [text_file(markdown.command_path(folder, command), text)]
