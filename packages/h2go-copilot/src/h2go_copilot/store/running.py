"""Whether a program has a session open. Copilot lets a second one write to it all the same."""

import re
import sys
from pathlib import Path

from h2go_copilot import paths
from h2go_core import files
from h2go_core.jsonl import ends
from h2go_core.processes import pids
from h2go_core.store import Entry

_MAX_READ = 16 << 20
_PROGRESS = (
    rb'"type": ?"(assistant\.turn_(?:start|end)|permission\.(?:requested|completed)|abort|session\.(?:resume|error))"'
    rb'|"toolName": ?"(?:ask_user|exit_plan_mode)"'
)
"""The events after which an agent works, or waits for its user."""


def open_pid(home: Path, id: str) -> int | None:
    """The id of a process that has the session open."""
    folder = home / paths.SESSIONS / id
    for entry in files.entries(folder):
        if (marker := re.fullmatch(r"inuse\.(\d+)\.lock", entry.name)) and _is_held(folder, int(marker[1])):
            return int(marker[1])
    return _idle_window(home, id)


def is_working(entry: Entry) -> bool:
    """Whether the agent of an open session is in a turn, and not waiting for its user."""
    try:
        with open(entry.path, "rb", 0) as file:
            found = re.findall(_PROGRESS, ends.tail(file, entry.size, 1 << 20))
    except OSError:
        return False
    return bool(found) and found[-1] in (b"assistant.turn_start", b"permission.completed")


def _is_held(folder: Path, pid: int) -> bool:
    """A marker outlives a crash. The lock on the file beside it does not, and no reused pid can fake it."""
    hold = folder / f"inuse.{pid}.hold"  # Older versions leave only the marker.
    if sys.platform != "win32" and hold.exists():
        return pids.is_locked(hold)
    return pids.is_alive(pid, hold.with_suffix(".lock"))


def _idle_window(home: Path, id: str) -> int | None:
    """A window takes its lock only with its first prompt.

    Until then the session is on a list of open ones. That list outlives a closed terminal, so the log of a process
    that still runs must name the session too.
    """
    if _mentions(home / paths.OPEN_SESSIONS, f'"{id}"'):
        for log in files.entries(home / paths.LOGS):
            pid = int(named[1]) if (named := re.search(r"-(\d+)\.log$", log.name)) else 0
            if pid and pids.is_alive(pid, log.path) and _mentions(Path(log.path), f"Workspace initialized: {id}"):
                return pid
    return None


def _mentions(path: Path, text: str) -> bool:
    try:
        with open(path, "rb") as file:
            return text.encode() in file.read(_MAX_READ)
    except OSError:
        return False
