"""The source or the target of a copy."""

from collections.abc import Iterator
from pathlib import Path

from h2go_core.config import Config, inventory
from h2go_core.config.kinds import stubs
from h2go_core.config.model import Item, Kind, Layer, Scope
from h2go_core.config.names import key
from h2go_core.errors import blame
from h2go_core.harness import Harness


class Side:
    """What one harness has in a project. Each kind is read once for each scope."""

    def __init__(self, harness: Harness, config: Config, directory: Path, scopes: list[Scope]) -> None:
        self.name, self.title, self.config = harness.name, harness.title, config
        self.directory, self.scopes = directory, scopes
        self._found: dict[tuple[Kind, Scope], list[Item]] = {}

    def items(self, kind: Kind, scope: Scope) -> list[Item]:
        if (kind, scope) not in self._found:
            with blame(self.name):
                self._found[kind, scope] = inventory.items(self.config, Layer(scope, self.directory), [kind])
        return self._found[kind, scope]

    def loaded(self, kind: Kind, *scopes: Scope) -> Iterator[Item]:
        """The items that the harness loads as they are meant; by default, at every scope."""
        return (item for scope in scopes or self.scopes for item in self.items(kind, scope) if not item.flaw)

    def has_namesake(self, item: Item) -> bool:
        """At any scope. A stub does not count against the real thing."""
        others = (other for other in self.loaded(item.kind) if key(other) == key(item))
        return any(stubs.is_stub(item) or not stubs.is_stub(other) for other in others)
