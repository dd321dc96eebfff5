"""The protocol behind `Harness.messenger()`."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from h2go_core import clock
from h2go_core.harness import Harness
from h2go_core.live import processes
from h2go_core.live.delivery import Delivery, SendError
from h2go_core.live.processes import Finished
from h2go_core.live.servers import Health, SharedServer
from h2go_core.model import Mode, Reply, Session, Text, Turn
from h2go_core.notices import Notices
from h2go_core.processes import folders
from h2go_core.store import Entry, Summary
from h2go_core.transcript import markers

CLOSING = 5.0
"""Seconds to wait for a session to be let go. A headless run may be about to end; a window stays."""


class Call(Struct, frozen=True):
    """A request to send, from which a harness may recognise one of its own chats as the sender."""

    target: str
    """The chat's id as the sender spelled it; empty if the request names none."""
    meta: Mapping[str, Any] = {}
    """The `_meta` of the MCP request, if it was one."""


class Messenger(ABC):
    """Reaches the live agents of one harness. Only `send` is required."""

    read_only_arguments: ClassVar[tuple[str, ...]] = ()
    """Options with which the program itself keeps a turn from changing anything, by its MCP tools too.

    `run` adds them when `delivery.read_only` is set, and `send` must then take no other way. Without any, a request for
    a read-only chat is refused.
    """

    needs_opening: ClassVar[bool] = True
    """Whether the program cannot resume a session without turns. See `create`."""

    def __init__(self, harness: Harness, binary: str | Path | None = None, **settings: str | bool | None) -> None:
        """An argument that is not None takes the place of its variable: `binary` of `H2GO_<HARNESS>_BINARY`."""
        self.harness = harness
        self.overrides = {
            self.variable(name): str(value)
            for name, value in {"binary": binary, **settings}.items()
            if value is not None
        }

    @property
    def session_variables(self) -> tuple[str, ...]:
        """The harness's, unless a subclass states its own."""
        return self.harness.session_variables

    @abstractmethod
    def send(self, chat: Summary, delivery: Delivery) -> str:
        """Give `delivery.text` to the chat's own agent once, and return what it says last in that turn.

        Wait while the chat is busy, approve nothing, call `delivery.hand_over` just before the message leaves, and
        raise `SendError` on any failure. Every wait must go through the delivery, so that it can be cancelled.
        """

    def keeps(self, chat: Summary, mode: Mode) -> bool:
        """Whether a plain `send` holds the chat to this mode, and leaves it in it.

        If not, the message is sent with `read_only_arguments`, or refused where there are none. Raise
        `sending.cannot_keep` if even such a turn would take the chat out of its mode.
        """
        return False

    def create(self, directory: str, title: str) -> Summary:
        """A new chat in that folder, for `send` to give its first message to. The harness must list it afterwards.

        This default stores a session that holds two of h2go's notes, which readers drop, or no turn at all. For a
        program that takes the id of a new session, return `self.reserve(directory, title)`. `send` then
        finds `delivery.is_new` set.
        """
        opening = Turn([Text(markers.note("a new chat"))], [Reply([Text(markers.note("no reply is needed"))])])
        if self.needs_opening:
            entry, _ = self.harness.install(Session([opening], title, directory, is_named=True))
        else:
            empty = Session([], title, directory, harness=markers.NEW_CHAT, is_named=True)
            entry = self.harness.store.install(empty, Notices())
        return Summary(self.harness.name, entry, title, directory, clock.now())

    def reserve(self, directory: str, title: str) -> Summary:
        """A chat with a fresh id, of which nothing is stored yet. Its path is empty."""
        return Summary(self.harness.name, Entry(self.harness.store.new_id(), "", 0, 0), title, directory, clock.now())

    def caller(self, call: Call) -> str | None:
        """The chat of this harness on whose behalf this process runs, if any."""
        if self.session_variables == self.harness.session_variables:
            return self.harness.calling_session() or None
        return self.harness.environment.variables.get(self.session_variables[0]) if self.session_variables else None

    def loaded(self, chats: Sequence[Summary]) -> set[str]:
        """The ids of those that a running program holds open. It must answer quickly."""
        return set()

    def server(self) -> SharedServer | None:
        """The server that h2go may start and restart for this harness."""
        return None

    def health(self, folder: Path) -> Health | None:
        """How the harness's server is, if it has such a thing. `folder` holds the logs of those that h2go started."""
        server = self.server()
        return server.health(folder) if server else None

    def run(
        self, arguments: Sequence[str], chat: Summary, delivery: Delivery, transport: str = "cli", text: str = ""
    ) -> Finished:
        """A headless send: run the harness's program in the chat's folder, with the message or `text` as its input."""
        limits = self.read_only_arguments if delivery.read_only else ()
        return processes.run([self.program(), *arguments, *limits], chat.directory, delivery, transport, text)

    def as_plain_text(self, chat: Summary, delivery: Delivery) -> str:
        """The message, for a program that takes `/` at the start for a command, and `@path` for a file to attach."""

        def escaped(mention: re.Match[str]) -> str:
            is_file = os.path.lexists(os.path.join(chat.directory, mention[1].strip('"').rstrip(".:")))
            return f"\\{mention[0]}" if is_file else mention[0]

        text = re.sub(r"""(?<!\\)@("[^"\n\0]+"|[^\s\0,;!?()[\]{}"'`]+)""", escaped, delivery.text)
        return f"\u200b{text}" if text.lstrip().startswith(("/", "?", "!")) else text

    def wait_until_closed(self, holder: Callable[[], str], delivery: Delivery) -> None:
        """For a program whose open window would lose the turn. `holder` says what holds the chat, or nothing."""
        give_up_at = max(delivery.remaining - CLOSING, delivery.remaining / 2)
        while held := holder():
            if delivery.remaining <= give_up_at:
                raise SendError(
                    f"The chat is busy: {held}, which would not see the message. Nothing was sent. "
                    "Close it there, or type the message into that window."
                )
            delivery.pause("the chat, which is open in another program")

    def wait_until_folder_is_free(
        self, chat: Summary, delivery: Delivery, package: str = "", ignoring: str = ""
    ) -> None:
        """For a program that gives no sign of its open session; see `h2go_core.processes.folders`."""

        def holder() -> str:
            # A chat cannot message itself, so the process of a sender that names its chat has another one open.
            is_named = bool(self.harness.calling_session())
            found = folders.running_in(chat.directory, self.harness.program, package, ignoring)
            pids = [process.pid for process in found if not (process.is_caller and is_named)]
            return f"it may be open in {self.harness.title} (process {pids[0]})" if pids else ""

        self.wait_until_closed(holder, delivery)

    def failed(self, cause: object) -> SendError:
        return SendError(f"{self.harness.title}'s turn failed: {cause or 'no cause given'}")

    def check_session(self, chat: Summary, answered_in: str) -> None:
        if answered_in != chat.id:
            raise SendError(f"{self.harness.title} answered in another session, {answered_in}.")

    def variables(self) -> dict[str, str]:
        """The environment for the harness's program. Extend it to point the program at `harness.location`."""
        return dict(self.harness.environment.variables)

    def variable(self, setting: str) -> str:
        return f"H2GO_{self.harness.name}_{setting}".upper().replace("-", "_")

    def setting(self, name: str) -> str:
        variable = self.variable(name)
        return self.overrides.get(variable, self.harness.environment.variables.get(variable, ""))

    def enabled(self, switch: str) -> bool:
        """A switch is on unless it is set to something that says no."""
        return not is_off(self.setting(switch))

    def chosen_program(self) -> str:
        """The program that the user named, if any."""
        environment = self.harness.environment
        overridden = replace(environment, variables={**environment.variables, **self.overrides})
        return overridden.chosen_program(self.harness.name)

    def program(self) -> str:
        """The path of the harness's program."""
        wanted = self.chosen_program() or self.harness.program
        if found := self.harness.environment.which(wanted):
            return found
        raise SendError(f"Cannot find {wanted}. Install {self.harness.title}, or set {self.variable('binary')}.")


def is_off(value: str) -> bool:
    return value.strip().lower() in ("0", "false", "no", "off")
