"""One start of a harness's program: what it is asked to do, and what can be seen of it while it runs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import Struct

from h2go_core.catalog import Catalog
from h2go_core.model import Mode
from h2go_core.store import Entry


class Launch(Struct):
    directory: str
    folder: Path
    """Private, empty at first, and deleted afterwards. A launcher may have the program log to it."""
    entry: Entry | None = None
    """The session to open. None for a new chat."""
    options: tuple[str, ...] = ()
    """The user's own."""
    prompt: str = ""
    """What the agent is to work on at once, if anything."""
    mode: Mode = ""
    is_unattended: bool = False
    """Whether it has no terminal, gets `prompt` on standard input, and is to end with its turn."""
    is_watched: bool = True
    """Whether h2go looks out for a limit. Under `h2go to` it only waits to be asked for a swap."""
    id: str = ""
    """The session that it was last known to be in. A launcher that chooses a new chat's id puts that here."""
    pid: int = 0
    started: float = 0
    """In epoch seconds."""

    @property
    def output(self) -> Path:
        """The standard output of an unattended program."""
        return self.folder / "output"

    @property
    def errors(self) -> Path:
        """The standard error of an unattended program, or of a watched one whose launcher `reads_errors`."""
        return self.folder / "errors"

    def processes(self) -> list[psutil.Process]:
        """The program and all that it started, each after its parent."""
        with suppress(psutil.Error):
            program = psutil.Process(self.pid)
            return [program, *program.children(recursive=True)]
        return []

    def nearest(self, pids: Iterable[int]) -> int | None:
        """Which of these is the program, or closest below it. An agent that the agent runs is further down."""
        depths = {}
        for pid in pids:
            with suppress(psutil.Error, ValueError):
                line = [pid, *(parent.pid for parent in psutil.Process(pid).parents())]
                depths[pid] = line.index(self.pid)
        return min(depths, key=depths.__getitem__, default=None)

    def open_files(self) -> Iterator[list[str]]:
        """The paths that each of its processes has open."""
        for process in self.processes():
            with suppress(psutil.Error):
                yield [file.path for file in process.open_files()]


def inheritable(catalog: Catalog, directory: str) -> dict[str, str]:
    """The environment for an agent that starts in this folder, less all that names another agent's chat."""
    private = {name for harness in catalog.harnesses() for name in harness.session_variables}
    variables = {name: value for name, value in catalog.environment.variables.items() if name not in private}
    return variables | {"PWD": os.fspath(directory)}  # Some programs trust this over the real working folder.
