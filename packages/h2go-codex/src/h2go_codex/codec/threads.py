"""A thread that is being added: what its header and its index row say of it."""

import os
import re
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from h2go_codex.codec.rollouts import ID_SUFFIX
from h2go_core import clock, ids
from h2go_core.model import Json, Session
from h2go_core.transcript import markers


class Thread(Struct):
    id: str
    path: Path
    provider: str
    title: str
    request: str
    """The start of the first prompt, without which Codex lists no thread."""
    directory: str
    created: datetime | None
    parent: "Thread | None" = None
    agent_path: str = "/root"
    role: str | None = None
    history_mode: str = "paginated"
    is_scripted: bool = False
    is_archived: bool = False

    @classmethod
    def new(cls, session: Session, folder: Path, provider: str, id: str = "") -> "Thread":
        id = id or ids.uuid()
        path = folder / f"rollout-{datetime.now():%Y-%m-%dT%H-%M-%S}-{id}.jsonl"
        request = next((text for turn in session.turns if (text := turn.request) and not markers.is_note(text)), "")
        directory = session.directory or os.getcwd()
        return cls(id, path, provider, session.title, request[:2000] or session.title, directory, session.created)

    def child(self, session: Session, name: str) -> "Thread":
        """`name` is unique among its siblings."""
        child = self.new(session, self.path.parent, self.provider, ids.uuid()[: ID_SUFFIX.start] + self.id[ID_SUFFIX])
        child.parent, child.directory, child.role = self, self.directory, session.agent or None
        child.is_archived = self.is_archived
        child.agent_path = f"{self.agent_path}/{re.sub('[^a-z0-9]+', '_', name.lower())}"
        return child

    @property
    def ancestry(self) -> list["Thread"]:
        """From the root down to this thread."""
        return [*self.parent.ancestry, self] if self.parent else [self]

    @property
    def source(self) -> str | Json:
        if not self.parent:
            return "exec" if self.is_scripted else "cli"  # Only a terminal's and an editor's threads are listed.
        spawn = {"parent_thread_id": self.parent.id, "depth": len(self.ancestry) - 1, "agent_path": self.agent_path}
        return {"subagent": {"thread_spawn": {**spawn, "agent_role": self.role}}}

    def header(self, origin: Session) -> Json:
        header: Json = {
            "session_id": self.ancestry[0].id,
            "id": self.id,
            "timestamp": clock.iso(self.created),
            "cwd": self.directory,
            "originator": "h2go",
            "cli_version": "0.0.0",
            "source": self.source,
            "model_provider": self.provider,
            "history_mode": self.history_mode,
            "h2go": {"harness": origin.harness, "id": origin.id, "title": self.title},
        }
        header["h2go"] |= {"is_named": origin.is_named, "mode": origin.status.mode}
        if self.parent:
            header |= {"parent_thread_id": self.parent.id, "thread_source": "subagent"}
            header |= {"agent_path": self.agent_path, "agent_role": self.role}
        return header
