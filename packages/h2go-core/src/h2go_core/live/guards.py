"""Keeping agents from messaging themselves, each other without end, or one chat at the same time.

While a chat answers a message, a file says how that message came about. What the chat sends continues that route.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec import Struct

from h2go_core import files, ids
from h2go_core.errors import RefusedError
from h2go_core.live import records
from h2go_core.live.delivery import Delivery
from h2go_core.live.processes import Identity

MAX_HOPS = 4
"""Messages in a row of which each was sent while answering the one before."""
LINGER = 1800
"""Seconds past its time limit for which a turn counts as running, if nobody saw it end."""


class Route(Struct, frozen=True):
    hops: int = 1
    waiting: list[str] = []
    """The chats that are blocked until this message is answered."""


class _Answering(Struct):
    route: Route
    sender: Identity
    expires: float


def admit(folder: Path, senders: frozenset[str], target: str, blocking: bool) -> Route:
    """The route of a new message, unless it must not be sent. Chats are named `harness:id`."""
    if target in senders:
        raise RefusedError(f"{target} is the sender's own chat, and a chat cannot message itself.")
    found = (
        records.load(_file(folder, sender, "json"), _Answering) for sender in senders if ids.is_safe(_stem(sender))
    )
    before = [record for record in found if record and record.expires > time.time()]
    waiting = {chat for record in before if record.sender.is_alive for chat in record.route.waiting}
    if blocking and target in waiting:
        raise RefusedError(
            f"{target} is waiting for this chat's reply, so a message to it would close a loop. "
            "Say it in the reply instead."
        )
    hops = 1 + max((record.route.hops for record in before), default=0)
    if hops > MAX_HOPS:
        raise RefusedError(
            f"Not sent, to end a loop: agents have passed on {MAX_HOPS} messages in a row with no word from the user. "
            "Finish the turn without sending."
        )
    return Route(hops, sorted(waiting | senders) if blocking else [])


@contextmanager
def exclusive(delivery: Delivery, route: Route) -> Iterator[None]:
    """Be the only sender to the chat, in any process, and leave the route where the chat's own sends find it."""
    path = _file(delivery.folder, delivery.chat, "json")
    files.make_folder(path.parent)
    lock = FileLock(_file(delivery.folder, delivery.chat, "lock"))

    def is_taken() -> bool:
        with suppress(Timeout):
            lock.acquire(blocking=False)
        return not lock.is_locked

    record = _Answering(route, Identity.of(os.getpid()), time.time() + delivery.remaining + LINGER)
    delivery.wait_while(is_taken)
    try:
        # Saved only at the hand-over. Until then the chat may be answering its user, which is part of no route.
        delivery.on_hand_over.append(lambda _: records.save(path, record))
        yield
    finally:
        try:
            if delivery.unattended:
                records.save(path, _Answering(Route(route.hops), record.sender, record.expires))
            elif records.load(path, _Answering) == record:
                path.unlink(missing_ok=True)
        finally:
            lock.release()


def _stem(chat: str) -> str:
    return chat.replace(":", "-")


def _file(folder: Path, chat: str, suffix: str) -> Path:
    return folder / "answering" / f"{_stem(chat)}.{suffix}"
