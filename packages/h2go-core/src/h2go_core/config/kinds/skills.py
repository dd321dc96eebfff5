"""Skills: a folder with a SKILL.md, the same in every harness."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from h2go_core import files
from h2go_core.config import names
from h2go_core.config.edits import Edit, File, text_file
from h2go_core.config.kinds import markdown, prompts
from h2go_core.config.model import Command, Layer, Skill, Unreadable, Unsupported, left_out
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.errors import FormatError
from h2go_core.model import Json

MOST_FILES, MOST_BYTES = 1000, 20 * 2**20
LONGEST_DESCRIPTION = 1024
GRANTS = ("allowed-tools", "allowed_tools", "allowedTools", "hooks")
"""The fields by which a harness would approve or run something for a skill."""
_SWITCHES = ("disable-model-invocation", "user-invocable")
_NOT_COPIED = (".git", "__pycache__", ".DS_Store")


def read(folder: Path, nested: bool = False, fill: Callable[[Skill, Json, str], None] | None = None) -> Iterator[Skill]:
    """`nested` is for a harness that looks in deeper folders too. `fill` adds what only that harness knows."""

    def filled(skill: Skill, fields: Json, body: str) -> None:
        skill.description, skill.prompt = frontmatter.text(fields, "description"), body
        skill.is_manual = frontmatter.is_true(fields, "disable-model-invocation")
        if fill:
            fill(skill, fields, body)

    found = list(_definitions(folder, nested, set()))
    homes = [path.parent if path.name == "SKILL.md" else path for path in found]
    own_names = [home.name for home in homes]
    for path, home in zip(found, homes, strict=True):
        name = home.name if own_names.count(home.name) == 1 else "-".join(home.relative_to(folder).parts)
        yield markdown.load(Skill(name=name, path=path), filled)


def write(skill: Skill, folder: Path, notes: list[str], layer: Layer | None = None) -> list[Edit]:
    """Copy its files into a folder of skills. With a `layer`, the source's own variables are filled in."""
    source, target = skill.path.parent, folder / _name(skill.name, notes)
    try:
        text = _definition(skill, target.name, notes)
        if layer:
            is_inside = layer.scope != "user" and target.is_relative_to(layer.directory)
            shown = target.relative_to(layer.directory) if is_inside else target
            text = prompts.without_variables(skill, text, notes, shown.as_posix())
        edits, size = [text_file(target / "SKILL.md", text)], 0
        for path in _further_files(skill):
            name = path.relative_to(source)
            status = path.stat()
            if not files.inside(source, name):
                raise Unsupported(f"its {name} is a link to a folder, or to a file outside the skill")
            size += status.st_size
            if len(edits) >= MOST_FILES or size > MOST_BYTES:
                raise Unsupported(f"it has over {MOST_FILES} files or {MOST_BYTES >> 20} MB")
            edits.append(Edit(target / name, File(), path.read_bytes(), bool(status.st_mode & 0o100), path))
    except OSError as error:
        raise Unreadable(f"Cannot read {error.filename}: {error.strerror}.") from error
    except FormatError as error:
        raise Unreadable(str(error)) from error
    return edits


def write_inert(skill: Skill, folder: Path, notes: list[str], layer: Layer) -> list[Edit]:
    """For a harness that neither runs a skill's !`commands` nor fills in its variables."""
    prompts.note_shell(skill, notes)
    return write(skill, folder, notes, layer)


def texts(skill: Skill) -> list[str]:
    """Its prompt, and those of the skills within its folder, which a harness may load along with it."""
    inner = [path for path in skill.path.parent.glob("*/**/SKILL.md") if os.access(path, os.R_OK) and path.is_file()]
    return [skill.prompt, *(path.read_text("utf-8", "replace") for path in inner)]


def from_command(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    """For a harness that has skills and no commands."""
    notes.append("it becomes a skill, since the target has no commands")
    name = _name(command.name, notes)
    body = prompts.without_variables(command, prompts.as_text(command, notes), notes)
    description, body = _fitted(command.description or name, body, notes)
    fields = {"name": name, "description": description, "disable-model-invocation": True}
    return [text_file(folder / name / "SKILL.md", frontmatter.dump(fields, body))]


def to_command(skill: Skill, notes: list[str]) -> Command | None:
    """For a harness in which the model may start any skill, and the user alone a command. None if it has files."""
    if set(os.listdir(skill.path.parent)) - {"SKILL.md", "agents", *_NOT_COPIED}:
        return None
    notes.append("it becomes a command, so that only you can start it")
    command = Command(name=skill.name, path=skill.path, description=skill.description, variables=skill.variables)
    prompts.parse(command, skill.prompt, None if skill.shell == "text" else 0, r"\\\$")
    return command


def _definitions(folder: Path, nested: bool, seen: set[str]) -> Iterator[Path]:
    """Each SKILL.md, and each folder that cannot be read and so may hide one."""
    try:
        children = sorted(name for name in os.listdir(folder) if name[0] != "." and name != "node_modules")
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError:
        yield folder
        return
    for child in (folder / name for name in children if os.path.isdir(folder / name)):
        if os.path.lexists(child / "SKILL.md") or not os.access(child, os.X_OK):
            yield child / "SKILL.md"
        elif nested and (real := os.path.realpath(child)) not in seen:
            seen.add(real)
            yield from _definitions(child, nested, seen)


def _further_files(skill: Skill) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, others in os.walk(skill.path.parent, onerror=fail):
        folders[:] = sorted(name for name in folders if name not in _NOT_COPIED)
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        paths = (Path(parent, name) for name in sorted(others + links) if name not in _NOT_COPIED)
        yield from (path for path in paths if path != skill.path)


def _name(name: str, notes: list[str]) -> str:
    valid = names.skill_name(name)
    if valid != name.replace("/", "-"):
        notes.append(f"it is named {valid} there: a skill's name has at most {names.LONGEST_SKILL} plain characters")
    return valid


def _fitted(description: str, body: str, notes: list[str]) -> tuple[str, str]:
    if len(description) <= LONGEST_DESCRIPTION:
        return description, body
    notes.append(f"its description is cut to {LONGEST_DESCRIPTION:,} characters; the whole of it opens the prompt")
    return description[: LONGEST_DESCRIPTION - 1] + "…", f"{description}\n\n{body}"


def _definition(skill: Skill, name: str, notes: list[str]) -> str:
    """SKILL.md as it is, unless a strict harness would refuse or misread it."""
    text = documents.read_text(skill.path)
    fields, body = frontmatter.parse(text, skill.path)
    if skill.prompt:  # It may have quotes around an `@path`, or paths in place of a plugin's variables.
        text, body = text.removesuffix(body) + skill.prompt, skill.prompt
    notes += left_out(fields, set(fields) - set(GRANTS))
    first_line = next((line.strip("#- ") for line in body.split("\n") if line.strip("#- ")), name)[:200]
    description, body = _fitted(skill.description if skill.description.strip() else first_line, body, notes)
    wanted = {"name": name} | fields | {"name": name, "description": description}
    wanted |= {key: frontmatter.is_true(fields, key) for key in _SWITCHES if key in fields}
    if skill.is_manual:
        wanted["disable-model-invocation"] = True
    wanted = {key: value for key, value in wanted.items() if key not in GRANTS}
    is_sound = frontmatter.strict(text) == wanted and text[: len(text) - len(body)].count("---") == 2
    return text if is_sound else frontmatter.dump(wanted, body)
