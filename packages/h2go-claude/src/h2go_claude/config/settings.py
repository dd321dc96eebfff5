"""Claude Code's settings files, which hold its permission rules, hooks and choice of plugins."""

import json
from pathlib import Path
from typing import Any

from h2go_claude.settings import files
from h2go_core.config.model import Layer, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment


def file(environment: Environment, layer: Layer) -> Path:
    return files(environment, layer.directory)[layer.scope]


def in_force(environment: Environment, layer: Layer) -> list[Path]:
    """The files of every scope, strongest first."""
    return list(reversed(files(environment, layer.directory).values()))


def value(environment: Environment, layer: Layer, *keys: str) -> Any:
    """A setting as the strongest file has it."""
    found = (documents.load(path, *keys[:-1]).get(keys[-1]) for path in in_force(environment, layer))
    return next((each for each in found if each is not None), None)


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
