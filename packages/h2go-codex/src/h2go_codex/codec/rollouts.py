"""Finding rollout files by name. Ids from a session are only ever compared with these names, never made into paths."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from h2go_codex import paths
from h2go_core import files

ID_SUFFIX = slice(24, None)
"""The end of an id, which a copy's subagents share with it so that the files of a killed copy can be found."""
# The earliest names have a date but no time.
_NAME = r"rollout-[\d-]{10}(?:T[\d-]{8})?-(?P<thread>[^_]*)_?(?P<revision>.*)\.jsonl(?:\.zst)?"


class Rollout(Struct, gc=False):
    """`rollout-<time>-<thread>[_<revision>].jsonl[.zst]`. Each revert starts a new file for the same thread."""

    thread: str
    revision: str
    path: str

    @property
    def id(self) -> str:
        """The id by which a `history_base` refers to this file."""
        return self.revision or self.thread


def identify(name: str, path: str) -> Rollout | None:
    match = re.fullmatch(_NAME, name)
    return Rollout(match["thread"], match["revision"], path) if match else None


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


class Related:
    """The rollouts that a file may refer to: those of its store, or else of its folder. Listed on first use."""

    def __init__(self, path: Path) -> None:
        self.folder = Path(os.path.abspath(path)).parent
        nearby = (self.folder, *self.folder.parents[:3])
        self.home = next((folder.parent for folder in nearby if folder.name in (paths.SESSIONS, paths.ARCHIVE)), None)

    def has(self, path: Path) -> bool:
        """Whether the file was there when they were listed."""
        named = identify(path.name, str(path))
        return named is not None and self.threads.get(named.thread) == named

    @cached_property
    def _all(self) -> list[Rollout]:
        return list(in_home(self.home) if self.home else in_folder(self.folder))

    @cached_property
    def threads(self) -> dict[str, Rollout]:
        return current(self._all)

    @cached_property
    def by_id(self) -> dict[str, Rollout]:
        return {rollout.id: rollout for rollout in sorted(self._all, key=_rank)}
