"""`hooks.json`, and the same table in config.toml. Codex runs a hook only once the user has trusted it in /hooks."""

import re
from collections.abc import Iterator
from pathlib import Path

from h2go_codex import paths
from h2go_core.config.edits import Edit, element
from h2go_core.config.kinds import hooks
from h2go_core.config.model import Hook, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.model import Json

CONTRACT = hooks.Contract(
    {"PreToolUse": {"decision"}}
    | {event: set() for event in ("PostToolUse", "UserPromptSubmit", "SessionStart", "Stop", "SessionEnd")},
    # An edit reaches a hook as a patch. In the name of a server's tool, Codex makes a hyphen an underscore.
    tools=r"Bash|mcp__[\w.*+]*",
)


def read(folder: Path, project: Path, settings: Json) -> Iterator[Hook]:
    """`settings` are the user's, which say what is switched off."""
    user = paths.config_file(folder)
    are_off = documents.table(settings, ["features"], user).get("hooks") is False
    states = documents.table(settings, ["hooks", "state"], user)
    for path in (folder / "hooks.json", user):
        events = {event: groups for event, groups in documents.load(path, "hooks").items() if event != "state"}
        for hook, key in zip(hooks.read(events, path, project, CONTRACT), _keys(events, path), strict=True):
            is_off = documents.table(states, [key], user).get("enabled") is False
            yield from hooks.switched_off([hook], are_off or is_off)


def write(hook: Hook, folder: Path, notes: list[str], is_windows: bool) -> list[Edit]:
    hooks.require(hook, CONTRACT)
    command = hook.command
    if hooks.PROJECT in hook.needs:
        if is_windows:
            raise Unsupported(f"it needs {hooks.PROJECT}, which Codex does not set")
        command = hooks.SET_PROJECT + command
    notes.append("Codex runs it only once you have trusted it with /hooks")
    return [element(folder / "hooks.json", ("hooks", hook.event), hooks.group(hook, command=command))]


def _keys(events: Json, path: Path) -> Iterator[str]:
    """By which Codex remembers the state of each hook."""
    for event, groups in events.items():
        name = re.sub(r"(?<=.)([A-Z])", r"_\1", event).lower()
        for number, group in enumerate(groups):
            yield from (f"{path}:{name}:{number}:{at}" for at in range(len(group.get("hooks", [group]))))
