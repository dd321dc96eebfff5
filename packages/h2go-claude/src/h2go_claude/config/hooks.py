"""The `hooks` of the settings files. Other harnesses took their input and ways of blocking from here."""

from collections.abc import Iterator
from pathlib import Path

from h2go_claude.config import policy, settings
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
_MANAGED_ONLY = "allowManagedHooksOnly"


def are_off(environment: Environment, layer: Layer) -> bool:
    return settings.value(environment, layer, "disableAllHooks") is True or policy.is_on(environment, _MANAGED_ONLY)


def read(environment: Environment, layer: Layer, path: Path) -> Iterator[Hook]:
    if found := hooks.read(documents.load(path, "hooks"), path, layer.directory, CONTRACT):
        yield from hooks.switched_off(found, are_off(environment, layer))


def write(environment: Environment, layer: Layer, hook: Hook, path: Path, notes: list[str]) -> list[Edit]:
    hooks.require(hook, CONTRACT)
    policy.require_off(environment, _MANAGED_ONLY)
    if settings.value(environment, layer, "disableAllHooks") is True:
        notes.append("Claude Code runs no hooks while disableAllHooks is set")
    return [element(settings.writable(path), ("hooks", hook.event), hooks.group(hook))]
