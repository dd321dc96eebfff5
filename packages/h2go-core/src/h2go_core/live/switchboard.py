"""One object that lists, reads and messages the chats of all the harnesses in a hub."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.catalog import Catalog
from h2go_core.environment import RUN_VARIABLE
from h2go_core.errors import H2goError, NotFoundError, PluginError, RefusedError, blame
from h2go_core.files.folders import on_disk
from h2go_core.live import dispatches, guards, new_chats, processes, reading, senders, sending, status
from h2go_core.live.delivery import CHAT_VARIABLE, TICK, Answer, Delivery
from h2go_core.live.dispatches import Dispatch, Progress
from h2go_core.live.messenger import Call, Messenger
from h2go_core.live.servers import Health, ServerError, SharedServer
from h2go_core.store import Summary
from h2go_core.text.sanitising import one_line
from h2go_core.text.secrets import mask
from h2go_core.text.titles import label

ACTIVE = 120
"""Seconds since its last write for which a chat counts as active."""
DORMANT = 1800


class Chat(Struct):
    summary: Summary
    active: bool
    loaded: bool
    is_own: bool = False
    """It is the chat that is asking."""

    @property
    def activity(self) -> str:
        return ", ".join(["active"] * self.active + ["loaded-in-live-server"] * self.loaded) or "idle"


class Chats(Struct):
    directory: str
    chats: list[Chat]
    notes: list[str]


class Rehearsal(Struct):
    directory: str
    text: str
    """As the agent would get it."""
    read_only: bool


class _Prepared(NamedTuple):
    messenger: Messenger
    chat: Summary
    delivery: Delivery
    route: guards.Route


class Switchboard:
    def __init__(
        self, hub: Catalog | None = None, messengers: Iterable[Messenger] = (), stall_after: float = 120
    ) -> None:
        """`messengers` take the place of their harnesses' own, for settings given by argument."""
        self.hub = hub or Catalog()
        self.stall_after = stall_after
        self._messengers: dict[str, Messenger | None] = {given.harness.name: given for given in messengers}
        self._lacking: dict[str, str] = {}
        """For each harness whose messenger cannot be imported, what to do about it."""
        self._sends: dict[Event, Event] = {}
        """For each send or other work in progress, the event that tells of its end and the one that cancels it."""
        # A summary holds the time and size of the last write, so a chat that has changed is read anew.
        self._reader = reading.Reader(self.hub)

    @property
    def folder(self) -> Path:
        return self.hub.folder("state").absolute() / "live"

    def messenger(self, harness: str) -> Messenger | None:
        owner = self.hub.harness(harness)
        if owner.name not in self._messengers:
            try:
                with blame(owner.name):
                    self._messengers[owner.name] = owner.messenger()
            except PluginError as error:  # One package must not stop the others.
                self._messengers[owner.name], self._lacking[owner.name] = None, str(error)
                if isinstance(missing := error.__cause__, ModuleNotFoundError):
                    package = type(owner).__module__.partition(".")[0].replace("_", "-")
                    self._lacking[owner.name] = (
                        f"Messaging {owner.title} needs the module {missing.name}. Install {package}[live] beside h2go."
                    )
        return self._messengers[owner.name]

    def status(self) -> list[status.Status]:
        """Of every harness. They are asked side by side, since some programs take a second to name their version."""
        pairs = [(harness, self.messenger(harness.name)) for harness in self.hub.harnesses()]
        with ThreadPoolExecutor() as pool:
            found = list(pool.map(lambda pair: status.examine(pair[0], pair[1], self.folder), pairs))
        for each in found:
            if each.available and each.harness in self._lacking:
                each.problems.append(self._lacking[each.harness])
        for name in (name for name in self.hub.names if name not in [each.harness for each in found]):
            found.append(broken := status.Status(name, name))
            self.hub.harnesses([name], broken.problems)
        return found

    def chats(
        self,
        directory: str | None = None,
        harness: str | None = None,
        limit: int = 10,
        *,
        meta: Mapping[str, Any] | None = None,
    ) -> Chats:
        """Those of a folder and below, by default the current one; the last written first."""
        under = on_disk(os.path.expanduser(directory or "."))
        name = self.hub.harness(harness).name if harness else None
        listing = self.hub.sessions([name] if name else None, under, limit=limit, by_write=True)
        loaded = set()
        for owner in {summary.harness for summary in listing.sessions}:
            if messenger := self.messenger(owner):
                with suppress(H2goError, OSError):
                    own = [summary for summary in listing.sessions if summary.harness == owner]
                    loaded |= {(owner, id) for id in messenger.loaded(own)}
        sender, chats = self.sender(meta), []
        for summary in listing.sessions:
            key = summary.harness, summary.id
            is_own = key == (sender.harness, sender.chat)
            chats.append(Chat(_masked(summary), _age(summary) < ACTIVE, key in loaded, is_own))
        return Chats(under, chats, [*listing.problems, *(self.hub.elsewhere(name, under) if name else ())])

    def sender(self, meta: Mapping[str, Any] | None = None, target: str = "") -> senders.Sender:
        """On whose behalf this process runs, or the MCP request with this `_meta` was made."""
        return senders.identify(self.hub, self._all_messengers(), Call(target, meta or {}))

    def own_chat(self, meta: Mapping[str, Any] | None = None, harness: str | None = None) -> Summary:
        """The sender's chat, which must be of `harness` if that is given."""
        sender = self.sender(meta)
        if not sender.chat or (harness and self.hub.harness(harness).name != sender.harness):
            raise NotFoundError("h2go cannot tell which chat is meant. Find it with list_chats, and give its chatId.")
        return self.hub.find(sender.chat, sender.harness)

    def read(
        self,
        harness: str | None,
        chat: str,
        limit: int = 20,
        max_chars: int = 2000,
        before: int | None = None,
        *,
        after: int | None = None,
        turn: int | None = None,
    ) -> reading.Page:
        """The newest messages, those `before` or `after` a message's number, or those from a `turn` on.

        They are clipped, and credentials are masked.
        """
        return self._reader.page(_masked(self.hub.find(chat, harness)), limit, max_chars, before, after, turn)

    def send(
        self,
        harness: str | None,
        chat: str,
        text: str,
        timeout: float = 300,
        *,
        meta: Mapping[str, Any] | None = None,
        cancelled: Event | None = None,
    ) -> Answer:
        """Message a chat's own agent and wait for its reply. `meta` is the `_meta` of an MCP request."""
        with self.working(cancelled) as cancelled:
            return _deliver(self._prepare(harness, chat, text, timeout, meta, True), cancelled)

    def start(
        self,
        harness: str,
        text: str,
        directory: str | None = None,
        timeout: float = 300,
        *,
        read_only: bool = False,
        meta: Mapping[str, Any] | None = None,
        cancelled: Event | None = None,
    ) -> Answer:
        """Start a chat with this message and wait for the reply. By default it is in the caller's project."""
        with self.working(cancelled) as cancelled:
            return _deliver(self._prepare_new(harness, directory, text, timeout, meta, True, read_only), cancelled)

    def dispatch_new(
        self,
        harness: str,
        text: str,
        directory: str | None = None,
        timeout: float = 900,
        *,
        read_only: bool = False,
        meta: Mapping[str, Any] | None = None,
    ) -> Dispatch:
        """Like `start`, but return once the message has left. Ask `check` for the reply."""
        with self.working():
            sent = dispatches.start(*self._prepare_new(harness, directory, text, timeout, meta, False, read_only), "")
        dispatches.wait_for_hand_over(self.folder, sent.id)  # Until then the limit may refuse it, and no chat stays.
        return sent

    def rehearse(
        self, harness: str, chat: str | None, text: str, directory: str | None = None, *, read_only: bool = False
    ) -> Rehearsal:
        """Check a message as `send` would, or without a `chat` as `start` would. Nothing is sent or started."""
        if chat:
            messenger, summary, delivery, _ = self._prepare(harness, chat, text, 300, None, True)
            messenger.program()
            folder = processes.workplace(summary.directory)
        else:
            _, folder, delivery, _ = self._check_new(harness, directory, text, 300, None, True, read_only)
        return Rehearsal(folder, delivery.text, delivery.read_only)

    def dispatch(
        self, harness: str | None, chat: str, text: str, timeout: float = 900, *, meta: Mapping[str, Any] | None = None
    ) -> Dispatch:
        """Like `send`, but return at once. Ask `check` for the reply."""
        prepared = self._prepare(harness, chat, text, timeout, meta, False)
        idle = _age(prepared.chat)
        warning = f"This chat has been idle for {_span(idle)}. Make sure that it is the one meant." * (idle > DORMANT)
        return dispatches.start(*prepared, warning)

    def check(self, dispatch_id: str, wait: float = 0, *, cancelled: Event | None = None) -> Progress:
        """How a dispatch stands, after waiting up to `wait` seconds for its end."""
        deadline, cancelled = time.monotonic() + wait, cancelled or Event()
        while True:
            dispatch, progress = dispatches.look_up(self.folder, dispatch_id)
            if progress.status != "working":
                return progress
            if time.monotonic() >= deadline or cancelled.wait(2 * TICK):
                break
        entry = self.hub.harness(dispatch.harness).store.get(dispatch.chat)
        if entry and time.time() - max(entry.written, dispatch.started) > self.stall_after:
            silence = (
                f"{entry.path} was last written {_span(time.time() - entry.written)} ago. The agent may be in a long "
                "command, waiting for its user, or stuck. Do not send the message again."
            )
            return replace(progress, status="stalled", notes=[silence])
        return progress

    def ensure(self, harness: str, timeout: float = 30) -> tuple[bool, Health]:
        """Start the harness's shared server unless it answers. Gives whether it was started, and its health."""
        server, variables = self._server(harness)
        return server.ensure(self.folder, variables, timeout)

    def restart(self, harness: str, timeout: float = 30, force: bool = False) -> Health:
        server, variables = self._server(harness)
        return server.restart(self.folder, variables, timeout, force)

    @contextmanager
    def working(self, cancelled: Event | None = None) -> Iterator[Event]:
        """Around work that must not be cut off. `close` sets the event, and waits for the block to end."""
        cancelled = cancelled or Event()
        self._sends[done := Event()] = cancelled
        try:
            yield cancelled
        finally:
            del self._sends[done]
            done.set()

    def close(self) -> None:
        """Cancel the sends of other threads, and wait until their agents have stopped. Dispatches go on."""
        sends = dict(self._sends)
        for cancelled in sends.values():
            cancelled.set()
        for done in sends:
            done.wait(60)

    def _server(self, harness: str) -> tuple[SharedServer, dict[str, str]]:
        messenger = self.messenger(harness)
        if messenger and (server := messenger.server()):
            return server, self._variables(messenger)
        owner = self.hub.harness(harness)
        raise ServerError(self._lacking.get(owner.name, f"{owner.title} has no server that h2go starts or restarts."))

    def _prepare(
        self, harness: str | None, chat: str, text: str, timeout: float, meta: Mapping[str, Any] | None, blocking: bool
    ) -> _Prepared:
        sending.check(text, timeout)
        if harness:
            self._reachable(harness)
        summary = self.hub.find(chat, harness)
        messenger, target = self._reachable(summary.harness), f"{summary.harness}:{summary.id}"
        sender = self.sender(meta, chat)
        route = guards.admit(self.folder, sender.chats, target, blocking)
        read_only = sending.must_be_read_only(self.hub, messenger, summary)
        text, variables = sender.signed(text, self.hub), self._variables(messenger)
        delivery = Delivery(text, timeout, variables, self.folder, target, read_only=read_only)
        delivery.sender = sender.program(self.hub)
        return _Prepared(messenger, summary, delivery, route)

    def _prepare_new(
        self,
        harness: str,
        directory: str | None,
        text: str,
        timeout: float,
        meta: Mapping[str, Any] | None,
        blocking: bool,
        read_only: bool,
    ) -> _Prepared:
        checked = self._check_new(harness, directory, text, timeout, meta, blocking, read_only)
        messenger, folder, delivery, route = checked
        return _Prepared(messenger, new_chats.create(messenger, folder, label(text), delivery), delivery, route)

    def _check_new(
        self,
        harness: str,
        directory: str | None,
        text: str,
        timeout: float,
        meta: Mapping[str, Any] | None,
        blocking: bool,
        read_only: bool,
    ) -> tuple[Messenger, str, Delivery, guards.Route]:
        sending.check(text, timeout)
        if not (messenger := self.messenger(harness)):
            owner = self.hub.harness(harness)
            raise RefusedError(self._lacking.get(owner.name, f"h2go cannot start a chat in {owner.title}."))
        sender, project = self.sender(meta), "."
        if meta:  # A harness may start its servers in any folder.
            with suppress(H2goError):
                project = self.own_chat(meta).directory
        folder = on_disk(os.path.join(project, os.path.expanduser(directory or ".")))
        route = guards.admit(self.folder, sender.chats, "", blocking)
        variables = self._variables(messenger)
        delivery = Delivery(sender.signed(text, self.hub), timeout, variables, self.folder, read_only=read_only)
        new_chats.check(messenger, folder, delivery)
        return messenger, folder, delivery, route

    def _reachable(self, harness: str) -> Messenger:
        if messenger := self.messenger(harness):
            return messenger
        if advice := self._lacking.get(self.hub.harness(harness).name):
            raise RefusedError(advice)
        raise RefusedError(
            f"Chats of {self.hub.harness(harness).title} can be read, but cannot be messaged. Copy the chat to another "
            "harness with transfer_chat or `h2go convert`, and message the copy."
        )

    def _all_messengers(self) -> list[Messenger]:
        return [messenger for harness in self.hub.harnesses() if (messenger := self.messenger(harness.name))]

    def _variables(self, messenger: Messenger) -> dict[str, str]:
        """Without what would make another agent take itself for the sender."""
        own = {
            CHAT_VARIABLE,
            RUN_VARIABLE,
            *(name for each in self._all_messengers() for name in each.session_variables),
        }
        own |= {name for harness in self.hub.harnesses() for name in harness.session_variables}
        return {name: value for name, value in messenger.variables().items() if name not in own}


def _deliver(prepared: _Prepared, cancelled: Event) -> Answer:
    prepared.delivery.cancelled = cancelled
    return sending.deliver(*prepared)


def _masked(summary: Summary) -> Summary:
    return replace(summary, title=mask(one_line(summary.title)))


def _age(summary: Summary) -> float:
    return time.time() - summary.entry.written


def _span(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} seconds"
