"""Where Codex keeps its config, and its agents, skills and instructions."""

import os
import re
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from h2go_codex import paths, settings
from h2go_codex.config import hooks, mcp, memory, plugins, rules
from h2go_core.config import names, problems, projects
from h2go_core.config.edits import Edit, Entry, text_file
from h2go_core.config.kinds import abilities, instructions, markdown, permissions, prompts, skills
from h2go_core.config.kinds.memory import HEADING as MEMORY_HEADING
from h2go_core.config.kinds.settings import read as read_settings
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import (
    EVERYTHING,
    KINDS,
    READING,
    Agent,
    Command,
    Item,
    Layer,
    Server,
    Setting,
    Skill,
    Unsupported,
    left_out,
    slug,
    unlimited,
)
from h2go_core.config.syntax import documents, frontmatter, toml_edit
from h2go_core.files import git
from h2go_core.model import Json

GRACE_MS = 5001
"""Not a round number, so that `h2go setup --remove` takes no value of the user's for its own."""
_POLICY = Path("agents", "openai.yaml")
_ONLY_WHEN_ASKED = rb"""allow_implicit_invocation["']?\s*:\s*(?i:false)"""
_INSTRUCTION_LIMIT, _DEFAULT_LIMIT = "project_doc_max_bytes", 32 * 1024
_LIMITS = ("features", "tools", "permissions", "default_permissions", "sandbox_workspace_write", "hooks", "skills")
_PASSED = (
    *("mcp_servers", "agents", "skills", "hooks", "plugins", "marketplaces", "projects", _INSTRUCTION_LIMIT),
    *("model_*", "notice", "analytics", "feedback", "check_for_update_on_startup"),
)


