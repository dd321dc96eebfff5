"""The `hooks` of the settings files. Other harnesses took their input and ways of blocking from here."""

from collections.abc import Iterator
from pathlib import Path

from h2go_claude.config import settings
from h2go_core.config.edits import Edit, element
from h2go_core.config.kinds import hooks
from h2go_core.config.model import Hook, Layer
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment

CONTRACT = hooks.Contract(
    {"PreToolUse": {"ask", "decision"}}
    | {event: set() for event in ("PostToolUse", "UserPromptSubmit", "SessionStart", "Stop", "SessionEnd")},
    tools=".*",
)


def read(environment: Environment, layer: Layer, path: Path) -> Iterator[Hook]:
    if found := hooks.read(documents.load(path, "hooks"), path, layer.directory, CONTRACT):
        yield from hooks.switched_off(found, settings.value(environment, layer, "disableAllHooks") is True)


def write(environment: Environment, layer: Layer, hook: Hook, path: Path, notes: list[str]) -> list[Edit]:
    hooks.require(hook, CONTRACT)
    if settings.value(environment, layer, "disableAllHooks") is True:
        notes.append("Claude Code runs no hooks while disableAllHooks is set")
    return [element(settings.writable(path), ("hooks", hook.event), hooks.group(hook))]
