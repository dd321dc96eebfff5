"""A session as it is now, beside what the ledger remembers of it."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from h2go_core.errors import H2goError
from h2go_core.lineage.fingerprint import common, fingerprints, split
from h2go_core.lineage.ledger import Record
from h2go_core.source import Source
from h2go_core.store import Entry

if TYPE_CHECKING:
    from h2go_core.hub import Hub


class Member:
    def __init__(self, source: Source, record: Record) -> None:
        self.source, self.record = source, record
        self.stamp = source.summary.entry.stamp if source.summary else ""

    @classmethod
    def of(cls, source: Source, family: list[Record], location: Path | None = None) -> "Member":
        """A session that the ledger does not know founds a family of its own."""
        known = (record for record in family if (record.harness, record.id) == (source.harness, source.id))
        founder = Record(source.harness, source.id, source.reference, str(location or ""), "", b"", b"")
        return cls(source, next(known, founder))

    @classmethod
    def find(cls, hub: "Hub", record: Record, get: Callable[[str], Entry | None]) -> "Member | None":
        """None if the session is gone or unreadable."""
        store = hub.harness(record.harness).store
        try:
            entry = get(record.id)
            summary = store.describe(entry) if entry else None
            member = cls(Source(hub, summary), record) if summary else None
            return member if member and member.turns else None
        except (H2goError, OSError):
            return None

    @cached_property
    def held(self) -> list[bytes]:
        if self.stamp and self.stamp == self.record.stamp:
            return split(self.record.held)
        return fingerprints(self.source.session.turns)

    @cached_property
    def turns(self) -> list[bytes]:
        """The identity of each turn: equal in all sessions that hold that turn."""
        known = dict(enumerate(zip(split(self.record.held), split(self.record.identities), strict=True)))
        return [known[at][1] if at in known and known[at][0] == now else now for at, now in enumerate(self.held)]

    @cached_property
    def dropped(self) -> list[bytes]:
        """The turns that a rewind has taken off its end since the ledger last saw it."""
        before = split(self.record.identities)
        return before[len(self.turns) :] if common(before, self.turns) == len(self.turns) else []

    @property
    def is_untouched_copy(self) -> bool:
        return self.record.written is not None and self.record.written == b"".join(self.turns)

    def remembered(self) -> Record:
        """Its record brought up to date. A rewind stays on record, and a mere file never overrules a store."""
        if self.dropped or (self.record.stamp and not self.stamp):
            return self.record
        return replace(self.record, stamp=self.stamp, held=b"".join(self.held), identities=b"".join(self.turns))
