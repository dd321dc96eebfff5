"""JSON-RPC with Codex's app-server, over a WebSocket on its control socket."""

import os
import socket
import struct
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import DecodeError
from msgspec.json import Decoder
from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, unix_connect

from h2go_core import jsonl
from h2go_core.live import SendError
from h2go_core.live.delivery import TICK
from h2go_core.model import Json

_decoder = Decoder(Json)


class RequestError(SendError):
    """The server answered a request with an error."""


class NoAnswerError(SendError):
    """Something holds the socket, but does not answer as the server should."""

    def __init__(self, cause: str, pid: int | None) -> None:
        super().__init__(cause)
        self.pid = pid


class Connection:
    def __init__(self, websocket: ClientConnection, pid: int | None, timeout: float) -> None:
        self.pid = pid
        self._websocket, self.timeout = websocket, timeout
        self._ids = count(1)
        self._events: deque[Json] = deque()

    def call(self, method: str, params: Json, check: Callable[[], None] | None = None) -> Any:
        """The result. `check` raises when the caller stops waiting; without it, the connection's timeout holds."""
        id, deadline = next(self._ids), time.monotonic() + self.timeout
        self.send({"id": id, "method": method, "params": params})
        while True:
            message = self._receive()
            if message and "method" in message:
                self._events.append(message)
            elif message and message.get("id") == id:
                if "error" in message:
                    raise RequestError(f"Codex refused {method}: {message['error'].get('message')}")
                return message.get("result")
            if check:
                check()
            elif time.monotonic() > deadline:
                raise NoAnswerError(f"It did not answer {method} within {self.timeout:g} s.", self.pid)

    def event(self) -> Json | None:
        """The next notification or request from the server, if one comes within a moment."""
        return self._events.popleft() if self._events else self._receive()

    def send(self, message: Json) -> None:
        try:
            self._websocket.send(jsonl.encode(message), text=True)
        except WebSocketException as error:
            raise NoAnswerError("Codex's app-server closed the connection.", self.pid) from error

    def _receive(self) -> Json | None:
        try:
            return jsonl.decode(_decoder, self._websocket.recv(TICK, decode=False))
        except (TimeoutError, DecodeError):
            return None
        except WebSocketException as error:
            raise NoAnswerError("Codex's app-server closed the connection.", self.pid) from error


@contextmanager
def connect(path: Path, timeout: float) -> Iterator[Connection]:
    """Raises OSError if nothing listens, and `NoAnswerError` if something does but the handshake fails."""
    with socket.socket(socket.AF_UNIX) as raw:
        raw.settimeout(timeout)
        try:
            raw.connect(os.path.realpath(path))  # The link's own path may be too long for a socket.
        except (TimeoutError, BlockingIOError):
            raise NoAnswerError("It accepts no more connections.", None) from None
        pid = _listener_pid(raw)
        try:
            websocket = unix_connect(
                sock=raw, uri="ws://localhost/", compression=None, max_size=None, ping_interval=None,
                open_timeout=timeout, close_timeout=1,
            )  # fmt: skip
        except (WebSocketException, OSError) as error:
            raise NoAnswerError(f"It listens, but the WebSocket handshake failed: {error}.", pid) from error
        with websocket:
            connection = Connection(websocket, pid, timeout)
            try:
                client = {"name": "h2go", "version": "0.1.0"}
                # The calls that end a turn's commands count as experimental.
                connection.call("initialize", {"clientInfo": client, "capabilities": {"experimentalApi": True}})
            except RequestError as error:
                raise NoAnswerError(str(error), pid) from error
            connection.send({"method": "initialized"})
            yield connection


def _listener_pid(connection: socket.socket) -> int | None:
    """The pid of the listener, as the kernel knows it."""
    with suppress(OSError, struct.error):
        if sys.platform == "linux":
            return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0] or None
        if sys.platform == "darwin":
            return connection.getsockopt(0, 2)  # SOL_LOCAL, LOCAL_PEERPID
    return None
