"""Changing one table in TOML, statement by statement, so that every other character stays.

tomlkit is no help here: it rejects a byte-order mark, mixes line ends, and can move a key into the table above it.
"""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from operator import getitem
from typing import Any, NamedTuple

from h2go_core.config.syntax.documents import line_end
from h2go_core.model import Json

_TOKEN = re.compile(
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"{3,5}|"(?:[^"\\]++|\\.)*+"|'{3}.*?'{3,5}|'[^']*'|#[^\n]*|[][{}=\n]|\Z''',
    re.DOTALL,
)


class _Statement(NamedTuple):
    keys: tuple[str, ...]
    """In full, from the top of the file."""
    start: int
    value: int | None
    """Just after the equals sign. None for a table's header."""
    end: int
    code_end: int
    """Before its comment and its line end."""
    depth: int
    """How many of its keys the table's header gives."""


def dumps(values: Json) -> str:
    """The body of a table. Text of several lines stays readable."""
    return "".join(f"{_key(key)} = {_spell(value, lines=True)}\n" for key, value in values.items())


def put(text: str, keys: Sequence[str], value: Any) -> str:
    own = next((statement for statement in _statements(text) if statement.keys == tuple(keys)), None)
    if own and own.value is not None and len(keys) > 1:
        return f"{text[: own.value]} {_spell(value)}{text[own.code_end :]}"
    if isinstance(value, dict) and not (own and own.value) and _last_line(text, tuple(keys)):
        return _update(text, tuple(keys), value)
    if len(keys) == 1 and not isinstance(value, dict):  # A plain key of the top level must come before every table.
        text, start = remove(text, keys), 0
        if header := re.match(r"\ufeff?(?:#[^\n]*\n)*", text):  # A `#:schema` line counts only at the very top.
            start = header.end() if "#:" in header[0] else int(text.startswith("\ufeff"))
        return f"{text[:start]}{_key(keys[0])} = {_spell(value)}{line_end(text)}{text[start:]}"
    if inline := _inline_parent(text, keys):
        for key in reversed(keys[len(inline.keys) + 1 :]):
            value = {key: value}
        at = text.index("{", inline.value) + 1
        comma = "" if text[at:].lstrip().startswith("}") else ","
        return f"{text[:at]} {_key(keys[len(inline.keys)])} = {_spell(value)}{comma}{text[at:]}"
    text, newline = remove(text, keys), line_end(text)
    table = f"[{'.'.join(map(_key, keys))}]\n{dumps(value)}".replace("\n", newline)
    if not text.strip("\ufeff"):
        return text + table
    return text + newline + (table if text.endswith("\n") else table.removesuffix(newline))


def remove(text: str, keys: Sequence[str]) -> str:
    """The reverse of adding. Lines of comments stay."""
    if inline := _inline_parent(text, keys):
        pair = re.escape(f" {_key(keys[-1])} = {_spell(_held(text, keys))}")
        return text[: inline.start] + re.sub(f"{pair},?", "", text[inline.start :], count=1)
    kept, at, newline = [], 0, line_end(text)
    for statement in _statements(text):
        if statement.keys[: len(keys)] == tuple(keys):
            before = text[at : statement.start]
            is_spaced = statement.value is None and (
                before.removeprefix("\ufeff") == newline or before.endswith("\n" + newline)
            )
            kept.append(before.removesuffix(newline) if is_spaced and text.endswith("\n") else before)
            at = statement.end
    if at == len(text) and not text.endswith("\n"):
        return "".join(kept).removesuffix(newline)
    return "".join(kept) + text[at:]


def _update(text: str, keys: tuple[str, ...], values: Json) -> str:
    """Change a table key by key, so that it keeps its place and its comments."""
    held = _held(text, keys)
    for key in (key for key in values | held if held.get(key) != values.get(key)):
        if key in values and _last_line(text, (*keys, key)):
            text = put(text, (*keys, key), values[key])
            continue
        text = remove(text, (*keys, key))
        if key in values and (last := _last_line(text, keys)):
            line, newline = f"{'.'.join(map(_key, (*keys[last.depth :], key)))} = {_spell(values[key])}", line_end(text)
            before = text[: last.end]
            text = before + (line + newline if before.endswith("\n") else newline + line) + text[last.end :]
    return text


def _last_line(text: str, keys: tuple[str, ...]) -> _Statement | None:
    """Of a table that is written under its own header or as dotted keys, less its tables that have headers."""
    found = [each for each in _statements(text) if each.keys[: len(keys)] == keys and each.depth <= len(keys)]
    return found[-1] if found else None


def _held(text: str, keys: Sequence[str]) -> Any:
    return reduce(getitem, keys, tomllib.loads(text.removeprefix("\ufeff")))


def _inline_parent(text: str, keys: Sequence[str]) -> _Statement | None:
    """No header may add to a table that is written in braces."""
    parents = [tuple(keys[:length]) for length in range(1, len(keys))]
    return next((s for s in _statements(text) if s.value is not None and s.keys in parents), None)


@lru_cache(1)
def _statements(text: str) -> tuple[_Statement, ...]:
    """One edit looks through them several times, and is tried out before it is made."""
    return tuple(_split(text))


def _split(text: str) -> Iterator[_Statement]:
    table: tuple[str, ...] = ()
    start, depth, value = int(text.startswith("\ufeff")), 0, None
    comment = None
    for token in _TOKEN.finditer(text, start):
        if token[0].startswith("#") and not depth:
            comment = token.start()
        elif token[0] in ("[", "{", "]", "}"):
            depth += 1 if token[0] in "[{" else -1
        elif token[0] == "=" and value is None:
            value = token.end()
        elif token[0] in ("\n", "") and not depth:
            code_end = start + len(text[start : token.start() if comment is None else comment].rstrip())
            if value is not None:
                yield _Statement(
                    table + _path(text[start:value] + "0"), start, value, token.end(), code_end, len(table)
                )
            elif text[start : token.end()].lstrip().startswith("["):
                table = _path(text[start : token.end()])
                yield _Statement(table, start, None, token.end(), code_end, len(table))
            start, value, comment = token.end(), None, None


@lru_cache(1 << 12)
def _path(statement: str) -> tuple[str, ...]:
    keys, data = [], tomllib.loads(statement)
    while isinstance(data, dict) and data:
        key, data = data.popitem()
        keys.append(key)
    return tuple(keys)


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _spell(key)


def _spell(value: Any, lines: bool = False) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_spell(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_spell, value)) + "]"
    if lines and isinstance(value, str) and "\n" in value:
        return '"""\n' + "\n".join(_spell(line)[1:-1] for line in value.split("\n")) + '"""'
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
