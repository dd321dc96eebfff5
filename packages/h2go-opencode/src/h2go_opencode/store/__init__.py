"""OpenCode's sessions: the union of the 2.x tables, the 1.x tables and the JSON tree."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING

from h2go_core import clock, sqlite
from h2go_core.errors import H2goError, LockedError, NotFoundError, RefusedError, StoreError
from h2go_core.harness.lazy import imported
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Activity, Base, Entry, PartlyReadError, Store, Summary
from h2go_opencode.codec.records import Info, Source
from h2go_opencode.codec.tree import Tree
from h2go_opencode.paths import Installation
from h2go_opencode.store import activity
from h2go_opencode.store.database import UNPACKED, Database, SessionRow, reading
from h2go_opencode.store.program import Program

if TYPE_CHECKING:
    from h2go_core.store.places import Places
    from h2go_opencode.codec.reader import Reader
    from h2go_opencode.store.installer import Installer

MESSAGE = 1 << 13
"""About how many bytes one has. In the database, a session's size is the number of its messages."""


class OpenCodeStore(Store):
    def __init__(self, environment: Installation, location: Path | None = None) -> None:
        """`location` is the database, or the data folder that holds it."""
        self.environment, self.product = environment, environment.product
        self.data, self.path = environment.store(location)
        self.program = Program(environment, self.path)
        self._installer: Callable[[], Installer] = self._new_installer
        self._scanned: dict[str, SessionRow] = {}  # So that `describe` needs no connection of its own.
        self._failure: H2goError | None = None

    @property
    def version(self) -> int:
        """The major version whose layout the installed OpenCode reads."""
        versions = []
        with suppress(H2goError):  # `install` reports it; writing a file does not depend on it.
            versions = self._versions()
        # On its first start, 2.x takes over what it finds in the tables of 1.x.
        return versions[0] if len(versions) == 1 else self.program.version or max(versions, default=1)

    def locations(self) -> list[str]:
        return [str(self.path), *([self._tree().name] if self._has_tree() else [])]

    def scan(self, under: str | None = None, prefix: str = "") -> Iterable[Entry]:
        heads: dict[str, SessionRow] = {}
        has_tree, self._failure = self._has_tree(), None
        if self.path.exists():
            try:
                with reading(self.path) as database:
                    # A session in the database hides its old files, even if it has moved to another folder since.
                    heads = database.sessions(prefix, None if has_tree else under)
            except H2goError as error:
                if not has_tree or isinstance(error, LockedError):  # A lock passes, and the old files may be stale.
                    raise
                self._failure = error
        self._scanned |= heads
        entries = [head.entry for head in heads.values()]
        if has_tree:
            tree = self._tree()
            old = ((id, path) for id, path in tree.sessions().items() if id.startswith(prefix) and id not in heads)
            entries += filter(None, starmap(tree.entry, old))
        if self._failure:
            raise PartlyReadError(self._failure, entries)
        return entries

    def describe(self, entry: Entry) -> Summary | None:
        if self._is_file(entry):
            info = self._tree().info(entry.path)
            updated, is_scripted = clock.parse(info.time.updated), False
        else:
            head = self._scanned.get(entry.id)
            if head is None or head.entry != entry:
                with reading(self.path) as database:
                    head = database.session(entry.id)
            if head is None or not head.newest:
                return None
            info, updated, is_scripted = head.info, clock.parse(head.newest), head.is_scripted
        title = None if info.parentID else info.given_title.strip() or self._first_request(entry, info)
        updated = updated or clock.parse(entry.written * 1000) or clock.now()
        return None if title is None else Summary(self.product.name, entry, title, info.folder, updated, is_scripted)

    def load(self, entry: Entry, notices: Notices) -> Session:
        if self._failure and self._is_file(entry):
            notices.add("store", f"These are the session's old files. {self.path} may have more, but cannot be read")
        with self._source(entry) as source:
            return self.reader(source, notices, self._data_of(entry)).read(entry.id).session

    def length(self, entry: Entry) -> int:
        return entry.size if self._is_file(entry) else entry.size * MESSAGE

    def places(self, entry: Entry) -> "Places | None":
        from h2go_opencode.store.places import Messages

        return Messages(entry, MESSAGE, self.reader) if entry.path == str(self.path) else None

    def pack(self, entry: Entry, scratch: Path) -> dict[str, Path]:
        """Nothing for the old JSON files, which no OpenCode takes back."""
        from h2go_opencode.store.archiving import pack

        if self._is_file(entry):
            return {}
        with reading(Path(entry.path)) as database:
            return pack(database, self.reader(database, Notices(), self._data_of(entry)), entry.id, scratch)

    unpack = imported("h2go_opencode.store.archiving:unpack")

    def new_id(self) -> str:
        from h2go_opencode.codec.composer import Ids

        return Ids().session()

    def install(self, session: Session, notices: Notices, base: Base | None = None) -> Entry:
        return self.install_as(self.new_id(), session, notices, base)

    def install_as(self, id: str, session: Session, notices: Notices, base: Base | None = None) -> Entry:
        if not self._versions():
            complaint = " ".join(self.program.create_database().split())[:300]
            if not self._versions():
                name = self.product.name
                raise StoreError(f"`{name}` did not create {self.path}. Start it once, then try again. {complaint}")
        return self._installer().install(id, session, notices, base)

    def register(self, entry: Entry, notices: Notices) -> None:
        """Bring a session from a layout that the installed OpenCode no longer reads into the one that it does."""
        if self._versions():
            self._installer().migrate(entry, lambda: self.load(entry, notices), notices)

    def remove(self, entry: Entry) -> None:
        from h2go_opencode.store.tables import delete

        self.check_removable(entry)
        with sqlite.transaction(self.path, foreign_keys=True) as db:
            delete(Database(db, self.path), entry.id)

    def check_removable(self, entry: Entry) -> None:
        if self._is_file(entry):
            raise RefusedError(f"Session {entry.id} is in the old JSON files, which h2go only reads.")
        with reading(self.path) as database:
            if (head := database.session(entry.id)) is None:
                raise NotFoundError(f"{self.path} no longer holds session {entry.id}.")
            is_busy = (database.field(head, "time_busy") or 0) > (database.field(head, "time_idle") or 0)
        if is_busy or any(id == entry.id for _, id in self.program.running()):
            raise RefusedError(f"Session {entry.id} is open in {self.product.title}. Close it there, then try again.")

    def activity(self, entries: list[Entry]) -> dict[str, Activity]:
        ids = {entry.id for entry in entries if not self._is_file(entry)}
        if not (ids and (running := self.program.running())):
            return {}
        found: dict[str, Activity] = {id: "open" for _, id in running if id in ids}
        oldest = min(started for started, _ in running) - 1  # A process's start time is not exact.
        with reading(self.path) as database:
            for head in filter(None, (database.session(e.id) for e in entries if e.id in ids and e.written >= oldest)):
                if (activity.unfinished_since(database, head) or 0) >= oldest:
                    found[head.entry.id] = "working"
        return found

    def calling_session(self) -> str | None:
        """Only the shell tool of 2.x names its session. Otherwise the running command is found in the database."""
        id = self.environment.own("SESSION_ID") or ("" if self.environment.own("PID") else None)
        with suppress(H2goError), reading(self.path) as database:
            if id is None:
                id = activity.session_with_user_command(database)
            elif not id:
                id = activity.session_calling(database, "h2go") or ""
            return id and activity.root(database, id)
        return id

    def has_rewound_turns(self, entry: Entry) -> bool:
        with self._source(entry) as source:
            found = source.find(entry.id)
        return bool(found and found[0].revert)

    def is_of_repository(self, entry: Entry, top: str) -> bool:
        from h2go_opencode.project import project_of

        with self._source(entry) as source:
            found = source.find(entry.id)
        project = project_of(Path(top), 1, self.environment).id
        return bool(found and found[0].projectID == project != "global")

    def resume_command(self, entry: Entry) -> list[str]:
        return [self.product.name, "--session", entry.id]

    @contextmanager
    def batch(self) -> Iterator[None]:
        """An installer remembers which model to name, which it may have had to start OpenCode to learn."""
        outer, self._installer = self._installer, cache(self._installer)
        try:
            with sqlite.keeping(self.path):
                yield
        finally:
            self._installer = outer

    def _new_installer(self) -> "Installer":
        from h2go_opencode.store.installer import Installer

        return Installer(self.path, self.environment, self.program, self.version, self.data)

    def reader(self, source: Source, notices: Notices, data: Path | None = None) -> "Reader":
        from h2go_opencode.codec.reader import Reader

        return Reader(source, notices, self.environment, data or self.data)

    def _data_of(self, entry: Entry) -> Path:
        """An archive may name only the long outputs that came with it."""
        return Path(entry.path).parent if entry.path.endswith(UNPACKED) else self.data

    @contextmanager
    def _source(self, entry: Entry) -> Iterator[Source]:
        if self._is_file(entry):
            yield self._tree()
        else:
            with reading(Path(entry.path)) as database:
                yield database

    def _versions(self) -> list[int]:
        if not self.path.exists():
            return []
        with reading(self.path) as database:
            return database.versions

    def _first_request(self, entry: Entry, info: Info) -> str | None:
        """A title from the first few messages; None if there is no conversation in them."""
        from h2go_opencode.codec.reader import SessionReader

        with self._source(entry) as source:
            found = source.find(entry.id)
            records = list(islice(found[1], 8)) if found else []
        reader = self.reader(Source(), Notices())  # In an empty source it finds no subagent to read.
        session = SessionReader(reader, info, 0).read_messages(records).session
        return session.title if session.turns or len(records) == 8 else None

    def _is_file(self, entry: Entry) -> bool:
        return entry.path != str(self.path) and not entry.path.endswith(UNPACKED)

    def _tree(self) -> Tree:
        return Tree(self.data / "storage")

    def _has_tree(self) -> bool:
        return os.path.isdir(self.data / "storage" / "session")
