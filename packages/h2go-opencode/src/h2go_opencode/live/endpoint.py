"""HTTP to one OpenCode server. No proxy is used and no redirect followed, so the password goes nowhere else."""

import select
from base64 import b64encode
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.live import SendError, processes
from h2go_core.model import Json
from h2go_opencode.paths import Product

TIMEOUT = 30.0
"""Seconds. The first request for a project makes the server load it."""

_decoder = Decoder()


class HttpError(SendError):
    def __init__(self, title: str, status: int, cause: str) -> None:
        super().__init__(f"{title}'s server answered {status}: {cause}")
        self.status = status


class Endpoint:
    def __init__(self, product: Product, url: str, user: str, password: str) -> None:
        self.product, self.title = product, product.title
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            self._address = (parts.hostname or "", parts.port)
        except ValueError:
            parts = None
        if not (parts and parts.hostname and parts.scheme in ("http", "https")):
            raise SendError(f"{self.title}'s server URL is not of the form http://host:port.")
        self._connection = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._base = parts.path.rstrip("/")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{self._base}"
        user, password = unquote(parts.username or "") or user, unquote(parts.password or "") or password
        self._headers = {"Content-Type": "application/json"}
        self._credentials = password and f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"

    def get(self, path: str, timeout: float = TIMEOUT, **query: str) -> Any:
        return self.request("GET", path, query, timeout=timeout)

    def post(self, path: str, body: Json, meanwhile: Callable[[], None] | None = None, **query: str) -> Any:
        return self.request("POST", path, query, body, meanwhile)

    def request(
        self,
        method: str,
        path: str,
        query: dict[str, str],
        body: Json | None = None,
        meanwhile: Callable[[], None] | None = None,
        timeout: float = TIMEOUT,
    ) -> Any:
        """The JSON of the answer, or None if it is no JSON. With `meanwhile`, wait until that raises."""
        target = self._base + path + (f"?{urlencode(query)}" if query else "")
        try:
            with closing(self._connection(*self._address, timeout=timeout)) as connection:
                connection.request(method, target, None if body is None else jsonl.encode(body), self._headers)
                while meanwhile and not select.select([connection.sock], [], [], 0.25)[0]:
                    meanwhile()
                response = connection.getresponse()
                data = response.read()
        except (HTTPException, ConnectionResetError) as error:
            raise SendError(f"{self.title}'s server at {self.url} broke off: {error!r}.") from error
        if response.status == 401 and self._credentials and "Authorization" not in self._headers:
            self._headers["Authorization"] = self._credentials  # It is sent only to a server that asks for it.
            return self.request(method, path, query, body, meanwhile, timeout)
        if response.status >= 300:
            raise HttpError(self.title, response.status, processes.tail(data[:500]))
        try:
            return jsonl.decode(_decoder, data)
        except DecodeError:
            return None
