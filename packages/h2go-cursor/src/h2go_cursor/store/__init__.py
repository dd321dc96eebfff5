"""Cursor's chats, from three stores that are only ever read. A chat that has a transcript too is listed once."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from h2go_core import files
from h2go_core.environment import Environment
from h2go_core.errors import H2goError
from h2go_core.harness.lazy import constructed, imported
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Entry, PartlyReadError, ReadOnlyStore, Summary
from h2go_cursor import paths


class CursorStore(ReadOnlyStore):
    def __init__(self, environment: Environment | None = None, location: Path | None = None) -> None:
        """`location` is the editor's `User` folder, or a folder like `~/.cursor`."""
        user, self._homes = paths.roots(environment or Environment(), location)
        self.database = os.path.join(user, "globalStorage", paths.STATE)
        self._lacks_editor = False

    _editor = constructed("h2go_cursor.store.editor:EditorChats", "database")
    _describe_file = imported("h2go_cursor.store.summary:describe")
    _read_file = imported("h2go_cursor.store.summary:read")

    def locations(self) -> list[str]:
        return [self.database, *(os.path.join(home, name) for home in self._homes for name in ("chats", "projects"))]

    def scan(self, under: str | None = None, prefix: str = "") -> Iterable[Entry]:
        found: dict[str, Entry] = {}
        for id, path in self._files(under):
            with suppress(OSError):
                if id.startswith(prefix):
                    found[id] = _entry(id, path)
        try:
            chats = self._editor.scan(prefix) if os.path.isfile(self.database) else {}
        except H2goError as error:
            self._lacks_editor = True
            raise PartlyReadError(error, found.values()) from error
        self._lacks_editor = False
        for id, entry in chats.items():
            found.pop(id, None)
            found |= {id: entry} if entry else {}
        return found.values()

    def describe(self, entry: Entry) -> Summary | None:
        found: Summary | None = (self._editor.describe if entry.path == self.database else self._describe_file)(entry)
        return found

    def load(self, entry: Entry, notices: Notices) -> Session:
        session: Session = (self._editor.load if entry.path == self.database else self._read_file)(entry, notices)
        session.id = entry.id
        if self._lacks_editor and entry.path.endswith(".jsonl"):
            notices.add("store", f"This is the chat's transcript. {self.database} may have more, but cannot be read")
        return session

    def is_filed_under(self, entry: Entry, folder: str) -> bool:
        from h2go_cursor.store.summary import is_filed_under

        return is_filed_under(Path(entry.path), folder)

    def _files(self, under: str | None) -> Iterator[tuple[str, str]]:
        """Transcripts come first, since a database with the same chat has more of it."""
        wanted = _letters(os.path.basename(under or ""))
        for home in self._homes:
            named = files.entries(os.path.join(home, "projects"))
            for project in (each.path for each in named if wanted in _letters(each.name)):
                for chat in files.entries(os.path.join(project, "agent-transcripts")):
                    id = chat.name.removesuffix(".jsonl")
                    yield id, os.path.join(chat.path, f"{id}.jsonl") if id == chat.name else chat.path
        for home in self._homes:
            projects = [project.path for project in files.entries(os.path.join(home, "chats"))]
            for folder in (*projects, os.path.join(home, "acp-sessions")):
                yield from ((chat.name, os.path.join(chat.path, paths.CHAT)) for chat in files.entries(folder))


def _letters(name: str) -> str:
    """What is sure to be left of a folder's name in the name of its project."""
    return "".join(filter(str.isalnum, name.encode("ascii", "ignore").decode().lower()))


def _entry(id: str, path: str) -> Entry:
    """While a chat is open, its newest messages are in the database's log."""
    parts = [os.stat(path)]
    with suppress(OSError):
        parts += [log for log in [os.stat(f"{path}-wal")] if log.st_size]
    return Entry(id, path, max(part.st_mtime for part in parts), sum(part.st_size for part in parts))
