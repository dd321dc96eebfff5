"""Which sessions are open. Each running Claude Code describes itself in `<root>/sessions/<pid>.json`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, field
from msgspec.json import Decoder

from h2go_core import files, jsonl


class Process(Struct, rename="camel", gc=False):
    pid: int
    session_id: str
    cwd: str = ""
    kind: str = ""
    """`interactive`, also for `claude -p`, or `bg`."""
    entrypoint: str = ""
    """`cli` for the terminal interface, `sdk-cli` for `claude -p`."""
    status: str = ""
    """`idle` or `busy`."""
    inbox: str | None = field(default=None, name="messagingSocketPath")
    proc_start: str | int | None = None


def processes(root: Path, session_id: str | None = None) -> list[Process]:
    """Those that are alive; with an id, only those that have that session open. A hard kill leaves its file behind."""
    decoder, found = Decoder(Process), []
    for entry in files.entries(root / "sessions"):
        with suppress(OSError, DecodeError):
            if entry.name.endswith(".json") and entry.is_file():
                found.append(jsonl.decode(decoder, Path(entry.path).read_bytes()))
    return [process for process in found if session_id in (None, process.session_id) and _is_alive(process)]


def _is_alive(process: Process) -> bool:
    if not 0 < process.pid < 2**31:
        return False
    if sys.platform == "win32":  # There, `os.kill` ends the process whatever the signal.
        import ctypes

        kernel = ctypes.WinDLL("kernel32")
        handle = kernel.OpenProcess(0x100000, False, process.pid)  # SYNCHRONIZE
        is_running = bool(handle) and kernel.WaitForSingleObject(handle, 0) != 0
        kernel.CloseHandle(handle)
        return is_running
    with suppress(OSError):  # Linux tells a zombie, and a new process with an old pid, by its start in clock ticks.
        state, *fields = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2].split()
        started = str(process.proc_start)
        return state != b"Z" and (not started.isdecimal() or started.encode() == fields[18])
    try:
        os.kill(process.pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
