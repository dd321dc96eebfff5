"""Codex's home: a rollout file for each thread, and a database that lists them."""

import os
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from h2go_codex import paths
from h2go_codex.codec import rollouts
from h2go_core import clock, files
from h2go_core.environment import Environment
from h2go_core.errors import StoreError
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Activity, Base, Entry, Summary
from h2go_core.store.file_store import FileStore

if TYPE_CHECKING:
    from h2go_codex.codec.names import Names
    from h2go_codex.codec.records import Meta
    from h2go_codex.settings import Settings


class CodexStore(FileStore):
    def __init__(self, environment: Environment, location: Path | None = None) -> None:
        self.environment = environment
        self.home = paths.home(environment, location)
        self._headers: dict[str, Meta] = {}

    def locations(self) -> list[str]:
        return [str(self.home / paths.SESSIONS), str(self.home / paths.ARCHIVE)]

    def transcripts(self, under: str | None, prefix: str) -> Iterator[tuple[str, str]]:
        """A file's name does not tell a subagent's thread from another; `describe` does."""
        found = (rollout for rollout in rollouts.in_home(self.home) if rollout.thread.startswith(prefix))
        return ((rollout.thread, rollout.path) for rollout in rollouts.current(found).values())

    def describe(self, entry: Entry) -> Summary | None:
        from h2go_codex.store.summary import describe

        return describe(entry, self._names.get(entry.id))

    def label(self, entry: Entry) -> str:
        return self._names.get(entry.id)

    def read(self, path: Path, notices: Notices) -> Session:
        from h2go_codex.codec.reader import Reader

        session = Reader(str(path), rollouts.Neighbours(path), notices).read()
        self._names.apply(session)
        return session

    def write(self, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
        from h2go_codex.codec import writer
        from h2go_codex.codec.threads import Thread
        from h2go_codex.store import index

        settings = self.settings()
        if not (index.find(settings.databases) or (self.home / paths.SESSIONS).exists()):
            index.create(self.home, self.environment)
        database = index.find(settings.databases)
        thread = Thread.new(session, self.home / paths.SESSIONS / f"{datetime.now():%Y/%m/%d}", settings.provider, id)
        with writer.batch() as written:
            if base:
                from h2go_codex.codec.fork import fork

                opened = fork(thread, session, written, base, notices)
            else:
                opened = writer.rollout(thread, session, written)
            with opened as rollout:
                if not (database or base or thread.request.startswith(thread.title.removesuffix("…"))):
                    # Codex will build its index from the files, which hold no name. It takes a title from this
                    # legacy event, and in a paginated rollout neither shows it nor sends it to the model.
                    rollout.event("user_message", message=thread.title)
                rollout.turns(session.turns[base.turns if base else 0 :])
                if session.status.mode and not self._has_own_permissions():
                    rollout.restrict(session.status.mode)
            if database := database or index.find(settings.databases):
                index.add(database, written)
        return thread.path

    def discard(self, id: str) -> None:
        from h2go_codex.codec.threads import FAMILY

        files.delete_named(self.home / paths.SESSIONS, id[FAMILY], 3)

    def register(self, entry: Entry, notices: Notices) -> None:
        from h2go_codex.codec import lines
        from h2go_codex.codec.threads import Thread
        from h2go_codex.store import index

        if files.is_under(entry.path, str(self.home / paths.ARCHIVE)):
            notices.add("store", f"The session is archived. To resume it, first run: codex unarchive {entry.id}")
            return
        settings = self.settings()
        database = index.find(settings.databases)
        if database and not index.has(database, entry.id) and (summary := self.describe(entry)):
            meta, title = lines.identity(entry.path), summary.title or "Untitled"
            provider, created = meta.model_provider or settings.provider, clock.parse(meta.timestamp)
            thread = Thread(entry.id, Path(entry.path), provider, title, title, summary.directory, created)
            thread.history_mode = meta.history_mode or "legacy"
            index.add(database, [thread])

    def check_removable(self, entry: Entry) -> None:
        from h2go_codex.store.removal import family

        family(self.home, entry.id, self._headers)

    def remove(self, entry: Entry) -> None:
        from h2go_codex.store import index
        from h2go_codex.store.removal import family

        members, folder = family(self.home, entry.id, self._headers), self.settings().databases
        ids = {entry.id, *(rollout.thread for rollout in members), *(rollout.id for rollout in members)}
        for name in ("thread_history", "state"):  # The first is a cache of what the screen shows.
            if database := index.find(folder, name):
                index.forget(database, ids)
        for rollout in sorted(members, key=lambda rollout: rollout.thread != entry.id):
            try:
                os.unlink(rollout.path)
            except OSError as error:
                raise StoreError(f"Cannot delete {rollout.path}: {error.strerror}.") from error

    def has_rewound_turns(self, entry: Entry) -> bool:
        """A revert starts a new file for the thread, and an older version only noted it in the same one."""
        from h2go_codex.codec.reader import Reader

        reader = Reader(entry.path, rollouts.Neighbours(Path(entry.path)), Notices())
        reader.read()
        return bool(reader.dead or reader.meta.history_base)

    def activity(self, entries: list[Entry]) -> dict[str, Activity]:
        from h2go_codex.store.summary import is_in_turn
        from h2go_core.processes.pids import is_locked

        held = (entry for entry in entries if is_locked(paths.writer_lock(self.home, entry.id)))
        return {entry.id: "working" if is_in_turn(entry) else "open" for entry in held}

    def resume_command(self, entry: Entry) -> list[str]:
        return ["codex", "resume", entry.id]

    def settings(self) -> "Settings":
        from h2go_codex.settings import load

        return load(self.home, self.environment)

    def _has_own_permissions(self) -> bool:
        """A permission profile of the user's may hide files that the read-only sandbox would show."""
        path = paths.config_file(self.home)
        return path.is_file() and b"default_permissions" in path.read_bytes()

    @cached_property
    def _names(self) -> "Names":
        from h2go_codex.codec.names import Names

        return Names(self.home)
