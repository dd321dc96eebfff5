"""Cline's MCP servers, agents, workflows, skills and rules."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from h2go_cline import paths
from h2go_core import files
from h2go_core.config.edits import Edit, Entry, text_file
from h2go_core.config.kinds import instructions, markdown, prompts, servers, skills
from h2go_core.config.kinds.abilities import Toolbox
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import (
    EVERYTHING,
    Agent,
    Command,
    Instructions,
    Item,
    Layer,
    Server,
    Setting,
    Skill,
    Unsupported,
    Variable,
    slug,
)
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.harness.settings import table
from h2go_core.model import Json

TOOLBOX = Toolbox(
    {
        "read_files": ("read",),
        "search_codebase": ("search",),
        "editor": ("edit",),
        "apply_patch": ("edit",),
        "run_commands": ("shell",),
        "fetch_web_content": ("fetch",),
        "skills": ("skill",),
    },
    {
        "read_file": ("read",),
        "search_files": ("search",),
        "use_skill": ("skill",),
        **dict.fromkeys(("apply_diff", "replace_in_file", "write_to_file"), ("edit",)),
        **dict.fromkeys(("bash", "execute_command"), ("shell",)),
    },
)
_VARIABLES = servers.Syntax(rf"\$\{{env:(?P<name>{servers.NAME})\}}", "${env:%s}")
"""Only the extension fills these in."""
_TEXTS = (".md", ".markdown", ".txt")
_TRANSPORTS = {"streamableHttp": "http"}


class ClineConfig(TableConfig):
    kinds = ("server", "agent", "command", "skill", "instructions", "setting")

    def locations(self, layer: Layer) -> Iterator[Location]:
        is_user, home = layer.scope == "user", self.environment.home
        base = home if is_user else layer.directory
        own, older = (paths.home(self.environment), home / "Documents/Cline") if is_user else (base / ".cline", None)
        yield Location("server", paths.servers(self.environment), _servers, _add_server, only="user")
        yield Location("agent", own / "agents", _agents, _add_agent)
        yield Location("command", own / "workflows", _workflows, _add_workflow)
        yield Location("command", older / "Workflows" if older else base / ".clinerules/workflows", _workflows)
        yield Location("skill", own / "skills", _skills, partial(skills.write_inert, layer=layer))
        yield Location("skill", base / ".agents/skills", _skills)
        for name in (".clinerules", ".claude"):
            yield Location("skill", base / name / "skills", _skills, only="project")
        yield Location("instructions", own / "rules", _rules, _add_rule)
        yield Location("instructions", older / "Rules" if older else base / ".clinerules", _rules)
        yield Location("instructions", home / "Cline/Rules", _rules, only="user")
        yield Location("instructions", base / (".agents/AGENTS.md" if is_user else "AGENTS.md"), instructions.read)
        # These are not translated, so they are named as staying behind.
        for folder in (own / "hooks", own / "plugins", older / "Hooks" if older else base / ".clinerules/hooks"):
            yield Location("setting", folder, _scripts)
        yield Location("setting", paths.data(self.environment) / "settings/global-settings.json", _limits, only="user")

    def write(self, item: Item, layer: Layer, notes: list[str]) -> list[Edit]:
        if isinstance(item, Server) and layer.scope != "user":
            raise Unsupported("Cline has servers only for all projects; copy it with --to-scope user")
        if isinstance(item, Skill) and item.is_manual and (command := skills.to_command(item, notes)):
            item = command
        return super().write(item, layer, notes)

    def gains(self, item: Item, path: Path, layer: Layer) -> Iterator[str]:
        folders = (row.path for row in self.locations(layer) if row.kind == "skill" and row.only in (None, layer.scope))
        if getattr(item, "is_manual", False) and path.name == "SKILL.md" and any(map(path.is_relative_to, folders)):
            yield "it could be started by the model in Cline, where its source lets only you start it"

    def server_settings(self, seconds: int) -> dict[str, object]:
        return {"timeout": seconds}


def _servers(path: Path) -> Iterator[Server]:
    """An entry is flat, or has most of it under `transport`. A URL without a type means SSE."""
    for name, entry in documents.load(path, "mcpServers").items():
        flat: Any = entry
        if isinstance(entry, dict):
            flat = {key: value for key, value in entry.items() if key != "transport"}
            flat |= entry["transport"] if isinstance(entry.get("transport"), dict) else {}
            kind = str(flat.get("type") or flat.pop("transportType", "") or ("stdio" if "command" in flat else "sse"))
            flat["type"] = _TRANSPORTS.get(kind, kind)
        server = servers.read(name, flat, path, _VARIABLES.parse, ("metadata",))
        inherited = documents.strings(table(flat, "metadata").get("inheritedVariables"))
        server.env = {key: (Variable(key),) for key in inherited} | server.env
        yield server


def _add_server(server: Server, path: Path, notes: list[str]) -> list[Edit]:
    """One entry that Cline refuses would cost all its servers."""
    servers.require(server, all_tools=True)
    inherited = [key for key, value in server.env.items() if value in ((Variable(key),), (Variable(key, ""),))]
    entry = servers.entry(server, _VARIABLES)
    for key in inherited:  # A server gets all of Cline's own environment. The names are kept for a later copy.
        del entry["env"][key]
    entry["metadata"] = inherited and {"inheritedVariables": inherited}
    if "${env:" in str(entry):
        raise Unsupported("it refers to a variable, which Cline's command line would not fill in")
    if server.transport != "stdio" and not re.fullmatch(r"https?://[^\s/?#]+\S*", entry["url"]):
        raise Unsupported("its URL is not one that Cline takes")
    entry["type"] = "streamableHttp" if server.transport == "http" else server.transport
    entry = {key: value for key, value in entry.items() if value} | ({} if server.enabled else {"disabled": True})
    return [Edit(path, Entry(("mcpServers", server.name)), entry)]


def _agents(folder: Path) -> Iterator[Agent]:
    def check(agent: Agent, fields: Json) -> None:
        agent.model = "/".join(frontmatter.text(fields, key) for key in ("providerId", "modelId") if key in fields)
        if not (frontmatter.text(fields, "name") and agent.description and agent.prompt.strip()):
            agent.passed_over("it loads no agent without a name, a description and a prompt")
        _check(agent, fields)

    found = (agent for suffix in (".yml", ".yaml") for agent in markdown.agents(folder, TOOLBOX, suffix, check))
    return (agent for agent in found if agent.path.parent == folder)


def _add_agent(agent: Agent, folder: Path, notes: list[str]) -> list[Edit]:
    fields: Json = {"name": slug(agent.name), "description": agent.summary}
    if agent.abilities != EVERYTHING:  # A subagent gets no MCP tools at all.
        fields["tools"] = [name for name in TOOLBOX.allowed(agent, notes) if name in TOOLBOX.tools]
    agent.note_model(notes)
    prompt = agent.prompt if agent.prompt.strip() else agent.summary
    return [text_file(folder / f"{slug(agent.name)}.yml", frontmatter.dump(fields, prompt))]


def _workflows(folder: Path) -> Iterator[Command]:
    def fill(command: Command, fields: Json, body: str) -> None:
        markdown.fill_command(command, fields, body)
        _check(command, fields)

    return (markdown.load(Command(name=path.stem, path=path), fill) for path in _texts(folder))


def _add_workflow(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    body = prompts.without_variables(command, prompts.as_text(command, notes), notes)
    text = frontmatter.dump({"description": command.description}, body)
    return [text_file(folder / f"{slug(command.name)}.md", text)]


def _skills(folder: Path) -> Iterator[Skill]:
    def fill(skill: Skill, fields: Json, body: str) -> None:
        skill.passed_over("" if body.strip() else "it loads no skill without a prompt")
        _check(skill, fields)

    return skills.read(folder, fill=fill)


def _rules(place: Path) -> Iterator[Instructions]:
    """`.clinerules` may be one file. The extension sends a rule with `paths` only for those files."""
    if os.path.isfile(place):
        yield from instructions.read(place)
    for suffix in _TEXTS:
        for rule in instructions.rules(place, suffix, "paths"):
            if rule.path.parent == place:
                yield rule if rule.problem else markdown.load(instructions.unscoped(rule), lambda r, f, _: _check(r, f))


def _add_rule(item: Instructions, folder: Path, notes: list[str]) -> list[Edit]:
    """Cline's command line sends every rule always."""
    text = frontmatter.dump({}, instructions.scoped_text(item, notes) + "\n")
    return [text_file(folder / f"{instructions.rule_name(item)}.md", text)]


def _check(item: Item, fields: Json) -> None:
    text = documents.read_text(item.path)
    if text.startswith("---\n") and fields and frontmatter.strict(text) is None:
        item.passed_over("it loads no file whose front matter is not valid YAML")
    if frontmatter.is_true(fields, "disabled") or fields.get("enabled") is False:
        item.switch_off("its front matter")


def _texts(folder: Path) -> list[Path]:
    return [path for suffix in _TEXTS for name, path in markdown.files(folder, suffix) if "/" not in name]


def _scripts(folder: Path) -> Iterator[Setting]:
    names = sorted(entry.name for entry in files.entries(folder) if not entry.name.startswith("."))
    return (Setting(name=f"{folder.name.lower()}/{name}", path=folder / name) for name in names)


def _limits(path: Path) -> Iterator[Setting]:
    return iter([Setting(name="disabledTools", path=path)] if documents.load(path).get("disabledTools") else [])
