"""Claude Code's sessions: one file each, in a folder for each project."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from h2go_claude import paths
from h2go_core import files
from h2go_core.environment import Environment
from h2go_core.errors import RefusedError, StoreError
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Base, Entry, Store, Summary


class ClaudeStore(Store):
    def __init__(self, environment: Environment, location: Path | None = None) -> None:
        """`location` is the projects folder."""
        self.environment = environment
        self.projects = (location or paths.projects(environment)).absolute()
        self.root = self.projects.parent

    def locations(self) -> list[str]:
        return [str(self.projects)]

    def scan(self, under: str | None = None, prefix: str = "") -> Iterable[Entry]:
        found: dict[str, Entry] = {}
        for folder in self._folders(under):
            for file in files.entries(folder):
                name = file.name
                if name.startswith(prefix) and name.endswith(".jsonl") and not name.startswith(("agent-", ".")):
                    try:
                        status = file.stat()
                    except OSError:  # It was deleted a moment ago.
                        continue
                    id = name[:-6]
                    # A project that was moved or copied leaves the same session in two folders.
                    if file.is_file() and (id not in found or found[id].written < status.st_mtime):
                        found[id] = Entry(id, file.path, status.st_mtime, status.st_size)
        return found.values()

    def describe(self, entry: Entry) -> Summary | None:
        return self._describe(entry)

    @cached_property
    def _describe(self) -> Callable[[Entry], Summary | None]:
        from h2go_claude.glance import describe

        return describe

    def load(self, entry: Entry, notices: Notices) -> Session:
        from h2go_claude.reader import read

        session = read(Path(entry.path), notices)
        session.id = entry.id
        return session

    def install(self, session: Session, notices: Notices, base: Base | None = None) -> Entry:
        return self.install_as(self.new_id(), session, notices, base)

    def install_as(self, id: str, session: Session, notices: Notices, base: Base | None = None) -> Entry:
        from h2go_claude.writer import Chain

        real = os.path.realpath(session.directory)
        path = self.projects / (paths.fixed_slug(self.environment) or paths.slug(real)) / f"{id}.jsonl"
        try:
            with files.publish(path) as file:
                chain = Chain(file, paths.side_folder(path), id, session.directory or real)
                if base:
                    from h2go_claude.fork import fork

                    fork(Path(base.entry.path), base.turns, chain)
                chain.turns(session.turns[base.turns if base else 0 :])
                chain.finish(session)
        except BaseException:
            _remove_side_folder(path)
            raise
        return Entry.of_file(id, path)

    def discard(self, id: str) -> None:
        files.delete_named(self.projects, id, 1)

    def remove(self, entry: Entry) -> None:
        self.check_removable(entry)
        try:
            Path(entry.path).unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot remove {entry.path}: {error.strerror}.") from error
        _remove_side_folder(Path(entry.path))

    def check_removable(self, entry: Entry) -> None:
        from h2go_claude.running import processes

        for process in processes(self.root, entry.id):
            raise RefusedError(f"Session {entry.id} is open in Claude Code (process {process.pid}). Close it first.")

    def resume_command(self, entry: Entry) -> list[str]:
        return ["claude", "--resume", entry.id]

    def _folders(self, under: str | None) -> list[str]:
        """A folder whose name is the slug of some other path is passed over. Any other name tells nothing."""
        folders = files.entries(self.projects)
        if under is not None:
            places = {under, os.path.realpath(under)}
            starts = tuple(_letters(paths.slug(place)[: paths.MAX_SLUG]) for place in places)
            others = tuple(slug for place in places for slug in _lookalikes(place))
            folders = [f for f in folders if not _is_slug(f.name) or _letters(f.name).startswith(starts)]
            folders = [f for f in folders if not f"{f.name}-".startswith(others)]
        return [folder.path for folder in folders]


def _lookalikes(folder: str) -> list[str]:
    """`shop-api` has the slug of `shop/api`. The slugs of such neighbours, where only the neighbour exists."""
    own = f"{paths.slug(folder)}-"
    neighbours = [entry.path for entry in files.entries(os.path.dirname(folder)) if entry.path.startswith(folder)]
    slugs = [slug for path in neighbours if (slug := f"{paths.slug(path)}-") != own]
    inner = [f"{paths.slug(entry.path)}-" for entry in files.entries(folder)] if slugs else []
    return [slug for slug in slugs if not any(slug.startswith(name) or name.startswith(slug) for name in inner)]


def _is_slug(name: str) -> bool:
    return name.startswith("-") or name[1:3] == "--"


def _letters(slug: str) -> str:
    """Versions differ in which punctuation they keep, and file systems in case."""
    return "".join(filter(str.isalnum, slug)).lower()


def _remove_side_folder(transcript: Path) -> None:
    import shutil

    with suppress(OSError):
        shutil.rmtree(paths.side_folder(transcript))
