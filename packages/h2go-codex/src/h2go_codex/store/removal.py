"""Deleting a thread with its subagents, unless Codex still needs one of the files."""

import os
from contextlib import suppress
from pathlib import Path

from h2go_codex import paths, settings
from h2go_codex.codec import lines, rollouts
from h2go_codex.codec.records import Meta
from h2go_codex.codec.rollouts import Rollout
from h2go_codex.store import index
from h2go_core.environment import Environment
from h2go_core.errors import H2goError, RefusedError, StoreError
from h2go_core.processes.pids import is_locked


class Remover:
    def __init__(self, home: Path, environment: Environment) -> None:
        self.home, self.environment = home, environment
        self._headers: dict[str, Meta] = {}  # By path. A rollout's header never changes.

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
        found = list(rollouts.in_home(self.home))
        children: dict[str, list[str]] = {}
        for rollout in found:
            if rollout.path not in self._headers:
                with suppress(OSError, H2goError):
                    self._headers[rollout.path] = lines.read_header(rollout.path)
            if (meta := self._headers.get(rollout.path)) and meta.parent:
                children.setdefault(meta.parent, []).append(rollout.thread)
        threads = [thread]
        for member in threads:
            threads += children.pop(member, ())
            if is_locked(paths.writer_lock(self.home, member)):
                raise RefusedError(
                    f"Session {thread} is open in Codex. Close it, wait a minute for Codex to let go, and retry."
                )
        members = set(threads)
        own = [rollout for rollout in found if rollout.thread in members]
        names = {rollout.id for rollout in own}
        for rollout in found:
            base = meta.history_base if (meta := self._headers.get(rollout.path)) else None
            if base and base.thread_id in names and rollout.thread not in members:
                raise RefusedError(
                    f"Codex session {rollout.thread} was forked from {thread} and needs it. Delete that first."
                )
        return own
