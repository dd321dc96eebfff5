"""Adding copies to a store and to the ledger, so that no kill or second run leaves a duplicate or an orphan."""

import time
from contextlib import ExitStack, suppress

from msgspec.structs import replace

from h2go_core.catalog import Catalog
from h2go_core.convert.lineage.family import Family
from h2go_core.convert.lineage.ledger import Ledger
from h2go_core.convert.lineage.record import Record
from h2go_core.convert.lineage.stores import Stores
from h2go_core.errors import DiskFullError, StoreError
from h2go_core.harness import Harness
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Base, Entry

_UNTRACKED = "This copy is not in the ledger, so undo and the exact way back will not know it."


class Installer:
    """All that it installs is one batch for `undo`."""

    def __init__(self, catalog: Catalog, target: Harness, batch: list[int] | None = None) -> None:
        """Installers that are given the same `batch`, empty at first, share one."""
        self._catalog, self._target, self._ledger = catalog, target, Ledger(catalog.environment)
        self._batch = [] if batch is None else batch
        """Empty until the first copy."""
        self._has_installed = False

    def join(self, other: "Installer") -> None:
        """Add to the other's batch."""
        self._batch = other._batch

    def install(
        self, record: Record, session: Session, base: Base | None, family: Family, notices: Notices
    ) -> Entry | None:
        """None if another run has changed the family. The copy is recorded first, under a lock."""
        is_recorded = False
        with ExitStack() as lock:
            try:
                lock.enter_context(self._ledger.lock())
                if not (is_recorded := self._announce(record, family)):
                    return None
            except DiskFullError as error:
                raise self._failure(error) from error
            except StoreError as error:  # A ledger that is out of order costs only the tracking.
                notices.add("lineage", f"{_UNTRACKED} {error}")
            try:
                entry = self._target.store.install_as(record.id, session, notices, base)
            except BaseException as error:
                with suppress(StoreError), self._ledger.writing() as book:
                    Stores(self._catalog).settle(book)
                if isinstance(error, StoreError):
                    raise self._failure(error) from error
                raise
            self._has_installed = True
            if is_recorded:
                with suppress(StoreError), self._ledger.writing() as book:  # If this fails, the next run settles it.
                    book.confirm(record, entry.id, entry.stamp)
        return entry

    def reuse(self, entry: Entry, family: Family, notices: Notices, is_handoff: bool) -> None:
        if is_handoff or family.is_outdated or any(record.is_pending for record in family.records):
            with suppress(StoreError), self._ledger.lock(), self._ledger.writing() as book:
                if family.is_current(book):
                    family.save(book)
                Stores(self._catalog).settle(book)
                if is_handoff and (record := book.get(self._target.name, entry.id)):
                    book.put(replace(record, handed_off=time.time()))
        self._target.store.register(entry, notices)

    def _announce(self, record: Record, family: Family) -> bool:
        with self._ledger.writing() as book:
            Stores(self._catalog).settle(book)
            if not family.is_current(book):
                return False
            batch = self._batch[0] if self._batch else book.new_batch()
            family.save(book)
            book.put(replace(record, location=str(self._target.location or ""), batch=batch))
        self._batch[:] = [batch]
        return True

    def _failure(self, error: StoreError) -> StoreError:
        return type(error)(f"{error} {'No copy was made' if self._has_installed else 'Nothing was changed'}.")
