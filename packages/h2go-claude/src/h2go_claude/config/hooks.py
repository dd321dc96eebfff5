"""The `hooks` of the settings files. Other harnesses took their input and ways of blocking from here."""

from collections.abc import Iterator

from h2go_claude.config import settings
from h2go_core.config import documents, hooks
from h2go_core.config.edits import Edit, element
from h2go_core.config.model import Hook, Place
from h2go_core.environment import Environment

CONTRACT = hooks.Contract(
    {"PreToolUse": {"ask", "decision"}}
    | {event: set() for event in ("PostToolUse", "UserPromptSubmit", "SessionStart", "Stop", "SessionEnd")},
    tools=".*",
)


def read(environment: Environment, place: Place) -> Iterator[Hook]:
    path = settings.file(environment, place)
    if found := hooks.read(documents.load(path, "hooks"), path, place.directory, CONTRACT):
        yield from hooks.switched_off(found, settings.value(environment, place, "disableAllHooks") is True)


def write(hook: Hook, environment: Environment, place: Place, notes: list[str]) -> list[Edit]:
    hooks.require(hook, CONTRACT)
    if settings.value(environment, place, "disableAllHooks") is True:
        notes.append("Claude Code runs no hooks while disableAllHooks is set")
    return [element(settings.for_writing(environment, place), ("hooks", hook.event), hooks.group(hook))]
