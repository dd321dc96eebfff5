"""Messaging OpenCode 1 and 2: through a running server that holds the session, else through `opencode run`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from msgspec import Struct

from h2go_core.errors import H2goError
from h2go_core.harness import Harness
from h2go_core.live import Call, Delivery, Health, Messenger, SendError, processes, records
from h2go_core.live.messenger import is_off
from h2go_core.model import Json, Mode
from h2go_core.store import Summary
from h2go_opencode.codec.status import PLAN
from h2go_opencode.live import readiness, servers
from h2go_opencode.live.endpoint import Endpoint, HttpError
from h2go_opencode.live.readiness import ResumeSettings
from h2go_opencode.live.servers import Server
from h2go_opencode.paths import OPENCODE
from h2go_opencode.store import OpenCodeStore
from h2go_opencode.store.activity import root, session_calling
from h2go_opencode.store.database import reading
from h2go_opencode.store.program import without_questions

DEFAULT_URL = "http://127.0.0.1:4096"
HANDSHAKE_TIMEOUT = 5.0
"""Seconds."""


class _Service(Struct):
    """How the background service of 2.x, or Kilo's daemon, announces itself."""

    url: str
    pid: int
    username: str = ""
    password: str = ""


class _Event(Struct):
    type: str
    part: Json = {}
    error: Json = {}


