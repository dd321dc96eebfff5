"""A harness is one object: its file format, its store, and optionally its config and its live agents."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec.structs import replace

from h2go_core.environment import Environment, binary_variable
from h2go_core.errors import FormatError, RefusedError
from h2go_core.harness.budgets import BUDGET
from h2go_core.jsonl import StrPath
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Entry, Store
from h2go_core.tools.dialect import Dialect

if TYPE_CHECKING:
    from h2go_core.prepare.briefing import Handoff

__all__ = ["Dialect", "Harness"]


class Harness(ABC):
    name: ClassVar[str]
    """As on the command line and in the `h2go.harnesses` entry point."""
    title: ClassVar[str]
    program: ClassVar[str]
    """The command that starts it."""
    aliases: ClassVar[tuple[str, ...]] = ()
    short_id: ClassVar[int] = 8
    """How much of an id tells sessions apart in practice."""
    location_flags: ClassVar[tuple[str, ...]] = ()
    """Command-line options that set `location`."""
    see_also: ClassVar[tuple[str, ...]] = ()
    """Harnesses in whose stores this program keeps chats too."""
    config_files: ClassVar[tuple[str, ...]] = ()
    """Where a project may keep its servers and agents. Without any, a conversion need not load `config`."""

    instruction_files: ClassVar[tuple[str, ...]] = ()
    """The files and folders from which it loads a project's instructions. Without any, a hand-off skips `config`."""
    session_variables: ClassVar[tuple[str, ...]] = ()
    """What it sets for the programs that a chat runs, the chat's id first. No other agent may inherit them."""
    compaction_keeps_prompts: ClassVar[bool] = False
    """Whether its model gets the user's earlier prompts beside a compaction's summary. The next model then does too."""
    is_writable: ClassVar[bool] = True
    """False for a harness that is only a source. It needs no `dialect` or `encode`, and a `ReadOnlyStore` will do."""

    def __init__(self, environment: Environment | None = None, location: Path | None = None) -> None:
        """`location` overrides where the store is."""
        self.environment = environment or Environment()
        self.location = location

    @property
    @abstractmethod
    def store(self) -> Store: ...

    @property
    def dialect(self) -> Dialect:
        raise self._not_writable()

    @abstractmethod
    def recognises(self, head: bytes) -> bool:
        """Whether a file that starts with these bytes (up to 256 KiB, no BOM) is one of this harness's."""

    @abstractmethod
    def decode(self, path: Path, notices: Notices) -> Session:
        """The live branch of a native file."""

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        """Write a prepared session as a native file, with any side files next to it. Touches no store."""
        raise self._not_writable()

    def may_have_store(self) -> bool:
        """False spares every list from importing `store`. That pays only for a store which is slow to import."""
        return True

    def budget(self, directory: str) -> int:
        """Tokens of history that the model configured for this folder has room for. Starts no program."""
        return BUDGET

    def find_program(self) -> str | None:
        """The path of its program, if that is installed."""
        return self.environment.program(self.name, self.program)

    def why_not_found(self) -> str:
        """For when `find_program` finds nothing."""
        if chosen := self.environment.chosen_program(self.name):
            return f"{binary_variable(self.name)} names {chosen}, which is not a program."
        return f"{self.title} is not installed: there is no `{self.program}` on PATH."

    def resume_command(self, entry: Entry) -> list[str]:
        """The store's, with the program that the user chose."""
        program, *arguments = self.store.resume_command(entry)
        chosen = self.environment.chosen_program(self.name) if program == self.program else ""
        return [chosen or program, *arguments]

    def calling_session(self) -> str | None:
        """The id of the chat that runs this process: "" if one of this harness does but is not named, else None."""
        found = [self.environment.variables.get(name, "") for name in self.session_variables]
        return found[0] if any(found) else None

    def has_memory(self, directory: str) -> bool:
        """A quick guess at whether it keeps notes on this project outside the project's folder."""
        return False

    def project_files(self, old: str, new: str) -> list[tuple[Path, Path]]:
        """What it keeps for a project outside the project's folder, such as memory, for `h2go move` to copy.

        Each pair is a file or folder as it is for `old`, which may be gone, and its place for `new`. Name nothing
        that grants trust or a permission.
        """
        return []

    def config(self) -> Any:
        """An `h2go_core.config.Config`, or None if the harness has no config."""
        return None

    def messenger(self) -> Any:
        """An `h2go_core.live.Messenger`, or None if its chats cannot be messaged."""
        return None

    def launcher(self) -> Any:
        """A new `h2go_core.relay.Launcher`, or None if its program does not run in a terminal."""
        return None

    def check_writable(self) -> None:
        if not self.is_writable:
            raise self._not_writable()

    def read(self, path: StrPath, notices: Notices | None = None) -> Session:
        """Read a native file. Pass `notices` to learn what was skipped."""
        try:
            return self.decode(Path(path), Notices() if notices is None else notices)
        except OSError as error:
            raise FormatError(f"Cannot read {path}: {error.strerror or error}.") from error

    def write(self, session: Session, path: StrPath, budget: int | None = None) -> Notices:
        """Write any session as a native file, and say what did not carry over."""
        notices = Notices()
        self.encode(self.prepare(session, notices, budget), Path(path), notices)
        return notices

    def install(self, session: Session, budget: int | None = None) -> tuple[Entry, Notices]:
        """Add any session to the store, as a new one. `Hub.convert` also keeps track of copies."""
        notices = Notices()
        return self.store.install(self.prepare(session, notices, budget), notices), notices

    def prepare(
        self,
        session: Session,
        notices: Notices,
        budget: int | None = None,
        native_turns: int = 0,
        handoff: "Handoff | None" = None,
    ) -> Session:
        """A copy of the session that this harness and every model API accept; see `h2go_core.prepare`."""
        from h2go_core.prepare import prepare

        budget = self.budget(session.directory) if budget is None else budget
        return prepare(
            session, replace(self.dialect, name=self.name, title=self.title), notices, budget, native_turns, handoff
        )

    def _not_writable(self) -> RefusedError:
        return RefusedError(f"h2go reads {self.title}'s files, but cannot write them. Choose another target.")
