"""How a session is set to go on, and whether it is ready for a message."""

import os
from contextlib import suppress

import psutil
from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.live import SendError
from h2go_opencode.store import OpenCodeStore, activity
from h2go_opencode.store.database import reading


class Model(Struct):
    id: str
    providerID: str
    variant: str | None = None


class ResumeSettings(Struct):
    """The agent and the model with which a session goes on."""

    id: str
    directory: str
    major: int
    agent: str
    model: Model | None


def resume_settings(store: OpenCodeStore, id: str) -> ResumeSettings:
    if store.path.exists():
        with reading(store.path) as database:
            if head := database.session(id):
                model = None
                with suppress(DecodeError):
                    model = jsonl.decode(Decoder(Model), str(database.field(head, "model")))
                agent = database.field(head, "agent") or activity.last_message(database, head).agent
                return ResumeSettings(id, head.info.folder, head.version, agent, model)
    title = store.product.title
    raise SendError(f"Session {id} is only in {title}'s old JSON files, which it no longer reads. Transfer the chat.")


def is_mid_turn(store: OpenCodeStore, chat: ResumeSettings) -> bool:
    """Whether the newest message is unfinished, and not merely left so by a crash."""
    with reading(store.path) as database:
        head = database.session(chat.id)
        since = activity.unfinished_since(database, head) if head else None
    return since is not None and _has_writer_since(store, since)


def _has_writer_since(store: OpenCodeStore, moment: float) -> bool:
    """Whether an OpenCode that was running at that moment still has the database open."""
    path = os.path.realpath(store.path)
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            is_candidate = store.product.name in (process.info["name"] or "") and process.create_time() <= moment + 1
            if is_candidate and any(file.path == path for file in process.open_files()):
                return True
    return False
