"""Whether a program has a session open. Copilot lets a second one write to it all the same."""

import os
import sys
from pathlib import Path

from h2go_copilot import paths
from h2go_core import files

_MOST_READ = 16 << 20


def holder(home: Path, id: str) -> int | None:
    """The id of a process that has the session open."""
    folder = home / paths.SESSIONS / id
    for entry in files.entries(folder):
        if (pid := _pid(entry.name, "inuse.", ".lock")) and _is_held(folder, pid):
            return pid
    return _idle_window(home, id)


def _is_held(folder: Path, pid: int) -> bool:
    """A marker outlives a crash. The lock on the file beside it does not, and no reused pid can fake it."""
    if sys.platform == "win32":
        return True  # Copilot clears a stale marker when it next opens the session.
    import fcntl

    try:
        hold = os.open(folder / f"inuse.{pid}.hold", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:  # Older versions leave only the marker.
        return _is_alive(pid)
    try:
        fcntl.flock(hold, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(hold)
    return False


def _idle_window(home: Path, id: str) -> int | None:
    """A window takes its lock only with its first prompt.

    Until then the session is on a list of open ones. That list outlives a closed terminal, so the log of a process
    that still runs must name the session too.
    """
    if sys.platform != "win32" and _mentions(home / paths.OPEN_SESSIONS, f'"{id}"'):
        for log in files.entries(home / paths.LOGS):
            pid = _pid(log.name.rpartition("-")[2], "", ".log")
            if pid and _is_alive(pid) and _mentions(Path(log.path), f"Workspace initialized: {id}"):
                return pid
    return None


def _pid(name: str, prefix: str, suffix: str) -> int:
    digits = name[len(prefix) : -len(suffix)]
    return int(digits) if name == f"{prefix}{digits}{suffix}" and digits.isdecimal() and len(digits) < 10 else 0


def _mentions(path: Path, text: str) -> bool:
    try:
        with open(path, "rb") as file:
            return text.encode() in file.read(_MOST_READ)
    except OSError:
        return False


def _is_alive(pid: int) -> bool:
    """Not for Windows, where signal 0 is Ctrl+C."""
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
