"""What the ledger remembers of a session."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from h2go_core.model import Mode

Origin = Literal["own", "forked", "converted"]
"""The harness wrote the turn here; h2go copied the harness's records of it; or h2go translated it."""


class TurnRecord(Struct, frozen=True, array_like=True, gc=False):
    identity: bytes
    """The turn's exact fingerprint where it first happened. It is equal in all sessions that hold the turn."""
    origin: Origin = "own"
    attachments: int = 0
    """How many it had in the session that it was converted from, or has if it was not converted."""
    written: bytes = b""
    """For a turn that h2go wrote: its fingerprint in this session."""
    has_grown: bool = False
    """Whether the harness has added to a turn that h2go wrote."""
    author: str = ""
    """For a converted turn: the harness in which it first happened."""
    was_signed: bool = False
    """For a converted turn: whether it had signed or encrypted thinking there."""

    @property
    def is_as_written(self) -> bool:
        return self.origin != "own" and not self.has_grown


class Told(Struct, frozen=True):
    """What a copy told its model besides the history."""

    mode: Mode
    rules: bytes
    """A hash of the project's rules that it carries."""
    turn: int
    """The turn at whose end they stand."""


class History(Struct, frozen=True):
    turns: list[TurnRecord] = []
    abandoned: list[bytes] = []
    """The identities of turns that were rewound. A copy that still has one is not ahead."""
    has_subagents: bool = False
    """If so, the session can change while its stamp stays the same."""
    is_lossy: bool = False
    """Whether converting its turns left something out."""
    told: Told | None = None
    is_redacted: bool = False
    """Whether its credentials were masked, here or in the session that it was made from."""
    sends_credential: bool = False
    """Whether what its model would get of the converted turns held something shaped like a credential."""
    moved_from: str = ""
    """For an exact copy in another folder: the id of the session as it was before any move."""
    repairs: str = ""
    """For a copy that `repair` made, and for its moves and forks: the `first_id` of the session that was refused."""


class Record(Struct, frozen=True):
    """A session that was copied, or is a copy."""

    harness: str
    id: str
    family: str
    """Shared by all copies of one conversation."""
    location: str = ""
    """Its store, where that was not the usual one."""
    stamp: str = ""
    """When it was last seen. Empty for a session that was only ever read from a file."""
    history: History | None = History()
    """None for a record from format 1, until `h2go_core.convert.lineage.migration` has read the session."""
    written: int | None = None
    """How many turns h2go wrote. None for a session that it did not write."""
    budget: int | None = None
    batch: int | None = None
    source_file: str = ""
    is_pending: bool = False
    """Whether a run is installing or removing it, or was killed while it did."""
    handed_off: float = 0
    """When the user last moved to it, in epoch seconds. The copies of a batch were not moved to."""

    @property
    def key(self) -> tuple[str, str]:
        return self.harness, self.id

    @property
    def first_id(self) -> str:
        """Equal for a session and its exact copies in other folders."""
        return (self.history and self.history.moved_from) or self.id

    @property
    def is_outdated(self) -> bool:
        """Whether it is a copy from format 1 whose turns have yet to be matched with its source's."""
        return self.history is None and self.written is not None

    @property
    def turns(self) -> list[TurnRecord]:
        return self.history.turns if self.history else []


class CopiedFile(Struct, frozen=True):
    """A file that a harness keeps for a project, and that a move copied."""

    path: str
    source: str

    @property
    def is_redundant(self) -> bool:
        """Whether it is there, and the same as its source."""
        try:
            return Path(self.path).read_bytes() == Path(self.source).read_bytes()
        except OSError:
            return False
