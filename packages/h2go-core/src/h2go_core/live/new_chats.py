"""Chats that h2go starts: how many may begin at once, and which of them stay read-only."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from h2go_core import files
from h2go_core.catalog import read_only_mark
from h2go_core.errors import H2goError, RefusedError
from h2go_core.live.delivery import Delivery, SendError
from h2go_core.live.messenger import Messenger
from h2go_core.store import Summary

MAX_STARTING = 8
"""New chats that may be working on their first message at the same time, over all processes."""


def check(messenger: Messenger, directory: str, delivery: Delivery) -> None:
    """What can be foreseen to fail does so before anything is stored."""
    if delivery.read_only and not messenger.read_only_arguments:
        raise RefusedError(f"h2go cannot make {messenger.harness.title} keep a chat read-only, so none was started.")
    if not os.path.isdir(directory):
        raise SendError(f"No chat was started: {directory} is not a folder.")
    messenger.program()
    with _slot(delivery.folder):
        pass


def create(messenger: Messenger, directory: str, title: str, delivery: Delivery) -> Summary:
    """Make the chat that `delivery` is for."""
    chat = messenger.create(directory, title)
    delivery.chat, delivery.is_new = f"{chat.harness}:{chat.id}", True
    if delivery.read_only:
        with files.publish(read_only_mark(delivery.folder, delivery.chat)):
            pass
    return chat


@contextmanager
def first_turn(messenger: Messenger, chat: Summary, delivery: Delivery) -> Iterator[None]:
    """Count the chat against the limit, and take it back if the message never leaves."""
    try:
        with _slot(delivery.folder):
            yield
    finally:
        if not delivery.transport:
            with suppress(H2goError, OSError):
                read_only_mark(delivery.folder, delivery.chat).unlink(missing_ok=True)
                if chat.entry.path:
                    messenger.harness.store.remove(chat.entry)


@contextmanager
def _slot(folder: Path) -> Iterator[None]:
    files.make_folder(folder / "starting")
    for number in range(MAX_STARTING):
        lock = FileLock(folder / "starting" / f"{number}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        try:
            yield
        finally:
            lock.release()
        return
    raise RefusedError(f"{MAX_STARTING} new chats are still at work, which is the limit. Wait for one of them.")
