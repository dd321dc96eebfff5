"""The names that users gave their threads. Rollouts do not hold them; each renaming appends to one index file."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from h2go_codex import paths
from h2go_core import jsonl


class _Renaming(Struct, gc=False):
    id: str
    thread_name: str


class Names:
    def __init__(self, home: Path) -> None:
        self._path = os.fspath(paths.name_index(home))
        self._version = (0, 0)
        self._names: dict[str, str] = {}

    def get(self, thread: str) -> str:
        try:
            status = os.stat(self._path)
            if self._version != (version := (status.st_mtime_ns, status.st_size)):
                with open(self._path, "rb") as file:
                    self._names = {line.id: line.thread_name for line in jsonl.decodable(Decoder(_Renaming), file)}
                self._version = version
        except OSError:
            return ""
        return self._names.get(thread, "").strip()
