"""Messaging Codex: through the shared app-server, or as a last resort through `codex exec resume`."""

import re
import socket
import time
from collections.abc import Callable, Container, Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_codex import paths
from h2go_codex.live.app_server import AppServer
from h2go_core import jsonl
from h2go_core.harness import Harness
from h2go_core.live import Call, Delivery, Messenger, SendError, processes
from h2go_core.live.servers import ServerError
from h2go_core.model import Mode
from h2go_core.notices import Notices
from h2go_core.processes import programs
from h2go_core.processes.pids import is_locked
from h2go_core.store import Summary

if TYPE_CHECKING:
    from h2go_codex.live.connection import Connection

if not find_spec("websockets"):  # It is slow to import and so loaded late, which would be in the middle of a send.
    raise ModuleNotFoundError("No module named 'websockets'. Install h2go-codex[live].", name="websockets")

LOCK_TIMEOUT = 15.0
"""Seconds to wait for a thread that another process holds. A window may hold it for good."""


class _Body(Struct):
    type: str = ""
    text: str = ""
    message: str = ""


class _Line(Struct):
    """Of `codex exec --json`."""

    type: str
    item: _Body | None = None
    error: _Body | None = None


class _Server(Struct):
    name: str


class CodexMessenger(Messenger):
    needs_opening = False
    # A rule that allows a command also lifts the sandbox for it, and apps and plugins bring tools that run outside it.
    read_only_arguments = (
        '--config=sandbox_mode="read-only"', '--config=approval_policy="never"', "--ignore-rules",
        "--disable=apps", "--disable=plugins",
    )  # fmt: skip

    def __init__(self, harness: Harness, binary: str | Path | None = None, autostart: bool | None = None) -> None:
        """`autostart`, or H2GO_CODEX_AUTOSTART: whether a send starts the app-server if none answers."""
        super().__init__(harness, binary, autostart=autostart)
        self._home = paths.home(harness.environment, harness.location)

    def send(self, chat: Summary, delivery: Delivery) -> str:
        processes.workplace(chat.directory)
        if delivery.read_only:  # The app-server takes no such limits for one turn.
            self._wait_for_writer(chat, delivery, set)
            return self._exec(chat, delivery, self._without_servers(chat, delivery))
        with ExitStack() as stack:
            try:
                connection = self._connect(stack, delivery)
            except (SendError, ServerError, OSError) as error:
                delivery.note(f"Fell back to `codex exec resume`, the last resort. {' '.join(str(error).split())}")
                self._wait_for_writer(chat, delivery, set)
                return self._exec(chat, delivery)
            from h2go_codex.live import turn

            self._wait_for_writer(chat, delivery, lambda: connection.call("thread/loaded/list", {})["data"])
            return turn.run(connection, chat.id, delivery)

    def keeps(self, chat: Summary, mode: Mode) -> bool:
        """A thread that is open has the sandbox of its window. A closed one may have lost it to the user's config."""
        with suppress(SendError, OSError):
            if chat.id in self.loaded([chat]):
                return True
        # A fresh copy in plan mode names no model, and only `exec` then takes the user's own.
        return mode == "plan" and bool(self._model(chat))

    def caller(self, call: Call) -> str | None:
        # A subagent has a thread of its own, and the session is the chat that it works for.
        variables = self.harness.environment.variables
        ids = [variables.get("CODEX_SESSION_ID"), variables.get("CODEX_THREAD_ID")]
        if "x-codex-turn-metadata" in call.meta or "threadId" in call.meta:
            ids = [call.meta.get("sessionId"), call.meta.get("threadId")]
        return call.target if call.target in ids else next((str(id) for id in ids if id), None)

    def loaded(self, chats: Sequence[Summary]) -> set[str]:
        server = self.server()
        return server.loaded() if server else set()

    def server(self) -> AppServer | None:
        return AppServer(self._home, self.program) if hasattr(socket, "AF_UNIX") else None

    def variables(self) -> dict[str, str]:
        is_chosen = self.harness.location or self.harness.environment.path("CODEX_HOME")
        return super().variables() | ({"CODEX_HOME": str(self._home)} if is_chosen else {})

    def _connect(self, stack: ExitStack, delivery: Delivery) -> "Connection":
        if (server := self.server()) is None:
            raise ServerError("The app-server's socket cannot be used on this system.")
        try:
            return stack.enter_context(server.connect())
        except OSError:
            if not self.enabled("autostart"):
                raise ServerError("No app-server answers, and starting one is switched off.") from None
        if server.ensure(delivery.folder, delivery.variables, min(30, delivery.remaining))[0]:
            delivery.note("Started Codex's shared app-server, which keeps running.")
        return stack.enter_context(server.connect())

    def _wait_for_writer(self, chat: Summary, delivery: Delivery, loaded: Callable[[], Container[str]]) -> None:
        """Codex allows a thread one writer, which may be the server that has it `loaded`."""
        deadline = time.monotonic() + LOCK_TIMEOUT
        while is_locked(paths.writer_lock(self._home, chat.id)) and chat.id not in loaded():
            if time.monotonic() > deadline:
                raise SendError("The chat is busy: another Codex process has it open. Close it there and send again.")
            delivery.pause("the chat, which is busy in another Codex process", 0.2)

    def _without_servers(self, chat: Summary, delivery: Delivery) -> list[str]:
        """The options that switch off every MCP server, since those run outside the sandbox."""
        command = [self.program(), "mcp", "list", "--json", "--disable=apps", "--disable=plugins"]
        listed = programs.run(command, delivery.variables, Path(chat.directory))
        try:
            servers = jsonl.decode(Decoder(list[_Server]), listed.output)
        except DecodeError:
            raise SendError(f"Codex did not list its MCP servers. {processes.tail(listed.errors)}") from None
        off = ", ".join(f"{jsonl.encode(server.name).decode()}={{enabled=false}}" for server in servers)
        return [f"--config=mcp_servers={{{off}}}"]

    def _model(self, chat: Summary) -> str:
        turns = self.harness.store.load(chat.entry, Notices()).turns
        return next((reply.model for turn in reversed(turns) for reply in reversed(turn.replies)), "")

    def _exec(self, chat: Summary, delivery: Delivery, limits: Sequence[str] = ()) -> str:
        if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", chat.id):
            raise SendError(f"{chat.id} is not a thread id, so `codex exec resume` would start a new chat.")
        # `exec` takes the configured model unless it is told the thread's own.
        model = self._model(chat)
        options = ["--json", "--skip-git-repo-check", *limits, *([f"--model={model}"] if model else [])]
        done = self.run(["exec", "resume", *options, chat.id, "-"], chat, delivery, "spawn")
        reply = ""
        for line in done.events(_Line):
            if line.type == "item.completed" and line.item and line.item.type == "agent_message":
                reply = line.item.text
            elif line.type == "turn.failed":
                raise self.failed(line.error and line.error.message)
            elif line.type == "turn.completed":
                return reply
        raise done.failure("codex")
