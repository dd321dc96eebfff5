"""Turning stored sessions into documents. That is most of a first build, so other processes can share it."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from h2go_core.catalog import endings
from h2go_core.environment import Environment
from h2go_core.errors import H2goError, blame
from h2go_core.harness import Harness
from h2go_core.notices import Notices
from h2go_core.search import passages, stamps
from h2go_core.search.index import Document, Index
from h2go_core.store import Entry

Outcome = Document | str
"""A string says why a session could not be read."""

_SESSIONS_PER_PROCESS = 100
"""For fewer, starting a process costs more than it saves."""
_CHUNK = 8


def read(work: list[tuple[Harness, list[Entry]]], tools: bool, processes: int, index: Index) -> Iterator[Outcome]:
    """Long sessions are read here, one at a time, and only from their bookmarks on."""
    short = [(each, [entry for entry in entries if not endings.is_long(each.store, entry)]) for each, entries in work]
    processes = min(processes, sum(len(entries) for _, entries in short) // _SESSIONS_PER_PROCESS)
    if processes > 1:
        yield from _in_processes(short, tools, processes)
    else:
        yield from (_document(harness, entry, tools) for harness, entries in short for entry in entries)
    for harness, entries in work:
        for entry in (entry for entry in entries if endings.is_long(harness.store, entry)):
            key = harness.name, entry.id
            holds = stamps.keeps_side_files(harness.store, entry, tools, index.stamp(key))
            yield _document(harness, entry, tools, index.bookmark(key) if holds else None)


def _document(harness: Harness, entry: Entry, tools: bool, bookmark: endings.Bookmark | None = None) -> Outcome:
    key = (harness.name, entry.id)
    try:
        with blame(harness.name):
            version, summary = stamps.of(harness.store, entry, tools), harness.store.describe(entry)
            if not summary:
                return Document(key, version)
            ending = endings.read(harness.store, entry, bookmark, Notices(), keeps_text=True)
    except (H2goError, OSError) as error:
        return f"{harness.title}: {entry.id} was not searched. {error}"
    cut = ending.bookmark.turns if ending.bookmark else None
    pieces = passages.extract(ending.session.turns, ending.skipped, cut, summary.title, tools)
    # A long session's text is made piece by piece as it is indexed, since all of it would double the memory.
    text = pieces if endings.is_long(harness.store, entry) else list(pieces)
    facts = (summary.title, summary.directory, summary.updated.timestamp())
    return Document(key, version, *facts, text, ending.bookmark, bookmark if ending.skipped else None)


def _in_processes(work: list[tuple[Harness, list[Entry]]], tools: bool, processes: int) -> Iterator[Outcome]:
    # Not forked: the caller may have threads and open databases.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker)
    running: deque[Future[list[Outcome]]] = deque()
    try:
        for harness, entries in work:
            recipe = (type(harness), tuple(harness.environment.variables.items()), harness.environment.platform)
            for start in range(0, len(entries), _CHUNK):
                running.append(
                    pool.submit(_read_chunk, recipe, harness.location, entries[start : start + _CHUNK], tools)
                )
                if len(running) > 4 * processes:  # Reading stays only a little ahead of indexing, to bound memory.
                    yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    except BrokenExecutor as error:
        raise H2goError("A process that was indexing sessions died. Search again to go on from there.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it does."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _read_chunk(recipe: tuple[Any, ...], location: Path | None, entries: list[Entry], tools: bool) -> list[Outcome]:
    return [_document(_harness(*recipe, location), entry, tools) for entry in entries]


@cache
def _harness(
    kind: type[Harness], variables: tuple[tuple[str, str], ...], platform: str, location: Path | None
) -> Harness:
    """Made once in each process, since a store may keep what it has looked up."""
    return kind(Environment(dict(variables), platform), location)
