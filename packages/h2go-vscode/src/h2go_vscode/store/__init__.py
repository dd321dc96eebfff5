"""The chats of every installed VS Code product: one file each, and an index for each window."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from h2go_core import clock, files
from h2go_core.environment import Environment
from h2go_core.errors import RefusedError, StoreError
from h2go_core.files import folders
from h2go_core.harness.lazy import imported
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Base, Entry, Summary
from h2go_core.store.file_store import FileStore
from h2go_core.text.titles import headline
from h2go_vscode import paths, workspaces
from h2go_vscode.store.summary import LONG_READ, SHORT_READ, FileEnds
from h2go_vscode.workspaces import Window

if TYPE_CHECKING:  # Importing the index loads SQLite, which a list without VS Code chats does not need.
    from h2go_vscode.store.index import IndexEntry


class VSCodeStore(FileStore):
    def __init__(self, environment: Environment, location: Path | None = None) -> None:
        """`location` is a `User` folder, or the user data folder that holds it."""
        self.environment, self._is_named = environment, location is not None
        if location is None:
            self.user_folders = paths.user_folders(environment)
        else:
            is_parent = location.name != "User" and any((location / name).exists() for name in ("User", "Local State"))
            self.user_folders = [(location / "User" if is_parent else location).absolute()]
        self._known: dict[str, tuple[str, dict[str, IndexEntry]]] = {}
        """The folder and index of each window that was looked at since the last scan."""
        self._opened: dict[str, Window | None] = {}
        """The window of each folder that got a copy since then."""
        self._ask: Callable[[Callable[..., Any]], Any] = lambda question: question(self.user_folders, environment)
        """Calls a function of `installs`; in a batch, only once."""

    def locations(self) -> list[str]:
        return [str(folder) for folder in self.user_folders]

    def transcripts(self, under: str | None, prefix: str) -> Iterator[tuple[str, str]]:
        self._known.clear()
        self._opened.clear()
        area = folders.Area(under) if under else None
        for window in self._windows():
            chats = [chat for chat in files.entries(window.chats) if chat.name.startswith(prefix)]
            if area and chats and (directory := window.directory()) and directory not in area:
                continue
            names = {chat.name for chat in chats}
            for chat in chats:
                id, _, suffix = chat.name.rpartition(".")
                is_current = suffix == "jsonl" or (suffix == "json" and f"{id}.jsonl" not in names)
                if is_current and paths.SUBAGENT not in id:
                    yield id, chat.path

    def describe(self, entry: Entry) -> Summary | None:
        directory, indexed = self._folder_and_index(os.path.dirname(entry.path))
        listed, ends = indexed.get(entry.id), FileEnds(entry.path, entry.size)
        if listed and not listed.is_empty:
            title, ended = headline(listed.title, 200), listed.timing and listed.timing.last_request_ended
        elif ends.has_requests():
            title, ended = ends.title(), None
        else:
            return None
        directory = directory or paths.local_path((listed and listed.working_directory) or "") or ends.directory()
        written = entry.time
        updated = clock.parse(ends.updated(SHORT_READ) or ended or ends.updated(LONG_READ)) or written
        return Summary("vscode", entry, title, directory, min(updated, written))

    read = imported("h2go_vscode.codec.reader:read")
    places = imported("h2go_vscode.store.places:Requests")
    unpack = imported("h2go_vscode.store.archiving:unpack")

    @contextmanager
    def batch(self) -> Iterator[None]:
        from h2go_core import sqlite

        with super().batch(), ExitStack() as stack:
            stack.callback(setattr, self, "_ask", self._ask)
            self._ask = cache(self._ask)
            for window in self._windows():
                stack.enter_context(sqlite.keeping(window.database))
            yield

    def check_reachable(self) -> None:
        from h2go_vscode import installs

        if not self._is_named and (cause := self._ask(installs.why_out_of_reach)):
            way = "Or write a file for `Chat: Import Chat`, with `h2go convert --to vscode --output chat.json`."
            raise RefusedError(f"VS Code would not see a copy here. {cause}\n{way}")

    def write(self, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
        from h2go_vscode.codec.writer import Writer

        self.check_reachable()
        window = self._window_for(session.directory, base)
        writer, path = Writer(id), window.chats / f"{id}.jsonl"
        if base:
            from h2go_vscode.codec.fork import Fork

            kept = Fork(writer, window.chats).leading(Path(base.entry.path), base.turns)
            writer.chat(path, id, session, window.directory(), kept, base.turns)
        else:
            writer.chat(path, id, session, window.directory())
        if window.is_empty and session.directory:
            cause = f"VS Code has never opened {session.directory}, so this is a no-folder chat"
            notices.add("store", f"{cause}: a window without a folder lists it")
        self._add_to_index(window, Entry.of_file(id, path), session.title, notices)
        return path

    def discard(self, id: str) -> None:
        for window in self._windows():
            files.delete_named(window.chats, id)

    def register(self, entry: Entry, notices: Notices) -> None:
        from h2go_vscode.store import index

        window = _window(entry)
        listed = index.entries(window.database).get(entry.id)
        if listed is None and (summary := self.describe(entry)):
            self._add_to_index(window, entry, summary.title, notices)

    def unregister(self, entry: Entry) -> None:
        from h2go_vscode.store import index

        window = _window(entry)
        own = (file.name.rpartition(".")[0] for file in files.entries(window.chats) if _belongs(file.name, entry.id))
        index.drop(window.database, {entry.id, *own})

    def check_removable(self, entry: Entry) -> None:
        if _window(entry).is_running():
            raise RefusedError(f"VS Code is running and holds the index of chat {entry.id}. Close it, then try again.")

    def resume_command(self, entry: Entry) -> list[str]:
        from h2go_vscode import installs

        window = _window(entry)
        return installs.command(window.user_folder, _link(window, entry.id), self.environment)

    def _windows(self) -> Iterable[Window]:
        for folder in self.user_folders:
            yield from (Window.empty(folder), *workspaces.workspaces(folder))

    def _folder_and_index(self, chats: str) -> tuple[str, "dict[str, IndexEntry]"]:
        # Another thread may clear the cache at any moment, so each value is looked up only once.
        if (known := self._known.get(chats)) is None:
            from h2go_vscode.store import index

            window, listed = Window(Path(chats)), {}
            with suppress(StoreError):  # The files say nearly as much.
                listed = index.entries(window.database)
            known = self._known[chats] = window.directory(), listed
        return known

    def _window_for(self, directory: str, base: Base | None) -> Window:
        from h2go_vscode import installs

        beside = _window(base.entry) if base and files.is_under(base.entry.path, self.locations()) else None
        if beside and directory and folders.is_same(beside.directory(), directory):
            return beside
        if (found := self._opened.get(directory, False)) is False:
            found = self._opened[directory] = workspaces.find(self.user_folders, directory, self.environment)
        if isinstance(found, Window):
            return found
        if base and beside and (summary := self.describe(base.entry)) and folders.is_same(summary.directory, directory):
            return beside
        return Window.empty(self._ask(installs.likeliest))

    def _add_to_index(self, window: Window, entry: Entry, title: str, notices: Notices) -> None:
        from h2go_vscode.store import index

        self._known.clear()
        if window.is_running():
            # A window keeps its index in memory and writes it back whole, so an entry added now would be lost.
            cause = "VS Code is running, so the chat is not in its list yet. To add it, close VS Code"
        else:
            version = index.minor_version(Window.empty(window.user_folder).database)
            if index.add(window.database, entry.id, title, clock.millis(None), version):
                return
            cause = "VS Code's list of chats is full, and this one would push out your oldest. To add it, delete some"
        link = _link(window, entry.id)
        way = f"This link opens it now: {link}" if link else f"Its URI, for `vscode.open`: {paths.chat_uri(entry.id)}"
        notices.add("store", f"{cause} and convert again. {way}")


def _window(entry: Entry) -> Window:
    return Window(Path(entry.path).parent)


def _link(window: Window, id: str) -> str:
    """Empty for a no-folder chat: a link must name the folder or workspace to open."""
    opened = window.opened()
    uri = opened.folder or opened.workspace
    return (
        paths.chat_link(window.user_folder.parent.name, uri, id) if uri.startswith(("file:", "vscode-remote:")) else ""
    )


def _belongs(name: str, id: str) -> bool:
    return name in (f"{id}.json", f"{id}.jsonl") or name.startswith(id + paths.SUBAGENT)
