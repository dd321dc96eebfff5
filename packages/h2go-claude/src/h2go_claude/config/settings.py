"""Claude Code's settings files, which hold its permission rules, hooks and choice of plugins."""

import json
from pathlib import Path
from typing import Any

from h2go_claude import paths
from h2go_core.config import documents
from h2go_core.config.model import Place, Scope, Unsupported
from h2go_core.environment import Environment

SCOPES: tuple[Scope, ...] = ("local", "project", "user")


def file(environment: Environment, place: Place) -> Path:
    if place.scope == "user":
        return paths.root(environment) / "settings.json"
    return place.directory / ".claude" / ("settings.local.json" if place.scope == "local" else "settings.json")


def in_force(environment: Environment, place: Place) -> list[Path]:
    """Those of every scope, strongest first."""
    return [file(environment, Place(scope, place.directory)) for scope in SCOPES]


def value(environment: Environment, place: Place, *keys: str) -> Any:
    """A setting as the strongest file has it."""
    found = (documents.load(path, *keys[:-1]).get(keys[-1]) for path in in_force(environment, place))
    return next((each for each in found if each is not None), None)


def for_writing(environment: Environment, place: Place) -> Path:
    path = file(environment, place)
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
