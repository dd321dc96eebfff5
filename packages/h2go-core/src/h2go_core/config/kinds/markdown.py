"""Items that are kept as Markdown files."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from h2go_core.config import problems
from h2go_core.config.kinds import prompts
from h2go_core.config.kinds.abilities import Toolbox
from h2go_core.config.model import Agent, Command, Item, left_out, slug, unlimited
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json

T = TypeVar("T", bound=Item)


def files(folder: Path, suffix: str) -> Iterator[tuple[str, Path]]:
    """Each file below a folder, with its relative name less the suffix. Linked folders are entered once.

    A folder that cannot be read comes last, as a file would, so that loading it is an error.
    """
    seen, errors = set(), list[OSError]()
    for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for path in (Path(parent, name) for name in sorted(names) if name.endswith(suffix) and name[0] != "."):
            yield path.relative_to(folder).as_posix().removesuffix(suffix), path
    for path in (Path(error.filename) for error in errors if isinstance(error, PermissionError)):
        yield path.name, path


def load(item: T, fill: Callable[[T, Json, str], None]) -> T:
    """Fill an item from the fields and body of its file."""
    with problems.recorded_on(item):
        documents.require(item.path)
        fill(item, *frontmatter.parse(documents.read_text(item.path), item.path))
    return item


def agents(
    folder: Path, toolbox: Toolbox, suffix: str = ".md", check: Callable[[Agent, Json], None] | None = None
) -> Iterator[Agent]:
    """Those whose front matter has `name`, `description`, `model` and lists of tools. `check` looks for flaws."""

    def fill(agent: Agent, fields: Json, body: str) -> None:
        agent.name = frontmatter.text(fields, "name") or agent.name
        agent.description, agent.prompt = frontmatter.text(fields, "description"), body
        agent.model = frontmatter.text(fields, "model")
        if check:
            check(agent, fields)
        known = {"name", "description", "model", "tools", "disallowedTools", "agents"}
        known |= {"infer", "disable-model-invocation"} if agent.is_manual else set()
        agent.notes += left_out(fields, known)
        toolbox.read(agent, fields.get("tools"), fields.get("disallowedTools"))
        if fields.get("permissionMode") == "plan":
            agent.abilities -= {"edit", "shell", "task", "other"}
        if fields.get("agents") not in (None, "*", ["*"]):
            if fields["agents"] and "task" in agent.abilities:
                agent.gains.append("it could start any subagent, not only those that it lists")
            else:
                agent.abilities -= {"task"}
        for key in ("hooks", "isolation"):
            if fields.get(key):
                agent.gains.append(unlimited(key))

    for name, path in files(folder, suffix):
        if name.lower() != "readme":
            yield load(Agent(name=name.rpartition("/")[2].removesuffix(".agent"), path=path), fill)


def read_manual(agent: Agent, fields: Json) -> None:
    """For a harness that obeys these fields of an agent."""
    is_inferred = str(fields.get("infer")).lower() != "false"
    agent.is_manual = frontmatter.is_true(fields, "disable-model-invocation") or not is_inferred


def commands(folder: Path, fill: Callable[[Command, Json, str], None], suffix: str = ".md") -> Iterator[Command]:
    return (load(Command(name=name, path=path), fill) for name, path in files(folder, suffix))


def fill_command(command: Command, fields: Json, body: str, first: int | None = None, escape: str = "") -> None:
    """`first` and `escape` are as in `prompts.parse`."""
    command.description = frontmatter.text(fields, "description")
    command.hint = frontmatter.text(fields, "argument-hint")
    command.notes += left_out(fields, {"name", "description", "argument-hint", "disable-model-invocation"})
    prompts.parse(command, body, first, escape)


def command_path(folder: Path, command: Command) -> Path:
    """With a folder for each namespace."""
    return folder / ("/".join(map(slug, command.name.split("/"))) + ".md")
