"""A session as it is now, beside what the ledger remembers of it."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, repeat, zip_longest

from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from h2go_core.catalog.source import Source
from h2go_core.convert.lineage import parts
from h2go_core.convert.lineage.alignment import Alignment
from h2go_core.convert.lineage.fingerprint import Outputs, attachments, fingerprint, holds
from h2go_core.convert.lineage.record import History, Record, TurnRecord
from h2go_core.model import Part, Turn


class Member:
    def __init__(self, source: Source, record: Record) -> None:
        self.source, self.record = source, record
        self.history = record.history or History()
        self.stamp = source.summary.entry.stamp if source.summary else ""
        self.outputs: Outputs = {}

    @classmethod
    def of(cls, source: Source, known: Record | None, location: str = "") -> "Member":
        """`known` is the ledger's record under the source's id, if there is one.

        A file's id proves little: it may be just the file's name, or the file may be an excerpt. So a file belongs
        to a family only if it starts with the same turn, and a new family is named after its first turn.
        """
        if known:
            member = cls(source, replace(known, location=location) if source.summary else known)
            if (source.summary and (known.stamp or known.written is not None)) or member._starts_as_recorded():
                return member
        founder = cls(source, Record(source.harness, source.id, "", location))
        opening = xxh3_64_hexdigest(b"".join(founder.identities[:1]))
        founder.record = replace(founder.record, family=f"{source.reference}#{opening}")
        return founder

    def part(self, source: Source, part: Part) -> "Member":
        """For a source that was selected from this one. Its turns keep their identities, in a new family."""
        history = History(is_redacted=self.history.is_redacted)
        member = Member(source, Record(*self.record.key, parts.new_family(self.record.family, part), history=history))
        member.turns = self.turns[part.first - 1 :][: len(source.work)]
        return member

    @cached_property
    def turns(self) -> list[TurnRecord]:
        known = self.record.turns
        if self.is_unchanged and self.record.written == len(known) and all(turn.is_as_written for turn in known):
            return known
        now = self.source.work
        return [_observed(turn, known[at] if at < len(known) else None, self.outputs) for at, turn in enumerate(now)]

    @property
    def is_unchanged(self) -> bool:
        """Whether that is certain without reading it."""
        return bool(self.stamp) and self.stamp == self.record.stamp and not self.history.has_subagents

    @property
    def authors(self) -> list[str]:
        """For each turn, the harness in which it first happened; empty where that is not known."""
        return [turn.author if turn.origin == "converted" else self.record.harness for turn in self.turns]

    @cached_property
    def identities(self) -> list[bytes]:
        return [turn.identity for turn in self.turns]

    @cached_property
    def abandoned(self) -> list[bytes]:
        """The turns at which it was rewound, as far as the ledger ever saw them."""
        before = Alignment(self.identities, [turn.identity for turn in self.record.turns])
        return [*self.history.abandoned, *([] if before.left_holds_right else before.only_right[:1])]

    @property
    def is_untouched_copy(self) -> bool:
        written = self.record.written
        return written is not None and written == len(self.turns) and all(turn.is_as_written for turn in self.turns)

    def remembered(self) -> Record:
        """Its record brought up to date."""
        history = replace(self.history, turns=self.turns, abandoned=list(dict.fromkeys(self.abandoned)))
        if not self.is_unchanged:
            counted = (turn if turn.origin == "own" else None for turn in self.turns)
            history = replace(history, has_subagents=has_subagents(self.source.session.turns, counted))
        # A copy with an addition that cannot be read must go on looking changed, or undo would trust it.
        is_unsure = self.record.written is not None and any(notice.is_loss for notice in self.source.notices)
        return replace(self.record, stamp=self.record.stamp if is_unsure else self.stamp, history=history)

    def _starts_as_recorded(self) -> bool:
        if self.record.history is None:
            return True
        pairs = zip(self.identities[:1], self.record.turns, strict=False)
        return any(holds(now, then.identity) or holds(then.identity, now) for now, then in pairs)


def authors_of(record: Record, turns: list[Turn], skipped: int) -> list[str]:
    """The same as `Member.authors`, for only some turns of the session."""
    if record.is_outdated:  # The first format of the ledger says only how many turns were copied.
        return ["" if at < (record.written or 0) else record.harness for at in range(skipped, skipped + len(turns))]
    pairs = zip(turns, chain(record.turns[skipped:], repeat(None)), strict=False)
    now = (_observed(turn, known, {}) if known and known.origin == "converted" else None for turn, known in pairs)
    return [turn.author if turn and turn.origin == "converted" else record.harness for turn in now]


def has_subagents(turns: list[Turn], records: Iterable[TurnRecord | None]) -> bool:
    """A turn whose attachments were just counted, and are none, need not be walked again."""
    pairs = zip_longest(turns, records)
    return any(call.child for turn, record in pairs if not record or record.attachments for call in turn.calls)


def _observed(turn: Turn, known: TurnRecord | None, outputs: Outputs) -> TurnRecord:
    """A turn that h2go wrote keeps its identity while it is as written. Whatever was added to it extends that."""
    if known and known.origin != "own":
        now = fingerprint(turn, outputs)
        if now == known.written:
            return known
        if holds(now, known.written):
            added = now.removeprefix(known.written)
            return replace(known, identity=known.identity + added, written=now, has_grown=True)
    return TurnRecord(fingerprint(turn, outputs, exact=True), "own", attachments(turn))
