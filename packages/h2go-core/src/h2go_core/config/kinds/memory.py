"""A project's memory: an agent's notes to itself. A copy is instructions that git and other projects never see."""

from collections.abc import Iterator
from pathlib import Path

from h2go_core import files
from h2go_core.config import problems
from h2go_core.config.edits import Edit, text_file
from h2go_core.config.kinds import markdown
from h2go_core.config.model import Layer, Memory, Unsupported
from h2go_core.config.repository import Repository
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.environment import Environment

FOLDER = "h2go-memory"
"""Holds a copy, and a .gitignore that keeps the folder out of git."""
HEADING = "# What earlier sessions noted about this project"
SHARED_FILE = "the target would load it only from {}, which git would commit; have git ignore that, and copy again"
INDEX = "MEMORY.md"
MOST_CHARACTERS = 25_000
"""A copy is sent with every request. Notes beyond this are named by their paths."""


def read(folder: Path, problem: str = "") -> Iterator[Memory]:
    """A folder of Markdown notes as one item, with the index first."""
    paths = sorted((path for _, path in markdown.files(folder, ".md")), key=lambda path: path != folder / INDEX)
    if paths:
        memory = Memory(name="memory", path=paths[0], problem=problem)
        if not problem:
            with problems.recorded_on(memory):
                _fill(memory, folder, paths)
        if memory.text or memory.problem:
            yield memory


def copy_of(text: str, path: Path) -> Iterator[Memory]:
    """What h2go wrote earlier, if the text is that."""
    if HEADING in text:
        text = text[text.index(HEADING) :].strip()
        yield Memory(name="memory", path=path, text=text, problem="it is a copy that h2go made of another's memory")


def read_copy(parent: Path, name: str = "memory.md") -> Iterator[Memory]:
    path = parent / FOLDER / name
    return copy_of(documents.read_text(path), path)


def write(text: str, parent: Path, layer: Layer, environment: Environment, name: str = "memory.md") -> list[Edit]:
    """Put it in a folder of its own under `parent`."""
    path = parent / FOLDER / name
    require_private(path, layer, environment)
    return [text_file(path, text + "\n"), text_file(path.with_name(".gitignore"), "*\n")]


def require_private(path: Path, layer: Layer, environment: Environment) -> None:
    """Refuse a file that a line in .gitignore would not keep to this user and this project."""
    if layer.scope == "user":
        raise Unsupported("it belongs to this project, and at user scope every project would see it")
    if path.resolve() != layer.directory.resolve() / path.relative_to(layer.directory):
        raise Unsupported(f"{path} is reached by a link, so other projects may see it")
    if Repository(layer.directory, environment).tracks(path):
        raise Unsupported(f"it is private, and git tracks {path}")


def _fill(memory: Memory, folder: Path, paths: list[Path]) -> None:
    sections: list[str] = []
    named, room = [], MOST_CHARACTERS
    for path in paths:
        name = path.relative_to(folder)
        documents.require(path)
        if not files.inside(folder, name):
            memory.notes.append(f"{name} is left out: it is a link to a file outside the memory")
            continue
        text = frontmatter.parse(documents.read_text(path), path)[1].strip()
        if len(text) > room:
            named.append(f"- {path}")
        if text and (len(text) <= room or not sections):
            sections.append(f"## {name.as_posix()}\n\n{text[:room]}")
            room = max(0, room - len(sections[-1]))
    if named:
        memory.notes.append(f"it is long, so {len(named)} of its files are named by their paths, not given in full")
        sections.append("\n".join(["## Further notes, to read when needed\n", *named]))
    memory.text = "\n\n".join([HEADING, *sections]) if sections else ""
