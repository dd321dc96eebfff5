"""The sessions in a Qwen folder: one file each, in the `chats` of its project's folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from h2go_core import files
from h2go_core.environment import Environment
from h2go_core.errors import RefusedError
from h2go_core.files import folders
from h2go_core.harness.lazy import imported
from h2go_core.model import Mode, Session
from h2go_core.notices import Notices
from h2go_core.store import Activity, Base, Entry
from h2go_core.store.file_store import FileStore
from h2go_qwen import paths


class QwenStore(FileStore):
    def __init__(self, environment: Environment | None = None, location: Path | None = None) -> None:
        """`location` is the Qwen folder, which holds `projects`."""
        self.environment = environment or Environment()
        self.home = paths.home(self.environment, location)
        self.root = paths.projects(self.environment, location)

    describe = imported("h2go_qwen.store.summary:describe")
    read = imported("h2go_qwen.codec.reader:read")
    load_from = imported("h2go_qwen.codec.reader:read_from")
    open_sessions = imported("h2go_qwen.store.running:open_sessions", "home")

    def locations(self) -> list[str]:
        return [str(self.root)]

    def transcripts(self, under: str | None, prefix: str) -> Iterator[tuple[str, str]]:
        name = _letters(os.path.basename(under or ""))
        for folder in files.entries(self.root):
            for item in files.entries(f"{folder.path}{os.sep}{paths.CHATS}") if name in _letters(folder.name) else ():
                id, _, suffix = item.name.partition(".")
                if suffix == "jsonl" and id.startswith(prefix):
                    yield id, item.path

    def starts_turn(self, line: bytes) -> bool:
        return b'"user"' in line and b'"tool_result"' not in line

    def write(self, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
        from h2go_qwen.codec.writer import Writer

        directory = folders.on_disk(session.directory)
        path = self.root / paths.folder_name(directory, self.environment) / paths.CHATS / f"{id}.jsonl"
        with files.publish(path) as file:
            writer = Writer(file, id, session, paths.subagents(path, id))
            writer.shared["cwd"] = directory
            if base:
                from h2go_qwen.codec import fork

                fork.copy_turns(Path(base.entry.path), base.turns, writer)
            writer.turns(session.turns[base.turns if base else 0 :])
            writer.title()
        return path

    def side_files(self, entry: Entry) -> list[Path]:
        return [paths.subagents(Path(entry.path), entry.id)]

    def side_paths(self, entry: Entry, tools: bool) -> list[str]:
        return list(map(str, self.side_files(entry))) if tools else []

    def discard(self, id: str) -> None:
        for folder in files.entries(self.root):
            for name in (paths.CHATS, paths.SUBAGENTS):
                files.delete_named(os.path.join(folder.path, name), id)

    def check_removable(self, entry: Entry) -> None:
        if pid := self.open_sessions().get(entry.id):
            raise RefusedError(f"Session {entry.id} is open in Qwen Code (process {pid}). Close it first.")

    def activity(self, entries: list[Entry]) -> dict[str, Activity]:
        opened = self.open_sessions() if entries else {}
        return {entry.id: "open" for entry in entries if entry.id in opened}

    def has_rewound_turns(self, entry: Entry) -> bool:
        from h2go_qwen.codec.tree import Tree

        return Tree(Path(entry.path), Notices()).left_prompts > 0

    def resume_command(self, entry: Entry) -> list[str]:
        return ["qwen", "--resume", entry.id]

    def mode_arguments(self, mode: Mode) -> list[str]:
        return ["--approval-mode", "plan"] if mode else []


def _letters(name: str) -> str:
    """What every spelling of a name keeps in the name of a project's folder. Accents are spelled in two ways."""
    return name.replace("-", "").lower() if name.replace("-", "").isalnum() and name.isascii() else ""
