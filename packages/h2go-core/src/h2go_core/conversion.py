"""The way of a session: read, lineage, prepare, install, and a report of what happened."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from h2go_core import files
from h2go_core.errors import H2goError, NotFoundError, RefusedError, StoreError
from h2go_core.harness import BUDGET
from h2go_core.lineage.fingerprint import fingerprints
from h2go_core.lineage.ledger import Book, Record
from h2go_core.lineage.member import Member
from h2go_core.lineage.plan import Action, Plan, plan
from h2go_core.model import Media, Reasoning, Reply, Session, ToolCall
from h2go_core.notices import Notice, Notices
from h2go_core.source import Source
from h2go_core.store import Base, Entry, Summary

if TYPE_CHECKING:
    from h2go_core.hub import Hub


class Moved(Struct):
    """What a new copy holds."""

    turns: int = 0
    native_turns: int = 0
    """Of those, how many are the target's own records, as it wrote them."""
    tool_calls: int = 0
    reasoning: int = 0
    images: int = 0
    subagents: int = 0

    @classmethod
    def of(cls, session: Session, native_turns: int = 0) -> "Moved":
        moved = cls(len(session.turns), native_turns)
        for turn in session.turns:
            moved.images += [type(part) for part in turn.prompt].count(Media)
            for part in [part for step in turn.steps if type(step) is Reply for part in step.parts]:
                if type(part) is ToolCall:
                    moved.tool_calls += 1
                    moved.images += len(part.result.media) if part.result else 0
                    moved.subagents += part.child is not None
                elif type(part) is Reasoning:
                    moved.reasoning += 1
        return moved


class Conversion(Struct):
    """The copy. After a dry run that would have made one, `id`, `path` and `resume` are empty."""

    harness: str
    id: str
    directory: str
    action: Action
    resume: list[str]
    notices: list[Notice]
    title: str
    source: str
    path: str
    moved: Moved


