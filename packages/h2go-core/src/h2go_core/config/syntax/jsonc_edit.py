"""Changing one value in JSON with comments, by splicing the text, so that every other character stays."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from h2go_core.config.syntax.documents import line_end
from h2go_core.jsonl import jsonc

Key = str | int
_SPACE = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: Key
    start: int
    value: int
    end: int


class _Text:
    def __init__(self, text: str) -> None:
        self.text = text
        self.code = jsonc.blank_comments(text)
        self.json = jsonc.blank_trailing_commas(self.code)
        self.root = len(self.json) - len(self.json.lstrip())

    def members(self, opening: int) -> tuple[list[_Member], int]:
        """Those of the object or array that opens there, and where it closes."""
        decode = json.JSONDecoder().raw_decode
        members: list[_Member] = []
        at = self._skip(opening + 1)
        while self.json[at] not in "}]":
            key, after = decode(self.json, at) if self.json[opening] == "{" else (len(members), at)
            value = self._skip(after)
            members.append(_Member(key, at, value, decode(self.json, value)[1]))
            at = self._skip(members[-1].end)
        return members, at

    def _skip(self, at: int) -> int:
        space = _SPACE.match(self.json, at)
        return space.end() if space else at

    def find(self, keys: Sequence[Key]) -> tuple[int, _Member | None, Sequence[Key]]:
        """The deepest container on the way, the member that the next key names in it, and the keys after that one."""
        opening = self.root
        while True:
            member = next((m for m in reversed(self.members(opening)[0]) if m.key == keys[0]), None)
            if member is None or len(keys) == 1 or self.json[member.value] not in "{[":
                return opening, member, keys[1:]
            opening, keys = member.value, keys[1:]

    def line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def starts_line(self, at: int) -> bool:
        start = self.line_start(at)
        return start > 0 and not self.text[start:at].strip()

    def indent(self, at: int) -> str:
        line = self.text[self.line_start(at) : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    @property
    def step(self) -> str:
        members = self.members(self.root)[0]
        return (members and self.indent(members[0].start)) or "  "

    def spell(self, value: Any, indent: str | None) -> str:
        """On one line where `indent` is None."""
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=self.step).replace("\n", line_end(self.text) + indent)

    def has_comments(self, member: _Member) -> bool:
        return self.text[member.value : member.end] != self.code[member.value : member.end]

    def comma_after(self, member: _Member) -> int | None:
        gap = self.code[member.end : self._skip(member.end)]
        return member.end + gap.index(",") if "," in gap else None


def put(text: str, keys: Sequence[Key], value: Any) -> str:
    """Replace the value at `keys`, or add it with any containers that are missing. A new index appends."""
    source, newline = _Text(text), line_end(text)
    if not source.json.strip():
        gap = newline if text.strip("\ufeff") and not text.endswith("\n") else ""
        return put(f"{text}{gap}{{}}{newline}", keys, value)
    opening, member, rest = source.find(keys)
    for key in reversed(rest):
        value = {key: value} if isinstance(key, str) else [value]
    if member and isinstance(value, dict) and not rest and source.has_comments(member):
        held = json.loads(source.json[member.value : member.end])
        if isinstance(held, dict):  # Key by key, so that the comments stay.
            for key in (key for key in value | held if held.get(key) != value.get(key)):
                text = put(text, [*keys, key], value[key]) if key in value else remove(text, [*keys, key])
            return text
    if member:
        indent = source.indent(member.start) if source.starts_line(member.start) else None
        return text[: member.value] + source.spell(value, indent) + text[member.end :]

    key = keys[-len(rest) - 1]
    label = f"{source.spell(key, None)}: " if isinstance(key, str) else ""
    members, closing = source.members(opening)
    last = members[-1] if members else None
    trailing = "," if last and source.comma_after(last) is not None else ""
    indent = source.indent(last.start) if last and source.starts_line(last.start) else None
    if source.starts_line(closing):
        indent = source.indent(closing) + source.step if indent is None else indent
        at, new = source.line_start(closing), f"{indent}{label}{source.spell(value, indent)}{trailing}{newline}"
    elif closing == opening + 1:
        outer = source.indent(opening)
        indent = outer + source.step
        at, new = closing, f"{newline}{indent}{label}{source.spell(value, indent)}{newline}{outer}"
    else:
        at, new = len(text[:closing].rstrip(" \t")), f" {label}{source.spell(value, None)}{trailing}"
    if last and not trailing:
        return f"{text[: last.end]},{text[last.end : at]}{new}{text[at:]}"
    return text[:at] + new + text[at:]


def remove(text: str, keys: Sequence[Key]) -> str:
    """The reverse of adding. Comments around the member stay."""
    source = _Text(text)
    opening, member, rest = source.find(keys)
    if member is None or rest:
        return text
    members, closing = source.members(opening)
    start, end, comma = member.start, member.end, source.comma_after(member)
    if comma == end:
        end += 1
    elif comma is not None:
        text = text[:comma] + text[comma + 1 :]
    line = text.find("\n", end) + 1
    if source.starts_line(start) and line and not text[end:line].strip():
        start, end = source.line_start(start), line
        if len(members) == 1 and not (text[opening + 1 : start] + source.text[end:closing]).strip():
            start, end = opening + 1, closing
    elif text[start - 1] == " ":
        start -= 1
    text = text[:start] + text[end:]
    if comma is None and len(members) > 1 and (before := source.comma_after(members[-2])) is not None:
        text = text[:before] + text[before + 1 :]
    return text