class CodexConfig(TableConfig):
    kinds = KINDS
    built_in_agents = frozenset({"default", "worker", "explorer"})

    def locations(self, layer: Layer) -> Iterator[Location]:
        environment, folder = self.environment, self._folder(layer)
        config_file = paths.config_file(folder)
        read_skills = partial(skills.read, nested=True, fill=self._fill_skill)
        write_hook = partial(hooks.write, is_windows=environment.platform == "win32")
        write_memory = partial(memory.write, layer=layer, environment=environment)
        yield Location("server", config_file, lambda _: self._servers(layer), mcp.write)
        yield Location("agent", folder, self._agents, self._add_agent)
        # Not in the shared folder, where the harness that has the command would find it again.
        yield Location("command", folder / "skills", None, _add_command)
        yield Location("skill", self._shared_skills(layer), read_skills, partial(self._add_skill, layer))
        yield Location("skill", folder / "skills", read_skills)
        yield Location("instructions", self._main_file(layer), instructions.read, instructions.append)
        yield Location("permission", folder / "rules", rules.read, rules.write)
        yield Location(
            "permission", config_file, lambda _: chain(*map(permissions.of_server, self._own_servers(layer)))
        )
        yield Location("hook", folder, lambda at: hooks.read(at, layer.directory, self._settings()), write_hook)
        yield Location("plugin", folder, partial(plugins.read, home=paths.home(environment), project=layer.directory))
        yield Location("memory", folder, partial(memory.read, layer=layer), write_memory)
        yield Location("setting", config_file, _session_settings)

    def write(self, item: Item, layer: Layer, notes: list[str]) -> list[Edit]:
        needs_trust = item.kind in ("server", "agent", "permission", "hook", "memory")
        if needs_trust and layer.scope == "project" and not self._trusts(layer.directory):
            notes.append("Codex loads it once you have trusted this folder there")
        return super().write(item, layer, notes)

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        # Codex 0.177 runs every subagent in its parent's sandbox, whatever the agent's own file asks for.
        is_agent = path.is_relative_to(self._folder(layer) / "agents")
        if isinstance(item, Agent) and is_agent and (lacking := abilities.in_words(EVERYTHING - item.abilities)):
            yield f"it could {lacking}, since Codex gives every agent its parent's tools and sandbox"

    def make_room(self, path: Path, size: int, layer: Layer, notes: list[str]) -> list[Edit]:
        """Codex cuts a project's instructions off at one limit for all its files. The user's own have none."""
        if layer.scope == "user":
            return []
        above = [self._main_file(Layer("project", f)) for f in projects.folders(layer.directory, self.environment)[1:]]
        size += sum(len(documents.read_bytes(other) or b"") for other in above)
        config_file = paths.config_file(self._folder(layer))
        own = documents.load(config_file).get(_INSTRUCTION_LIMIT)
        limit = self._settings().get(_INSTRUCTION_LIMIT, _DEFAULT_LIMIT) if own is None else own
        if not isinstance(limit, int) or size <= limit:
            return []
        cut = f"Codex reads only the first {limit / 1024:,.0f} KiB of {path.name} ({_INSTRUCTION_LIMIT})"
        if own is not None or not limit:
            notes.append(f"{cut}, as your settings ask; raise that to {size:,} or more for it to read the rest")
            return []
        notes.append(f"{cut}, so that limit is raised; this holds once you have trusted this folder there")
        return [Edit(config_file, Entry((_INSTRUCTION_LIMIT,)), 2 ** (2 * size).bit_length())]

    def needed_variables(self) -> Iterator[str]:
        yield from ("CODEX_HOME", "CODEX_SQLITE_HOME", "OPENAI_API_KEY", "OPENAI_*")
        for provider in documents.objects([*self._settings("model_providers").values()]):
            yield from documents.strings(provider.get("env_key"))

    def withholds(self, variable: str) -> bool:
        return True

    def server_settings(self, seconds: int) -> dict[str, object]:
        return {"startup_timeout_sec": 60, "tool_timeout_sec": seconds}

    def wait_for_servers(self) -> list[Edit]:
        # Not `required` on the entry, which would stop Codex from starting once h2go is uninstalled.
        return [
            Edit(paths.config_file(paths.home(self.environment)), Entry(("mcp_optional_startup_grace_ms",)), GRACE_MS)
        ]

    def _folder(self, layer: Layer) -> Path:
        return paths.home(self.environment) if layer.scope == "user" else layer.directory / ".codex"

    def _own_servers(self, layer: Layer) -> list[Server]:
        path = paths.config_file(self._folder(layer))
        return [mcp.read(*pair, path) for pair in documents.load(path, "mcp_servers").items()]

    def _servers(self, layer: Layer) -> Iterator[Server]:
        """Codex merges the user's entry with the project's, so either may limit the other's tools."""
        other = Layer("project" if layer.scope == "user" else "user", layer.directory)
        for server in self._own_servers(layer):
            namesake = None
            with problems.recorded_on(server):
                namesake = next((each for each in self._own_servers(other) if each.name == server.name), None)
            yield permissions.with_limits_of(server, namesake) if namesake else server

    def _shared_skills(self, layer: Layer) -> Path:
        return (self.environment.home if layer.scope == "user" else layer.directory) / ".agents" / "skills"

    def _main_file(self, layer: Layer) -> Path:
        folder = paths.home(self.environment) if layer.scope == "user" else layer.directory
        override = folder / "AGENTS.override.md"
        return override if os.path.isfile(override) else folder / "AGENTS.md"

    def _settings(self, *keys: str) -> Json:
        return documents.load(paths.config_file(paths.home(self.environment)), *keys)

    def _trusts(self, directory: Path) -> bool:
        folders = (directory, git.root(directory))
        return any(self._settings("projects", str(folder)).get("trust_level") == "trusted" for folder in folders)

    @cached_property
    def _provider(self) -> str:
        return settings.load(paths.home(self.environment), self.environment).provider

    def _fill_skill(self, skill: Skill, fields: Json, body: str) -> None:
        """Only the user's settings switch a skill off, by its name or its file. The last entry wins."""
        _fill_skill(skill, fields, body)
        name, home = frontmatter.text(fields, "name") or skill.name, paths.home(self.environment)
        states = [
            entry.get("enabled")
            for entry in documents.objects(self._settings("skills").get("config"))
            if entry.get("name") == name
            or (home / os.path.expanduser(frontmatter.text(entry, "path"))).resolve() == skill.path.resolve()
        ]
        if states[-1:] == [False]:
            skill.switch_off("skills.config")

    def _add_skill(self, layer: Layer, skill: Skill, shared: Path, notes: list[str]) -> list[Edit]:
        # Other harnesses load the shared folder too, and would run its !`commands` or let a model start it.
        is_plain = not (skill.is_manual or any(map(prompts.commands, skills.texts(skill))))
        edits = skills.write_inert(skill, shared if is_plain else self._folder(layer) / "skills", notes, layer)
        return _only_when_asked(edits) if skill.is_manual else edits

    def _agents(self, folder: Path) -> Iterator[Agent]:
        declared = {
            (folder / role["config_file"]).resolve(): {"name": name} | role
            for name, role in documents.load(paths.config_file(folder), "agents").items()
            if isinstance(role, dict) and isinstance(role.get("config_file"), str)
        }
        found = [path for _, path in markdown.files(folder / "agents", ".toml") if path.resolve() not in declared]
        for path in (*filter(Path.is_file, declared), *found):
            agent = Agent(name=path.stem, path=path, origins=[paths.config_file(folder)] if path in declared else [])
            with problems.recorded_on(agent):
                documents.require(path)
                self._fill_agent(agent, declared.get(path, {}) | documents.load(path))
            yield agent

    def _fill_agent(self, agent: Agent, fields: Json) -> None:
        agent.name = frontmatter.text(fields, "name") or agent.name
        agent.description = frontmatter.text(fields, "description")
        agent.prompt = frontmatter.text(fields, "developer_instructions")
        if model := frontmatter.text(fields, "model"):
            agent.model = f"{fields.get('model_provider') or self._provider}/{model}"
        known = {"name", "description", "developer_instructions", "model", "sandbox_mode", "web_search", "config_file"}
        agent.notes += left_out(fields, known)
        if fields.get("sandbox_mode") == "read-only":
            agent.abilities = READING
            agent.notes.append("it gets tools to read and search in place of a read-only shell")
        elif fields.get("sandbox_mode") == "workspace-write":
            agent.notes.append("the target's own permissions take the place of its workspace-write sandbox")
        if fields.get("web_search") == "disabled":
            agent.abilities -= {"web_search"}
        entries = documents.table(fields, ["mcp_servers"], agent.path).items()
        servers = [mcp.read(name, entry, agent.path) for name, entry in entries]
        if any(not s.enabled or s.blocked_tools or s.only_tools is not None for s in servers):
            agent.gains.append(unlimited("mcp_servers"))
        agent.gains += [unlimited(key) for key in _LIMITS if fields.get(key)]

    def _add_agent(self, agent: Agent, folder: Path, notes: list[str]) -> list[Edit]:
        """An agent here has no list of tools, and a key that Codex does not know drops the agent."""
        fields = {"name": slug(agent.name), "description": agent.summary}
        if agent.model.startswith(f"{self._provider}/"):
            fields["model"] = agent.model.partition("/")[2]
        else:
            agent.note_model(notes)
        if "edit" not in agent.abilities and agent.abilities & {"read", "shell"}:
            fields["sandbox_mode"] = "read-only"
        fields["developer_instructions"] = agent.prompt if agent.prompt.strip() else agent.summary
        return [text_file(folder / "agents" / f"{slug(agent.name)}.toml", toml_edit.dumps(fields))]


