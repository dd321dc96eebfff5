"""Claude Code's settings files, which hold its permission rules, hooks and choice of plugins."""

import json
from pathlib import Path
from typing import Any

from h2go_claude import paths
from h2go_core.config.model import Layer, Scope, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment

SCOPES: tuple[Scope, ...] = ("local", "project", "user")


def file(environment: Environment, layer: Layer) -> Path:
    if layer.scope == "user":
        return paths.root(environment) / "settings.json"
    return layer.directory / ".claude" / ("settings.local.json" if layer.scope == "local" else "settings.json")


def in_force(environment: Environment, layer: Layer) -> list[Path]:
    """Those of every scope, strongest first."""
    return [file(environment, Layer(scope, layer.directory)) for scope in SCOPES]


def value(environment: Environment, layer: Layer, *keys: str) -> Any:
    """A setting as the strongest file has it."""
    found = (documents.load(path, *keys[:-1]).get(keys[-1]) for path in in_force(environment, layer))
    return next((each for each in found if each is not None), None)


def for_writing(environment: Environment, layer: Layer) -> Path:
    path = file(environment, layer)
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
