"""Taking back copies, where that loses nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

from msgspec import Struct

from h2go_core.catalog import Catalog
from h2go_core.convert.lineage.alignment import Alignment
from h2go_core.convert.lineage.fingerprint import fingerprint, holds
from h2go_core.convert.lineage.ledger import Batch, Ledger
from h2go_core.convert.lineage.member import Member
from h2go_core.convert.lineage.migration import upgraded
from h2go_core.convert.lineage.record import CopiedFile, Record
from h2go_core.convert.lineage.stores import Stores
from h2go_core.errors import H2goError, NotFoundError, RefusedError
from h2go_core.harness import Harness
from h2go_core.notices import Notices
from h2go_core.store import Entry


class Outcome(Struct):
    reference: str
    title: str = ""
    refusal: str = ""
    """Why it stays. Empty if it can go, or went."""


def last_batch(catalog: Catalog, config_only: bool = False) -> Batch:
    stores = Stores(catalog)
    with Ledger(catalog.environment).reading() as book:
        for batch in book.batches():
            copies = [copy for copy in batch.copies if not (copy.is_pending and stores.is_gone(copy))]
            if batch.config is not None or (not config_only and (copies or any(f.is_redundant for f in batch.files))):
                return Batch(batch.id, batch.config, copies, [f for f in batch.files if os.path.lexists(f.path)])
    raise NotFoundError("There is no config copy to undo." if config_only else "There is nothing to undo.")


def named_copy(catalog: Catalog, reference: str) -> Record:
    name, _, id = reference.rpartition(":")
    with Ledger(catalog.environment).reading() as book:
        known = book.copies(id)  # These include copies in stores that were named by a flag.
    known = [record for record in known if not name or record.harness == catalog.harness(name).name]
    if len(known) == 1 and known[0].id == id:
        return known[0]
    summary = catalog.find(reference)
    for record in known:
        if record.key == (summary.harness, summary.id):
            return record
    raise RefusedError(f"h2go did not write {summary.harness}:{summary.id}, so it will not remove it.")


def settle(catalog: Catalog) -> None:
    """Clear away what killed runs left half written or half removed."""
    with Ledger(catalog.environment).reading() as book:
        if not book.pending():
            return
    with Ledger(catalog.environment).lock(), Ledger(catalog.environment).writing() as book:
        Stores(catalog).settle(book)


class Undo:
    """Checks copies, and removes those that pass."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def check(self, copies: Sequence[Record | CopiedFile]) -> list[Outcome]:
        return self._take_all(copies, remove=False)

    def remove(self, copies: Sequence[Record | CopiedFile]) -> list[Outcome]:
        ledger = Ledger(self._catalog.environment)
        with ledger.lock(), ledger.batch(len(copies)):
            return self._take_all(copies, remove=True)

    def _take_all(self, copies: Sequence[Record | CopiedFile], *, remove: bool) -> list[Outcome]:
        stores, gone = Stores(self._catalog), set[tuple[str, str]]()
        with ExitStack() as batches:
            for record in {(r.harness, r.location): r for r in copies if isinstance(r, Record)}.values():
                with suppress(H2goError, OSError):  # Each of that store's copies will say why.
                    batches.enter_context(stores.harness(record).store.batch())
            return [self._take(record, stores, gone, remove=remove) for record in copies]

    def _take_file(self, file: CopiedFile, *, remove: bool) -> Outcome:
        if not file.is_redundant:
            return Outcome(file.path, refusal=f"It is no longer the same as {file.source}.")
        try:
            if remove:
                os.unlink(file.path)
                with Ledger(self._catalog.environment).writing() as book:
                    book.forget_file(file)
        except (H2goError, OSError) as error:
            return Outcome(file.path, refusal=str(error))
        return Outcome(file.path)

    def _take(
        self, record: Record | CopiedFile, stores: Stores, gone: set[tuple[str, str]], *, remove: bool
    ) -> Outcome:
        if isinstance(record, CopiedFile):
            return self._take_file(record, remove=remove)
        outcome, ledger = Outcome(f"{record.harness}:{record.id}", "(already gone)"), Ledger(self._catalog.environment)
        try:
            store = stores.harness(record).store
            if entry := store.get(record.id):
                outcome.title = ""
                with ledger.reading() as book:
                    known, ancestors = book.family(record.family), book.ancestors(record.family)
                family = upgraded([other for other in known if other.key not in gone], stores)
                copy = _readable(next((r for r in family if r.key == record.key), record), entry, stores)
                outcome.title = copy.source.title
                _check_redundant(copy, [*family, *(other for other in ancestors if other.key not in gone)], stores)
                if store.has_rewound_turns(entry):
                    raise RefusedError("It still stores turns that were rewound, or typed in a second window.")
                store.check_removable(entry)
                if remove:
                    with ledger.writing() as book:
                        for other in (other for other in family if other not in known):
                            book.put(other)
                        book.set_pending(record, True)
                    store.remove(entry)
            gone.add(record.key)
            if remove:
                # If this fails, the record is pending and the next run forgets it.
                with suppress(H2goError), ledger.writing() as book:
                    book.forget(record)
        except (H2goError, OSError) as error:
            outcome.refusal = str(error)
        return outcome


