"""Codex keeps one memory for all projects, and has no private file of instructions that leaves AGENTS.md in force.

So a project's memory goes into `developer_instructions` in the project's config.toml, if git can ignore that file.
"""

from collections.abc import Iterator
from pathlib import Path

from h2go_codex import paths
from h2go_core.config.edits import Edit, Entry, Line
from h2go_core.config.kinds import memory
from h2go_core.config.model import Layer, Memory, Unsupported
from h2go_core.config.repository import Repository
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment
from h2go_core.files import git

_KEY = "developer_instructions"


def read(folder: Path, layer: Layer) -> Iterator[Memory]:
    if layer.scope == "user":
        return memory.read(folder / "memories", "it mixes the notes of all projects")
    path = paths.config_file(folder)
    return memory.copy_of(str(documents.load(path).get(_KEY, "")), path)


def write(item: Memory, folder: Path, notes: list[str], layer: Layer, environment: Environment) -> list[Edit]:
    path, user = paths.config_file(folder), paths.config_file(paths.home(environment))
    memory.require_private(path, layer, environment)
    for other in (path, user):
        if not str(documents.load(other).get(_KEY) or memory.HEADING).startswith(memory.HEADING):
            raise Unsupported(f"it would take the place of the {_KEY} in {other}")
    edit, ignore = Edit(path, Entry((_KEY,)), item.text), folder / ".gitignore"
    if not Repository(layer.directory, environment).committable([path]):
        return [edit]
    # If git would commit the file although the line is there, another rule overrules that line.
    has_line = Line(f"/{path.name}").get(documents.read_bytes(ignore), ignore)
    is_overruled = has_line and git.root(layer.directory)
    if is_overruled or (path.exists() and _KEY not in documents.load(path)):
        raise Unsupported(memory.SHARED_FILE.format(path))
    notes.append(f"git will ignore {path.name}, with all that is put in it later")
    lines = [f"/{path.name}"] if ignore.exists() else [f"/{path.name}", "/.gitignore"]
    return [edit, *(Edit(ignore, Line(line), line) for line in lines)]
