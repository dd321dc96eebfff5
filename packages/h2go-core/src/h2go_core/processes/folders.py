"""Programs that give no sign of which session they have open. All that can be seen is the folder that they run in."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache

import psutil
from msgspec import Struct

from h2go_core.errors import RefusedError

_INTERPRETER = re.compile(r"node(js)?|bun|deno|python[\d.]*")
_TRUSTED = 0.25
"""Seconds. A process that becomes the program, as a launcher does, takes longer than this to open a session."""


class Running(Struct, frozen=True):
    pid: int
    started: float
    """In epoch seconds."""
    is_caller: bool
    """Whether it runs this process, as a command or an MCP server of one of its chats."""


def running(program: str, package: str = "") -> Iterator[tuple[Running, list[str]]]:
    """The processes of a program, each with its command line.

    `package` is the npm package, which tells the program where it runs as `node .../package/cli.js`.
    """
    others = _others(program, package, time.monotonic() // _TRUSTED)
    callers = cache(lambda: {parent.pid for parent in psutil.Process().parents()})
    for pid in sorted(set(psutil.pids()) - others):
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if _is_program(command := process.cmdline(), program, package):
                yield Running(pid, process.create_time(), pid in callers()), command
            else:
                others.add(pid)


def running_in(directory: str, program: str, package: str = "", ignoring: str = "") -> list[Running]:
    """Those whose working folder is this one. Any of them may have a session of it open.

    `ignoring` is an argument that marks a process which holds no session, such as a server that outlives the windows.
    """
    found = []
    for process, command in running(program, package) if os.path.isabs(directory) else ():
        with suppress(psutil.Error, OSError):
            if os.path.samefile(psutil.Process(process.pid).cwd(), directory) and ignoring not in filter(None, command):
                found.append(process)
    return found


def check_closed(directory: str, title: str, program: str, package: str = "", ignoring: str = "") -> None:
    """For `Store.check_removable`."""
    for process in running_in(directory, program, package, ignoring):
        raise RefusedError(
            f"{title} runs in {directory} (process {process.pid}), and may have the session open. Close it first."
        )


@lru_cache(8)
def _others(program: str, package: str, moment: float) -> set[int]:
    """The processes that were seen a moment ago to be something else. `undo` asks once for each of many sessions."""
    return set()


def _is_program(command: list[str], program: str, package: str) -> bool:
    """Only the executable, or an interpreter's script, counts: `less pi` is not Pi."""
    if not command or not _INTERPRETER.fullmatch(_name(command[0])):
        return bool(command) and _name(command[0]) == program
    script = next((word for word in command[1:] if not word.startswith("-")), "")
    return _name(script) == program or (bool(package) and f"/{package}/" in script.replace("\\", "/"))


def _name(path: str) -> str:
    """npm's launchers start a native program from a hidden file, such as `.kilo`."""
    return re.sub(r"^\.|\.(exe|[cm]?js)$", "", os.path.basename(path).strip().lower())
