"""A harness's config as a table: where each kind of item is kept, and how it is read and written there."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from h2go_core.config.edits import Edit
from h2go_core.config.model import Item, Kind, Layer, Scope, Unsupported
from h2go_core.config.protocol import Config

Writer = Callable[[Any, Path, list[str]], list[Edit]]
"""Takes an item, the location's path and the notes for the user, and returns what `Config.write` does."""


class Location(NamedTuple):
    kind: Kind
    path: Path
    """A file or a folder, which need not exist."""
    read: Callable[[Path], Iterable[Item]] | None
    """None where the harness has no such items, and `write` makes another kind of them."""
    write: Writer | None = None
    only: Scope | None = None
    """The scope that has this location, unless all do."""


class TableConfig(Config):
    @abstractmethod
    def locations(self, layer: Layer) -> Iterable[Location]:
        """Strongest first. A copy goes to the first location of its kind that has a `write`."""

    def read(self, kind: Kind, layer: Layer) -> Iterator[Item]:
        for location in self._of_kind(kind, layer):
            if location.read:
                yield from location.read(location.path)

    def write(self, item: Item, layer: Layer, notes: list[str]) -> list[Edit]:
        for location in self._of_kind(item.kind, layer):
            if location.write:
                return location.write(item, location.path, notes)
        raise Unsupported(f"the target's {layer.scope} scope holds no items of its kind")

    def _of_kind(self, kind: Kind, layer: Layer) -> Iterator[Location]:
        return (row for row in self.locations(layer) if row.kind == kind and row.only in (None, layer.scope))
