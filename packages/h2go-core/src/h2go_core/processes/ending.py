"""Ending processes that h2go started."""

import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

GRACE = 3.0
"""Seconds between TERM and KILL."""


def find(pid: int) -> psutil.Process | None:
    """The process, if it still runs."""
    with suppress(psutil.Error, ValueError, OverflowError):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def wait(processes: Iterable[psutil.Process], seconds: float = GRACE) -> list[psutil.Process]:
    """Those that still run after this long. It reaps none, so their parents still learn how they ended."""
    left, deadline = list(processes), time.monotonic() + seconds
    while (left := [p for p in left if p.is_running() and find(p.pid)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return left


def stop(processes: Iterable[psutil.Process]) -> None:
    """TERM, and KILL for those that stay. psutil makes sure that a pid still names the same process."""
    left = list(processes)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in left:
            with suppress(psutil.Error):
                end(process)
        left = wait(left)
