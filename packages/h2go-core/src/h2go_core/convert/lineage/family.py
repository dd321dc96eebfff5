"""The sessions of one conversation, and how a new copy joins them."""

from contextlib import suppress

from msgspec.structs import replace

from h2go_core.catalog import Catalog
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.fingerprint import attachments, fingerprints
from h2go_core.convert.lineage.ledger import Book, Ledger
from h2go_core.convert.lineage.member import Member
from h2go_core.convert.lineage.plan import Plan
from h2go_core.convert.lineage.record import History, Record, Told, TurnRecord
from h2go_core.convert.lineage.stores import Stores
from h2go_core.errors import StoreError
from h2go_core.model import Session


class Family:
    """A source and its relatives, as the ledger had them when this was made."""

    def __init__(self, catalog: Catalog, source: Source, stores: Stores) -> None:
        location = str(catalog.harness(source.harness).location or "") if source.summary else ""
        self._known: Record | None = None
        self._seen: list[Record] = []
        with (
            suppress(StoreError),
            Ledger(catalog.environment).reading() as book,
        ):  # If it fails, so will writing, and that says so.
            self._known = book.get(source.harness, source.id)
        self.member = Member.of(source, self._known, location)
        with suppress(StoreError), Ledger(catalog.environment).reading() as book:
            self._seen = book.family(self.member.record.family)
        self.records = self._seen
        if self.is_outdated:
            from h2go_core.convert.lineage.migration import upgraded

            self.records = upgraded(self._seen, stores, self.member)
            own = (record for record in self.records if record.key == self.member.record.key)
            self.member = Member(source, next(own, self.member.record))

    @property
    def is_outdated(self) -> bool:
        """Whether the ledger has records of it in format 1."""
        return any(record.is_outdated for record in self._seen)

    def in_harness(self, name: str) -> list[Record]:
        """Before the ledger knows a session, it is still the first place to look for its turns."""
        records = self.records if self._known else [*self.records, self.member.record]
        return [record for record in records if record.harness == name]

    def is_current(self, book: Book) -> bool:
        """False if another run has changed it in the meantime."""
        record = self.member.record
        return book.family(record.family) == self._seen and book.get(*record.key) == self._known

    def save(self, book: Book) -> None:
        for record in self.records:
            if record not in self._seen:
                book.put(record)
        known = self._known
        if self.member.source.summary or not (known and (known.stamp or known.written is not None)):
            book.put(self.member.remembered())  # A mere file never overrules what was seen in a store.

    def copy(self, harness: str, id: str, plan: Plan, session: Session, is_lossy: bool, told: Told) -> Record:
        """The record of a copy that is about to be installed. `session` is as prepared for it."""
        base = plan.match.other if plan.match else None
        turns = [
            replace(turn, origin="forked" if turn.origin == "own" else turn.origin, has_grown=False)
            for turn in (base.turns[: plan.native_turns] if base else ())
        ]
        authors = self.member.authors[len(self.member.turns) - len(plan.turns) :]
        for (turn, identity), author in zip(plan.turns, authors, strict=True):
            turns.append(TurnRecord(identity, "converted", attachments(turn), author=author))
        history = History(
            [replace(turn, written=written) for turn, written in zip(turns, fingerprints(session.turns), strict=True)],
            has_subagents=any(session.children()),
            is_lossy=is_lossy or bool(base and base.history.is_lossy),
            told=told,
        )
        family, file = self.member.record.family, self.member.source.file
        return Record(harness, id, family, history=history, written=len(turns), source_file=file, is_pending=True)
