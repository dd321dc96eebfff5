"""Taking back copies, where that loses nothing."""

from functools import cache
from pathlib import Path

from msgspec import Struct

from h2go_core.errors import H2goError, NotFoundError, RefusedError
from h2go_core.hub import Hub
from h2go_core.lineage.fingerprint import PROMPT_BYTES, common, split
from h2go_core.lineage.ledger import Batch, Book, Record
from h2go_core.lineage.member import Member
from h2go_core.source import Source
from h2go_core.store import Entry


class Outcome(Struct):
    reference: str
    title: str = ""
    refusal: str = ""
    """Why it stays. Empty if it can go, or went."""


def last_batch(hub: Hub, config_only: bool = False) -> Batch:
    with hub.ledger.reading() as book:
        if batch := book and book.last_batch(config_only):
            return batch
    raise NotFoundError("There is no config copy to undo." if config_only else "There is nothing to undo.")


def named_copy(hub: Hub, reference: str) -> Record:
    with hub.ledger.reading() as book:
        name, _, id = reference.rpartition(":")
        known = book.copies(id) if book else []  # These include copies in stores that were named by a flag.
    known = [record for record in known if not name or record.harness == hub.harness(name).name]
    if len(known) == 1 and known[0].id == id:
        return known[0]
    summary = hub.find(reference)
    for record in known:
        if (record.harness, record.id) == (summary.harness, summary.id):
            return record
    raise RefusedError(f"h2go did not write {summary.harness}:{summary.id}, so it will not remove it.")


class Undo:
    """Checks copies, and removes those that pass."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._store = cache(self._open)

    def check(self, copies: list[Record]) -> list[Outcome]:
        with self._hub.ledger.reading() as book:
            return [self._take(book, record, remove=False) for record in copies] if book else []

    def remove(self, copies: list[Record]) -> list[Outcome]:
        outcomes = []
        for record in copies:
            with self._hub.ledger.writing() as book:
                outcomes.append(self._take(book, record, remove=True))
        return outcomes

    def _take(self, book: Book, record: Record, *, remove: bool) -> Outcome:
        outcome = Outcome(f"{record.harness}:{record.id}")
        try:
            hub = self._store(record.harness, record.location)[0]
            store = hub.harness(record.harness).store
            if entry := store.get(record.id):
                copy = Member.find(hub, record, lambda _: entry)
                if copy is None:
                    raise RefusedError("It cannot be read, so it may hold new work.")
                outcome.title = copy.source.title
                self._check_redundant(copy, book.family(record.harness, record.id))
                (store.remove if remove else store.check_removable)(entry)
            else:
                outcome.title = "(already gone)"
            if remove:
                book.forget(record)
        except (H2goError, OSError) as error:
            outcome.refusal = str(error)
        return outcome

    def _check_redundant(self, copy: Member, family: list[Record]) -> None:
        record = copy.record
        if common(copy.turns, split(record.written or b"")) < len(copy.turns):
            raise RefusedError("It has new turns since h2go wrote it.")
        for other in family:
            if (other.harness, other.id) != (record.harness, record.id) and other.harness in self._hub.names:
                hub, entries = self._store(other.harness, other.location)
                if _holds(Member.find(hub, other, entries.get), copy):
                    return
        try:
            if record.source_file and _holds(Member.of(Source.of_file(self._hub, record.source_file), family), copy):
                return
        except H2goError:
            pass
        raise RefusedError("It is the last one left that holds these turns: its source is gone or was rewound.")

    def _open(self, name: str, location: str) -> tuple[Hub, dict[str, Entry]]:
        harness = self._hub.harness(name)
        if location:
            harness = type(harness)(harness.environment, Path(location))
        return Hub([harness], harness.environment), {entry.id: entry for entry in harness.store.scan()}


def _holds(other: Member | None, copy: Member) -> bool:
    """The last turn may have gone on in the other session since it was copied."""
    last = len(copy.turns) - 1
    return (
        other is not None
        and len(other.turns) > last
        and common(other.turns, copy.turns) >= last
        and other.turns[last][:PROMPT_BYTES] == copy.turns[last][:PROMPT_BYTES]
    )
