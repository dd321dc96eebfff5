"""Where Cursor keeps things."""

import os
from pathlib import Path

from h2go_core.environment import Environment

STATE = "state.vscdb"
"""A database of the editor. It also holds the login token, so it is only ever read by key, and never copied."""
CHAT = "store.db"
"""The database of one chat of the command line."""


def home(environment: Environment) -> Path:
    return environment.home / ".cursor"


def roots(environment: Environment, location: Path | None) -> tuple[str, list[str]]:
    """The editor's `User` folder, and the homes that hold `chats` and `projects`. A `location` stands for both."""
    if location:
        return os.path.abspath(location), [os.path.abspath(location)]
    chosen, shared = environment.variables.get("CURSOR_CONFIG_DIR"), environment.variables.get("XDG_CONFIG_HOME")
    homes = [str(home(environment)), chosen, shared and os.path.join(shared, "cursor")]
    return os.path.join(environment.application_data, "Cursor", "User"), list(dict.fromkeys(filter(None, homes)))
