"""Giving every session of a folder, in every harness, an exact copy at the folder's new place."""

import os
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from h2go_core import files
from h2go_core.catalog import Catalog
from h2go_core.catalog.source import Source
from h2go_core.convert.conversion import NO_FOLDER, Conversion, Moved
from h2go_core.convert.installer import Installer
from h2go_core.convert.lineage.family import Family
from h2go_core.convert.lineage.ledger import Ledger
from h2go_core.convert.lineage.member import Member
from h2go_core.convert.lineage.plan import Match, Plan, plan
from h2go_core.convert.lineage.record import CopiedFile, History
from h2go_core.convert.lineage.stores import Inventory, Stores
from h2go_core.errors import EmptySessionError, H2goError, NotFoundError, RefusedError, blame
from h2go_core.files.folders import below, on_disk
from h2go_core.harness import Harness
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Base, Summary, readings


class MovedFile(Struct):
    """A file that a harness keeps for the project."""

    harness: str
    source: str
    path: str
    action: Literal["created", "reused", "kept", "failed"]
    """With "kept", the new place has another file of that name, which stays as it is."""
    error: str = ""


class Move(Struct):
    sessions: list[tuple[Summary, Conversion | H2goError]]
    """Each with its copy, or with why it has none."""
    files: list[MovedFile]
    problems: list[str]
    """Stores that could not be read."""


