"""Whether a row of Codex's cache still says what its record does. Codex never notices that a rollout was edited."""

import re
from typing import Any
from urllib.parse import unquote

from msgspec.json import decode

_RESPELLED = frozenset(("type", "status", "source", "kind", "phase", "tool", "cwd"))
"""Fields that the cache spells its own way, and that hold nothing that was said."""
_WORD = re.compile(r"""[^\s'"/\\]+""")
_FEW = 200
"""Up to so many words, looking for each is quicker than splitting the record."""


def is_current(row: bytes, record: bytes) -> bool:
    """Most texts are the same in both. Codex joins or quotes the others, so those are compared by their words."""
    said = _texts(decode(record), set())
    if not (others := _texts(decode(row), set(), _RESPELLED) - said):
        return True
    words = set(_WORD.findall("\n".join(others)))
    whole = "\n".join(unquote(text) if text.startswith("file:") else text for text in said)
    return all(word in whole for word in words) if len(words) < _FEW else words.issubset(_WORD.findall(whole))


def _texts(value: Any, found: set[str], without: frozenset[str] = frozenset()) -> set[str]:
    if type(value) is str:
        found.add(value)
    elif type(value) is list:
        for item in value:
            _texts(item, found, without)
    elif type(value) is dict:
        for key, item in value.items():
            if not without:
                found.add(key)  # A record has the paths of changed files as keys.
            if item and not (key in without and type(item) is str):
                _texts(item, found, without)
    return found
