"""Agents, commands and instructions that are kept as Markdown files."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from h2go_core.config import documents, edits, frontmatter
from h2go_core.config.abilities import Toolbox
from h2go_core.config.edits import Block, Edit
from h2go_core.config.model import Agent, Command, Instructions, Item, Unsupported, left_out, slug
from h2go_core.errors import FormatError
from h2go_core.model import Json

T = TypeVar("T", bound=Item)


def files(folder: Path, suffix: str) -> Iterator[tuple[str, Path]]:
    """Each file below a folder, with its relative name less the suffix. Linked folders are entered once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for path in (Path(parent, name) for name in sorted(names) if name.endswith(suffix) and name[0] != "."):
            yield path.relative_to(folder).as_posix().removesuffix(suffix), path


@contextmanager
def reading(item: Item) -> Iterator[None]:
    """What goes wrong becomes the item's problem, and hides no other item."""
    try:
        yield
    except (Unsupported, FormatError) as error:
        item.problem, item.is_broken = str(error), isinstance(error, FormatError)


def load(item: T, fill: Callable[[T, Json, str], None]) -> T:
    """Fill an item from the fields and body of its file."""
    with reading(item):
        fill(item, *frontmatter.parse(documents.read_text(item.path), item.path))
    return item


def agents(folder: Path, toolbox: Toolbox, suffix: str = ".md") -> Iterator[Agent]:
    """Those whose front matter has `name`, `description`, `model` and lists of tools."""

    def fill(agent: Agent, fields: Json, body: str) -> None:
        agent.name = frontmatter.text(fields, "name") or agent.name
        agent.description, agent.prompt = frontmatter.text(fields, "description"), body
        agent.model = frontmatter.text(fields, "model")
        known = {"name", "description", "model", "tools", "disallowedTools", "agents"}
        agent.notes += left_out(fields, known)
        toolbox.read(agent, fields.get("tools"), fields.get("disallowedTools"))
        if fields.get("permissionMode") == "plan":
            agent.abilities -= {"edit", "shell", "task", "other"}
        if fields.get("agents") not in (None, "*", ["*"]):
            if fields["agents"] and "task" in agent.abilities:
                raise Unsupported("it may start only certain subagents")
            agent.abilities -= {"task"}
        for key in ("hooks", "isolation"):
            if fields.get(key):
                raise Unsupported(f"its {key} setting may limit it, and has no equivalent elsewhere")

    for name, path in files(folder, suffix):
        if name.lower() != "readme":
            yield load(Agent(name=name.rpartition("/")[2].removesuffix(".agent"), path=path), fill)


def fill_command(command: Command, fields: Json, body: str) -> None:
    command.description, command.prompt = frontmatter.text(fields, "description"), body
    command.hint = frontmatter.text(fields, "argument-hint")
    command.notes += left_out(fields, {"name", "description", "argument-hint"})


def command_path(folder: Path, command: Command) -> Path:
    """With a folder for each namespace."""
    return folder / ("/".join(map(slug, command.name.split("/"))) + ".md")


def note_placeholders(command: Command, notes: list[str], words: str = r"\$ARGUMENTS|\$\d") -> None:
    """For a target that leaves `words` and inline shell commands as they are."""
    if re.search(words, command.prompt):
        notes.append("the target does not fill in its arguments; the model sees them after the prompt")
    if re.search(r"!`[^`\n]+`", command.prompt):
        notes.append("the target does not run its !`commands`; the model sees them as text")


def instructions(path: Path) -> Iterator[Instructions]:
    """A main instructions file: what the user wrote there, then each block that h2go added."""
    text = documents.read_text(path)
    blocks = list(edits.blocks(text))
    bounds = [0, *(at for block in blocks for at in block.span()), len(text)]
    own = "".join(text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
    for name, body in [(path.name, own), *((block["label"], block["text"]) for block in blocks)]:
        if body.strip():
            yield Instructions(name=name, path=path, text=body.strip("\n"))


def rules(folder: Path, suffix: str, key: str, always: bool = True) -> Iterator[Instructions]:
    """A folder of instructions, each for the files that its `key` names. `always` is what no such key means."""

    def fill(rule: Instructions, fields: Json, body: str) -> None:
        patterns = documents.strings(fields.get(key))
        globs = [glob.strip(" \"'[]") for item in patterns for glob in re.findall(r"(?:\{[^{}]*\}|[^,])+", item)]
        rule.text, rule.globs = body.strip("\n"), [] if {"**", "**/*"} & set(globs) else globs
        if not (globs or always):
            raise Unsupported("it applies only when attached, and elsewhere it would always apply")

    for name, path in files(folder, suffix):
        rule = load(Instructions(name=name, path=path, is_main=False), fill)
        if rule.text or rule.problem:
            yield rule


def rule_name(item: Instructions) -> str:
    return slug(item.name.removesuffix(".md"))


def block(path: Path, item: Instructions) -> Edit:
    """Add instructions to a main file, after what it holds."""
    require_unconditional(item)
    return Edit(path, Block(re.sub(r"[^\w./-]+|--+", "-", item.name)), item.text)


def require_unconditional(item: Instructions) -> None:
    if item.globs:
        raise Unsupported("it applies only to certain files, and the target would apply it to all")
