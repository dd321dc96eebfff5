"""The app-server that Codex's windows share."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from h2go_codex import paths
from h2go_core.live import Health, SendError, SharedServer

if TYPE_CHECKING:
    from h2go_codex.live.connection import Connection

TIMEOUT = 5.0
"""Seconds that a handshake may take."""


class AppServer(SharedServer):
    def __init__(self, home: Path, program: Callable[[], str]) -> None:
        self.socket = paths.control_socket(home)
        self._program = program

    @property
    def address(self) -> str:
        return str(self.socket)

    def connect(self, timeout: float | None = None) -> "AbstractContextManager[Connection]":
        from h2go_codex.live.connection import connect

        return connect(self.socket, timeout or TIMEOUT)

    def probe(self) -> Health:
        from h2go_codex.live.connection import NoAnswerError

        if not os.path.lexists(self.socket):
            return Health("not running", self.address)
        try:
            with self.connect() as connection:
                return Health("healthy", self.address, pid=connection.pid)
        except NoAnswerError as error:
            return Health("WEDGED", self.address, f"{error} restart_live_server replaces it.", error.pid)
        except (ConnectionRefusedError, FileNotFoundError):
            return Health("STALE", self.address, "Nothing listens. The next server replaces the socket by itself.")
        except OSError as error:
            return Health("unusable", self.address, f"Cannot connect: {error}.")

    def command(self) -> list[str]:
        # Not `app-server daemon start`, which copies the whole program and leaves an updater running.
        return [self._program(), "app-server", "--listen", "unix://"]

    def recognises(self, arguments: list[str]) -> bool:
        # npm's launcher is `node …/codex app-server`, and `app-server daemon …` is the updater.
        names = [os.path.basename(argument) for argument in arguments[:2]]
        is_codex = any(name.startswith("codex") or name == os.path.basename(self._program()) for name in names)
        return is_codex and "app-server" in arguments and "daemon" not in arguments

    def loaded(self) -> set[str]:
        if not os.path.exists(self.socket):
            return set()
        with self.connect(timeout=0.5) as connection:
            return set(connection.call("thread/loaded/list", {})["data"])

    def working(self) -> list[str]:
        with self.connect() as connection:
            return [id for id in connection.call("thread/loaded/list", {})["data"] if is_active(connection, id)]


def is_active(connection: "Connection", thread: str, check: Callable[[], None] | None = None) -> bool:
    from h2go_codex.live.connection import RequestError

    try:
        return bool(connection.call("thread/read", {"threadId": thread}, check)["thread"]["status"]["type"] == "active")
    except RequestError:  # It has been unloaded since, or has had no turn yet.
        return False
    except (KeyError, TypeError) as error:
        raise SendError(f"This version of Codex does not say whether thread {thread} is busy.") from error
