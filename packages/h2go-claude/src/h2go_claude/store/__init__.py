"""Claude Code's sessions: one file each, in a folder for each project."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from h2go_claude import paths
from h2go_claude.store import running
from h2go_core import files
from h2go_core.environment import Environment
from h2go_core.errors import RefusedError
from h2go_core.harness.lazy import imported
from h2go_core.model import Mode, Session
from h2go_core.notices import Notices
from h2go_core.store import Activity, Base, Entry
from h2go_core.store.file_store import FileStore


class ClaudeStore(FileStore):
    def __init__(self, environment: Environment, location: Path | None = None) -> None:
        """`location` is the projects folder."""
        self.environment = environment
        self.projects = (location or paths.projects(environment)).absolute()
        self.root = self.projects.parent

    def locations(self) -> list[str]:
        return [str(self.projects)]

    def transcripts(self, under: str | None, prefix: str) -> Iterator[tuple[str, str]]:
        for folder in self._folders(under):
            for file in files.entries(folder):
                name = file.name
                if name.startswith(prefix) and name.endswith(".jsonl") and not name.startswith(("agent-", ".")):
                    yield name.removesuffix(".jsonl"), file.path

    describe = imported("h2go_claude.store.summary:describe")
    load_from = imported("h2go_claude.codec.reader:read_from")

    def starts_turn(self, line: bytes) -> bool:
        return b'"user"' in line and b'"tool_result"' not in line

    read = imported("h2go_claude.codec.reader:read")
    side_files = imported("h2go_claude.store.archiving:side_files")
    unpack = imported("h2go_claude.store.archiving:unpack")
    faults = imported("h2go_claude.store.faults:faults")
    retention = imported("h2go_claude.settings:retention", "environment")

    def side_paths(self, entry: Entry, tools: bool) -> list[str]:
        return [entry.path.removesuffix(".jsonl")] if tools else []

    def write(self, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
        from h2go_claude.codec.writer import Chain

        is_here = os.path.isdir(session.directory or ".")
        directory = paths.recorded(session.directory, self.environment) if is_here else session.directory
        path = self.projects / paths.project(session.directory, self.environment) / f"{id}.jsonl"
        with files.publish(path) as file:
            chain = Chain(file, paths.side_folder(path), id, directory)
            if base:
                from h2go_claude.codec.fork import fork
                from h2go_claude.codec.reader import recall

                reading = recall(Path(base.entry.path))
                fork(reading, base, chain, session.status.mode)
                tree, is_whole = reading.log.main, base.turns == len(session.turns) == len(reading.session.turns)
                # Unless a window said where it stood, which the reader reports, the two cannot be told apart.
                if is_whole and not tree.has_second_window and tree.has_replies_beside(reading.branch):
                    notices.add("store", "Turns that were rewound, or typed in a second window, are not in the copy")
            if base and base.is_move:
                self._copy_tasks(base.entry.id, id)
                if (original := self.describe(base.entry)) and original.is_scripted:
                    session = replace(session, id="")  # A copy that names its origin counts as a chat.
            chain.turns(session.turns[base.turns if base else 0 :])
            chain.finish(session)
        return path

    def discard(self, id: str) -> None:
        files.delete_named(self.projects, id, 1)
        files.delete_named(self.root / paths.TASKS, id)

    def check_removable(self, entry: Entry) -> None:
        for process in running.processes(self.root, entry.id):
            raise RefusedError(f"Session {entry.id} is open in Claude Code (process {process.pid}). Close it first.")

    def activity(self, entries: list[Entry]) -> dict[str, Activity]:
        processes = running.processes(self.root)
        opened, busy = {p.session_id for p in processes}, {p.session_id for p in processes if p.status == "busy"}
        return {entry.id: "working" if entry.id in busy else "open" for entry in entries if entry.id in opened}

    def mode_arguments(self, mode: Mode) -> list[str]:
        """Resuming does not restore the mode. Plan mode is the only one that forbids edits."""
        return ["--permission-mode", "plan"] if mode else []

    def session_at(self, socket: str) -> str | None:
        """The session that the process with this inbox has open now."""
        return next((process.session_id for process in running.processes(self.root) if process.inbox == socket), None)

    def has_rewound_turns(self, entry: Entry) -> bool:
        from h2go_claude.codec.log import Log

        tree = Log(Path(entry.path), Notices()).main
        return tree.has_replies_beside(tree.live())

    def resume_command(self, entry: Entry) -> list[str]:
        return ["claude", "--resume", entry.id]

    def _copy_tasks(self, original: str, id: str) -> None:
        """The task list is kept under the session's id, apart from its transcript."""
        for task in files.entries(self.root / paths.TASKS / original):
            if task.is_file(follow_symlinks=False) and not task.name.endswith(".lock"):
                with files.publish(self.root / paths.TASKS / id / task.name) as file:
                    file.write(Path(task.path).read_bytes())

    def _folders(self, under: str | None) -> list[str]:
        """The project folders that may hold sessions of `under`. One whose name is no slug may hold any."""
        folders = files.entries(self.projects)
        if under is not None:
            start, others = _letters(paths.slug(under)[: paths.MAX_SLUG]), tuple(_lookalikes(under))
            name = f"-{paths.slug(os.path.basename(under))}-"
            folders = [
                folder
                for folder in folders
                if (not _is_slug(folder.name) or _letters(folder.name).startswith(start) or name in f"{folder.name}-")
                and not f"{folder.name}-".startswith(others)
            ]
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
