"""Hooks in `hooks/*.json` and in the settings. Only events that are spelled with capitals get the shared input."""

from collections.abc import Iterator
from pathlib import Path

from h2go_core.config.edits import Edit, element
from h2go_core.config.kinds import hooks
from h2go_core.config.model import Hook
from h2go_core.config.syntax import documents

# After other events it ignores exit code 2 and plain output. File tools give `path` where others give `file_path`.
CONTRACT = hooks.Contract({"PreToolUse": {"ask", "failure"}, "SessionEnd": set()}, tools="Bash")
_USUAL_TIMEOUT = 600
"""In other harnesses. Its own is 30 seconds."""


def read(folder: Path, settings: list[Path], project: Path) -> Iterator[Hook]:
    are_off = any(documents.load(path).get("disableAllHooks") is True for path in settings)
    for path in (*settings, *hooks.files(folder)):
        yield from hooks.switched_off(hooks.read_file(path, project, CONTRACT), are_off)


def write(hook: Hook, settings: Path, notes: list[str]) -> list[Edit]:
    """Not in `hooks`, where VS Code would find it too, and run it for every tool."""
    hooks.require(hook, CONTRACT)
    if hook.event == "PreToolUse":
        notes.append("Copilot also blocks the call when the hook fails")
    return [element(settings, ("hooks", hook.event), hooks.group(hook, timeout=hook.timeout or _USUAL_TIMEOUT))]
