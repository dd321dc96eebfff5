"""Where Pi keeps things. It is the same on every system."""

import os
from pathlib import Path

from h2go_core.environment import Environment

PACKAGE = "pi-coding-agent"
PROJECT = ".pi"
SETTINGS = "settings.json"
INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
"""Of these, Pi loads the first that a folder has."""


def home(environment: Environment, location: Path | None = None) -> Path:
    chosen = environment.variables.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    return Path(location or expand(chosen, environment)).absolute()


def expand(path: str, environment: Environment) -> str:
    return f"{environment.home}{path[1:]}" if path[:2] in ("~", "~/", "~\\") else path


def chosen_folder(environment: Environment, home: Path, directory: str) -> str:
    """The one flat folder that a variable or a setting gives a project's sessions. Empty if none does."""
    chosen = (
        environment.variables.get("PI_CODING_AGENT_SESSION_DIR")
        or _session_setting(os.path.join(directory, PROJECT, SETTINGS))
        or _session_setting(os.path.join(home, SETTINGS))
    )
    return chosen and os.path.abspath(os.path.join(directory, expand(chosen, environment)))


def _session_setting(file: str) -> str:
    if not os.path.isfile(file):
        return ""
    from h2go_core.harness import settings

    value = settings.read(Path(file)).get("sessionDir")
    return value if isinstance(value, str) and "\0" not in value else ""


def slug(directory: str) -> str:
    """The name of a project's folder of sessions, where none is chosen."""
    name = directory.replace("\\", "/").removeprefix("/").replace("/", "-").replace(":", "-")
    return f"--{name}--"


def session_id(path: str) -> str:
    """A file is named `TIME_ID.jsonl`. An id that the user made up may recur in another project, so it keeps TIME."""
    stem = os.path.basename(path).removesuffix(".jsonl")
    id = stem.partition("_")[2]
    return id if len(id) == 36 and id.count("-") == 4 else stem
