"""Where Cline keeps things. But for the editors' folders, it is the same on every system."""

import os
from pathlib import Path

from h2go_core.environment import Environment

MESSAGES, MANIFEST, COMPACTION, OVERFLOW = ".messages.json", ".json", ".compaction.json", ".h2go.json"
"""How the names of a session's files end, after its id."""
TASK = "api_conversation_history.json"
"""The transcript in the folder of an older task."""

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Code - OSS", "Cursor", "Windsurf")
_SERVERS = (".vscode-server", ".cursor-server")
_TASKS = ("User", "globalStorage", "saoudrizwan.claude-dev", "tasks")


def home(environment: Environment) -> Path:
    return (environment.path("CLINE_DIR") or environment.home / ".cline").absolute()


def data(environment: Environment, location: Path | None = None) -> Path:
    return (location or environment.path("CLINE_DATA_DIR") or home(environment) / "data").absolute()


def sessions(environment: Environment, location: Path | None = None) -> Path:
    return _in_data(environment, location, "CLINE_SESSION_DATA_DIR", "sessions")


def index(environment: Environment, location: Path | None = None) -> Path:
    return _in_data(environment, location, "CLINE_DB_DATA_DIR", "db") / "sessions.db"


def providers(environment: Environment, location: Path | None = None) -> Path:
    return _in_data(environment, location, "CLINE_PROVIDER_SETTINGS_PATH", "settings/providers.json")


def servers(environment: Environment) -> Path:
    return _in_data(environment, None, "CLINE_MCP_SETTINGS_PATH", "settings/cline_mcp_settings.json")


def task_folders(environment: Environment, location: Path | None = None) -> list[str]:
    """Where the extension kept its tasks before version 4: in Cline's own data, and in each editor's."""
    own = os.path.join(data(environment, location), "tasks")
    if location:
        return [own]
    base, user = str(environment.application_data), str(environment.home)
    editors = [*((base, name) for name in _EDITORS), *((user, name, "data") for name in _SERVERS)]
    return [own, *(os.sep.join(editor + _TASKS) for editor in editors)]


def beside(messages: str | Path, ending: str) -> Path | None:
    """Another file of the same session. None for an older task, or a transcript under another name."""
    name = os.fspath(messages)
    return Path(name.removesuffix(MESSAGES) + ending) if name.endswith(MESSAGES) else None


def _in_data(environment: Environment, location: Path | None, variable: str, name: str) -> Path:
    chosen = None if location else environment.path(variable)
    return chosen.absolute() if chosen else data(environment, location) / name
