"""Where Copilot keeps things. It is the same on every system."""

from pathlib import Path

from h2go_core.environment import Environment

SESSIONS = "session-state"
INDEX = "session-store.db"
OPEN_SESSIONS = "open-sessions-state.json"
LOGS = "logs"
"""All four in the Copilot home."""

EVENTS = "events.jsonl"
WORKSPACE = "workspace.yaml"
DATABASE = "session.db"
"""All three in a session's folder."""


def home(environment: Environment, location: Path | None = None) -> Path:
    return (location or environment.path("COPILOT_HOME") or environment.home / ".copilot").absolute()


def session_folder(transcript: Path) -> Path | None:
    """None for a file on its own: one that was exported, or written before sessions had folders."""
    return transcript.parent if transcript.name == EVENTS else None
