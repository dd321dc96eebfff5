"""Running OpenCode under `h2go run`. Only its log tells which session is its own, and that it waits out a limit."""

import os
import re
import socket
import time
from contextlib import suppress
from itertools import pairwise
from typing import cast

import psutil

from h2go_core import Harness
from h2go_core.jsonl import ends
from h2go_core.model import Json
from h2go_core.relay import Launch, Launcher
from h2go_core.relay.launcher import unless_given
from h2go_opencode.store import OpenCodeStore, activity
from h2go_opencode.store.database import reading
from h2go_opencode.store.program import without_questions

LONGEST_RETRY = 70.0
"""Seconds. 1.x backs off for less than this, unless the provider says that the limit lasts longer."""
_TAIL = 1 << 16
_SESSION = re.compile(rb"\b(?:session\.id|sessionID|aggregateID)=(ses_\w+)")
_FAILURE = re.compile(rb'message="stream error".* small=false .*error\.error="(?:\w+Error: )?((?:[^"\\]|\\.)*)')
_USAGE_LIMIT = re.compile(r"usage.?limit", re.IGNORECASE)
_RATE_LIMIT = re.compile(r"rate.?limit|quota|too.many.requests|limit (?:reached|exceeded)", re.IGNORECASE)


class OpenCodeLauncher(Launcher):
    unattended = ("run", "--format=json")
    prompt_option = "--prompt"
    reads_errors = True
    chatter = re.compile(r"\blevel=(?:DEBUG|INFO|WARN)\b", re.IGNORECASE)

    def __init__(self, harness: Harness) -> None:
        super().__init__(harness)
        self._store = cast(OpenCodeStore, harness.store)
        self._environment, self._product = self._store.environment, self._store.product
        self._log: tuple[int, bytes] = (0, b"")
        self._password = self._environment.own("SERVER_PASSWORD") or os.urandom(24).hex()
        self._is_prompt_due = False

    @property
    def own_server(self) -> tuple[str, ...]:
        is_shared = self._store.program.version == 2
        return ("--standalone",) if is_shared else ()

    def command(self, launch: Launch) -> list[str]:
        command = super().command(launch)
        if _value(launch, "--server"):
            command = [word for word in command if word != "--standalone"]
        if launch.is_unattended and launch.entry and (agent := self._agent(launch)):
            command += unless_given([f"--agent={agent}"], launch.options)
        if self._needs_port(launch):
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = unless_given([f"--port={free.getsockname()[1]}"], launch.options)
            command[-1:] = [*port, *unless_given(["--hostname=127.0.0.1"], launch.options)]
            self._is_prompt_due = True
        return command

    def variables(self, launch: Launch) -> dict[str, str]:
        level = "DEBUG" if self._store.program.version == 2 else "INFO"  # The least at which it names its sessions.
        name = self._product.variable
        watched = {name("PRINT_LOGS"): "1", name("LOG_LEVEL"): level, **self._product.standalone}
        variables = watched if launch.is_watched else {}
        if launch.is_unattended and self._store.program.version == 1:
            variables |= without_questions(self._environment)
        return variables | ({name("SERVER_PASSWORD"): self._password} if self._needs_port(launch) else {})

    def attend(self, launch: Launch) -> None:
        """The interface must be listening first, or it would miss a request for permission."""
        if not (self._is_prompt_due and b"event connected" in launch.errors.read_bytes()):
            return
        from h2go_opencode.live.endpoint import Endpoint

        self._is_prompt_due = False
        body: Json = {"parts": [{"type": "text", "text": launch.prompt}]}
        if agent := _value(launch, "--agent") or self._agent(launch):
            body["agent"] = agent
        if model := _value(launch, "--model", "-m"):
            body["model"] = dict(zip(("providerID", "modelID"), model.split("/", 1), strict=False))
        user = self._environment.own("SERVER_USERNAME") or self._product.name
        for port in _ports(launch)[:1]:
            endpoint = Endpoint(self._product, f"127.0.0.1:{port}", user, self._password)
            endpoint.post(f"/session/{launch.id}/prompt_async", body, directory=launch.directory)

    def session(self, launch: Launch) -> str | None:
        if found := _SESSION.search(self._last_line(launch)):
            with reading(self._store.path) as database:
                return activity.root(database, found[1].decode())
        return super().session(launch) if launch.is_unattended else None

    def limit(self, launch: Launch) -> str:
        """1.x stores nothing of a limit, and waits for as long as the provider says, which may be days."""
        if not (failure := _FAILURE.search(self._last_line(launch))):
            return ""
        said = failure[1].decode(errors="replace")
        has_waited = time.time() - launch.errors.stat().st_mtime > LONGEST_RETRY
        return said if _USAGE_LIMIT.search(said) or (has_waited and _RATE_LIMIT.search(said)) else ""

    def _needs_port(self, launch: Launch) -> bool:
        """With a session, the full interface of 1.x ignores --prompt. Its server takes one."""
        is_ignored = bool(launch.entry and launch.prompt) and not launch.is_unattended
        return is_ignored and "--mini" not in launch.options and self._store.program.version == 1

    def _agent(self, launch: Launch) -> str:
        """The session's own. Without it, a prompt from outside would turn a `plan` session into a `build` one."""
        with reading(self._store.path) as database:
            head = database.session(launch.id)
            return str((head and (database.field(head, "agent") or activity.last_message(database, head).agent)) or "")

    def _last_line(self, launch: Launch) -> bytes:
        """The newest line of its log that is about a session, other than a request for a title."""
        with suppress(OSError):
            if (size := launch.errors.stat().st_size) != self._log[0]:
                with launch.errors.open("rb") as file:
                    lines = ends.lines_backwards(ends.tail(file, size, _TAIL), b"=ses_")
                    own = (line for line in lines if _SESSION.search(line) and b" small=true " not in line)
                    self._log = size, next(own, self._log[1])
        return self._log[1]


def _value(launch: Launch, *names: str) -> str:
    """Of one of the user's options."""
    words = [word for option in launch.options for word in option.split("=", 1)]
    return next((value for name, value in pairwise(words) if name in names), "")


def _ports(launch: Launch) -> list[int]:
    """Those that the program itself listens on, so that the password can reach nobody else."""
    ports = []
    for process in launch.processes():
        with suppress(psutil.Error):
            ports += [each.laddr.port for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
    return ports
