"""Reading config files. One that cannot be parsed is an error with its line, never an empty one."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from h2go_core.errors import FormatError
from h2go_core.jsonl import jsonc
from h2go_core.model import Json

LIMIT = 100 * 2**20


def read_bytes(path: Path) -> bytes | None:
    """None where there is no such file."""
    try:
        if not path.is_file():
            return None
        if path.stat().st_size > LIMIT:
            raise FormatError(f"{path} is over {LIMIT >> 20} MB, which is too large for a config file.")
        return path.read_bytes()
    except OSError as error:
        raise FormatError(f"Cannot read {path}: {error.strerror}.") from error


def require(path: Path) -> None:
    """For a file that was listed, and so must not pass for an empty one: a dead link, or a folder that is closed."""
    try:
        os.listdir(path) if path.is_dir() else path.stat()
    except OSError as error:
        raise FormatError(f"Cannot read {path}: {error.strerror}.") from error


def decode(data: bytes | None, path: Path) -> str:
    """With its byte-order mark and line ends."""
    try:
        return (data or b"").decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{path}, line {line}, is not UTF-8. Save it as UTF-8.") from None


def plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Without a byte-order mark, with LF line ends, and empty where there is no such file."""
    return plain(decode(read_bytes(path), path))


def parse(text: str, path: Path) -> Json:
    """TOML where the file's name says so, else JSON with comments."""
    try:
        if path.suffix == ".toml":
            return table(_copied(_toml(text)), (), path)
        return table(jsonc.loads(text), (), path)
    except ValueError as error:
        cause = str(error).partition(" (char ")[0].replace("at end of document", f"at line {len(text.splitlines())}")
        raise FormatError(f"Cannot parse {path}: {cause}. Correct it and try again.") from None
    except RecursionError:
        raise FormatError(f"Cannot parse {path}: it is nested too deeply.") from None


@lru_cache(8)
def _toml(text: str) -> Json:
    """The parser is slow, and one file may be asked about each of a hundred items."""
    import tomllib

    return tomllib.loads(text.removeprefix("\ufeff"))


def _copied(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if type(value) is list else value


def load(path: Path, *keys: str) -> Json:
    """The table under `keys` in a file; empty where the file or a key is missing."""
    return table(parse(read_text(path), path), keys, path)


def table(data: Any, keys: Sequence[str], path: Path) -> Json:
    for key in keys:
        if isinstance(data, dict):
            data = {} if data.get(key) is None else data[key]
    if not isinstance(data, dict):
        raise FormatError(
            f"In {path}, {'.'.join(keys) or 'the top level'} must be an object. Correct it and try again."
        )
    return data


def strings(value: Any) -> list[str]:
    """The strings of a setting that should be a list of them."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def objects(value: Any) -> list[Json]:
    """The objects of a setting that should be a list of them."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
