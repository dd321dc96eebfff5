"""The names that copies get, and by which items are matched across harnesses."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from zlib import crc32

from h2go_core.config.model import Item, slug

LONGEST_SKILL = 64


@cache
def skill_name(name: str) -> str:
    """A name that every harness takes for a skill: ASCII, short, and with a letter or digit first."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", slug(name)) if not unicodedata.combining(c))
    plain = slug(letters.encode("ascii", "replace").decode().lstrip("_"))
    if letters.isascii() and len(plain) <= LONGEST_SKILL:
        return plain
    return _marked(plain[: LONGEST_SKILL - 7], slug(name))


def key(item: Item) -> tuple[str, str]:
    name = skill_name(item.name) if item.kind in ("skill", "command") else slug(item.name)
    return item.kind, name.casefold()


def distinct(item: Item, siblings: Iterable[Item]) -> str:
    """Its own name, unless that would become a sibling's, as "C# Helper" and "C++ Helper" both become C-Helper."""
    if item.kind == "instructions":
        return _with_folder(item, siblings)
    if item.name == (own := key(item))[1]:
        return item.name
    # Its harness may load its earlier copy too, from another harness's folder. That is no sibling.
    others = [other for other in siblings if other.name != item.name and _home(other) == _home(item)]
    if own not in map(key, others):
        return item.name
    taken = {key(other)[1] for other in others} | {_stem(other).casefold() for other in others}
    if item.kind == "agent" and _stem(item).casefold() not in taken:
        return _stem(item)
    return _marked(slug(item.name), item.name)


def _with_folder(item: Item, siblings: Iterable[Item]) -> str:
    """Of several files of one name, such as CLAUDE.md and .claude/CLAUDE.md, the first keeps it."""
    namesakes = [other for other in siblings if other.name == item.name]
    if item not in namesakes[1:]:
        return item.name
    name, place = f"{item.path.parent.name}/{item.name}", namesakes.index(item)
    is_taken = any(other.path.parent.name == item.path.parent.name for other in namesakes[1:place])
    return f"{name}-{place}" if is_taken else name


def _home(item: Item) -> str:
    return next((part for part in reversed(item.path.parts) if part.startswith(".")), "")


def _stem(item: Item) -> str:
    return slug(item.path.name.partition(".")[0])


def _marked(short: str, whole: str) -> str:
    return slug(f"{short}-{crc32(whole.encode(errors='replace')) & 0xFFFFFF:06x}")
