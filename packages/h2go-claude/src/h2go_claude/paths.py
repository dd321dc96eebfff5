"""Where Claude Code keeps things."""

import re
from pathlib import Path

from h2go_core.environment import Environment
from h2go_core.files import folders

MAX_SLUG = 200
TASKS = "tasks"


def root(environment: Environment) -> Path:
    return environment.path("CLAUDE_CONFIG_DIR") or environment.home / ".claude"


def projects(environment: Environment) -> Path:
    return root(environment) / "projects"


def fixed_slug(environment: Environment) -> str | None:
    """The one folder name for all projects, if the user chose one. It counts only beside CLAUDE_CONFIG_DIR."""
    name = environment.variables.get("CLAUDE_CODE_PROJECT_DIR_NAME", "")
    return name if name and environment.path("CLAUDE_CONFIG_DIR") and re.fullmatch(r"[\w-]+", name) else None


def recorded(directory: str, environment: Environment) -> str:
    """The folder as Claude Code spells it. On macOS it composes the accents, whatever the disk has."""
    real = folders.on_disk(directory)
    return folders.normal("NFC", real) if environment.platform == "darwin" else real


def project(directory: str, environment: Environment) -> str:
    """The name of the folder that holds a project's sessions and memory."""
    return fixed_slug(environment) or slug(recorded(directory, environment))


def slug(directory: str) -> str:
    """The name of a project's folder of sessions. Claude Code counts in UTF-16 units, as JavaScript does."""
    units = memoryview(directory.encode("utf-16", "surrogatepass")[2:]).cast("H")
    name = "".join(chr(unit) if unit < 128 and chr(unit).isalnum() else "-" for unit in units)
    if len(name) <= MAX_SLUG:
        return name
    hash = 0
    for unit in units:
        hash = (hash * 31 + unit) % 2**32
    hash, digits = min(hash, 2**32 - hash), ""  # The absolute value of a signed 32-bit number.
    while hash:
        hash, digit = divmod(hash, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{name[:MAX_SLUG]}-{digits or 0}"


def side_folder(transcript: Path) -> Path:
    """Where a session's subagents and long outputs are. A file without a suffix cannot share its own name."""
    return transcript.with_name(transcript.stem if transcript.suffix else f"{transcript.name}.files")