class OpenCodeMessenger(Messenger):
    needs_opening = False

    def __init__(
        self,
        harness: Harness,
        binary: str | Path | None = None,
        url: str | None = None,
        password: str | None = None,
        attach: bool | None = None,
    ) -> None:
        """`url` and `password` stand for OPENCODE_SERVER_URL and _PASSWORD. With `attach` off, no server is used."""
        super().__init__(harness, binary, url=url, password=password, attach=attach)
        self._store = cast(OpenCodeStore, harness.store)
        self._environment, self._product = self._store.environment, self._store.product

    def send(self, chat: Summary, delivery: Delivery) -> str:
        settings = readiness.resume_settings(self._store, chat.id)
        server = self._server_with(settings, delivery)
        if server is None:
            delivery.wait_while(lambda: readiness.is_mid_turn(self._store, settings))
            return self._run(readiness.resume_settings(self._store, chat.id), delivery)
        try:
            # The server knows nothing of a turn that another OpenCode is running.
            delivery.wait_while(
                lambda: chat.id in server.busy(settings.directory) or readiness.is_mid_turn(self._store, settings)
            )
            return server.send(readiness.resume_settings(self._store, chat.id), delivery)
        except (KeyError, TypeError, AttributeError) as error:
            release = f"{self.harness.title} {server.version}"
            raise SendError(f"{release} answered in a shape that h2go does not know.") from error

    def keeps(self, chat: Summary, mode: Mode) -> bool:
        """A message runs under the session's own agent. The one for plans may still run any command."""
        return mode == "plan" or self._product.read_only_agent != PLAN

    def caller(self, call: Call) -> str | None:
        id = call.meta.get(f"ai.{self._product.name}/sessionID") or self._environment.own("SESSION_ID")
        with suppress(H2goError), reading(self._store.path) as database:
            if not id and self._environment.own("PID"):  # 1.x names the session nowhere.
                id = session_calling(database, call.target)
            id = id and root(database, str(id))
        return str(id) if id else None

    def loaded(self, chats: Sequence[Summary]) -> set[str]:
        found: set[str] = set()
        for endpoint in self._endpoints():
            with suppress(SendError, OSError):
                server = servers.identify(endpoint, 0.5)
                # Asking 1.x about a folder makes it load that project's plugins, so only where a turn is running.
                sessions = (
                    readiness.resume_settings(self._store, c.id) for c in chats if c.entry.path == str(self._store.path)
                )
                folders = {chat.directory for chat in sessions if readiness.is_mid_turn(self._store, chat)}
                found.update(*(server.busy(folder, 2) for folder in folders))
        return found

    def health(self, folder: Path) -> Health:
        if not self._attaches():
            return Health("switched off", detail=f"Messages go through `{self._product.name} run`.")
        try:
            found = [_health(endpoint) for endpoint in self._endpoints()]
        except SendError as error:
            return Health("unusable", detail=str(error))
        found.sort(key=lambda health: (health.state != "healthy", health.state == "not running"))
        return found[0].with_uptime() if found else Health("not running")

    def variables(self) -> dict[str, str]:
        database = {self._product.variable("DB"): str(self._store.path)}
        return super().variables() | (database if self.harness.location else {})

    def _url(self) -> str:
        return self.setting("url") or self._environment.own("SERVER_URL")

    def _attaches(self) -> bool:
        return self.enabled("attach") and not is_off(self._url())

    def _endpoints(self) -> Iterator[Endpoint]:
        if not self._attaches():
            return
        own, product = self._environment.own, self._product
        user = own("SERVER_USERNAME") or product.name
        password = self.setting("password") or own("SERVER_PASSWORD") or own("PASSWORD")
        if url := self._url():
            yield Endpoint(product, url, user, password)
        service = records.load(self._environment.folder("state") / product.service_file, _Service)
        if service and processes.find(service.pid):
            yield Endpoint(product, service.url, service.username or product.name, service.password)
        # Kilo's server has the same port and greeting, so a probe could not tell whose it is.
        if not url and product is OPENCODE and not is_off(self._environment.variables.get("H2GO_PROBE", "")):
            yield Endpoint(product, DEFAULT_URL, user, password)

    def _server_with(self, chat: ResumeSettings, delivery: Delivery) -> Server | None:
        for endpoint in self._endpoints():
            try:
                server = servers.identify(endpoint, min(HANDSHAKE_TIMEOUT, delivery.timeout))
                # The other major version may hold a stale copy under the same id.
                if server.major == chat.major and server.session(chat.id, chat.directory).get("id") == chat.id:
                    return server
                cause = "It does not hold this session."
            except (SendError, OSError) as error:
                if isinstance(error, ConnectionRefusedError) and not self._url():
                    continue
                is_missing = isinstance(error, HttpError) and error.status == 404
                cause = "It does not hold this session." if is_missing else str(error)
            delivery.note(f"The server at {endpoint.url} was not used. {cause}")
        return None

    def _run(self, chat: ResumeSettings, delivery: Delivery) -> str:
        program = self.program()
        major = self._store.program.version
        if self.chosen_program() and 2 in self._product.releases:
            major = 1 if processes.version(program, delivery.variables).startswith(("0.", "1.")) else 2
        if major != chat.major:  # 2.x would start a new session under that id.
            raise SendError(
                f"The session is stored as OpenCode {chat.major} keeps it, but {program} is OpenCode {major}. "
                f"Open it once with `h2go to opencode {chat.id}`."
            )
        command = [program, "run", "--session", chat.id, "--format", "json"]
        if major == 2:
            command.append("--standalone")  # In its background service, the turn would outlive a time-out.
        else:
            command += [f"--dir={chat.directory}", *_own_settings(chat)]
            limits = without_questions(self._environment) | self._product.standalone
            delivery.variables = {**delivery.variables, **limits}
        done = processes.run(command, chat.directory, delivery, "cli")
        for permission in re.findall(rb"permission requested: ([\w.-]+)", done.errors + done.output):
            delivery.declined(permission.decode())
        events = done.events(_Event)
        if error := next((event.error for event in events if event.type == "error"), None):
            raise servers.failure(self.harness.title, error)
        if not events or (done.code and not delivery.has_declined):
            raise done.failure(self._product.name)
        last = next((event.part["messageID"] for event in reversed(events) if "messageID" in event.part), None)
        return servers.reply_text(event.part for event in events if event.part.get("messageID") == last)


def _own_settings(chat: ResumeSettings) -> Iterator[str]:
    """Left to itself, 1.x would turn a `plan` session into a `build` one."""
    if chat.agent:
        yield f"--agent={chat.agent}"
    if chat.model:
        yield f"--model={chat.model.providerID}/{chat.model.id}"
        if chat.model.variant:
            yield f"--variant={chat.model.variant}"


def _health(endpoint: Endpoint) -> Health:
    try:
        server = servers.identify(endpoint, HANDSHAKE_TIMEOUT)
    except ConnectionRefusedError:
        return Health("not running", endpoint.url)
    except TimeoutError:
        return Health(
            "WEDGED", endpoint.url, f"No answer within {HANDSHAKE_TIMEOUT:g} s. Restart it where it was started."
        )
    except (SendError, OSError) as error:
        return Health("unusable", endpoint.url, str(error))
    return Health("healthy", endpoint.url, f"{endpoint.title} {server.version}.", server.pid)
