"""Records from ledger format 1, which say who is related to whom but not which turns are the same.

That is found out again from the sessions: a turn of a copy stands for a turn of a relative if converting that turn
today gives just what the copy has.
"""

from functools import cache

from msgspec.structs import replace

from h2go_core.convert.lineage.fingerprint import attachments, fingerprint, fingerprints
from h2go_core.convert.lineage.member import Member
from h2go_core.convert.lineage.record import History, Record, TurnRecord
from h2go_core.convert.lineage.stores import Stores
from h2go_core.errors import H2goError
from h2go_core.harness import Harness
from h2go_core.notices import Notices


def upgraded(family: list[Record], stores: Stores, source: Member | None = None) -> list[Record]:
    """The family with a history for each session that can be read. `source` is a member that is at hand already."""
    if not any(record.is_outdated for record in family):
        return family
    records = {record.key: record for record in family}
    sources = [source] if source and source.record.written is None else []
    abandoned = []
    for record in sorted(family, key=lambda record: record.batch or 0):  # Each copy after what it was made from.
        if not (member := stores.member(record)):
            if record.is_outdated and stores.is_gone(record):
                records[record.key] = replace(record, history=History())
            continue
        if record.is_outdated:
            file = stores.source_file(record, list(records.values()))
            turns, unmatched = _matched(member, [*sources, *filter(None, [file])], stores.harness(record))
            abandoned += unmatched[:1]
            member = Member(member.source, replace(record, stamp="", history=History(turns, is_lossy=True)))
        records[record.key] = member.remembered()
        sources.append(member)
    # A converted turn that no source holds any more was probably rewound, and must not pass for new work.
    return [
        replace(record, history=replace(history, abandoned=[*history.abandoned, *abandoned]))
        if abandoned and not record.is_outdated and (history := record.history or History())
        else record
        for record in records.values()
    ]


def _matched(copy: Member, sources: list[Member], harness: Harness) -> tuple[list[TurnRecord], list[bytes]]:
    """A record of each turn that h2go wrote, and the identities of those that stand for none of the sources'."""

    @cache
    def converted(source: Member) -> list[bytes]:
        try:
            return fingerprints(harness.prepare(source.source.session, Notices(), copy.record.budget).turns)
        except H2goError:
            return []

    found, unmatched = [], []
    for at, turn in enumerate(copy.source.work[: copy.record.written]):
        now, options = fingerprint(turn), []
        for source in (source for source in sources if at < len(source.turns)):
            theirs, record = source.source.work[at], source.turns[at]
            if source.record.harness == harness.name and source.stamp and record.origin != "converted":
                options.append(TurnRecord(record.identity, "forked", attachments(theirs), fingerprint(theirs)))
            for written in converted(source)[at : at + 1]:
                options.append(
                    TurnRecord(record.identity, "converted", attachments(theirs), written, author=source.authors[at])
                )
        fitting = [option for option in options if now.startswith(option.written)]
        own = TurnRecord(fingerprint(turn, exact=True), "converted", attachments(turn), now)
        found.append(max(fitting, key=lambda option: len(option.written), default=own))
        if not fitting:
            unmatched.append(own.identity)
    return found, unmatched