def _readable(record: Record, entry: Entry, stores: Stores) -> Member:
    copy = stores.member(record, entry)
    if copy is None:
        raise RefusedError("It cannot be read, so it may hold new work.")
    lost = [notice for notice in copy.source.notices if notice.is_loss]
    if copy.stamp == record.stamp:  # The stamp does not cover a subagent's file, which can be cut off by itself.
        lost = [notice for notice in lost if notice.kind == "damaged" and copy.history.has_subagents]
    if lost:
        raise RefusedError(f"Not all of it can be read, so it may hold new work. {lost[0]}.")
    return copy


def _check_redundant(copy: Member, family: list[Record], stores: Stores) -> None:
    if any(turn.origin == "own" for turn in copy.turns):
        raise RefusedError("It has new turns since h2go wrote it.")
    if any(turn.has_grown for turn in copy.turns):
        raise RefusedError("It has new work since h2go wrote it, such as a command's output or a compaction.")
    unique = list(range(len(copy.turns)))
    for other in _others(copy, family, stores):
        if not (unique := _missing_from(other, copy, unique, stores.harness(copy.record))):
            return
    raise RefusedError(
        f"It is the last one left that holds turn {unique[0] + 1} as it is there: "
        "its source has changed, is gone, or was standard input."
    )


def _others(copy: Member, family: list[Record], stores: Stores) -> Iterator[Member]:
    for record in sorted(family, key=lambda record: record.written is not None):  # Originals hold the most.
        if record.key != copy.record.key and (member := stores.member(record)):
            yield member
    if file := stores.source_file(copy.record, family):
        yield file
    # A copy of an excerpt has a family of its own, which is named after the session that it was cut from.
    harness, _, id = copy.record.family.rpartition("#")[0].partition(":")
    if (harness, id) not in [record.key for record in family] and (whole := stores.member(Record(harness, id, ""))):
        yield whole


def _missing_from(other: Member, copy: Member, numbers: list[int], harness: Harness) -> list[int]:
    """Those of the copy's turns that hold something which the other session lacks."""
    start = other.identities.index(copy.identities[0]) if copy.identities[0] in other.identities else 0
    alignment = Alignment(copy.identities, other.identities[start:])
    places = {number: at for number in numbers if (at := start + alignment.counterpart(number)) < len(other.turns)}
    held, doubtful = set(), {}
    for number, at in places.items():
        mine, theirs = copy.turns[number], other.turns[at]
        is_original = theirs.origin != "converted" and holds(theirs.identity, mine.identity)
        if mine.origin == "converted" and not is_original:
            doubtful[number] = at
        elif is_original and (mine.origin == "converted" or other.record.harness == harness.name):
            held.add(number)  # Native records, with their signatures, are matched only by native records.
    if doubtful:
        # Another copy may have lost something on its way, so its content has to be looked at.
        with suppress(H2goError):
            session = other.source.session
            translated = harness.prepare(session, Notices(), copy.record.budget)
            for number, at in doubtful.items():
                forms = (*other.source.work[at : at + 1], *translated.turns[at : at + 1])
                if any(holds(fingerprint(form), copy.turns[number].written) for form in forms):
                    held.add(number)
    return [number for number in numbers if number not in held]
