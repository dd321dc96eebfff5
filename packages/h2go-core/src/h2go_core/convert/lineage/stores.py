"""Finding the sessions that the ledger knows, in whichever store each was when it was recorded."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from h2go_core.catalog import Catalog, scan
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.ledger import Book, Ledger
from h2go_core.convert.lineage.member import Member
from h2go_core.convert.lineage.record import Record
from h2go_core.errors import H2goError, StoreError
from h2go_core.harness import Harness
from h2go_core.store import Entry

Inventory = dict[str, Entry | None]
"""A store's sessions by id when a batch began, and None for each that the ledger knew and the store had lost."""


class Stores:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._elsewhere: dict[tuple[str, str], Harness] = {}
        self._entries: dict[Harness, dict[str, Entry]] = {}

    def harness(self, record: Record) -> Harness:
        usual = self.catalog.harness(record.harness)
        if record.location == str(usual.location or ""):
            return usual
        if (key := (record.harness, record.location)) not in self._elsewhere:
            self._elsewhere[key] = type(usual)(usual.environment, Path(record.location) if record.location else None)
        return self._elsewhere[key]

    def member(self, record: Record, entry: Entry | None = None, harness: Harness | None = None) -> Member | None:
        """None if the session is gone or unreadable. Without an `entry`, its store is scanned, but only once."""
        try:
            harness = harness or self.harness(record)
            if entry is None and harness not in self._entries:
                self._entries[harness] = {entry.id: entry for entry in harness.store.scan()}
            entry = entry or self._entries[harness].get(record.id)
            summary = harness.store.describe(entry) if entry else None
            member = Member(Source(Catalog([harness]), summary), record) if summary else None
            return member if member and member.turns else None
        except (H2goError, OSError):
            return None

    def inventory(self, harness: Harness) -> Inventory:
        """The ledger is read first, so that a copy which another run is installing is not taken for lost."""
        known: Inventory = {}
        with suppress(StoreError), Ledger(self.catalog.environment).reading() as book:
            known = dict.fromkeys(book.settled(harness.name))
        return known | {entry.id: entry for entry in scan(harness, None)}

    def source_file(self, copy: Record, family: list[Record]) -> Member | None:
        """The file that the copy was made from, as it is now."""
        try:
            source = Source.of_file(self.catalog, copy.source_file) if copy.source_file else None
        except H2goError:
            return None
        if source is None:
            return None
        return Member.of(source, next((r for r in family if r.key == (source.harness, source.id)), None))

    def is_gone(self, record: Record) -> bool:
        """Whether its store can be read, and does not have it."""
        try:
            return self.harness(record).store.get(record.id) is None
        except (H2goError, OSError):
            return False

    def settle(self, book: Book) -> None:
        """Finish what killed runs left pending. The caller holds the ledger's lock, so no such run is alive."""
        for record in book.pending():
            try:
                store = self.harness(record).store
                if store.get(record.id):
                    book.set_pending(record, False)
                else:
                    store.discard(record.id)
                    book.forget(record)
            except (H2goError, OSError):  # A later run may find the store in reach again.
                continue


@contextmanager
def batch(catalog: Catalog, harnesses: Iterable[str], copies: int) -> Iterator[None]:
    """Tell the ledger and these harnesses' stores that one command is about to make so many copies."""
    with ExitStack() as batches:
        batches.enter_context(Ledger(catalog.environment).batch(copies))
        for harness in catalog.harnesses(harnesses):
            batches.enter_context(harness.store.batch())
        yield
