"""Messages whose replies are fetched later. Each has a folder, so any process can look in, now or after a restart."""

import os
import re
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Literal

from msgspec import Struct, field

from h2go_core import files, jsonl
from h2go_core.catalog import registry
from h2go_core.errors import H2goError, NotFoundError
from h2go_core.live import processes, records, sending
from h2go_core.live.delivery import TICK, Delivery, SendError
from h2go_core.live.guards import Route
from h2go_core.live.messenger import Messenger
from h2go_core.live.processes import Identity
from h2go_core.store import Summary

KEPT_SECONDS = 30 * 24 * 3600
"""How long a reply can be fetched."""


class Progress(Struct):
    status: Literal["working", "stalled", "completed", "failed"] = "working"
    transport: str = ""
    """Empty until the message is handed over."""
    reply: str | None = None
    error: str | None = None
    notes: list[str] = []


class Dispatch(Struct):
    id: str
    harness: str
    chat: str
    started: float
    worker: Identity = field(name="carrier")
    """The process that waits for the reply. Stored dispatches have it under its earlier name."""
    warning: str = ""


class Job(Struct):
    """All that another process needs to deliver a message. It holds the environment, so it is never stored."""

    id: str
    chat: Summary
    text: str
    timeout: float
    route: Route
    folder: str
    location: str | None
    settings: dict[str, str]
    variables: dict[str, str]
    is_new: bool
    read_only: bool
    sender: str


def start(messenger: Messenger, chat: Summary, delivery: Delivery, route: Route, warning: str) -> Dispatch:
    _forget_old(delivery.folder)
    id, harness, started = os.urandom(8).hex(), messenger.harness, time.time()
    own_folder = _dispatch_folder(delivery.folder, id)
    files.make_folder(own_folder)
    if _can_be_rebuilt(messenger):
        location = str(harness.location.absolute()) if harness.location else None
        settings = {**harness.environment.variables, **messenger.overrides}
        with suppress(H2goError):  # The worker runs elsewhere, so a relative path would mean another file.
            settings[messenger.variable("binary")] = messenger.program()
        job = Job(
            id, chat, delivery.text, delivery.timeout, route, str(delivery.folder), location, settings,
            dict(delivery.variables), delivery.is_new, delivery.read_only, delivery.sender,
        )  # fmt: skip
        command = [sys.executable, "-P", "-m", "h2go_core.live.dispatches.worker"]
        pid = processes.detach(command, os.environ, own_folder / "log", jsonl.encode(job))
    else:
        pid = os.getpid()
        Thread(target=run, args=(id, messenger, chat, delivery, route)).start()
    dispatch = Dispatch(id, chat.harness, chat.id, started, Identity.of(pid), warning)
    records.save(own_folder / "dispatch.json", dispatch)
    return dispatch


def run(id: str, messenger: Messenger, chat: Summary, delivery: Delivery, route: Route) -> None:
    path = _dispatch_folder(delivery.folder, id) / "progress.json"
    delivery.on_hand_over.append(lambda transport: records.save(path, Progress("working", transport)))
    try:
        answer = sending.deliver(messenger, chat, delivery, route)
    except Exception as error:  # Whatever it is, nobody else is there to see it.
        cause = str(error) if isinstance(error, H2goError) else repr(error)
        records.save(path, Progress("failed", delivery.transport, error=cause))
    else:
        records.save(path, Progress("completed", answer.transport, answer.text, notes=answer.notes))


def look_up(folder: Path, id: str) -> tuple[Dispatch, Progress]:
    own_folder = _dispatch_folder(folder, id)
    dispatch = records.load(own_folder / "dispatch.json", Dispatch) if re.fullmatch("[0-9a-f]{16}", id) else None
    if dispatch is None:
        raise NotFoundError(f"There is no dispatch {id!r}. Replies are kept for {KEPT_SECONDS // 86400} days.")
    is_running = dispatch.worker.is_alive  # Asked first, because a worker writes the outcome and then exits.
    progress = records.load(own_folder / "progress.json", Progress) or Progress()
    if progress.status == "working" and not is_running:
        fate = "The message was handed over; read the chat to see what came of it."
        cause = f"The process that awaited the reply was ended. {fate if progress.transport else 'Nothing was sent.'}"
        with suppress(OSError):
            cause = f"{cause}\n{processes.tail((own_folder / 'log').read_bytes())}".strip()
        progress = Progress("failed", progress.transport, error=cause)
    return dispatch, progress


def wait_for_hand_over(folder: Path, id: str) -> None:
    """Raises if the message never leaves. The worker's own time limit ends the wait."""
    while not (progress := look_up(folder, id)[1]).transport and progress.status == "working":
        time.sleep(TICK)
    if progress.status == "failed" and not progress.transport:
        raise SendError(progress.error)


def _can_be_rebuilt(messenger: Messenger) -> bool:
    """Whether a new process, which finds harnesses by their entry points, would come to the same messenger."""
    harness = messenger.harness
    if harness.name not in registry.names() or type(harness) is not registry.load(harness.name):
        return False
    return type(harness.messenger()) is type(messenger)


def _dispatch_folder(folder: Path, id: str) -> Path:
    return folder / "dispatches" / id


def _forget_old(folder: Path) -> None:
    for entry in files.entries(folder / "dispatches"):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(entry.path)
