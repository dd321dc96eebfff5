"""The JSON files that held sessions before 1.2: `storage/{session/PROJECT,message/SESSION,part/MESSAGE}/ID.json`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import DecodeError, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from h2go_core import clock, files, ids, jsonl
from h2go_core.store import Entry
from h2go_opencode.codec.records import Info, Record, Source, Time


class _Project(Struct):
    worktree: str = ""


class _Dated(Struct):
    time: Time = Time()


_infos, _projects, _dated = Decoder(Info), Decoder(_Project), Decoder(_Dated)


class Tree(Source):
    def __init__(self, root: Path) -> None:
        self.root, self.name = root, str(root)

    def sessions(self) -> dict[str, str]:
        """Each session's file, by id."""
        return {id: path for folder in self._projects for id, path in _listed(folder)}

    def entry(self, id: str, path: str) -> Entry | None:
        """None if it has no messages."""
        try:
            own, messages = os.stat(path), os.stat(self.root / "message" / id)
        except OSError:
            return None
        return Entry(id, path, max(own.st_mtime, messages.st_mtime), own.st_size + messages.st_size)

    def info(self, path: str) -> Info:
        with open(path, "rb") as file:
            info = jsonl.document(_infos, file, path)
        if not info.folder and (project := files.inside(self.root, f"project/{info.projectID}.json")):
            with suppress(DecodeError):
                return replace(info, directory=jsonl.decode(_projects, _content(project)).worktree)
        return info

    def find(self, id: str) -> tuple[Info, Iterable[Record]] | None:
        for folder in self._projects if ids.is_safe(id) else ():
            if os.path.isfile(path := os.path.join(folder, f"{id}.json")):
                return replace(self.info(path), id=id), self._records(id)
        return None

    @cached_property
    def _projects(self) -> list[str]:
        return [folder.path for folder in files.entries(self.root / "session") if not folder.is_symlink()]

    def _records(self, session: str) -> Iterator[Record]:
        dated, time = [], 0
        for id, path in self._below("message", session):
            with suppress(DecodeError):  # The reader reports it; it keeps its place by its id.
                created = clock.parse(jsonl.decode(_dated, _content(path)).time.created)
                time = clock.millis(created) if created else time
            dated.append((time, id, path))
        for _, id, path in sorted(dated):
            yield id, "", _content(path), [(part, _content(file)) for part, file in self._below("part", id)]

    def _below(self, kind: str, id: str) -> list[tuple[str, str]]:
        folder = self.root / kind / id
        return [] if folder.is_symlink() else sorted(_listed(folder))


def _listed(folder: str | Path) -> Iterator[tuple[str, str]]:
    for file in files.entries(folder):
        id, extension = os.path.splitext(file.name)
        if extension == ".json" and ids.is_safe(id) and file.is_file(follow_symlinks=False):
            yield id, file.path


def _content(path: str | Path) -> bytes:
    """A file that is closed to us or over the limit does not decode, and so counts as damaged."""
    with suppress(OSError):
        if os.path.getsize(path) <= jsonl.MAX_RECORD:
            return Path(path).read_bytes()
    return b""
