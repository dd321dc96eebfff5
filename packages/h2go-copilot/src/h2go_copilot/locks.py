"""Whether a program has a session open. Copilot lets a second one write to it all the same."""

import os
import sys
from pathlib import Path

from h2go_core import files


def holder(folder: Path) -> int | None:
    """The id of a process that has the session open."""
    for entry in files.entries(folder):
        prefix, _, pid = entry.name.removesuffix(".lock").partition(".")
        if prefix == "inuse" and pid.isdecimal() and len(pid) < 10 and _is_held(folder, int(pid)):
            return int(pid)
    return None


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


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return pid > 0
