"""Reading only the end of a long session that has been read before, from a bookmark that says where a turn starts."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from msgspec import DecodeError, Struct, msgpack
from xxhash import xxh3_64_digest

from h2go_core import files
from h2go_core.catalog import Catalog
from h2go_core.errors import FormatError, H2goError
from h2go_core.model import Session, Turn
from h2go_core.notices import Notices
from h2go_core.store import Entry, Store, Summary

MIN_SIZE = 4 << 20
"""Bytes up to which a session is always read whole."""
WINDOW = 1 << 20
"""About how far before the end a bookmark lies."""
_TRIES = 4
_SAMPLE = 1 << 12


class Bookmark(Struct, frozen=True):
    offset: int
    turns: int
    """How many come before it."""
    entry: Entry
    """The session when it was last read."""
    proof: bytes
    """Tells a file that has only grown from one that was rewritten, or rewound to before this turn."""


class Ending(Struct):
    session: Session
    """Unless it is whole, only its turns count."""
    skipped: int
    """How many turns come before these."""
    bookmark: Bookmark | None
    """For the next time."""


def read(store: Store, entry: Entry, bookmark: Bookmark | None, notices: Notices) -> Ending:
    """The turns from the bookmark on, or all of them if it no longer holds."""
    try:
        if bookmark and _has_only_grown(bookmark.entry, entry):
            session = _load_from(store, entry, bookmark.offset, found := Notices())
            if session and _proof(entry, bookmark.offset, session.turns[0]) == bookmark.proof:
                notices.extend(found)
                kept = Bookmark(bookmark.offset, bookmark.turns, entry, bookmark.proof)
                later = _place(store, entry, session, kept.turns) if entry.size - kept.offset > 2 * WINDOW else None
                return Ending(session, kept.turns, later or kept)
        session = store.load(entry, notices)
        return Ending(session, 0, _place(store, entry, session, 0) if entry.size > MIN_SIZE else None)
    except OSError as error:
        raise FormatError(f"Cannot read {entry.path}: {error.strerror or error}.") from error


class Endings:
    """Keeps bookmarks in h2go's cache, for a reader that numbers what it shows. They hold no conversation."""

    def __init__(self, catalog: Catalog, name: str, count: Callable[[list[Turn]], int] = len) -> None:
        """`count` says how many of the things that the reader numbers are in some turns."""
        self._catalog, self._folder, self._count = catalog, catalog.folder("cache") / "bookmarks" / name, count

    def read(self, summary: Summary, is_enough: Callable[[int, int, Session], bool], notices: Notices) -> "Numbered":
        """`is_enough` is given the turns and the things that an ending skips, and the ending."""
        store, path = self._catalog.harness(summary.harness).store, self._folder / f"{summary.harness}-{summary.id}"
        known, before = None, 0
        with suppress(OSError, DecodeError):
            known, before = msgpack.decode(path.read_bytes(), type=tuple[Bookmark, int])
        ending = read(store, summary.entry, known, found := Notices())
        if ending.skipped and not is_enough(ending.skipped, before, ending.session):
            ending = read(store, summary.entry, None, found := Notices())
        notices.extend(found)
        before = before if ending.skipped else 0
        if (bookmark := ending.bookmark) and bookmark != known:
            passed = self._count(ending.session.turns[: bookmark.turns - ending.skipped])
            with suppress(H2goError), files.publish(path) as file:
                file.write(msgpack.encode((bookmark, before + passed)))
        if ending.skipped:
            ending.session.title, ending.session.directory = summary.title, summary.directory
        return Numbered(ending.session, ending.skipped, before)


class Numbered(Struct):
    session: Session
    skipped: int
    before: int
    """How many of the things that the reader numbers the skipped turns have."""


def _has_only_grown(then: Entry, now: Entry) -> bool:
    return then == now or (then.path == now.path and then.size < now.size)


def _load_from(store: Store, entry: Entry, offset: int, notices: Notices) -> Session | None:
    """Whatever needed repair, such as a result without its call, may have lost its other half to the cut."""
    session = store.load_from(entry, offset, notices)
    return session if session and session.turns and all(notice.kind != "repaired" for notice in notices) else None


def _place(store: Store, entry: Entry, session: Session, skipped: int) -> Bookmark | None:
    """A bookmark counts only if reading from it gives the very turns that the session ends on."""
    for offset in islice(_turn_starts(store, entry), _TRIES):
        end = _load_from(store, entry, offset, Notices())
        if end and len(end.turns) < len(session.turns) and end.turns == session.turns[-len(end.turns) :]:
            turns = skipped + len(session.turns) - len(end.turns)
            return Bookmark(offset, turns, entry, _proof(entry, offset, end.turns[0]))
    return None


def _turn_starts(store: Store, entry: Entry) -> Iterator[int]:
    """Backwards, from a window's length before the end up to the middle of the file."""
    if type(store).starts_turn is Store.starts_turn:  # Its path may be a whole database.
        return
    with open(entry.path, "rb") as file:
        for end in range(entry.size - WINDOW, entry.size // 2, -WINDOW):
            file.seek(end - WINDOW if end > WINDOW else 0)
            offset, starts = file.tell() + len(file.readline(WINDOW)), []
            while offset < end and (line := file.readline(WINDOW)):
                starts += [offset] if store.starts_turn(line) else []
                offset += len(line)
            yield from reversed(starts)


def _proof(entry: Entry, offset: int, first: Turn) -> bytes:
    with open(entry.path, "rb") as file:
        head = file.read(_SAMPLE)
        file.seek(max(offset - _SAMPLE, 0))
        identity = (os.fstat(file.fileno()).st_ino, head, file.read(_SAMPLE), first.time, first.request)
    return xxh3_64_digest(repr(identity).encode(errors="replace"))
