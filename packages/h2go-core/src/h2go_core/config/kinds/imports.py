"""The files that instructions pull in with `@path`. None is ever followed out of its root folder."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from h2go_core.config.syntax import documents

MOST_HOPS = 5
REFERENCE = r"(?<![^\s*])@(?P<path>(?:\\ |[^\s\\#*`])+)(?:#\S*)?"
"""As most harnesses find an import: at the start of a word."""
FENCE = r"(?ms:^[ \t]*(?P<fence>`{3,}+|~{3,}+).*?(?:^[ \t]*(?P=fence)|\Z))"
_CODE = rf"{FENCE}|`[^`\n]+`|(?s:<!--.*?(?:-->|\Z))"


class Import(NamedTuple):
    path: Path
    is_outside: bool
    """It lies outside the root, perhaps behind a link, and must not be read."""


def find(text: str, source: Path, pattern: str = REFERENCE) -> Iterator[tuple[re.Match[str], Path]]:
    """Each reference to a file that exists, outside code and comments. `source` is the file that holds the text."""

    @cache
    def file(name: str) -> Path | None:
        names = (name, name.rstrip(".,;:!?)"))
        paths = (os.path.normpath(os.path.join(source.parent, os.path.expanduser(each))) for each in names)
        return next((Path(path) for path in paths if os.path.isfile(path)), None)

    for match in re.finditer(f"{_CODE}|{pattern}", text) if "@" in text else ():
        if match["path"] and "\0" not in match["path"] and (path := file(match["path"].replace("\\ ", " "))):
            yield match, path


def follow(path: Path, root: Path, pattern: str = REFERENCE) -> list[Import]:
    """The text files that a file imports, directly or through others, each once and in the order of reading."""
    found: dict[Path, Import] = {path.resolve(): Import(path, False)}

    def visit(source: Path, hops: int) -> None:
        for _, other in find(_readable_text(source), source, pattern) if hops else ():
            is_outside = not other.resolve().is_relative_to(root.resolve())
            if other.resolve() not in found and (is_outside or "\0" not in _readable_text(other)):
                found[other.resolve()] = Import(other, is_outside)
                visit(other, 0 if is_outside else hops - 1)

    visit(path, MOST_HOPS)
    return list(found.values())[1:]


def without_references(text: str, source: Path, pattern: str = REFERENCE) -> str:
    """Less each line that only imports a file, which would mean nothing, or another file, in a copy."""
    kept, done = [], 0
    for match, _ in find(text, source, pattern):
        start, end = text.rfind("\n", 0, match.start()) + 1, text.find("\n", match.end()) + 1 or len(text)
        if text[start:end].strip() == match[0]:
            kept.append(text[done:start])
            done = end
    return "".join([*kept, text[done:]]).strip("\n")


def _readable_text(path: Path) -> str:
    """Enough to find references in. Whoever reads the file for its content learns what is wrong with it."""
    try:
        with path.open("rb") as file:
            return documents.plain(file.read(documents.LIMIT).decode(errors="replace"))
    except OSError:
        return ""
