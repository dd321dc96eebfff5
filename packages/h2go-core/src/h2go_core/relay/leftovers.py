"""What a program leaves running. A process whose parent has gone is known by the variable that it inherited."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import psutil

from h2go_core.environment import RUN_VARIABLE
from h2go_core.processes import ending
from h2go_core.relay import terminal
from h2go_core.relay.launch import Launch


def find(folder: str, tree: Sequence[psutil.Process], session: int, is_shared: bool) -> list[psutil.Process]:
    """The program's `tree` and its orphans, less any daemon, which other windows may use by now.

    `session` is h2go's own. With `is_shared`, any process outside it may belong to the program's shared server.
    """
    if sys.platform == "win32":
        return list(tree)
    known = {process.pid for process in tree}
    ours = [p for p in map(ending.find, psutil.pids()) if p and (p.pid in known or _has_variable(p, folder))]
    servers = [process for process in ours if _is_named_daemon(process)]
    for server in servers:
        with suppress(psutil.Error):
            known -= {process.pid for process in (server, *server.children(recursive=True))}
    found = []
    for process in ours:
        with suppress(psutil.Error, OSError):
            # A server passes the variable on to what it runs for other windows.
            is_own = process.pid in known or not (servers or _is_daemons(process, known))
            if os.getsid(process.pid) == session or (is_own and not is_shared):
                found.append(process)
    return found


def _has_variable(process: psutil.Process, folder: str) -> bool:
    with suppress(psutil.Error, OSError):
        return process.environ().get(RUN_VARIABLE) == folder
    return False


def _is_named_daemon(process: psutil.Process) -> bool:
    """One that is still the program's child can be told from a background job only by its arguments."""
    assert sys.platform != "win32"
    with suppress(psutil.Error, OSError):
        is_named = any(re.fullmatch(r"[\w-]*daemon", word) for word in process.cmdline()[1:])
        return is_named and os.getsid(process.pid) == process.pid
    return False


def _is_daemons(process: psutil.Process, known: set[int]) -> bool:
    """A daemon leads a session of its own, or moves to the root. A job is left in the session of an ended shell."""
    assert sys.platform != "win32"
    leader = os.getsid(process.pid)
    return (leader not in known and ending.find(leader) is not None) or process.cwd() == "/"


def own_session() -> int:
    return 0 if sys.platform == "win32" else os.getsid(0)


@contextmanager
def guarded(launch: Launch, is_shared: bool) -> Iterator[None]:
    """Should h2go be killed meanwhile, a waiting shell sees its pipe close and runs this module."""
    if sys.platform == "win32":
        yield
        return
    facts = map(str, (launch.folder, launch.pid, own_session(), int(is_shared)))
    command = ["/bin/sh", "-c", 'read -r _ || exec "$@"', "h2go-guard", sys.executable, "-m", __name__, *facts]
    output = subprocess.DEVNULL if launch.is_unattended else None
    guard = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL, cwd="/", start_new_session=True
    )
    try:
        yield
    finally:
        guard.communicate(b"\n")


def _clear_up(folder: str, pid: int, session: int, is_shared: bool) -> None:
    tree = []
    with suppress(psutil.Error):
        if _has_variable(program := psutil.Process(pid), folder):
            tree = [program, *program.children(recursive=True)]
    ending.stop(find(folder, tree, session, is_shared))
    terminal.reset()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _clear_up(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "1")
