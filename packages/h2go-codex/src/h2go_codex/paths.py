"""Where Codex keeps things. Nothing here touches the disk."""

from pathlib import Path

from h2go_core.environment import Environment

SESSIONS, ARCHIVE = "sessions", "archived_sessions"


def home(environment: Environment, location: Path | None = None) -> Path:
    """Codex's own folder, the same on every OS."""
    return (location or environment.path("CODEX_HOME") or environment.home / ".codex").absolute()


def config_file(home: Path) -> Path:
    return home / "config.toml"


def name_index(home: Path) -> Path:
    return home / "session_index.jsonl"


def control_socket(home: Path) -> Path:
    """A symlink to the app-server's socket. Connect to its target: this path may be too long for a socket."""
    return home / "app-server-control" / "app-server-control.sock"


def writer_lock(home: Path, thread: str) -> Path:
    """Under an `flock` while a process has the thread loaded. The file outlives the lock."""
    return home / "thread-writer-locks" / f"{thread}.lock"
