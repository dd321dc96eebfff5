"""What a harness implements so that its config can be listed and copied."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from h2go_core.environment import Environment

if TYPE_CHECKING:
    from h2go_core.config.edits import Edit
    from h2go_core.config.model import Item, Kind, Place, Scope


class Config(ABC):
    scopes: ClassVar["tuple[Scope, ...]"] = ("project", "user")
    """Strongest first."""
    built_in_agents: ClassVar[frozenset[str]] = frozenset()
    """In lower case. They need no stub, and no copy may take their names."""

    def __init__(self, environment: Environment | None = None) -> None:
        self.environment = environment or Environment()

    @abstractmethod
    def read(self, kind: "Kind", place: "Place") -> "Iterable[Item]":
        """All of one kind that the harness loads at one scope, from other harnesses' files too; strongest first."""

    @abstractmethod
    def write(self, item: "Item", place: "Place", notes: list[str]) -> "list[Edit]":
        """The edits that would give the harness this item. Adds to `notes` what the user should know.

        Raises `Unsupported` where the item would not work, or would have more rights than it had.
        """
