"""The sessions in a Gemini folder: one file each, in the `chats` of its project's folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from h2go_core import clock, files
from h2go_core.environment import Environment
from h2go_core.files import folders
from h2go_core.harness.lazy import constructed, imported
from h2go_core.model import Mode, Session
from h2go_core.notices import Notices
from h2go_core.store import Base, Entry, Summary
from h2go_core.store.file_store import FileStore
from h2go_gemini import paths


class GeminiStore(FileStore):
    def __init__(self, environment: Environment | None = None, location: Path | None = None) -> None:
        """`location` is the Gemini folder, which holds `tmp`."""
        self.environment = environment or Environment()
        self.home = paths.home(self.environment, location)
        self.root = self.home / paths.PROJECTS

    _projects = constructed("h2go_gemini.store.projects:Projects", "home", "environment")
    read = imported("h2go_gemini.codec.reader:read")
    places = imported("h2go_gemini.store.places:Messages")
    retention = imported("h2go_gemini.settings:retention", "home")

    def locations(self) -> list[str]:
        return [str(self.root)]

    def transcripts(self, under: str | None, prefix: str) -> Iterator[tuple[str, str]]:
        """A file's name has only the first 8 characters of its id, so the rest is read from its first bytes."""
        area = folders.Area(under or "")
        for folder in files.entries(self.root):
            from h2go_gemini.store import summary

            if under and (owner := paths.owner(folder.path)) and owner not in area:
                continue
            for item in files.entries(os.path.join(folder.path, paths.CHATS)):
                stem, _, suffix = item.name.rpartition(".")
                if stem.startswith("session-") and suffix in ("json", "jsonl") and prefix[:8] in stem:
                    id = summary.session_id(item.path) if item.is_file() else ""
                    if id and id.startswith(prefix):
                        yield id, item.path

    def describe(self, entry: Entry) -> Summary | None:
        from h2go_gemini.store import summary

        found = summary.title_and_time(entry)
        return found and Summary("gemini", entry, found[0], self._directory(entry), found[1])

    def load(self, entry: Entry, notices: Notices) -> Session:
        session = super().load(entry, notices)
        session.directory = self._directory(entry) or session.directory
        return session

    def length(self, entry: Entry) -> int:
        with suppress(OSError):
            return entry.size + paths.earlier(entry.path, entry.id).stat().st_size
        return entry.size

    def side_paths(self, entry: Entry, tools: bool) -> list[str]:
        folder = os.path.join(os.path.dirname(entry.path), entry.id)
        return [folder if tools else os.path.join(folder, paths.EARLIER)]

    def side_files(self, entry: Entry) -> list[Path]:
        """Gemini CLI's own fork of a long copy starts with a header and a note, and then points into its original."""
        from h2go_core import jsonl
        from h2go_gemini.codec.log import LINE, points_back

        with open(entry.path, "rb") as file:
            others = [line.earlier_in for line in jsonl.decodable(LINE, islice(file, 4)) if points_back(line)]
        return [*super().side_files(entry), *map(Path(entry.path).with_name, others)]

    def write(self, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
        from h2go_gemini.codec.writer import Writer

        chats: Path = self._projects.claim(folders.on_disk(session.directory)) / paths.CHATS
        path = chats / f"session-{clock.iso(None)[:16].replace(':', '-')}-{id[:8]}.jsonl"
        with files.publish(path) as file:
            writer = Writer(file, id, session, chats / id)
            if base:
                from h2go_gemini.codec import fork

                fork.copy_turns(Path(base.entry.path), base.turns, writer)
            writer.turns(session.turns[base.turns if base else 0 :])
            writer.set_removed_aside()
        return path

    def delete(self, entry: Entry) -> None:
        """Gemini CLI may have copied the session since, from a project's old folder to its new one."""
        for id, path in list(self.transcripts(None, entry.id)):
            if id == entry.id:
                Path(path).unlink(missing_ok=True)
        self.discard(entry.id)

    def discard(self, id: str) -> None:
        for folder in files.entries(self.root):
            chats = os.path.join(folder.path, paths.CHATS)
            files.delete_named(chats, id)
            for draft in files.entries(chats):
                if draft.name.startswith(files.DRAFT) and f"-{id[:8]}-" in draft.name:
                    os.unlink(draft.path)

    def check_removable(self, entry: Entry) -> None:
        from h2go_core.processes.folders import check_closed

        check_closed(self._directory(entry), "Gemini CLI", "gemini", paths.PACKAGE)

    def has_rewound_turns(self, entry: Entry) -> bool:
        from h2go_gemini.codec.log import Log

        return Log(Path(entry.path), Notices()).has_rewound

    def resume_command(self, entry: Entry) -> list[str]:
        return ["gemini", "--resume", entry.id]

    def mode_arguments(self, mode: Mode) -> list[str]:
        return ["--approval-mode", "plan"] if mode else []

    def _directory(self, entry: Entry) -> str:
        return str(self._projects.directory(os.path.dirname(os.path.dirname(entry.path))))
