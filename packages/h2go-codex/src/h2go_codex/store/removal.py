"""Deleting a thread with its subagents, unless Codex still needs one of the files."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from h2go_codex import paths, settings
from h2go_codex.codec import lines, rollouts
from h2go_codex.codec.records import Meta
from h2go_codex.codec.rollouts import Rollout
from h2go_codex.store import index
from h2go_core.environment import Environment
from h2go_core.errors import H2goError, RefusedError, StoreError
from h2go_core.processes.pids import is_locked


class _Relations:
    """Which files belong to each thread, and which threads hang on it."""

    def __init__(self, home: Path, headers: dict[str, Meta]) -> None:
        self.files: dict[str, list[Rollout]] = {}
        self.children: dict[str, list[str]] = {}
        self.forks: dict[str, list[Rollout]] = {}
        """By the id of the rollout that holds their earlier history."""
        for rollout in rollouts.in_home(home):
            self.files.setdefault(rollout.thread, []).append(rollout)
            with suppress(OSError, H2goError):
                meta = headers.get(rollout.path) or headers.setdefault(rollout.path, lines.read_header(rollout.path))
                if meta.parent:
                    self.children.setdefault(meta.parent, []).append(rollout.thread)
                if meta.history_base:
                    self.forks.setdefault(meta.history_base.thread_id, []).append(rollout)


class Remover:
    def __init__(self, home: Path, environment: Environment) -> None:
        self.home, self.environment = home, environment
        # The headers are kept by path, since a rollout's never changes.
        self._relations: Callable[[], _Relations] = partial(_Relations, home, {})

    @contextmanager
    def batch(self) -> Iterator[None]:
        """A thread that is forked or reverted in the meantime is open, and its lock is always looked at anew."""
        outer, self._relations = self._relations, cache(self._relations)
        try:
            yield
        finally:
            self._relations = outer

    def remove(self, thread: str) -> None:
        found, folder = self.files(thread), settings.load(self.home, self.environment).databases
        ids = {thread, *(rollout.thread for rollout in found), *(rollout.id for rollout in found)}
        for name in ("thread_history", "state"):  # The first is a cache of what the screen shows.
            if database := index.find(folder, name):
                index.forget(database, ids)
        for rollout in sorted(found, key=lambda rollout: rollout.thread != thread):
            try:
                os.unlink(rollout.path)
            except OSError as error:
                raise StoreError(f"Cannot delete {rollout.path}: {error.strerror}.") from error

    def files(self, thread: str) -> list[Rollout]:
        """Every file of the thread and of its subagents. Raises RefusedError if one is in use."""
        relations, threads = self._relations(), [thread]
        for member in threads:
            threads += [child for child in relations.children.get(member, ()) if child not in threads]
            if is_locked(paths.writer_lock(self.home, member)):
                raise RefusedError(
                    f"Session {thread} is open in Codex. Close it, wait a minute for Codex to let go, and retry."
                )
        own = [rollout for member in dict.fromkeys(threads) for rollout in relations.files.get(member, ())]
        for fork in (fork for rollout in own for fork in relations.forks.get(rollout.id, ())):
            if fork.thread not in threads and os.path.exists(fork.path):
                raise RefusedError(
                    f"Codex session {fork.thread} was forked from {thread} and needs it. Delete that first."
                )
        return own
