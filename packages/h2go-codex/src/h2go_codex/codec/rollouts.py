"""Finding rollout files by name. Ids from a session are only ever compared with these names, never made into paths."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from h2go_codex import paths
from h2go_core import files

_STAMP = len("rollout-2027-01-02T12-11-31-")


class Rollout(Struct, gc=False):
    """`rollout-<time>-<thread>[_<revision>].jsonl[.zst]`. Each revert starts a new file for the same thread."""

    thread: str
    revision: str
    path: str

    @property
    def id(self) -> str:
        """What a `history_base` calls it."""
        return self.revision or self.thread


def identify(name: str, path: str) -> Rollout | None:
    stem, suffix, rest = name.partition(".jsonl")
    if not (suffix and rest in ("", ".zst") and stem.startswith("rollout-")):
        return None
    # The earliest names have a date but no time.
    thread, _, revision = stem[_STAMP if stem[18:19] == "T" else 19 :].partition("_")
    return Rollout(thread, revision, path)


def in_folder(folder: str | Path, depth: int = 0) -> Iterator[Rollout]:
    for entry in files.entries(folder):
        if rollout := identify(entry.name, entry.path):
            if entry.is_file():
                yield rollout
        elif depth and entry.is_dir():
            yield from in_folder(entry.path, depth - 1)


def in_home(home: Path) -> Iterator[Rollout]:
    yield from in_folder(home / paths.ARCHIVE, 3)
    yield from in_folder(home / paths.SESSIONS, 3)


def current(rollouts: Iterable[Rollout]) -> dict[str, Rollout]:
    """The file in use for each thread: its newest revision (their ids sort by time), unpacked if there are both."""
    found: dict[str, Rollout] = {}
    for rollout in rollouts:
        other = found.setdefault(rollout.thread, rollout)
        if other is not rollout and _rank(rollout) >= _rank(other):
            found[rollout.thread] = rollout
    return found


def _rank(rollout: Rollout) -> tuple[str, bool]:
    return rollout.revision, rollout.path.endswith(".jsonl")


class Neighbours:
    """The rollouts that a file may refer to: those of its store, or else of its folder. Listed on first use."""

    def __init__(self, path: Path) -> None:
        self.folder = Path(os.path.abspath(path)).parent
        nearby = (self.folder, *self.folder.parents[:3])
        self.home = next((folder.parent for folder in nearby if folder.name in (paths.SESSIONS, paths.ARCHIVE)), None)

    @cached_property
    def _all(self) -> list[Rollout]:
        return list(in_home(self.home) if self.home else in_folder(self.folder))

    @cached_property
    def threads(self) -> dict[str, Rollout]:
        return current(self._all)

    @cached_property
    def by_id(self) -> dict[str, Rollout]:
        return {rollout.id: rollout for rollout in sorted(self._all, key=_rank)}
