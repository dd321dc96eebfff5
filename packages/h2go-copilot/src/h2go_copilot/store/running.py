"""Whether a program has a session open. Copilot lets a second one write to it all the same."""

import sys
from pathlib import Path

from h2go_copilot import paths
from h2go_core import files
from h2go_core.processes import pids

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
    hold = folder / f"inuse.{pid}.hold"  # Older versions leave only the marker.
    return pids.is_locked(hold) if sys.platform != "win32" and hold.exists() else pids.is_alive(pid)


def _idle_window(home: Path, id: str) -> int | None:
    """A window takes its lock only with its first prompt.

    Until then the session is on a list of open ones. That list outlives a closed terminal, so the log of a process
    that still runs must name the session too.
    """
    if _mentions(home / paths.OPEN_SESSIONS, f'"{id}"'):
        for log in files.entries(home / paths.LOGS):
            pid = _pid(log.name.rpartition("-")[2], "", ".log")
            if pid and pids.is_alive(pid) and _mentions(Path(log.path), f"Workspace initialized: {id}"):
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
