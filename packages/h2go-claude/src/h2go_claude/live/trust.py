"""`claude -p` skips the question whether a folder is trusted, and runs the folder's hooks and servers regardless."""

from pathlib import Path

from msgspec import Struct

from h2go_core.environment import Environment
from h2go_core.live import SendError, records

_SETTINGS = (".mcp.json", ".claude/settings.json", ".claude/settings.local.json")


class _Project(Struct, rename="camel"):
    has_trust_dialog_accepted: bool = False


class _State(Struct):
    projects: dict[str, _Project] = {}


def require(environment: Environment, directory: Path) -> None:
    """Refuse a folder that brings settings of its own, unless the user has trusted it or a folder above it."""
    path = (environment.path("CLAUDE_CONFIG_DIR") or environment.home) / ".claude.json"
    projects = (records.load(path, _State) or _State()).projects
    folders = (directory, *directory.parents)
    if any(projects.get(folder.as_posix(), _Project()).has_trust_dialog_accepted for folder in folders):
        return
    home = environment.home.resolve()
    for file in (folder / name for folder in folders if folder != home for name in _SETTINGS):
        if file.is_file():
            raise SendError(
                f"No chat was started: Claude Code would run what {file} says, and you have not trusted that folder. "
                f"Run `claude` in {directory} once, and answer its question."
            )
