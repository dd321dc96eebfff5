"""The project's instructions and memory that a hand-off must carry, because the target will not load them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from h2go_core.config import projects
from h2go_core.errors import H2goError, blame
from h2go_core.harness import Harness
from h2go_core.notices import Notices

if TYPE_CHECKING:
    from h2go_core.config.model import Instructions, Memory

_OPENING = (
    "The project's standing instructions, which the earlier agent followed and your program does not load. "
    "Follow them too. They replace any that were given earlier in a note like this one."
)


def missing_rules(sources: Sequence[Harness], target: Harness, directory: str, room: int, notices: Notices) -> str:
    """In at most about `room` characters. Files that do not fit are named, for the model to read."""
    folders = projects.folders(Path(directory), target.environment)[::-1]
    sources = [source for source in sources if source.name != target.name and _may_have_rules(source, folders)]
    if not sources:
        return ""
    try:
        from h2go_core.config.kinds.instructions import scoped_text

        loaded = [_words(item.text) for item in _items(target, folders, Notices(), with_users=True)]
        wanted = [item for source in sources for item in _items(source, folders, notices)]
    except ModuleNotFoundError as error:
        notices.add("unsupported", f"The project's instructions are left out: reading them needs {error.name}")
        return ""
    sections, named, names = [], [], []
    # Rules for certain files come last, since they matter least often.
    for item in sorted(wanted, key=lambda item: bool(getattr(item, "globs", ()))):
        words = _words(item.text)
        if any(words in text for text in loaded):
            continue
        loaded.append(words)
        names.append(item.name)
        text = f"## {item.name}\n\n{item.text if item.kind == 'memory' else scoped_text(item, [])}"
        if len(text) <= room:
            sections.append(text)
            room -= len(text)
        else:
            named.append(f"- {item.path}")
    if not names:
        return ""
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    notices.add("rules", f"The copy carries {', '.join(names[:3])}{more}, which {target.title} does not load")
    if named:
        notices.add("fitted", "Some of the project's instructions are too long to carry, so the model gets their paths")
        sections.append("\n".join(["## Read these before you work on what they cover\n", *named[:100]]))
    return "\n\n".join([_OPENING, *sections, ""])


def _words(text: str) -> str:
    """Harnesses that read the same file differ in which of its import lines they keep."""
    return " ".join(re.sub(r"(?m)^[ \t]*@\S.*$", "", text).split())


def _may_have_rules(harness: Harness, folders: list[Path]) -> bool:
    """Reading config takes longer than converting a small session, so first look whether there is any."""
    has_files = any(os.path.exists(folder / name) for folder in folders for name in harness.instruction_files)
    return has_files or (bool(folders) and harness.has_memory(str(folders[-1])))


def _items(
    harness: Harness, folders: list[Path], notices: Notices, with_users: bool = False
) -> Iterator["Instructions | Memory"]:
    from h2go_core.config.model import Layer

    if (config := harness.config()) is None:
        return
    layers = [Layer(scope, folder) for folder in folders for scope in config.scopes if scope != "user"]
    for layer in [*layers, *([Layer("user", folders[-1])] if with_users else [])]:
        for kind in (kind for kind in ("instructions", "memory") if kind in config.kinds):
            try:
                with blame(harness.name):
                    items = list(config.read(kind, layer))
            except (H2goError, OSError) as error:
                notices.add("damaged", f"The project's instructions are left out: {error}")
                continue
            for item in (item for item in items if item.is_loaded):
                if item.text.strip():
                    if kind == "memory" or not item.problem:  # Such a rule applies only when it is attached.
                        yield item
                elif item.problem and kind == "instructions":
                    notices.add("unsupported", f"{item.name} is left out: {item.problem}")