class Converter:
    """Converts sessions to one harness. All that it installs is one batch for `undo`."""

    def __init__(
        self,
        hub: "Hub",
        target: str,
        directory: str | None = None,
        budget: int = BUDGET,
        dry_run: bool = False,
        strict: bool = False,
    ) -> None:
        """`directory` rehomes the copies. With `strict`, any loss is an error and nothing is written."""
        self.hub, self.target = hub, hub.harness(target)
        self.directory, self.budget, self.dry_run, self.strict = directory, budget, dry_run, strict
        self._batch: int | None = None
        self._entries: dict[str, Entry] = {}

    def convert(self, source: Source) -> Conversion:
        """Reuse the target's session of this conversation, or install a new one."""
        while (conversion := self._attempt(source)) is None:
            pass
        return conversion

    def convert_all(self, summaries: list[Summary]) -> Iterator[tuple[Summary, Conversion | H2goError]]:
        """Each session with its copy, or with why it has none."""
        self._entries = {entry.id: entry for entry in self.target.store.scan()}
        # Oldest first, so that the target's picker keeps their order; but of one conversation, only the newest.
        known = self.hub.ledger.families()
        families: dict[str, list[Summary]] = {}
        for summary in sorted(summaries, key=lambda summary: summary.updated, reverse=True):
            families.setdefault(known.get((summary.harness, summary.id), summary.id), []).append(summary)
        for summary in (summary for family in reversed(families.values()) for summary in family):
            try:
                yield summary, self.convert(Source(self.hub, summary))
            except H2goError as error:
                yield summary, error

    def write(self, source: Source, path: Path) -> Conversion:
        """Write a native file. Neither a store nor the ledger is touched."""
        path, notices = path.resolve(), Notices()
        stores = [os.path.realpath(place) for harness in self.hub.harnesses() for place in harness.store.locations()]
        if path.exists() and not path.is_file():
            raise RefusedError(f"{path} is not a regular file. Give --output a file name.")
        is_source = source.file and Path(source.file).resolve() == path
        if is_source or (path.exists() and any(files.is_under(str(path), store) for store in stores)):
            raise RefusedError(f"{path} is the source, or in a harness's store. Give --output another name.")
        session = self._prepare(source, Plan("written"), self.directory or source.directory or os.getcwd(), notices)
        if not self.dry_run:
            self.target.encode(session, path, notices)
        report = self._report(source, "written", session.directory, None, notices, Moved.of(session))
        return replace(report, path=str(path))

    def _attempt(self, source: Source) -> Conversion | None:
        """None if another run changed this conversation's copies in the meantime."""
        notices = Notices()
        directory = self._folder(source, notices)
        try:
            family = self.hub.ledger.family(source.harness, source.id)
        except StoreError:
            family = []  # Writing to it will fail too, and say so.
        member = Member.of(source, family, self.hub.harness(source.harness).location if source.summary else None)
        chosen = plan(member, self._relatives(member, family, directory))
        if chosen.remark:
            notices.add("lineage", chosen.remark)
        if chosen.reuse and (summary := chosen.reuse.source.summary):
            if not self.dry_run:
                self.target.store.register(summary.entry, notices)
            return self._report(source, chosen.action, directory, summary.entry, notices, Moved())
        session = self._prepare(source, chosen, directory, notices)
        entry = None
        if not self.dry_run and not (entry := self._install(session, member, family, chosen, notices)):
            return None
        return self._report(source, chosen.action, directory, entry, notices, Moved.of(session, chosen.native_turns))

    def _folder(self, source: Source, notices: Notices) -> str:
        directory = self.directory or source.directory
        if not directory:
            directory = os.getcwd()
            if source.session.turns:
                notices.add("store", f"The chat had no folder, so the copy belongs to {directory}; --dir sets another")
        if not (os.path.isdir(directory) and (self.directory or os.path.isabs(directory))):
            raise NotFoundError(f"The project folder {directory} does not exist here. Name its new place with --dir.")
        return os.path.realpath(directory)

    def _relatives(self, member: Member, family: list[Record], directory: str) -> list[Member]:
        records = [
            r for r in family or [member.record] if r.harness == self.target.name and r.budget in (None, self.budget)
        ]
        found = (Member.find(self.hub, record, self._entry) for record in records)
        return [other for other in found if other and self._is_in(other.source, directory)]

    def _is_in(self, session: Source, directory: str) -> bool:
        """A chat without a folder is at home anywhere, unless the point is to give it one."""
        return os.path.realpath(session.directory) == directory if session.directory else not self.directory

    def _entry(self, id: str) -> Entry | None:
        return self._entries.get(id) or self.target.store.get(id)

    def _prepare(self, source: Source, chosen: Plan, directory: str, notices: Notices) -> Session:
        kept = chosen.native_turns
        turns = [*(chosen.base.source.session.turns[:kept] if chosen.base else ()), *source.session.turns[kept:]]
        notices.extend(source.notices)
        session = self.target.prepare(
            replace(source.session, turns=turns, directory=directory), notices, self.budget, kept
        )
        if self.strict and (losses := [str(notice) for notice in notices if notice.is_loss]):
            raise RefusedError(
                "\n  ".join(["With --strict nothing was written, because the copy would lose:", *losses])
            )
        return session

    def _install(
        self, session: Session, member: Member, family: list[Record], chosen: Plan, notices: Notices
    ) -> Entry | None:
        """Under the ledger's lock, so that two runs make one copy. A ledger that fails costs only the tracking."""
        base = chosen.base and chosen.base.source.summary
        book = None
        with ExitStack() as lock:
            try:
                book = lock.enter_context(self.hub.ledger.writing())
            except StoreError as error:
                notices.add("lineage", _untracked(error))
            if book and book.family(member.record.harness, member.record.id) != family:
                return None
            entry = self.target.store.install(session, notices, Base(base.entry, chosen.native_turns) if base else None)
            try:
                with lock.pop_all():
                    if book:
                        self._record(book, entry, session, member, chosen)
            except StoreError as error:
                notices.add("lineage", _untracked(error))
        return entry

    def _record(self, book: Book, entry: Entry, session: Session, member: Member, chosen: Plan) -> None:
        self._batch = self._batch or book.new_batch()
        identities = b"".join(member.turns)
        book.put(member.remembered())
        book.put(
            Record(
                self.target.name,
                entry.id,
                member.record.family,
                str(self.target.location or ""),
                entry.stamp,
                held=b"".join(fingerprints(session.turns)),
                identities=identities,
                written=identities,
                converted=chosen.base.record.converted if chosen.base else len(session.turns),
                budget=self.budget,
                batch=self._batch,
                source_file=member.source.file,
            )
        )

    def _report(
        self, source: Source, action: Action, directory: str, entry: Entry | None, notices: Notices, moved: Moved
    ) -> Conversion:
        id, path, resume = (entry.id, entry.path, self.target.store.resume_command(entry)) if entry else ("", "", [])
        return Conversion(
            self.target.name, id, directory, action, resume, list(notices), source.title, source.reference, path, moved
        )


def _untracked(error: StoreError) -> str:
    cause = str(error).removesuffix(" Nothing was changed.")
    return f"This copy is not in the ledger, so undo and the exact way back will not know it. {cause}"
