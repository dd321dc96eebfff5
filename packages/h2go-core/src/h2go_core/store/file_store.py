"""A store that keeps each session in a file, perhaps with side files."""

import os
import stat
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from h2go_core import files
from h2go_core.errors import StoreError
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Base, Entry, Store

if TYPE_CHECKING:
    from h2go_core.store.places import Places


class FileStore(Store):
    """Write `locations`, `transcripts`, `describe`, `read`, `write` and `resume_command`; the rest is here.

    A store with side files also writes `discard`, and one with an index `register` and `unregister`.
    """

    _paths: Callable[[], dict[str, str]] = dict
    """In a batch, where each session was when it was first asked."""

    @abstractmethod
    def transcripts(self, under: str | None, prefix: str) -> Iterable[tuple[str, str]]:
        """The id and path of each session, as for `scan`. A path that is not a file is passed over."""

    @abstractmethod
    def read(self, path: Path, notices: Notices) -> Session: ...

    @abstractmethod
    def write(self, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
        """Write the side files, then publish the transcript, and return its path. A failure is rolled back here."""

    def load_from(self, entry: Entry, offset: int, notices: Notices) -> Session | None:
        """For a file that only grows: the turns from the line at this byte on.

        None if they depend on an earlier line, or change one, as a rewind does. Write `starts_turn` too.
        """
        return None

    def starts_turn(self, line: bytes) -> bool:
        """A quick guess at whether `load_from` can start at this line."""
        return False

    def places(self, entry: Entry) -> "Places | None":
        from h2go_core.store.places import Lines

        if type(self).starts_turn is FileStore.starts_turn:
            return None
        return Lines(entry.path, self.starts_turn, partial(self.load_from, entry))

    def unregister(self, entry: Entry) -> None:
        """Take the session out of the harness's index."""

    def side_files(self, entry: Entry) -> Iterable[Path]:
        """The other files and folders that `read` or a fork needs, for `pack`. They keep their places around it.

        By default those beside the transcript whose names hold its id, or all of them if its folder is named so.
        """
        path = Path(entry.path)
        beside = (Path(other.path) for other in files.entries(path.parent))
        return [other for other in beside if path.parent.name == entry.id or entry.id in other.name]

    def pack(self, entry: Entry, scratch: Path) -> dict[str, Path]:
        from h2go_core.store.packing import gather

        return gather(Path(entry.path), self.side_files(entry), scratch)

    def check_removable(self, entry: Entry) -> None:
        """By default nothing holds a session open."""

    def scan(self, under: str | None = None, prefix: str = "") -> Iterable[Entry]:
        """A project that was moved or copied can leave one session in two places. The newer file counts."""
        found: dict[str, Entry] = {}
        for id, path in self.transcripts(under, prefix):
            try:
                status = os.stat(path)
            except OSError:
                continue
            if stat.S_ISREG(status.st_mode) and (id not in found or found[id].written < status.st_mtime):
                found[id] = Entry(id, path, status.st_mtime, status.st_size)
        return found.values()

    @contextmanager
    def batch(self) -> Iterator[None]:
        outer, self._paths = self._paths, cache(lambda: {entry.id: entry.path for entry in self.scan()})
        try:
            yield
        finally:
            self._paths = outer

    def get(self, id: str) -> Entry | None:
        with suppress(KeyError, OSError):
            return Entry.of_file(id, self._paths()[id])
        return super().get(id)

    def load(self, entry: Entry, notices: Notices) -> Session:
        session = self.read(Path(entry.path), notices)
        session.id = entry.id
        return session

    def install(self, session: Session, notices: Notices, base: Base | None = None) -> Entry:
        return self.install_as(self.new_id(), session, notices, base)

    def install_as(self, id: str, session: Session, notices: Notices, base: Base | None = None) -> Entry:
        try:
            return Entry.of_file(id, self.write(id, session, notices, base))
        except BaseException as error:
            with suppress(OSError):
                self.discard(id)
            if isinstance(error, OSError):
                raise StoreError(f"Cannot write {error.filename or self.locations()[0]}: {error.strerror}.") from error
            raise

    def remove(self, entry: Entry) -> None:
        self.check_removable(entry)
        self.unregister(entry)
        try:
            self.delete(entry)
        except OSError as error:
            raise StoreError(f"Cannot delete {error.filename or entry.path}: {error.strerror}.") from error

    def delete(self, entry: Entry) -> None:
        """The transcript goes first, so that a kill never leaves a listed session without its side files."""
        Path(entry.path).unlink(missing_ok=True)
        self.discard(entry.id)
