"""An edit gives one slot of one file a value. Slots work on bytes, and never touch a disk."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from h2go_core.config.syntax import documents
from h2go_core.errors import FormatError, RefusedError


class File(Struct, frozen=True, tag="file"):
    """A whole file. Its value is bytes."""

    title = ""

    def get(self, data: bytes | None, path: Path) -> Any:
        return data

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        return None if value is None else bytes(value)


class Entry(Struct, frozen=True, tag="entry", omit_defaults=True):
    """A value in a JSON or TOML file."""

    keys: tuple[str, ...]
    is_tidy: bool = False
    """For JSON: whether the objects around it go with it, if it was all that they held."""

    @property
    def title(self) -> str:
        return f" ({'.'.join(self.keys)})"

    def get(self, data: bytes | None, path: Path) -> Any:
        document = documents.parse(documents.decode(data, path), path)
        return documents.table(document, self.keys[:-1], path).get(self.keys[-1])

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        data = _splice(data, path, self.keys, value)
        for depth in range(len(self.keys) - 1, 0, -1) if value is None and self.is_tidy else ():
            if Entry(self.keys[:depth]).get(data, path) != {}:
                break
            without = _splice(data, path, self.keys[:depth], None)
            if without.count(b"/") == data.count(b"/"):  # Otherwise a comment would go with it.
                data = without
        return data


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


class Element(Member, frozen=True, tag="element"):
    """An object in a JSON list. `text` is the digest of its value."""

    def get(self, data: bytes | None, path: Path) -> Any:
        return next((each for each in self._list(data, path) if digest(each) == self.text), None)

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        digests = [digest(each) for each in self._list(data, path)]
        return _splice(data, path, (*self.keys, digests.index(self.text) if value is None else len(digests)), value)

    def _list(self, data: bytes | None, path: Path) -> list[Any]:
        found = Entry(self.keys).get(data, path)
        return found if isinstance(found, list) else []


class Pattern(Entry, frozen=True, tag="pattern"):
    """A value in a JSON table of patterns, in whose place a file may have one word, short for `{"*": word}`."""

    was_word: bool = False

    def get(self, data: bytes | None, path: Path) -> Any:
        table = Entry(self.keys[:-1]).get(data, path)
        return {"*": table}.get(self.keys[-1]) if isinstance(table, str) else Entry(self.keys).get(data, path)

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        whole = Entry(self.keys[:-1])
        if isinstance(word := whole.get(data, path), str):
            data = whole.put(data, path, {"*": word})
        data = Entry(self.keys).put(data, path, value)
        table = whole.get(data, path)
        return whole.put(data, path, table["*"]) if self.was_word and list(table) == ["*"] else data


class Table(Entry, frozen=True, tag="table"):
    """A setting of one word that is written out as `{"*": word}`. Its value is that word."""

    def get(self, data: bytes | None, path: Path) -> Any:
        table = Entry(self.keys).get(data, path)
        return table.get("*") if isinstance(table, dict) else None

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        held = Entry(self.keys).get(data, path)
        if value is None:
            return Entry(self.keys).put(data, path, held["*"]) if list(held) == ["*"] else data
        return Entry(self.keys).put(data, path, {"*": held})


class Line(Struct, frozen=True, tag="line"):
    """A line of a text file, added at its end. Its value is that line."""

    text: str
    title = ""

    def get(self, data: bytes | None, path: Path) -> Any:
        return self.text if self.text in documents.plain(documents.decode(data, path)).split("\n") else None

    def put(self, data: bytes | None, path: Path, value: Any) -> bytes | None:
        text = documents.decode(data, path)
        newline, line = documents.line_end(text), re.escape(self.text)
        if value is None:
            return re.sub(rf"(?m)(?:^|(?<=\A\ufeff)){line}\r?\n|(?:\r?\n|\A){line}\Z", "", text, count=1).encode()
        is_open = text.strip("\ufeff") and not text.endswith("\n")
        return (text + (newline + self.text if is_open else self.text + newline)).encode()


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
        return next(blocks(text, re.escape(self.label)), None)


Slot = File | Entry | Member | Element | Pattern | Table | Line | Block


class Edit(Struct, frozen=True):
    path: Path
    slot: Slot
    value: Any
    is_executable: bool = False
    origin: Path | None = None
    """The file that its value, or a part of it, was taken from, where that is not the item's own."""


def blocks(text: str, label: str = r"[^\s<]+") -> Iterator[re.Match[str]]:
    body = r"(?P<text>(?:[^<\r\n]++|(?!<!-- h2go: ).)*?)"
    return re.finditer(rf"(?s)<!-- h2go: (?P<label>{label}) -->\r?\n{body}\r?\n<!-- /h2go -->(?:\r?\n)?", text)


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def element(path: Path, keys: tuple[str, ...], value: Any) -> Edit:
    return Edit(path, Element(keys, digest(value)), value)


def text_file(path: Path, text: str) -> Edit:
    return Edit(path, File(), text.encode())


def _splice(data: bytes | None, path: Path, keys: Sequence[Any], value: Any) -> bytes:
    """Put or, for None, remove a value, and make sure that the result parses to just that change."""
    from h2go_core.config.syntax import jsonc_edit, toml_edit  # A conversion only reads config.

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
