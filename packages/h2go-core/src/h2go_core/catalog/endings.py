"""Reading only the end of a long session that has been read before, from a bookmark that says where a turn starts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import replace
from xxhash import xxh3_64, xxh3_64_digest

from h2go_core import files
from h2go_core.catalog import Catalog
from h2go_core.errors import FormatError, H2goError
from h2go_core.model import Session, Turn
from h2go_core.notices import Notices
from h2go_core.store import Entry, Store, Summary
from h2go_core.store.places import Place, Places

MIN_SIZE = 4 << 20
"""Bytes up to which a session is always read whole."""
WINDOW = 1 << 20
"""About how far before the end a bookmark lies."""
_TRIES = 4


class Bookmark(Struct, frozen=True):
    place: Place
    turns: int
    """How many come before it."""
    entry: Entry
    """The session when it was last read."""
    proof: bytes
    """Tells a session that has only grown from one that was rewritten, or rewound to before this turn."""
    checksum: bytes
    """Of all that comes before it, for a reader that keeps the earlier text."""


class Ending(Struct):
    session: Session
    """Unless it is whole, only its turns count."""
    skipped: int
    """How many turns come before these."""
    bookmark: Bookmark | None
    """For the next time."""


def is_long(store: Store, entry: Entry) -> bool:
    return store.length(entry) > MIN_SIZE


def read(store: Store, entry: Entry, bookmark: Bookmark | None, notices: Notices, keeps_text: bool = False) -> Ending:
    """The turns from the bookmark on, or all of them if it no longer holds.

    A caller that `keeps_text` of the earlier turns must learn of an edit in place too. Once the session has grown, no
    time or size tells of one, so the earlier bytes are then checksummed. That costs a small part of reading them.
    """
    try:
        if not (places := store.places(entry) if is_long(store, entry) else None):
            return Ending(store.load(entry, notices), 0, None)
        marker = _Marker(places, entry, keeps_text)
        if bookmark and (session := marker.resume(bookmark, found := Notices())):
            notices.extend(found)
            is_far = (entry.size - bookmark.place[0]) * places.unit > 2 * WINDOW
            later = marker.place(session, bookmark.turns) if is_far else None
            return Ending(session, bookmark.turns, later or replace(bookmark, entry=entry))
        session = store.load(entry, notices)
        return Ending(session, 0, marker.place(session, 0))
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
            ending.session = replace(ending.session, id=summary.id, title=summary.title, directory=summary.directory)
        return Numbered(ending.session, ending.skipped, before)


class Numbered(Struct):
    session: Session
    skipped: int
    before: int
    """How many of the things that the reader numbers the skipped turns have."""


class _Marker(Struct):
    """Places and follows the bookmarks of one session."""

    places: Places
    entry: Entry
    keeps_text: bool

    def resume(self, bookmark: Bookmark, notices: Notices) -> Session | None:
        then, now = bookmark.entry, self.entry
        has_gone_on = then.path == now.path and (then.size < now.size or self.places.changes_in_place)
        session = self._load(bookmark.place, notices) if then == now or has_gone_on else None
        if not session or self._proof(bookmark.place, session.turns[0]) != bookmark.proof:
            return None
        return session if then == now or self._checksum(bookmark.place) == bookmark.checksum else None

    def place(self, session: Session, skipped: int) -> Bookmark | None:
        """A bookmark counts only if reading from it gives the very turns that the session ends on."""
        for place in map(self.places.place, self._starts()):
            end = self._load(place, Notices())
            if end and len(end.turns) < len(session.turns) and end.turns == session.turns[-len(end.turns) :]:
                turns = skipped + len(session.turns) - len(end.turns)
                return Bookmark(place, turns, self.entry, self._proof(place, end.turns[0]), self._checksum(place))
        return None

    def _starts(self) -> Iterator[int]:
        """Best is a window before the end, where few rewinds reach. But a compaction after that may need all."""
        size = self.entry.size
        edge = max(size - WINDOW // self.places.unit, 0)
        yield from islice(self.places.turn_starts(size // 2, edge), _TRIES)
        later = list(self.places.turn_starts(edge, size))
        yield from dict.fromkeys([*reversed(later[-2:]), *later[len(later) // 2 :][:1], *later[:2]])

    def _load(self, place: Place, notices: Notices) -> Session | None:
        """Whatever is damaged or needs repair, such as a result without its call, may have lost a part to the cut."""
        session = self.places.load(place, notices)
        is_sound = not notices.damaged_record and all(notice.kind != "repaired" for notice in notices)
        return session if session and session.turns and is_sound else None

    def _proof(self, place: Place, first: Turn) -> bytes:
        identity = (self.places.landmark(place), first.time, first.request)
        return xxh3_64_digest(repr(identity).encode(errors="replace"))

    def _checksum(self, place: Place) -> bytes:
        checksum = xxh3_64()
        for piece in self.places.before(place) if self.keeps_text else ():
            checksum.update(piece)
        return checksum.digest()