class Mover:
    """All that it writes is one batch for `undo`."""

    def __init__(
        self, catalog: Catalog, old: str, new: str, harnesses: Iterable[str] | None = None, dry_run: bool = False
    ) -> None:
        if not old:
            raise NotFoundError("The name of the old folder is empty.")
        if not os.path.isdir(new):
            raise NotFoundError(f"There is no folder {new}. Move the project itself first; h2go moves its sessions.")
        self.catalog, self.new, self.dry_run = catalog, on_disk(new), dry_run
        self._olds = _spellings(old, self.new)
        if not self._olds:
            raise RefusedError(f"{old} is the new place too. Give the folder's old name first: h2go move OLD [NEW]")
        self.old = self._olds[0]
        names = None if harnesses is None else list(dict.fromkeys(harnesses))
        self._harnesses = [each for each in catalog.harnesses(names) if each.is_writable]
        listing = catalog.sessions(names, self._olds, by_write=True)
        there = [summary for summary in listing.sessions if self._place(summary.directory)]
        self.sessions = [summary for summary in reversed(there) if catalog.harness(summary.harness).is_writable]
        """Oldest first, since a harness lists by the last write."""
        self.read_only = [summary for summary in there if not catalog.harness(summary.harness).is_writable]
        """Those of harnesses that h2go cannot write."""
        self.read_only += self._placeless(names)
        self.problems = listing.problems
        self._stores, self._ledger = Stores(catalog), Ledger(catalog.environment)
        self._batch: list[int] = []

    def run(self) -> Move:
        return Move(list(self.copy_sessions()), self.copy_files(), self.problems)

    def copy_sessions(self) -> Iterator[tuple[Summary, Conversion | H2goError]]:
        for harness in self._harnesses:
            if own := [summary for summary in self.sessions if summary.harness == harness.name]:
                with harness.store.batch(), self._ledger.batch(0 if self.dry_run else len(own)):
                    yield from self._copy_each(harness, own)

    def copy_files(self) -> list[MovedFile]:
        """Copy what the harnesses keep for the project, such as memory. No file is replaced."""
        folders = sorted({*self._olds, *(summary.directory for summary in self.sessions)})
        found: dict[CopiedFile, str] = {}
        for harness in self._harnesses:
            try:
                with blame(harness.name):
                    pairs = [pair for old in folders for pair in harness.project_files(old, self._place(old))]
                found |= {file: harness.name for pair in pairs for file in _files(*pair) if file.path != file.source}
            except (H2goError, OSError) as error:
                self.problems.append(f"{harness.title}: {error}")
        return [self._copy_file(name, file) for file, name in found.items()]

    def _placeless(self, names: list[str] | None) -> Iterator[Summary]:
        """The old folder's read-only sessions that name no folder, now that it is gone."""
        for harness in (each for each in self.catalog.harnesses(names) if not each.is_writable):
            for summary in (each for each in self.catalog.sessions([harness.name]).sessions if not each.directory):
                if any(harness.store.is_filed_under(summary.entry, old) for old in self._olds):
                    yield summary

    def _copy_each(
        self, harness: Harness, summaries: list[Summary]
    ) -> Iterator[tuple[Summary, Conversion | H2goError]]:
        entries = self._stores.inventory(harness)
        installer, copies = Installer(self.catalog, harness, self._batch), set()
        # Where the old folder lies inside the new one, so may the copies of an earlier run.
        for summary in (summary for summary in summaries if summary.id not in copies):
            try:
                with blame(harness.name), readings.keeping(harness.name):
                    while (copy := self._copy(harness, summary, installer, entries)) is None:
                        pass
            except H2goError as error:
                yield summary, error
            else:
                copies.add(copy.id)
                yield summary, copy

    def _place(self, folder: str) -> str:
        """Empty for a folder that stays where it is, because it belongs to the new place already."""
        is_new_inside = any(below(self.new, old) for old in self._olds)
        if not (is_new_inside and below(folder, self.new) is not None):
            for spelling, old in product([folder, on_disk(folder)], self._olds):
                if (names := below(spelling, old)) is not None:
                    return on_disk(os.path.join(self.new, *names))
        return ""

    def _copy(self, harness: Harness, summary: Summary, installer: Installer, entries: Inventory) -> Conversion | None:
        """None if another run changed this conversation's copies in the meantime."""
        source, directory = Source(self.catalog, summary), self._place(summary.directory)
        family = Family(self.catalog, source, self._stores)
        member, store = family.member, harness.store
        if not member.turns:
            raise EmptySessionError("It holds no messages.")
        # Only the session's own exact copies can stand for it, so that each session of a conversation gets one.
        twins = family.members(harness, self._stores, entries, family.is_twin)
        matches = [Match(member, twin) for twin in twins if below(twin.source.directory, directory) == ()]
        itself = [Match(member, member, is_only_base=True)] if store.can_resume(summary.entry) else []
        chosen, notices = plan(member, itself + matches), Notices()
        if chosen.remark:
            notices.add("lineage", chosen.remark)
        entry, moved = None, Moved()
        if chosen.is_reuse and chosen.match and (twin := chosen.match.other.source.summary):
            entry = twin.entry
            if not self.dry_run:
                installer.reuse(entry, family, notices, is_handoff=False)
        else:
            session = self._prepare(harness, source, chosen, directory, notices)
            moved = Moved.of(session, chosen.native_turns)
            if not self.dry_run:
                record = family.copy(harness.name, store.new_id(), chosen, session, _facts(member, chosen))
                record = replace(record, budget=member.record.budget, handed_off=member.record.handed_off)
                original = chosen.match.other.source.summary if chosen.match else None
                base = Base(original.entry, chosen.native_turns, is_move=True) if original else None
                if not (entry := installer.install(record, session, base, family, notices)):
                    return None
        mode = source.session.status.mode
        return Conversion.of(harness, source, chosen.action, directory, entry, notices, moved, mode)

    def _prepare(self, harness: Harness, source: Source, chosen: Plan, directory: str, notices: Notices) -> Session:
        notices.extend(source.notices)
        if not os.path.isdir(directory):
            notices.add("store", NO_FOLDER.format(directory))
        if chosen.turns:
            notices.add("store", f"{harness.title} no longer opens this layout, so the copy is converted, not exact")
        session = replace(source.session, turns=chosen.kept + [turn for turn, _ in chosen.turns], directory=directory)
        # No budget applies to native turns, so the settings need not be read for one.
        return harness.prepare(session, notices, None if chosen.turns else 0, chosen.native_turns)

    def _copy_file(self, harness: str, file: CopiedFile) -> MovedFile:
        if os.path.lexists(file.path):
            return MovedFile(harness, file.source, file.path, "reused" if file.is_redundant else "kept")
        try:
            content = Path(file.source).read_bytes()
            if not self.dry_run:
                with self._ledger.writing() as book:  # First, so that a kill leaves no file that undo does not know.
                    batch = self._batch[0] if self._batch else book.new_batch()
                    book.put_file(file, batch)
                self._batch[:] = [batch]
                with files.publish(Path(file.path)) as copy:
                    copy.write(content)
        except (H2goError, OSError) as error:
            return MovedFile(harness, file.source, file.path, "failed", str(error))
        return MovedFile(harness, file.source, file.path, "created")


def _facts(original: Member, chosen: Plan) -> History:
    told, sends_credential = None if chosen.turns else original.history.told, original.history.sends_credential
    first_id, repairs = original.record.first_id, original.history.repairs
    return History(told=told, sends_credential=sends_credential, moved_from=first_id, repairs=repairs)


def _spellings(old: str, new: str) -> list[str]:
    """The paths under which harnesses may have recorded the old folder. It may be a link to the new one by now."""
    parent, name = os.path.split(os.path.abspath(old))
    found = dict.fromkeys([on_disk(old), os.path.join(os.path.realpath(parent), name), os.path.abspath(old)])
    return [path for path in found if below(path, new) != ()]


def _files(source: Path, target: Path) -> Iterator[CopiedFile]:
    for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
        if path.is_file():
            yield CopiedFile(str(target / path.relative_to(source)), str(path))
