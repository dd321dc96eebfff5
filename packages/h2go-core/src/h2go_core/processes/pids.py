"""Whether the process that a harness's marker or lock file stands for is still there."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def is_alive(pid: int, started: str = "") -> bool:
    """`started` is its start in clock ticks, by which Linux tells it from a new process with the same id."""
    if not 0 < pid < 2**31:
        return False
    if sys.platform == "win32":  # There, `os.kill` ends the process whatever the signal.
        import ctypes

        kernel = ctypes.WinDLL("kernel32")
        handle = kernel.OpenProcess(0x100000, False, pid)  # SYNCHRONIZE
        is_running = bool(handle) and kernel.WaitForSingleObject(handle, 0) != 0
        kernel.CloseHandle(handle)
        return is_running
    with suppress(OSError):
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return state != b"Z" and (not started.isdecimal() or started.encode() == fields[18])
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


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
