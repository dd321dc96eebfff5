"""Bringing the index up to date with the stores. Only sessions whose stamp changed are opened."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from h2go_core.catalog import Catalog, Folders
from h2go_core.harness import Harness
from h2go_core.search import reading, stamps
from h2go_core.search.index import Document, Index, Key
from h2go_core.store import Entry

Progress = Callable[[int, int], None]
"""Told how many sessions have been indexed, and of how many."""

_BATCH = 4 << 20
"""Characters in a transaction: about all that an interrupted build loses, and that another run waits for."""


class Refresh:
    """What the stores hold now. All are scanned, so that a deleted session is forgotten whatever the filters."""

    def __init__(self, catalog: Catalog, wanted: Iterable[str] | None, tools: bool, processes: int) -> None:
        self._harnesses, self._tools, self._processes = catalog.harnesses(wanted), tools, processes
        self._catalog = catalog
        self.names = {harness.name for harness in self._harnesses}
        self._unreadable: set[str] = set()
        self.entries: dict[Key, Entry] = {}
        self.problems: list[str] = []
        for name in catalog.names:
            problems: list[str] = []
            self.entries |= {(name, entry.id): entry for _, entry in catalog.scan([name], None, "", problems)}
            if problems:
                self._unreadable.add(name)
                self.problems += problems if wanted is None or name in self.names else []

    def forget(self, index: Index) -> dict[Key, str]:
        """Drop the sessions that are gone, and return the stamps that the index had."""
        known = index.stamps()
        if gone := [key for key in known if key not in self.entries and key[0] not in self._unreadable]:
            index.forget(gone)
        return known

    def apply(self, index: Index, under: Folders, since: datetime | None, progress: Progress | None) -> None:
        """Index what changed, as far as the filters could let it through."""
        known = self.forget(index)
        earliest = since.timestamp() if since else float("-inf")
        work = [(harness, self._pending(harness, known, under, earliest)) for harness in self._harnesses]
        total = sum(len(entries) for _, entries in work)
        batch: list[Document] = []
        size = 0
        for done, outcome in enumerate(reading.read(work, self._tools, self._processes, index), 1):
            if isinstance(outcome, str):
                self.problems.append(outcome)
            else:
                batch.append(outcome)
                is_ready = isinstance(outcome.pieces, Sequence)
                size += sum(len(text) for piece in outcome.pieces for text in piece.texts) if is_ready else _BATCH
            if size >= _BATCH or done == total:
                index.update(batch)
                batch, size = [], 0
            if progress:
                progress(done, total)

    def _pending(self, harness: Harness, known: dict[Key, str], under: Folders, earliest: float) -> list[Entry]:
        stale = [
            entry
            for key, entry in self.entries.items()
            if key[0] == harness.name
            and entry.written >= earliest
            and known.get(key) != stamps.of(harness.store, entry, self._tools)
        ]
        if stale and under:
            near = {entry.id for _, entry in self._catalog.scan([harness.name], under, "", [])}
            return [entry for entry in stale if entry.id in near]
        return stale
