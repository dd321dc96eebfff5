"""Where Qwen Code keeps things. It is the same on every system."""

from pathlib import Path

from h2go_core.environment import Environment
from h2go_core.harness import settings

PACKAGE = "@qwen-code/qwen-code"
CHATS = "chats"
SUBAGENTS = "subagents"
"""Both in a project's folder of the store."""


def home(environment: Environment, location: Path | None = None) -> Path:
    return (location or _expanded(environment.variables.get("QWEN_HOME") or "~/.qwen", environment)).absolute()


def projects(environment: Environment, location: Path | None = None) -> Path:
    """The folder of the store. A relative `runtimeOutputDir` gives each project its own, which is not followed."""
    folder = home(environment, location)
    if location is None:
        setting = settings.table(settings.read(folder / "settings.json"), "advanced").get("runtimeOutputDir")
        if variable := environment.variables.get("QWEN_RUNTIME_DIR"):
            folder = _expanded(variable, environment).absolute()
        elif isinstance(setting, str) and (chosen := _expanded(setting, environment)).is_absolute():
            folder = chosen
    return folder / "projects"


def folder_name(directory: str, environment: Environment) -> str:
    """JavaScript counts a character outside the basic plane as two."""
    name = directory.lower() if environment.platform == "win32" else directory
    return "".join(c if c.isascii() and c.isalnum() else "--" if ord(c) > 0xFFFF else "-" for c in name)


def memory(environment: Environment, directory: str) -> Path:
    """The agent's notes on a project, which a whole repository shares."""
    from h2go_core.files import git

    return projects(environment) / folder_name(str(git.root(Path(directory)) or directory), environment) / "memory"


def subagents(transcript: Path, id: str) -> Path:
    """The folder of a session's subagents. For a file outside the store, it lies beside that file."""
    folder = transcript.absolute().parent
    return (folder.parent if folder.name == CHATS else folder) / SUBAGENTS / id


def _expanded(path: str, environment: Environment) -> Path:
    return environment.home / path[2:] if path[:2] in ("~", "~/", "~\\") else Path(path)
