"""Codex's home: a rollout file for each thread, and a database that lists them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from h2go_codex import paths
from h2go_codex.codec import rollouts
from h2go_codex.codec.names import Names
from h2go_core import files
from h2go_core.environment import Environment
from h2go_core.harness.lazy import constructed, imported
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Entry, Summary
from h2go_core.store.file_store import FileStore


class CodexStore(FileStore):
    # A list needs none of these, and not even `_describe` where Codex is not used.
    write = imported("h2go_codex.store.installer:write", "home", "environment")
    activity = imported("h2go_codex.store.summary:activity", "home")
    _has_rewound_turns = imported("h2go_codex.codec.reader:has_rewound_turns")
    load_from = imported("h2go_codex.codec.reader:read_from")
    warm_up = imported("h2go_codex.store.screen_cache:fill", "home", "environment")
    faults = imported("h2go_codex.store.faults:faults", "home", "environment")
    pack = imported("h2go_codex.store.archiving:pack")
    _describe = imported("h2go_codex.store.summary:describe")
    _read = imported("h2go_codex.codec.reader:read")
    _register = imported("h2go_codex.store.installer:register", "home", "environment")
    _keeping_databases = imported("h2go_codex.store.installer:keeping_databases", "home", "environment")
    _remover = constructed("h2go_codex.store.removal:Remover", "home", "environment")

    def __init__(self, environment: Environment, location: Path | None = None) -> None:
        self.environment = environment
        self.home = paths.home(environment, location)
        self._names = Names(self.home)
        self._related: rollouts.Related | None = None
        """In a batch, the one listing of files in which subagents and earlier histories are found."""

    @contextmanager
    def batch(self) -> Iterator[None]:
        outer, self._related = self._related, rollouts.Related(self.home / paths.SESSIONS / "any")
        try:
            with super().batch(), self._remover.batch(), self._keeping_databases():
                yield
        finally:
            self._related = outer

    def locations(self) -> list[str]:
        return [str(self.home / paths.SESSIONS), str(self.home / paths.ARCHIVE)]

    def transcripts(self, under: str | None, prefix: str) -> Iterator[tuple[str, str]]:
        """Subagents' threads are among them, because only `describe` can tell those apart."""
        found = (rollout for rollout in rollouts.in_home(self.home) if rollout.thread.startswith(prefix))
        return ((rollout.thread, rollout.path) for rollout in rollouts.current(found).values())

    def describe(self, entry: Entry) -> Summary | None:
        return cast(Summary | None, self._describe(entry, self.label(entry)))

    def starts_turn(self, line: bytes) -> bool:
        return b'"task_started"' in line or b'"turn_started"' in line

    def label(self, entry: Entry) -> str:
        return self._names.get(entry.id)

    def read(self, path: Path, notices: Notices) -> Session:
        return cast(Session, self._read(path, notices, self._names, self._related_to(path)))

    def has_rewound_turns(self, entry: Entry) -> bool:
        return bool(self._has_rewound_turns(entry, self._related_to(Path(entry.path))))

    def _related_to(self, path: Path) -> rollouts.Related:
        return self._related if self._related and self._related.has(path) else rollouts.Related(path)

    def discard(self, id: str) -> None:
        files.delete_named(self.home / paths.SESSIONS, id[rollouts.ID_SUFFIX], 3)
        files.delete_named(self.home / paths.ARCHIVE, id[rollouts.ID_SUFFIX])

    def register(self, entry: Entry, notices: Notices) -> None:
        if files.is_under(entry.path, str(self.home / paths.ARCHIVE)):
            notices.add("store", f"The session is archived. To resume it, first run: codex unarchive {entry.id}")
        elif summary := self.describe(entry):
            self._register(summary)

    def check_removable(self, entry: Entry) -> None:
        self._remover.files(entry.id)

    def remove(self, entry: Entry) -> None:
        self._remover.remove(entry.id)

    def resume_command(self, entry: Entry) -> list[str]:
        return ["codex", "resume", entry.id]
