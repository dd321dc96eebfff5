"""Skills: a folder with a SKILL.md, the same in every harness."""

import os
from collections.abc import Iterator
from pathlib import Path

from h2go_core import files
from h2go_core.config import documents, frontmatter, markdown
from h2go_core.config.edits import Edit, File, text_file
from h2go_core.config.model import Command, Skill, Unsupported, left_out, slug
from h2go_core.model import Json

MOST_FILES, MOST_BYTES = 1000, 20 * 2**20
_NOT_COPIED = (".git", "__pycache__", ".DS_Store")


def read(*folders: Path) -> Iterator[Skill]:
    for folder in folders:
        for name in sorted(entry.name for entry in files.entries(folder) if not entry.name.startswith(".")):
            if (path := folder / name / "SKILL.md").is_file():
                yield markdown.load(Skill(name=name, path=path), _fill)


def write(skill: Skill, folder: Path, notes: list[str], without: tuple[str, ...] = ()) -> list[Edit]:
    """Copy its files into a folder of skills, `without` the fields by which the target would grant it rights."""
    source, target = skill.path.parent, folder / slug(skill.name)
    edits, size = [text_file(target / "SKILL.md", _definition(skill, notes, without))], 0
    for parent, folders, names in os.walk(source):
        folders[:] = sorted(name for name in folders if name not in _NOT_COPIED)
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        for path in (Path(parent, name) for name in sorted(names + links) if name not in _NOT_COPIED):
            if path == skill.path:
                continue
            name = path.relative_to(source)
            if not files.inside(source, name):
                raise Unsupported(f"its {name} is a link to a folder, or to a file outside the skill")
            status = path.stat()
            size += status.st_size
            if len(edits) >= MOST_FILES or size > MOST_BYTES:
                raise Unsupported(f"it has over {MOST_FILES} files or {MOST_BYTES >> 20} MB")
            edits.append(Edit(target / name, File(), documents.read_bytes(path), bool(status.st_mode & 0o100), path))
    return edits


def from_command(command: Command, folder: Path, notes: list[str]) -> list[Edit]:
    """For a harness that has skills and no commands."""
    notes.append("it becomes a skill, since the target has no commands")
    markdown.note_placeholders(command, notes)
    name = slug(command.name)
    fields = {"name": name, "description": command.description or name, "disable-model-invocation": True}
    return [text_file(folder / name / "SKILL.md", frontmatter.dump(fields, command.prompt))]


def to_command(skill: Skill, notes: list[str]) -> Command:
    """For a harness in which the model may start any skill, and the user alone a command."""
    if {entry.name for entry in files.entries(skill.path.parent)} - {"SKILL.md", "agents", *_NOT_COPIED}:
        raise Unsupported("only the user may start it, and in the target the model could")
    notes.append("it becomes a command, so that only you can start it")
    return Command(name=skill.name, path=skill.path, description=skill.description, prompt=skill.prompt)


def _fill(skill: Skill, fields: Json, body: str) -> None:
    skill.description, skill.prompt = frontmatter.text(fields, "description"), body
    skill.is_manual = fields.get("disable-model-invocation") is True


def _definition(skill: Skill, notes: list[str], without: tuple[str, ...]) -> str:
    """SKILL.md as it is, unless a strict harness would misread it or lack a field."""
    import yaml

    text = documents.read_text(skill.path)
    fields, body = frontmatter.parse(text, skill.path)
    first_line = body.strip().partition("\n")[0].lstrip("# ")[:200]
    wanted = {"name": slug(skill.name)} | fields | {"description": skill.description or first_line or skill.name}
    if skill.is_manual:
        wanted["disable-model-invocation"] = True
    notes += left_out(fields, set(fields) - set(without))
    wanted = {key: value for key, value in wanted.items() if key not in without}
    try:
        if text.startswith("---") and next(yaml.safe_load_all(text[: len(text) - len(body)])) == wanted:
            return text
    except yaml.YAMLError:
        pass
    return frontmatter.dump(wanted, body)