def _session_settings(path: Path) -> Iterator[Setting]:
    is_memory = str(documents.load(path).get("developer_instructions")).startswith(MEMORY_HEADING)
    return read_settings(path, (*_PASSED, "developer_instructions") if is_memory else _PASSED)


def _add_command(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    return _only_when_asked(skills.from_command(command, folder, notes))


def _fill_skill(skill: Skill, fields: Json, body: str) -> None:
    skill.is_manual |= bool(re.search(_ONLY_WHEN_ASKED, documents.read_bytes(skill.path.parent / _POLICY) or b""))
    # It forgives any value of one line, but no byte-order mark.
    found = frontmatter.strict(documents.decode(documents.read_bytes(skill.path), skill.path).replace("\r", ""), ".")
    if not (found and frontmatter.text(found, "description")):
        flaw = "it loads no skill without a description in valid front matter at the very start"
        skill.passed_over(frontmatter.refusal(documents.read_text(skill.path), flaw))
    elif len(frontmatter.text(found, "name") or skill.name) > names.LONGEST_SKILL:
        skill.passed_over(f"it loads no skill whose name has over {names.LONGEST_SKILL} characters")


def _only_when_asked(edits: list[Edit]) -> list[Edit]:
    """Codex takes this from a file beside SKILL.md, which the skill may have for other settings."""
    import yaml

    path = edits[0].path.parent / _POLICY
    own = next((edit for edit in edits if edit.path == path), None)
    if own and re.search(_ONLY_WHEN_ASKED, own.value):
        return edits
    try:
        fields = (own and yaml.safe_load(own.value)) or {}
        fields["policy"] = (fields.get("policy") or {}) | {"allow_implicit_invocation": False}
    except (yaml.YAMLError, ValueError, TypeError, AttributeError):
        raise Unsupported(f"only the user may start it, and its {_POLICY} is too malformed to say so") from None
    return [*(edit for edit in edits if edit is not own), text_file(path, yaml.safe_dump(fields, sort_keys=False))]
