"""Pi's MCP servers, prompt templates, skills and instructions. It has no agents, permissions or hooks."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from h2go_core.config import projects
from h2go_core.config.edits import Edit, text_file
from h2go_core.config.kinds import instructions, markdown, prompts, skills
from h2go_core.config.kinds.settings import read as read_settings
from h2go_core.config.locations import Location, TableConfig
from h2go_core.config.model import Command, Instructions, Item, Layer, Prompted, Skill, Unsupported, slug
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.harness import settings
from h2go_core.model import Json
from h2go_pi import paths
from h2go_pi.config import mcp

_APPENDED = "APPEND_SYSTEM.md"
_PASSED = ("skills", "prompts", "defaultProvider", "defaultModel", "defaultThinkingLevel", "last*Version")
_DOLLAR = "${999:-$}"
"""Templates have no escape. This is the default of an argument that is never given."""
_OWN_FORMS = r"\{(?!999:-\$)(?:(?:\d+|ARGUMENTS|@):-[^}]*|@:\d+(?::\d+)?)\}"
"""After a dollar sign: defaults and slices, which other harnesses lack."""


class PiConfig(TableConfig):
    kinds = ("server", "command", "skill", "instructions", "setting")

    def locations(self, layer: Layer) -> Iterator[Location]:
        home, is_user = paths.home(self.environment), layer.scope == "user"
        own = home if is_user else layer.directory / paths.PROJECT
        read_skills = partial(_skills, own)
        yield Location("server", own / "mcp.json", partial(mcp.read, environment=self.environment), mcp.write)
        yield Location("command", own / "prompts", _commands, _add_command)
        yield Location("skill", own / "skills", read_skills, partial(skills.write_inert, layer=layer))
        for base in [self.environment.home] if is_user else projects.folders(layer.directory, self.environment):
            yield Location("skill", base / ".agents" / "skills", read_skills)
        yield Location("setting", own / paths.SETTINGS, partial(read_settings, passed=_PASSED))
        main = _main_file(home if is_user else layer.directory)
        # An AGENTS.md would hide a project's CLAUDE.md, and Claude Code would load what is added to that.
        is_borrowed = not is_user and main.name == "CLAUDE.md"
        yield Location("instructions", main, instructions.read, None if is_borrowed else instructions.append)
        yield Location("instructions", own / _APPENDED, instructions.read, self._append_to_system)

    def write(self, item: Item, layer: Layer, notes: list[str]) -> list[Edit]:
        if item.kind == "agent":
            raise Unsupported("Pi has no agents")
        edits = super().write(item, layer, notes)
        if edits[0].path.is_relative_to(layer.directory / paths.PROJECT) and layer.scope == "project":
            trust = settings.read(paths.home(self.environment) / "trust.json")
            answers = (trust.get(str(folder)) for folder in (layer.directory, *layer.directory.parents))
            if not next((answer for answer in answers if answer is not None), False):
                notes.append("Pi loads it once you have trusted this folder there")
        return edits

    def server_settings(self, seconds: int) -> dict[str, object]:
        return {"timeout": seconds}

    def _append_to_system(self, item: Instructions, path: Path, notes: list[str]) -> list[Edit]:
        if os.path.isfile(own := paths.home(self.environment) / _APPENDED) and not os.path.isfile(path):
            raise Unsupported(f"Pi would stop loading CLAUDE.md for an AGENTS.md, and {own} for a {_APPENDED}")
        return instructions.append(item, path, notes)


def _main_file(folder: Path) -> Path:
    return next(filter(os.path.isfile, (folder / name for name in paths.INSTRUCTIONS)), folder / "AGENTS.md")


def _skills(own: Path, folder: Path) -> Iterator[Prompted]:
    return _switched(skills.read(folder, nested=True, fill=_check_skill), own, folder)


def _check_skill(skill: Skill, fields: Json, body: str) -> None:
    if not frontmatter.text(frontmatter.strict(documents.read_text(skill.path)) or {}, "description"):
        skill.passed_over("it loads no skill without a description in valid front matter at the very start")


def _commands(folder: Path) -> Iterator[Prompted]:
    """Pi has no namespaces, so it passes over subfolders."""
    found = (command for command in markdown.commands(folder, _fill_command) if "/" not in command.name)
    return _switched(found, folder.parent, folder)


def _switched(items: Iterable[Prompted], own: Path, folder: Path) -> Iterator[Prompted]:
    """`pi config` disables an item by its path, in the setting that is named like the folder."""
    entries = documents.strings(settings.read(own / paths.SETTINGS).get(folder.name))
    patterns = [entry[1:].removeprefix("./") for entry in entries if entry.startswith(("-", "!"))]
    for item in items:
        places = (item.path, item.path.parent) if item.kind == "skill" else (item.path,)
        if any(fnmatch(at.as_posix(), f"*/{pattern.lstrip('/')}") for at in places for pattern in patterns):
            item.switch_off(folder.name)
        yield item


def _fill_command(command: Command, fields: Json, body: str) -> None:
    command.variables = dict.fromkeys(re.findall(rf"\${_OWN_FORMS}", body), "other")
    body = re.sub(rf"{re.escape(_DOLLAR)}(?=[@{{])", "$", body.replace("$@", "$ARGUMENTS"))
    markdown.fill_command(command, fields, body, 1, re.escape(_DOLLAR))
    if fields and frontmatter.strict(documents.read_text(command.path)) is None:
        command.passed_over("it loads no template whose front matter is not valid YAML")


def _add_command(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    prompts.note_shell(command, notes)
    body = prompts.spell_by_word(command, 1, lambda text: _DOLLAR + text[1:], notes)
    body = re.sub(rf"\$(?=@|{_OWN_FORMS})", _DOLLAR, prompts.without_variables(command, body, notes))
    fields = {"description": command.description, "argument-hint": command.hint}
    return [text_file(folder / f"{slug(command.name)}.md", frontmatter.dump(fields, body))]
