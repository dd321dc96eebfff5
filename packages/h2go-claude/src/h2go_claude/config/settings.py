"""Claude Code's settings files, which hold its permission rules, hooks and choice of plugins."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from h2go_claude.config import policy
from h2go_claude.settings import files
from h2go_core.config.kinds import settings, wildcards
from h2go_core.config.model import Instructions, Item, Layer, Prompted, Setting, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment
from h2go_core.errors import FormatError

_PASSED = (
    *("permissions.allow", "permissions.ask", "permissions.deny", "hooks", "disableAllHooks"),
    *("enabledPlugins", "extraKnownMarketplaces", "skillOverrides", "claudeMdExcludes", "autoMemory*"),
    *("*abledMcpjsonServers", "enableAllProjectMcpServers", "deniedMcpServers", "statusLine", "spinner*"),
)


def file(environment: Environment, layer: Layer) -> Path:
    return files(environment, layer.directory)[layer.scope]


def in_force(environment: Environment, layer: Layer) -> list[Path]:
    """The organisation's files and those of every scope, strongest first."""
    return [*policy.files(environment), *reversed(files(environment, layer.directory).values())]


def value(environment: Environment, layer: Layer, *keys: str) -> Any:
    """A setting as the strongest file has it."""
    found = (documents.load(path, *keys[:-1]).get(keys[-1]) for path in in_force(environment, layer))
    return next((each for each in found if each is not None), None)


def read(path: Path) -> Iterator[Setting]:
    """A sandbox is listed among the rules."""
    return settings.read(path, (*_PASSED, "sandbox"), ["permissions"])


def visible(environment: Environment, layer: Layer, items: Iterable[Item]) -> Iterator[Item]:
    """Skills and commands, as `skillOverrides` leaves them."""
    tables = [table for table in _values(environment, layer, "skillOverrides") if isinstance(table, dict)]
    for item in items:
        name = item.name.replace("/", ":")
        state = next((table[name] for table in tables if name in table), "on")
        if state == "off":
            item.switch_off("skillOverrides")
        elif state == "user-invocable-only" and isinstance(item, Prompted):
            item.is_manual = True
        yield item


def excluded(environment: Environment, layer: Layer, items: Iterable[Instructions]) -> Iterator[Instructions]:
    """The items, with those switched off whose whole path a glob in any file's `claudeMdExcludes` matches."""
    listed = (glob for each in _values(environment, layer, "claudeMdExcludes") for glob in documents.strings(each))
    globs = [f"/{each.removeprefix('/')}" for glob in listed for each in _alternatives(glob)]
    for item in items:
        paths = (f"/{path.as_posix().removeprefix('/')}" for path in (item.path, item.path.resolve()))
        if any(wildcards.glob_covers(glob, path) for path in paths for glob in globs):
            item.switch_off("claudeMdExcludes")
        yield item


def _alternatives(glob: str) -> list[str]:
    """The globs that one with `{a,b}` stands for."""
    found = [""]
    for number, part in enumerate(re.split(r"\{([^{}]*)\}", glob)):
        found = [start + end for start in found for end in (part.split(",") if number % 2 else [part])][:1000]
    return found


def _values(environment: Environment, layer: Layer, key: str) -> Iterator[Any]:
    for path in in_force(environment, layer):
        with suppress(FormatError):  # Claude Code ignores such a file, and reading its rules reports it.
            yield documents.load(path).get(key)


def writable(path: Path) -> Path:
    """Refuse a settings file that Claude Code would ignore."""
    documents.load(path)  # One that nothing can parse is an error.
    if not is_strict_json(path):
        raise Unsupported(f"Claude Code ignores {path} while that has comments or trailing commas")
    return path


def is_strict_json(path: Path) -> bool:
    try:
        json.loads(documents.read_text(path).strip() or "{}")
    except ValueError:
        return False
    return True
