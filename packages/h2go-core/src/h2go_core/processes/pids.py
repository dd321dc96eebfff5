"""Whether the process that a harness's marker or lock file stands for is still there."""

import os
import sys
from contextlib import suppress
from pathlib import Path

_SLACK = 5
"""Seconds, for file systems that round their times."""


def is_alive(pid: int, marker: str | Path, started: str = "") -> bool:
    """Whether the process that wrote the file `marker` still runs, and not merely a later one with its id.

    Linux tells that by `started`, its start in clock ticks. Its times of day shift whenever the clock is set.
    """
    if not 0 < pid < 2**31:
        return False
    if sys.platform == "linux":
        with suppress(OSError):
            state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            return state != b"Z" and (not started.isdecimal() or started.encode() == fields[18])
    return started_before(pid, marker)


def started_before(pid: int, marker: str | Path) -> bool:
    """Whether the process runs, and did when the file was last written."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < os.path.getmtime(marker) + _SLACK
    except (psutil.Error, OSError) as error:
        return isinstance(error, psutil.AccessDenied)


def is_locked(path: Path) -> bool:
    """Whether another process holds an exclusive lock on the file. Unlike the file, a lock dies with its holder."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError | PermissionError)
    return False
