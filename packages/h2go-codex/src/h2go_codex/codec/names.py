"""The names of threads. Rollouts do not hold them; each renaming appends to one index file."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from h2go_codex import paths
from h2go_core import clock, jsonl
from h2go_core.model import Session

GENERATED_WITHIN = timedelta(minutes=1)
"""Codex names a thread as soon as it has its first prompt, and records that just as it does a user's renaming."""


class _Renaming(Struct, gc=False):
    id: str
    thread_name: str
    updated_at: Any = None


class Names:
    def __init__(self, home: Path) -> None:
        self._path = os.fspath(paths.name_index(home))
        self._version = (0, 0)
        self._names: dict[str, _Renaming] = {}

    def get(self, thread: str) -> str:
        try:
            status = os.stat(self._path)
            if self._version != (version := (status.st_mtime_ns, status.st_size)):
                with open(self._path, "rb") as file:
                    self._names = {line.id: line for line in jsonl.decodable(Decoder(_Renaming), file)}
                self._version = version
        except OSError:
            return ""
        return self._names[thread].thread_name.strip() if thread in self._names else ""

    def apply(self, session: Session) -> None:
        if (name := self.get(session.id)) and name != session.title:
            named = clock.parse(self._names[session.id].updated_at)
            is_generated = named and session.created and timedelta(0) <= named - session.created <= GENERATED_WITHIN
            session.title, session.is_named = name, not is_generated
