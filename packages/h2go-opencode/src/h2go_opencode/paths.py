"""Where OpenCode keeps things. It follows the XDG variables on every system, macOS and Windows too."""

from pathlib import Path

from h2go_core.environment import Environment


def data_folder(environment: Environment) -> Path:
    return (environment.path("XDG_DATA_HOME") or environment.home / ".local" / "share") / "opencode"


def config_folder(environment: Environment) -> Path:
    return (environment.path("XDG_CONFIG_HOME") or environment.home / ".config") / "opencode"


def state_folder(environment: Environment) -> Path:
    return (environment.path("XDG_STATE_HOME") or environment.home / ".local" / "state") / "opencode"


def database(environment: Environment) -> Path:
    """The file that both 1.x and 2.x use. A relative `OPENCODE_DB` is under the data folder."""
    return data_folder(environment) / (environment.path("OPENCODE_DB") or "opencode.db")
