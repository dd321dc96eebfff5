"""Cline's sessions, one folder each, and the extension's older tasks, which are only read."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from h2go_cline import paths
from h2go_core import files
from h2go_core.environment import Environment
from h2go_core.errors import RefusedError
from h2go_core.harness.lazy import imported
from h2go_core.model import Mode, Session
from h2go_core.notices import Notices
from h2go_core.store import Activity, Base, Entry
from h2go_core.store.file_store import FileStore

HUB = "--cline-hub-daemon"
"""Marks the server that stays behind after a window has closed, in the folder where it was first needed."""


class ClineStore(FileStore):
    def __init__(self, environment: Environment | None = None, location: Path | None = None) -> None:
        """`location` is Cline's data folder, which holds `sessions`."""
        self._place = environment or Environment(), location
        self.root = paths.sessions(*self._place)

    def locations(self) -> list[str]:
        return [str(self.root), *filter(os.path.isdir, paths.task_folders(*self._place))]

    def transcripts(self, under: str | None, prefix: str) -> Iterator[tuple[str, str]]:
        found = {id: f"{at}{os.sep}{id}{paths.MESSAGES}" for id, at in _folders(self.root, prefix)}
        yield from found.items()
        for folder in paths.task_folders(*self._place):
            for id, at in _folders(folder, prefix):
                # When the extension takes over an older task, the session gets that task's id.
                if not os.path.exists(found.get(id, "")):
                    yield id, f"{at}{os.sep}{paths.TASK}"

    describe = imported("h2go_cline.store.summary:describe")
    label = imported("h2go_cline.store.summary:label")
    read = imported("h2go_cline.store.summary:read")

    @contextmanager
    def batch(self) -> Iterator[None]:
        from h2go_core import sqlite

        with super().batch(), sqlite.keeping(paths.index(*self._place)):
            yield

    def can_resume(self, entry: Entry) -> bool:
        return entry.path.endswith(paths.MESSAGES)

    def side_files(self, entry: Entry) -> list[Path]:
        from h2go_cline.codec import overflow

        path = Path(entry.path)
        return [*(Path(other.path) for other in files.entries(path.parent)), *overflow.used_by(path)]

    def side_paths(self, entry: Entry, tools: bool) -> list[str]:
        return [os.path.dirname(entry.path) if tools else entry.path.removesuffix(paths.MESSAGES) + paths.OVERFLOW]

    def pack(self, entry: Entry, scratch: Path) -> dict[str, Path]:
        return super().pack(entry, scratch) if self.can_resume(entry) else {}

    def new_id(self) -> str:
        return f"{time.time_ns() // 1_000_000}_{os.urandom(3).hex()[:5]}"

    def write(self, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
        from h2go_cline.codec.writer import Writer
        from h2go_cline.store import index

        draft, path = self.root / f"{files.DRAFT}{id}", self.root / id / f"{id}{paths.MESSAGES}"
        writer = Writer(draft / path.name, id)
        if base:
            writer.copy(Path(base.entry.path), base.turns)
        writer.turns(session.turns[base.turns if base else 0 :], session.status.mode)
        writer.make_room(notices)
        writer.save(session)
        index.write_manifest(draft / f"{id}{paths.MANIFEST}", id, session, path)
        files.rename(draft, path.parent)
        self.register(Entry.of_file(id, path), notices)
        return path

    def register(self, entry: Entry, notices: Notices) -> None:
        from h2go_cline.store import index

        if self.can_resume(entry):
            index.add(paths.index(*self._place), Path(entry.path), notices)

    def unregister(self, entry: Entry) -> None:
        from h2go_cline.store import index

        index.remove(paths.index(*self._place), entry.id)

    def discard(self, id: str) -> None:
        files.delete_named(self.root, f"{files.DRAFT}{id}")

    def delete(self, entry: Entry) -> None:
        files.rename(Path(entry.path).parent, self.root / f"{files.DRAFT}{entry.id}")
        self.discard(entry.id)

    def check_removable(self, entry: Entry) -> None:
        from h2go_cline.store import summary
        from h2go_core.processes import folders

        if not self.can_resume(entry):
            raise RefusedError("h2go only reads the older tasks of Cline's extension.")
        if held := summary.holder(entry):
            raise RefusedError(f"Session {entry.id} is open in Cline (process {held[0]}). Close it first.")
        if found := summary.describe(entry):
            folders.check_closed(found.directory, "Cline", "cline", ignoring=HUB)

    def activity(self, entries: list[Entry]) -> dict[str, Activity]:
        from h2go_cline.store import summary

        return {entry.id: held[1] for entry in entries if (held := summary.holder(entry))}

    def resume_command(self, entry: Entry) -> list[str]:
        return ["cline", "--id", entry.id]

    def mode_arguments(self, mode: Mode) -> list[str]:
        return ["--plan"]


def _folders(parent: str | Path, prefix: str) -> list[tuple[str, str]]:
    return [(at.name, at.path) for at in files.entries(parent) if at.name.startswith(prefix) and at.name[0] != "."]
