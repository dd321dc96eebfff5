"""Pi's sessions: one file each, in a folder for each project or in one that a setting names. There is no index."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from h2go_core import clock, files
from h2go_core.environment import Environment
from h2go_core.files import folders
from h2go_core.harness.lazy import imported
from h2go_core.model import Mode, Session
from h2go_core.notices import Notices
from h2go_core.store import Base, Entry
from h2go_core.store.file_store import FileStore
from h2go_pi import paths

POINTER = ".h2go-folder"
"""In a project's usual folder, the name of the one that its settings chose, so that a copy is found from anywhere."""


class PiStore(FileStore):
    def __init__(self, environment: Environment | None = None, location: Path | None = None) -> None:
        """`location` is Pi's agent folder, which holds `sessions`."""
        self.environment = environment or Environment()
        self.home = paths.home(self.environment, location)
        self.root = self.home / "sessions"

    def locations(self) -> list[str]:
        return [str(self.root), *filter(None, [self._chosen_folder(".")])]

    def transcripts(self, under: str | None, prefix: str) -> Iterator[tuple[str, str]]:
        for file in self._files(under):
            is_session = file.name.endswith(".jsonl") and not file.name.startswith(".")
            if is_session and (id := paths.session_id(file.name)).startswith(prefix):
                yield id, file.path

    describe = imported("h2go_pi.store.summary:describe")
    read = imported("h2go_pi.codec.reader:read")
    load_from = imported("h2go_pi.codec.reader:read_from")
    activity = imported("h2go_pi.store.running:activity")
    check_removable = imported("h2go_pi.store.running:check_closed")
    unpack = imported("h2go_pi.store.archiving:unpack")
    faults = imported("h2go_pi.store.archiving:faults")

    def side_files(self, entry: Entry) -> list[Path]:
        return []

    def starts_turn(self, line: bytes) -> bool:
        return b'"user"' in line

    def write(self, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
        from h2go_pi import settings
        from h2go_pi.codec import fork, writer

        directory = folders.on_disk(session.directory)
        usual = self.root / paths.slug(directory)
        if chosen := self._chosen_folder(directory):
            with files.publish(usual / POINTER) as file:
                file.write(os.fsencode(chosen))
        path = Path(chosen or usual, f"{clock.iso(None).replace(':', '-').replace('.', '-')}_{id}.jsonl")
        with files.publish(path) as file:
            chain = writer.start(file, id, session, directory, notices)
            model = fork.copy_turns(Path(base.entry.path), base.turns, directory, file, chain) if base else None
            chain.turns(session.turns[base.turns if base else 0 :])
            chain.finish(session, model or settings.default_model(self.home, directory))
        return path

    def discard(self, id: str) -> None:
        for file in self._files(None):
            if file.name.startswith(files.DRAFT) and id in file.name:
                os.unlink(file.path)

    def has_rewound_turns(self, entry: Entry) -> bool:
        from h2go_pi.codec.tree import Tree

        tree = Tree.load(Path(entry.path), Notices())
        live = {node.index for node in tree.branch()}
        return any(node.entry.message and node.index not in live for node in tree.nodes)

    def resume_command(self, entry: Entry) -> list[str]:
        """By id where Pi finds that; for one in another folder it would offer a fork."""
        from h2go_pi.store import summary

        header = summary.header(entry)
        directory = header.cwd or ""
        usual = paths.home(self.environment) / "sessions" / paths.slug(directory)
        is_found = header.id == entry.id and Path(entry.path).parent == Path(self._chosen_folder(directory) or usual)
        return ["pi", "--session", entry.id if is_found else entry.path]

    def mode_arguments(self, mode: Mode) -> list[str]:
        from h2go_pi.tools import READING

        return ["--tools", ",".join(READING)] if mode else []

    def _chosen_folder(self, directory: str) -> str:
        return paths.chosen_folder(self.environment, self.home, directory)

    def _files(self, under: str | None) -> Iterator[os.DirEntry[str]]:
        # By the last name alone, since a session may have been recorded through a link that has another parent.
        name = paths.slug(os.path.basename(under or "")).strip("-").lower()
        usual = [folder.path for folder in files.entries(self.root) if name in folder.name.lower()]
        chosen = set()
        with suppress(OSError):  # The current folder may be gone.
            chosen.add(self._chosen_folder(under or "."))
        for folder in usual:
            for file in files.entries(folder):
                if file.name == POINTER:
                    with suppress(OSError):
                        chosen.add(os.fsdecode(Path(file.path).read_bytes()).replace("\0", ""))
                yield file
        for folder in chosen - {"", *usual}:
            yield from files.entries(folder)
