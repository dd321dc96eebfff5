"""An edit gives one slot of one file a value. Slots work on bytes, and never touch a disk."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import Struct

from h2go_core.config import documents
from h2go_core.errors import FormatError, RefusedError


class File(Struct, frozen=True, tag="file"):
    """A whole file. Its value is bytes."""

    title = ""

    def get(self, data: bytes | None, path: Path) -> Any:
        return data

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        return None if value is None else bytes(value)


class Entry(Struct, frozen=True, tag="entry"):
    """A value in a JSON or TOML file."""

    keys: tuple[str, ...]

    @property
    def title(self) -> str:
        return f" ({'.'.join(self.keys)})"

    def get(self, data: bytes | None, path: Path) -> Any:
        document = documents.parse(documents.decode(data, path), path)
        return documents.table(document, self.keys[:-1], path).get(self.keys[-1])

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        return _splice(data, path, self.keys, value)


class Member(Struct, frozen=True, tag="member"):
    """A string in a JSON list. Its value is that string."""

    keys: tuple[str, ...]
    text: str

    @property
    def title(self) -> str:
        return Entry(self.keys).title

    def get(self, data: bytes | None, path: Path) -> Any:
        return self.text if self.text in documents.strings(Entry(self.keys).get(data, path)) else None

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        members = Entry(self.keys).get(data, path) or []
        return _splice(data, path, (*self.keys, members.index(self.text) if value is None else len(members)), value)


class Block(Struct, frozen=True, tag="block"):
    """Text between two comments in a Markdown file."""

    label: str

    @property
    def title(self) -> str:
        return f" (the block {self.label})"

    def get(self, data: bytes | None, path: Path) -> Any:
        found = self._find(documents.decode(data, path))
        return found and documents.plain(found["text"])

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        text = documents.decode(data, path)
        newline, found = documents.line_end(text), self._find(text)
        block = f"<!-- h2go: {self.label} -->\n{value}\n<!-- /h2go -->\n".replace("\n", newline)
        if not found:
            return (text + (newline if text else "") + block).encode()
        before, after = text[: found.start()], text[found.end() :]
        if value is None:
            return (before + after if after.strip() else before.removesuffix(newline) + after).encode()
        return (before + block + after).encode()

    def _find(self, text: str) -> re.Match[str] | None:
        return next((block for block in blocks(text) if block["label"] == self.label), None)


Slot = File | Entry | Member | Block


class Edit(Struct, frozen=True):
    path: Path
    slot: Slot
    value: Any
    is_executable: bool = False
    origin: Path | None = None
    """The file that its value, or a part of it, was taken from, where that is not the item's own."""


def blocks(text: str) -> Iterator[re.Match[str]]:
    body = r"(?P<text>(?:(?!<!-- h2go: ).)*?)"
    return re.finditer(rf"(?s)<!-- h2go: (?P<label>[^\s<]+) -->\r?\n{body}\r?\n<!-- /h2go -->(?:\r?\n)?", text)


def text_file(path: Path, text: str) -> Edit:
    return Edit(path, File(), text.encode())


def _splice(data: bytes | None, path: Path, keys: Sequence[Any], value: Any) -> bytes:
    """Put or, for None, remove a value, and make sure that the result parses to just that change."""
    from h2go_core.config import jsonc_edit, toml_edit

    editor = toml_edit if path.suffix == ".toml" else jsonc_edit
    text = documents.decode(data, path)
    expected = documents.parse(text, path)
    try:
        edited: str = editor.remove(text, keys) if value is None else editor.put(text, keys, value)
        parent: Any = expected
        for key, following in pairwise(keys):
            if parent.get(key) is None:
                parent[key] = {} if isinstance(following, str) else []
            parent = parent[key]
        if value is None:
            del parent[keys[-1]]
        elif isinstance(parent, list):
            parent.append(value)
        else:
            parent[keys[-1]] = value
        found = documents.parse(edited, path)
        # A table that was only implied goes with its last key.
        if value is None and not parent and editor is toml_edit and len(keys) > 1:
            found.setdefault(keys[0], {})
        if found == expected:
            return edited.encode()
    except (FormatError, LookupError, TypeError, AttributeError, UnicodeError):
        pass
    where = ".".join(map(str, keys))
    raise RefusedError(f"Cannot change {where} in {path} without changing something else. Edit it by hand.")
