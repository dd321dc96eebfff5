"""A quick look into a harness's JSON settings. A file that the harness could not read either counts as empty."""

from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, json

from h2go_core.model import Json


def read(path: Path) -> Json:
    with suppress(OSError, ValueError):
        if path.is_file():
            return parse(path.read_text("utf-8-sig"))
    return {}


def parse(text: str) -> Json:
    with suppress(DecodeError, RecursionError):
        return table(json.decode(text))
    from h2go_core.jsonl import jsonc  # Few files have comments, and the config package is slow to import.

    with suppress(ValueError, RecursionError):
        return table(jsonc.loads(text))
    return {}


def table(value: object, *keys: str) -> Json:
    """The object at this path of keys; empty if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
