"""Where Gemini CLI keeps things. It is the same on every system."""

from pathlib import Path

from h2go_core.environment import Environment

PACKAGE = "@google/gemini-cli"
PROJECTS = "tmp"
"""In the Gemini folder. It holds a folder for each project."""
CHATS = "chats"
MARKER = ".project_root"
"""Both in such a folder. The marker holds the project's path, which no session names."""
TYPED = "logs.json"
"""Also there: every line that was typed in any of the project's windows."""
EARLIER = "earlier.h2go"
"""In the folder of a long copy's subagents, which Gemini CLI deletes with it: the log up to its last compaction."""


def earlier(transcript: str, id: str) -> Path:
    return Path(transcript).parent / id / EARLIER


def home(environment: Environment, location: Path | None = None) -> Path:
    """The Gemini folder. `GEMINI_CLI_HOME` names its parent."""
    return (location or (environment.path("GEMINI_CLI_HOME") or environment.home) / ".gemini").absolute()


def owner(folder: str | Path) -> str:
    """The project that a folder's marker names; empty without one."""
    try:
        with open(f"{folder}/{MARKER}", "rb", 0) as file:
            return file.read(1 << 15).decode("utf-8-sig", errors="replace").strip()
    except OSError:
        return ""
