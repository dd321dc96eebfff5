"""Instructions: a harness's main file, the files that it imports, and folders of rules."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from h2go_core.config import edits, problems
from h2go_core.config.edits import Block, Edit
from h2go_core.config.kinds import imports, markdown
from h2go_core.config.model import Instructions, Unsupported, slug
from h2go_core.config.syntax import documents, frontmatter
from h2go_core.model import Json

MOST_SCOPED = 128 * 1024
"""Characters of rules for certain files that a target may be given to send always. More would crowd out the work."""
_SCOPE = "The instructions from here to the end of this section apply only to files that match: "


def read(path: Path, name: str = "") -> Iterator[Instructions]:
    """A main file: what the user wrote there, then each block that h2go added."""
    unreadable, text = Instructions(name=name or path.name, path=path), ""
    with problems.recorded_on(unreadable):
        text = documents.read_text(path)
    if unreadable.problem:
        yield unreadable
    blocks = list(edits.blocks(text))
    bounds = [0, *(at for block in blocks for at in block.span()), len(text)]
    own = "".join(text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
    for label, body in [(name or path.name, own), *((block["label"], block["text"]) for block in blocks)]:
        if body.strip():
            yield unscoped(Instructions(name=label, path=path, text=body.strip("\n")))


def named(folder: Path, names: Iterable[str], root: Path) -> Iterator[Instructions]:
    """The main files of these names in a folder, with what they import from within `root`."""
    return with_imports((item for name in names for item in read(folder / name)), root)


def rules(folder: Path, suffix: str, key: str, always: bool | str = True) -> Iterator[Instructions]:
    """A folder of instructions, each for the files that its `key` names. `always` is what no such key means.

    It may instead name a field that makes a rule apply to all files. Any other rule then needs its `key`.
    """

    def fill(rule: Instructions, fields: Json, body: str) -> None:
        patterns = documents.strings(fields.get(key))
        globs = [glob.strip(" \"'[]") for item in patterns for glob in re.findall(r"(?:\{[^{}]*\}|[^,])+", item)]
        rule.text, rule.globs = body.strip("\n"), [] if {"**", "**/*"} & set(globs) else globs
        if isinstance(always, str) and frontmatter.is_true(fields, always):
            rule.globs = []
        elif not (globs or always is True):
            raise Unsupported("it applies only when attached, and elsewhere it would always apply")

    for name, path in markdown.files(folder, suffix):
        rule = markdown.load(Instructions(name=name, path=path, is_main=False), fill)
        if rule.text or rule.problem:
            yield rule


def with_imports(items: Iterable[Instructions], root: Path, pattern: str = imports.REFERENCE) -> Iterator[Instructions]:
    """Each item, then each file that it imports. Those are items of their own, since each may be shared or private."""
    items = list(items)
    seen = {item.path.resolve() for item in items if not item.globs}
    imported = {path: imports.follow(path, root, pattern) for path in {item.path for item in items}}
    for item in items:
        family = [item]
        for path, is_outside in imported[item.path] if item.is_loaded else ():
            if path.resolve() in seen:
                continue
            if not item.globs:
                seen.add(path.resolve())
            name = Path(os.path.relpath(path, root)).as_posix()
            problem = f"{item.name} imports it from outside {root}, and such an import is never followed"
            for other in [Instructions(name=name, path=path, problem=problem)] if is_outside else read(path, name):
                other.globs, other.is_main = other.globs or item.globs, other.is_main and item.is_main
                other.origins = [item.path]
                family.append(other)
        for member in family:
            member.text = imports.without_references(member.text, member.path, pattern)
            if member.text.strip() or member.problem:
                yield member


def rule_name(item: Instructions) -> str:
    return slug(item.name.removesuffix(".md"))


def write_rule(item: Instructions, folder: Path, suffix: str, fields: Json) -> list[Edit]:
    """A file of its own. `fields` are its front matter, which says to which files it applies."""
    return [edits.text_file(folder / f"{rule_name(item)}{suffix}", frontmatter.dump(fields, item.text + "\n"))]


def append(item: Instructions, path: Path, notes: list[str]) -> list[Edit]:
    """Add instructions to a main file, after what it holds."""
    if "<!-- h2go: " in item.text or "<!-- /h2go -->" in item.text:
        raise Unsupported("it holds one of the comments with which h2go marks what it added")
    return [Edit(path, Block(re.sub(r"[^\w./-]+|--+", "-", item.name)), scoped_text(item, notes))]


def scoped_text(item: Instructions, notes: list[str]) -> str:
    """For a target that sends all its instructions always."""
    if not item.globs:
        return item.text
    notes.append("the target has no rules for certain files, so it always sends it, under a line that states its scope")
    return f"{_SCOPE}{', '.join(f'`{glob}`' for glob in item.globs)}\n\n{item.text}"


def always_sent(edit: Edit) -> int:
    """The size of a rule that an edit gives its target by `scoped_text`; 0 for any other edit."""
    text = edit.value.decode(errors="replace") if isinstance(edit.value, bytes) else str(edit.value)
    return len(text.partition("\n\n")[2].rstrip("\n")) if text.startswith(_SCOPE) else 0


def unscoped(item: Instructions) -> Instructions:
    """The reverse of `scoped_text`."""
    if item.text.startswith(_SCOPE):
        line, _, item.text = item.text.partition("\n\n")
        item.globs, item.is_main = re.findall(r"`([^`]+)`", line), False
    return item
