"""The health of a harness's server, and starting or restarting one that its windows share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal
from zlib import crc32

import psutil
from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from h2go_core import files
from h2go_core.errors import H2goError, RefusedError
from h2go_core.live import processes
from h2go_core.live.delivery import TICK

State = Literal["healthy", "not running", "STALE", "WEDGED", "unusable", "switched off"]


class ServerError(H2goError):
    """A server cannot be started, or is blocked."""


class Health(Struct, frozen=True, omit_defaults=True):
    state: State
    """STALE: the socket is there, but nothing listens. WEDGED: something listens, but completes no handshake."""
    address: str = ""
    detail: str = ""
    pid: int | None = None
    uptime: int | None = None
    """Seconds."""
    log: str = ""
    """The end of the log, if the server is not healthy and h2go started it."""

    def with_uptime(self) -> "Health":
        process = processes.find(self.pid) if self.pid else None
        return replace(self, uptime=max(0, int(time.time() - process.create_time()))) if process else self

    def __str__(self) -> str:
        uptime = "" if self.uptime is None else f"up {self.uptime} s"
        about = ", ".join(filter(None, (self.address, f"pid {self.pid}" if self.pid else "", uptime)))
        line = self.state + (f" ({about})" if about else "") + (f". {self.detail}" if self.detail else "")
        return f"{line}\nThe end of its log:\n{self.log}" if self.log else line


class SharedServer(ABC):
    """A harness says how to probe, start and recognise its server. The rules for doing so safely are here."""

    @property
    @abstractmethod
    def address(self) -> str: ...

    @abstractmethod
    def probe(self) -> Health:
        """By a real handshake, with the pid of whatever listens."""

    @abstractmethod
    def command(self) -> list[str]:
        """What starts it in the foreground."""

    @abstractmethod
    def recognises(self, arguments: list[str]) -> bool:
        """Whether a process with this command line is the server, or a launcher that only wraps it."""

    @abstractmethod
    def working(self) -> list[str]:
        """The chats in which a turn is running."""

    def health(self, folder: Path) -> Health:
        health = self.probe().with_uptime()
        if health.state in ("STALE", "WEDGED"):
            health = replace(health, log=self._log_tail(folder))
        return health

    def ensure(self, folder: Path, variables: Mapping[str, str], timeout: float) -> tuple[bool, Health]:
        """Start the server unless one answers, and say whether that was needed."""
        deadline = time.monotonic() + timeout
        with self._lock(folder, timeout):
            health = self.health(folder)
            if health.state == "healthy":
                return False, health
            if health.state in ("not running", "STALE"):
                return True, self._start(folder, variables, deadline)
            raise ServerError(f"Blocked, and nothing was started or removed. The server is {health}")

    def restart(self, folder: Path, variables: Mapping[str, str], timeout: float, force: bool = False) -> Health:
        command = self.command()  # Nothing is stopped that could not be started again.
        with self._lock(folder, timeout):
            health = self.health(folder)
            if health.state == "healthy" and not force and (chats := self.working()):
                raise RefusedError(
                    f"Not restarted: a turn is running in {', '.join(chats)}, perhaps in a window that the user has "
                    "open. Wait for it, or force the restart if the user agrees."
                )
            if health.state not in ("not running", "STALE"):
                processes.stop(self._server_processes(health, command))
            return self._start(folder, variables, time.monotonic() + timeout)

    def _server_processes(self, health: Health, command: list[str]) -> list[psutil.Process]:
        found: list[psutil.Process] = []
        process = processes.find(health.pid) if health.pid else None
        with suppress(psutil.Error):
            if process and self.recognises(arguments := process.cmdline()):
                found.append(process)
                # A launcher passes its own arguments on. Any other parent may be a window that started the server.
                above = parent.cmdline() if (parent := process.parent()) else []
                if parent and self.recognises(above) and above[1 - len(arguments) :] == arguments[1:]:
                    found.append(parent)
        if not found:
            raise RefusedError(
                f"Not restarted: what holds the address is not known to be {Path(command[0]).name}'s server, so it "
                f"is left alone. It is {health}"
            )
        return found

    def _start(self, folder: Path, variables: Mapping[str, str], deadline: float) -> Health:
        pid = processes.detach(self.command(), variables, self._file(folder, "log"))
        launched = processes.find(pid)
        while True:
            alive = processes.find(pid)
            # Ours exits at once if the harness started its own in the same instant, and that one serves as well.
            if (health := self.health(folder)).state == "healthy":
                return health
            if not alive or time.monotonic() > deadline:
                break
            time.sleep(TICK)
        if alive and launched:
            with suppress(psutil.Error):
                processes.stop([launched, *launched.children(recursive=True)])
        cause = "did not answer in time, and was stopped" if alive else "exited at once"
        raise ServerError(f"The server {cause}. The end of its log:\n{self._log_tail(folder) or '(empty)'}")

    @contextmanager
    def _lock(self, folder: Path, timeout: float) -> Iterator[None]:
        files.make_folder(folder / "servers")
        try:
            with FileLock(self._file(folder, "lock"), timeout=timeout):
                yield
        except Timeout:
            raise ServerError(f"Another process has been starting the server for {timeout:g} s. Try again.") from None

    def _file(self, folder: Path, suffix: str) -> Path:
        return folder / "servers" / f"{crc32(self.address.encode(errors='replace')):08x}.{suffix}"

    def _log_tail(self, folder: Path) -> str:
        with suppress(OSError), open(self._file(folder, "log"), "rb") as log:
            log.seek(max(0, log.seek(0, 2) - 8000))
            return processes.tail(log.read())
        return ""
