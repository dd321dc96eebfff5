"""Copilot's settings files. In a project it also reads Claude Code's, for hooks and plugins but not for permissions."""

from pathlib import Path

from h2go_copilot import paths
from h2go_core.config.model import Layer
from h2go_core.environment import Environment


def files(environment: Environment, layer: Layer) -> list[Path]:
    """The one to add to comes first."""
    if layer.scope == "user":
        return [paths.home(environment) / "settings.json"]
    folders = (layer.directory / ".github" / "copilot", layer.directory / ".claude")
    return [folder / name for folder in folders for name in ("settings.json", "settings.local.json")]
