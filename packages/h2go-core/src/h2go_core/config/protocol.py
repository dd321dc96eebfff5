"""What a harness implements so that its config can be listed and copied."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from h2go_core.environment import Environment

if TYPE_CHECKING:  # Every hand-off imports this module, and most read no config.
    from h2go_core.config.edits import Edit
    from h2go_core.config.model import Item, Kind, Layer, Scope


class Config(ABC):
    scopes: ClassVar["tuple[Scope, ...]"] = ("project", "user")
    """Strongest first."""
    kinds: ClassVar["tuple[Kind, ...]"] = ("server", "agent", "command", "skill", "instructions")
    """`read` and `write` are asked only about these."""
    last_rule_wins: ClassVar[bool] = False
    """Whether the last of several matching permission rules wins, and not the strictest."""
    has_manual_agents: ClassVar[bool] = False
    """Whether `write` keeps the model from starting an agent that `is_manual`. Otherwise that is a gain."""
    built_in_agents: ClassVar[frozenset[str]] = frozenset()
    """In lower case. They need no stub, and no copy may take their names."""
    built_in_commands: ClassVar[frozenset[str]] = frozenset()
    """For `h2go setup`: which of `ask` and `handoff` the program has itself. h2go's then ends in `-agent`."""

    def __init__(self, environment: Environment | None = None) -> None:
        self.environment = environment or Environment()

    @abstractmethod
    def read(self, kind: "Kind", layer: "Layer") -> "Iterable[Item]":
        """All of one kind that the harness loads at one scope, from other harnesses' files too; strongest first."""

    @abstractmethod
    def write(self, item: "Item", layer: "Layer", notes: list[str]) -> "list[Edit]":
        """The edits that would give the harness this item. Adds to `notes` what the user should know.

        The first edit is the item itself. Raises `Unsupported` where the item would not work.
        """

    def gains(self, item: "Item", path: Path, layer: "Layer") -> "Iterable[str]":
        """What the item could do in this harness, and cannot in its source, if its copy were saved in `path`.

        Every harness is asked about every copy, since several may load one folder. Each answer starts "it could"
        and names the harness. An item with a gain is copied only with the user's consent.
        """
        return ()

    def make_room(self, path: Path, size: int, layer: "Layer", notes: list[str]) -> "list[Edit]":
        """The edits without which the harness would not read all of an instructions file of that many bytes."""
        return []

    def needed_variables(self) -> Iterable[str]:
        """For `h2go setup`: the variables that its program needs to find its home and sign in. `*` is a wildcard.

        Those that start with the harness's name, or end in `_API_KEY` or `_BASE_URL`, are known without this.
        """
        return ()

    def withholds(self, variable: str) -> bool:
        """For `h2go setup`: whether its MCP servers get this variable only if their entry names it."""
        return False

    def server_settings(self, seconds: int) -> dict[str, object]:
        """For `h2go setup`: the keys to add to a server's entry, so that a tool may take this long."""
        return {}

    def wait_for_servers(self) -> "list[Edit]":
        """For `h2go setup`: user settings without which the first request would not wait a few seconds for a server.

        Each is made only where the user has no value.
        """
        return []
