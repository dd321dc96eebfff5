"""What a program leaves running. A process whose parent has gone is known by the variable that it inherited."""

import os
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
    known, found = {process.pid for process in tree}, []
    for process in map(ending.find, psutil.pids()):
        with suppress(psutil.Error, OSError):
            if process and (process.pid in known or process.environ().get(RUN_VARIABLE) == folder):
                is_beside_us = os.getsid(process.pid) == session
                if is_beside_us or not (is_shared or (process.pid not in known and _is_daemons(process, known))):
                    found.append(process)
    return found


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
        if (program := psutil.Process(pid)).environ().get(RUN_VARIABLE) == folder:
            tree = [program, *program.children(recursive=True)]
    ending.stop(find(folder, tree, session, is_shared))
    terminal.reset()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _clear_up(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "1")
