"""Where a harness keeps its sessions."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NoReturn

from msgspec import Struct

from h2go_core import ids
from h2go_core.errors import RefusedError, StoreError
from h2go_core.model import Mode, Session
from h2go_core.notices import Notices

if TYPE_CHECKING:
    from h2go_core.store.places import Places

Activity = Literal["open", "working"]


class Entry(Struct, frozen=True):
    """What is known of a stored session without opening it."""

    id: str
    path: str
    """The transcript, or the database that holds it."""
    written: float
    """The last write, in epoch seconds."""
    size: int
    """Any measure of length. With `written`, it must change whenever the conversation does."""

    @classmethod
    def of_file(cls, id: str, path: str | os.PathLike[str]) -> "Entry":
        status = os.stat(path)
        return cls(id, os.fspath(path), status.st_mtime, status.st_size)

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.written, UTC)

    @property
    def stamp(self) -> str:
        return f"{self.written}:{self.size}"


class PartlyReadError(StoreError):
    """From `Store.scan`: one part of a store failed. A session that is not among the `entries` may still exist."""

    def __init__(self, cause: Exception, entries: Iterable[Entry]) -> None:
        super().__init__(str(cause))
        self.entries = list(entries)


class Summary(Struct, frozen=True):
    """A line in a list of sessions."""

    harness: str
    entry: Entry
    title: str
    directory: str
    updated: datetime
    """The time of the newest message, as far as a head, a tail or an index tells; else of the last write."""
    is_scripted: bool = False
    """Whether only a script has used it, as with `claude -p`. Such a run never displaces an interactive chat."""

    @property
    def id(self) -> str:
        return self.entry.id


class Base(Struct, frozen=True):
    """A session of the same harness, whose first `turns` turns a new session takes over natively.

    It is in the store, or else in a scratch folder that `unpack` was given. So never write beside it.
    """

    entry: Entry
    turns: int
    is_move: bool = False
    """Whether the new session takes the base's place. If the harness's list hides the base, it then hides that too."""


FaultKind = Literal["calls", "signature", "empty", "image", "length", "chain", "provider", "unknown"]


class Fault(Struct, frozen=True):
    """A reason for a model's API, or the harness itself, to refuse a session."""

    kind: FaultKind
    message: str
    turn: int | None = 1
    """The first turn that must be written anew, counted from 1. None if any fork is free of the fault."""


