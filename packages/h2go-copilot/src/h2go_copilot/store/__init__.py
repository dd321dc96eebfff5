"""The sessions in a Copilot home: one folder each, named for its id."""

import os
from collections.abc import Iterator
from pathlib import Path

from h2go_copilot import paths, workspace
from h2go_copilot.store import running
from h2go_core import files
from h2go_core.environment import Environment
from h2go_core.errors import RefusedError
from h2go_core.harness.lazy import imported
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Activity, Base, Entry, Summary
from h2go_core.store.file_store import FileStore


class CopilotStore(FileStore):
    def __init__(self, environment: Environment | None = None, location: Path | None = None) -> None:
        """`location` is the Copilot home, which holds `session-state`."""
        self.home = paths.home(environment or Environment(), location)
        self.root = self.home / paths.SESSIONS

    def locations(self) -> list[str]:
        return [str(self.root)]

    def transcripts(self, under: str | None, prefix: str) -> Iterator[tuple[str, str]]:
        found = {item.name: item.path for item in files.entries(self.root) if item.name.startswith(prefix)}
        for name, path in found.items():
            id = name.removesuffix(".jsonl")  # Early versions kept a session in one file, which later ones move.
            if not name.startswith(".") and (id == name or id not in found):
                yield id, f"{path}{os.sep}{paths.EVENTS}" if id == name else path

    def describe(self, entry: Entry) -> Summary | None:
        from h2go_copilot.store import summary

        updated = summary.newest_message(entry)
        if updated is None:
            return None
        fields = workspace.load(entry.path.removesuffix(os.sep + paths.EVENTS))
        title, directory = workspace.title(fields), workspace.get(fields, "cwd")
        if not (title and directory):
            first_title, first_directory = summary.title_and_folder(entry)
            title, directory = title or first_title, directory or first_directory
        return Summary("copilot", entry, title, directory, updated, summary.is_scripted(entry))

    def label(self, entry: Entry) -> str:
        return workspace.title(workspace.load(self.root / entry.id))

    read = imported("h2go_copilot.codec.reader:read")
    load_from = imported("h2go_copilot.codec.reader:read_from")
    side_files = imported("h2go_copilot.store.archiving:side_files")
    unpack = imported("h2go_copilot.store.archiving:unpack")

    def starts_turn(self, line: bytes) -> bool:
        return b'"user.message"' in line

    def write(self, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
        folder, draft = self.root / id, self._draft_folder(id)
        _write_folder(draft, folder, session, notices, base)
        files.rename(draft, folder)
        draft.parent.rmdir()
        return folder / paths.EVENTS

    def discard(self, id: str) -> None:
        files.delete_named(self.root, f"{files.DRAFT}{id}")

    def check_removable(self, entry: Entry) -> None:
        if pid := running.open_pid(self.home, entry.id):
            raise RefusedError(f"Session {entry.id} is open in Copilot (process {pid}). Close it first.")

    def activity(self, entries: list[Entry]) -> dict[str, Activity]:
        opened = (entry for entry in entries if running.open_pid(self.home, entry.id))
        return {entry.id: "working" if running.is_working(entry) else "open" for entry in opened}

    def delete(self, entry: Entry) -> None:
        if folder := paths.session_folder(Path(entry.path)):
            files.rename(folder, self._draft_folder(entry.id))
        super().delete(entry)

    def resume_command(self, entry: Entry) -> list[str]:
        return ["copilot", f"--resume={entry.id}"]

    def _draft_folder(self, id: str) -> Path:
        """Where a session is built or deleted: one level down, since Copilot lists even hidden folders in `root`."""
        files.make_folder(cover := self.root / f"{files.DRAFT}{id}")
        return cover / "session"

    def unregister(self, entry: Entry) -> None:
        """Copilot adds a session that it has opened to a search index, which its model can query."""
        from h2go_core import sqlite

        if not (self.home / paths.INDEX).is_file():
            return
        with sqlite.transaction(self.home / paths.INDEX) as db:
            tables = sqlite.tables(db)
            for table in tables & _INDEX_TABLES:
                db.execute(f"DELETE FROM {table} WHERE session_id = ?", (entry.id,))
            if "sessions" in tables:
                db.execute("DELETE FROM sessions WHERE id = ?", (entry.id,))


_INDEX_TABLES = {
    "turns", "checkpoints", "session_files", "session_refs", "search_index", "assistant_usage_events",
    "forge_trajectory_events",
}  # fmt: skip


def _write_folder(draft: Path, folder: Path, session: Session, notices: Notices, base: Base | None) -> None:
    """Write into `draft` the files of the session that is to be `folder`."""
    from h2go_copilot import todos
    from h2go_copilot.codec.writer import Writer

    with files.publish(draft / paths.WORKSPACE) as file:
        file.write(workspace.dump(session, folder.name))
    new_turns = session.turns[base.turns if base else 0 :]
    with files.publish(draft / paths.EVENTS) as file:
        writer = Writer(file, folder.name, notices)
        if base:
            from h2go_copilot.codec import fork

            source = Path(base.entry.path)
            fork.copy_turns(source, base.turns, writer, session, folder)
            if original := paths.session_folder(source):
                fork.copy_side_files(original, draft, notices)
        else:
            writer.start(session)
        writer.turns(new_turns)
        writer.set_mode(session.status.mode)
    if any(call.kind == "todo" for turn in new_turns for call in turn.calls):
        todos.save(draft / paths.DATABASE, session.todos())
