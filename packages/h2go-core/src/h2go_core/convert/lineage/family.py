"""The sessions of one conversation, and how a new copy joins them."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from h2go_core.catalog import Catalog
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage import parts
from h2go_core.convert.lineage.fingerprint import attachments, fingerprint
from h2go_core.convert.lineage.ledger import Book, Ledger
from h2go_core.convert.lineage.member import Member, has_subagents
from h2go_core.convert.lineage.plan import Plan
from h2go_core.convert.lineage.record import History, Record, TurnRecord
from h2go_core.convert.lineage.stores import Inventory, Stores
from h2go_core.errors import StoreError
from h2go_core.harness import Harness
from h2go_core.model import Session


class Family:
    """A source and its relatives, as the ledger had them when this was made."""

    def __init__(self, catalog: Catalog, source: Source, stores: Stores) -> None:
        whole, part = source.whole or source, source.session.part if source.whole else None
        location = str(catalog.harness(whole.harness).location or "") if whole.summary else ""
        self._known: Record | None = None
        self._seen: list[Record] = []
        self._kin: list[Record] = []
        # If the ledger cannot be read, it cannot be written either, and that is reported.
        with suppress(StoreError), Ledger(catalog.environment).reading() as book:
            self._known = book.get(whole.harness, whole.id)
        self.whole = Member.of(whole, self._known or _carried(whole), location)
        """The source, or the session that it was selected from."""
        self._stem = parts.stem(self.whole.record.family, part) if part else ""
        with suppress(StoreError), Ledger(catalog.environment).reading() as book:
            self._seen, self._kin = book.family(self.whole.record.family), self._kin_in(book)
        self.records = self._seen
        if self.is_outdated:
            from h2go_core.convert.lineage.migration import upgraded

            self.records = upgraded(self._seen, stores, self.whole)
            own = (record for record in self.records if record.key == self.whole.record.key)
            self.whole = Member(whole, next(own, self.whole.record))
        self.member = self.whole.part(source, part) if part else self.whole

    @property
    def is_outdated(self) -> bool:
        """Whether the ledger has records of it in format 1."""
        return any(record.is_outdated for record in self._seen)

    def in_harness(self, name: str) -> list[Record]:
        """With the sessions that it was cut from. Before the ledger knows a source, it is still among them."""
        records = self.records if self._known else [*self.records, self.whole.record]
        return [record for record in (*records, *self._kin) if record.harness == name]

    def members(
        self, harness: Harness, stores: Stores, listed: Inventory | None = None, wanted: Callable[[Record], bool] = bool
    ) -> Iterator[Member]:
        """Those in this harness that have turns and can be resumed. `listed` spares a search of its store."""
        for record in filter(wanted, self.in_harness(harness.name)):
            if self.whole.source.summary and record.key == self.whole.record.key:
                member: Member | None = self.whole
            else:
                # Only a copy can have joined the store since it was listed.
                is_known = listed is not None and (record.id in listed or record.written is None)
                entry = (listed or {}).get(record.id) if is_known else harness.store.get(record.id)
                member = stores.member(record, entry, harness) if entry else None
            summary = member.source.summary if member else None
            if member and summary and member.turns and harness.store.can_resume(summary.entry):
                yield member

    def lost_original(self, harness: str, plan: Plan, stores: Stores) -> str:
        """The session that is gone, if turns which first happened in that harness must now be converted back."""
        authors = self.member.authors[len(self.member.turns) - len(plan.turns) :]
        if self.whole.record.harness == harness or harness not in authors:
            return ""
        lost = {identity for (_, identity), author in zip(plan.turns, authors, strict=True) if author == harness}
        for record in self.in_harness(harness):
            if any(turn.origin == "own" and turn.identity in lost for turn in record.turns) and stores.is_gone(record):
                return f"{harness}:{record.id}"
        return ""

    def may_stand_for_source(self, other: Member) -> bool:
        """A part is met only by a copy of the same part in which nothing has happened since."""
        if self._stem:
            is_same = other.record.family.startswith(self._stem) and other.identities == self.member.identities
            return is_same and other.is_untouched_copy
        return other.record.family == self.member.record.family

    def is_twin(self, record: Record) -> bool:
        """Whether it is the source, or the same session as moved or imported."""
        return record.first_id == self.member.record.first_id

    def is_current(self, book: Book) -> bool:
        """False if another run has changed it in the meantime."""
        record = self.whole.record
        now = book.family(record.family), book.get(*record.key), self._kin_in(book)
        return now == (self._seen, self._known, self._kin)

    def save(self, book: Book) -> None:
        for record in self.records:
            if record not in self._seen:
                book.put(record)
        known = self._known
        if self.whole.source.summary or not (known and (known.stamp or known.written is not None)):
            book.put(self.whole.remembered())  # A mere file never overrules what was seen in a store.

    def copy(self, harness: str, id: str, plan: Plan, session: Session, facts: History) -> Record:
        """The record of a copy that is about to be installed.

        `session` is as prepared for it, and `facts` has what only the one who prepared it knows.
        """
        base = plan.match.other if plan.match else None
        turns = [
            replace(turn, origin="forked" if turn.origin == "own" else turn.origin, has_grown=False)
            for turn in (base.turns[: plan.native_turns] if base else ())
        ]
        authors = self.member.authors[len(self.member.turns) - len(plan.turns) :]
        counted = {turn.identity: turn.attachments for turn in self.member.turns if turn.origin == "own"}
        signed = {turn.identity for turn in self.member.turns if turn.was_signed}
        for (turn, identity), author in zip(plan.turns, authors, strict=True):
            count = counted[identity] if identity in counted else attachments(turn)
            was_signed = turn.is_signed or identity in signed
            turns.append(TurnRecord(identity, "converted", count, author=author, was_signed=was_signed))
        prints = [fingerprint(turn, self.whole.outputs) for turn in session.turns]
        is_exact = base is self.member and not (plan.turns or plan.repairs)
        history = replace(
            facts,
            turns=[replace(turn, written=written) for turn, written in zip(turns, prints, strict=True)],
            has_subagents=has_subagents(session.turns, [None] * plan.native_turns + turns[plan.native_turns :]),
            is_lossy=facts.is_lossy or bool(base and base.history.is_lossy),
            is_redacted=facts.is_redacted
            or (self.member.history.is_redacted and (base or self.member).history.is_redacted),
            repairs=plan.repairs or facts.repairs or (base.history.repairs if base else ""),
            moved_from=self.member.record.first_id if is_exact else facts.moved_from,
        )
        family, file = self.member.record.family, self.member.source.file
        return Record(harness, id, family, history=history, written=len(turns), source_file=file, is_pending=True)

    def _kin_in(self, book: Book) -> list[Record]:
        return book.ancestors(self.whole.record.family) + (book.families_from(self._stem) if self._stem else [])


def _carried(source: Source) -> Record | None:
    if not source.archive:
        return None
    from h2go_core.convert.lineage.descent import record_in

    return record_in(source.archive)