class Store(ABC):
    @abstractmethod
    def locations(self) -> list[str]:
        """The folders or databases that it looks in, whether or not they exist."""

    @abstractmethod
    def scan(self, under: str | None = None, prefix: str = "") -> Iterable[Entry]:
        """Every session but subagents' whose id starts with `prefix`, once each, in any order.

        It opens none, unless a file's name lacks the whole id. A store of several parts raises PartlyReadError if one
        of them fails.

        `under` is a hint: sessions outside that folder may be left out where that is cheap to tell. A session may
        have reached the folder through a link, so only its last name is sure to be in the session's own path.
        """

    @abstractmethod
    def describe(self, entry: Entry) -> Summary | None:
        """From a bounded look at the session. None if it is empty, unreadable, or a subagent's."""

    @abstractmethod
    def load(self, entry: Entry, notices: Notices) -> Session: ...

    @abstractmethod
    def install(self, session: Session, notices: Notices, base: Base | None = None) -> Entry:
        """Add a prepared session under a new id, whole or not at all, so that the harness lists it.

        With a `base`, the leading turns are that session's own records, copied; only the rest is written anew.
        There may be no rest, and the base may be of another folder: no permission that it was given comes along then.
        """

    def length(self, entry: Entry) -> int:
        """About how many bytes `load` reads."""
        return entry.size

    def places(self, entry: Entry) -> "Places | None":
        """With these, `show`, `search`, `read_chat` and `run` need not read all of a long session again."""
        return None

    def new_id(self) -> str:
        """An id for `install_as`. h2go records it first, so that a kill leaves no copy that the ledger lacks."""
        return ids.uuid()

    def install_as(self, id: str, session: Session, notices: Notices, base: Base | None = None) -> Entry:
        """`install`, under an id from `new_id`. This default ignores the id, and so leaves a gap for a kill."""
        return self.install(session, notices, base)

    def discard(self, id: str) -> None:  # noqa: B027 (a store that writes in one transaction leaves nothing)
        """Delete the drafts and side files that a killed `install_as` or `remove` left. The session is not there."""

    @abstractmethod
    def remove(self, entry: Entry) -> None:
        """Delete a session with its children and index rows. Raises RefusedError if `check_removable` does."""

    @abstractmethod
    def check_removable(self, entry: Entry) -> None:
        """Raise RefusedError if the session is open, another depends on it, or a running program holds its index."""

    @abstractmethod
    def resume_command(self, entry: Entry) -> list[str]:
        """The arguments that open the session, when run in its folder."""

    def check_reachable(self) -> None:  # noqa: B027 (most programs read the store of the machine that they run on)
        """Raise RefusedError if the user's program would not see a session that is installed here."""

    def can_resume(self, entry: Entry) -> bool:
        """False for a session in an older layout that the program no longer opens. It is never reused, nor a base."""
        return True

    def register(self, entry: Entry, notices: Notices) -> None:  # noqa: B027 (most stores have no index)
        """Add the session to the harness's index if it is missing there. Otherwise write nothing."""

    @contextmanager
    def batch(self) -> Iterator[None]:
        """One command now works through many sessions. Until it ends, the store may keep what it has looked up."""
        yield

    def warm_up(self, entry: Entry) -> None:  # noqa: B027 (most programs need nothing)
        """The user is about to open it. Fill any cache that the program would be slower to fill. This never fails."""

    def activity(self, entries: list[Entry]) -> dict[str, Activity]:
        """By id, those of these sessions that a program has open or is working in. It must answer quickly."""
        return {}

    def mode_arguments(self, mode: Mode) -> list[str]:
        """What to add to `resume_command` to open the session in this mode, where the session cannot say so itself."""
        return []

    def has_rewound_turns(self, entry: Entry) -> bool:
        """Whether the session still stores turns that `load` passes over, as after a rewind. Undo then keeps it."""
        return False

    def label(self, entry: Entry) -> str:
        """Where renaming a session leaves its stamp as it was: any text, cheap to get, that renaming does change."""
        return ""

    def side_paths(self, entry: Entry, tools: bool) -> Iterable[str]:
        """For a search to watch: the other files or folders with its prompts and answers, told without opening any.

        With `tools`, those with its tool output and subagents too.
        """
        return ()

    def pack(self, entry: Entry, scratch: Path) -> dict[str, Path]:
        """For an archive: the files with all of the session's own records, by relative name, the transcript first.

        What is not a file yet, such as a database's rows, is written into the empty folder `scratch`. Without any, an
        archive holds only the neutral form, and importing it converts that.
        """
        return {}

    def unpack(self, id: str, transcript: Path, notices: Notices) -> Entry:
        """What `pack` gave is now in a scratch folder. Return an entry that `load` and a `Base` take.

        Anyone may have written these files. First take out of them whatever a fork would copy and the program would
        honour as a permission mode, an approval, or something to run. `jsonl.rewriting.rewrite` helps with that.
        """
        return Entry.of_file(id, transcript)

    def faults(self, entry: Entry) -> Iterable[Fault]:
        """For `repair`: what is wrong with the session's own records, and does not show in what `load` returns."""
        return ()

    def retention(self) -> float | None:
        """For how many days after its last write the program keeps a session. None if it deletes none by itself."""
        return None

    def is_of_repository(self, entry: Entry, top: str) -> bool:
        """Whether the store files the session under the repository that is now at `top`, wherever that was then.

        A store with a file for each session can leave this out: h2go looks for commit ids in the file's head.
        """
        return False

    def is_filed_under(self, entry: Entry, folder: str) -> bool:
        """For a session whose folder cannot be told once that is gone: whether it was this one."""
        return False

    def get(self, id: str) -> Entry | None:
        return next((entry for entry in self.scan(prefix=id) if entry.id == id), None)


class ReadOnlyStore(Store):
    """Write `locations`, `scan`, `describe` and `load`."""

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise RefusedError("h2go only reads this store.")

    install = remove = check_removable = resume_command = _refuse
