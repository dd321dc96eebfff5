"""The way of a session: read, lineage, prepare, install, and a report of what happened."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.catalog import Catalog
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.family import Family
from h2go_core.convert.lineage.ledger import Ledger
from h2go_core.convert.lineage.member import Member
from h2go_core.convert.lineage.plan import Action, Match, Plan, plan
from h2go_core.convert.lineage.record import Record
from h2go_core.convert.lineage.stores import Stores
from h2go_core.errors import (
    DiskFullError,
    EmptySessionError,
    FormatError,
    H2goError,
    NotFoundError,
    RefusedError,
    StoreError,
)
from h2go_core.model import Media, Reasoning, Reply, Session, ToolCall, Turn
from h2go_core.notices import Notice, Notices
from h2go_core.store import Base, Entry, Summary

_UNTRACKED = "This copy is not in the ledger, so undo and the exact way back will not know it."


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
        catalog: Catalog,
        target: str,
        directory: str | None = None,
        budget: int | None = None,
        dry_run: bool = False,
        strict: bool = False,
    ) -> None:
        """`directory` rehomes the copies. With `strict`, any loss is an error and nothing is written.

        Without a `budget`, it is what the target's configured model has room for.
        """
        self.catalog, self.target = catalog, catalog.harness(target)
        self.target.check_writable()
        self.directory, self.budget, self.dry_run, self.strict = directory, budget, dry_run, strict
        self._ledger = Ledger(catalog.environment)
        self._batch: int | None = None
        self._entries: dict[str, Entry] = {}
        self._budgets: dict[str, int] = {}
        self._has_installed = False

    def convert(self, source: Source) -> Conversion:
        """Reuse the target's session of this conversation, or install a new one."""
        while (conversion := self._attempt(source)) is None:
            pass
        return conversion

    def convert_all(self, summaries: list[Summary]) -> Iterator[tuple[Summary, Conversion | H2goError]]:
        """Each session with its copy, or with why it has none."""
        self._entries = {entry.id: entry for entry in self.target.store.scan()}
        # Oldest first, so that the target's picker keeps their order; but of one conversation, only the newest.
        known = self._ledger.families()
        families: dict[str, list[Summary]] = {}
        for summary in sorted(summaries, key=lambda summary: summary.updated, reverse=True):
            families.setdefault(known.get((summary.harness, summary.id), summary.id), []).append(summary)
        for summary in (summary for family in reversed(families.values()) for summary in family):
            try:
                yield summary, self.convert(Source(self.catalog, summary))
            except H2goError as error:
                yield summary, error

    def write(self, source: Source, path: Path) -> Conversion:
        """Write a native file. Neither a store nor the ledger is touched."""
        from h2go_core.convert.output import check_replaceable

        path, notices = path.resolve(), Notices()
        if path.exists() and not path.is_file():
            raise RefusedError(f"{path} is not a regular file. Give --output a file name.")
        check_replaceable(self.catalog, path, source.file)
        directory = self.directory or source.directory or os.getcwd()
        session = self._prepare(source, source.session.turns, 0, directory, notices)
        self._check_strict(notices)
        if not self.dry_run:
            self.target.encode(session, path, notices)
        report = self._report(source, "written", session.directory, None, notices, Moved.of(session))
        return replace(report, path=str(path))

    def _attempt(self, source: Source) -> Conversion | None:
        """None if another run changed this conversation's copies in the meantime."""
        notices, stores = Notices(), Stores(self.catalog)
        directory = self._folder(source, notices)
        family = Family(self.catalog, source, stores)
        chosen = plan(family.member, self._relatives(family, stores, directory))
        if chosen.remark:
            notices.add("lineage", chosen.remark)
        if chosen.match:
            self._recall_losses(source, chosen.match, notices)
        if chosen.is_reuse and chosen.match and (summary := chosen.match.other.source.summary):
            self._check_strict(notices)
            if not self.dry_run:
                self._reuse(summary.entry, family, notices)
            return self._report(source, chosen.action, directory, summary.entry, notices, Moved())
        kept = chosen.match.other.source.session.turns[: chosen.native_turns] if chosen.match else []
        session = self._prepare(source, [*kept, *(turn for turn, _ in chosen.turns)], len(kept), directory, notices)
        self._check_strict(notices)
        entry = None
        if not self.dry_run and not (entry := self._install(session, family, chosen, notices)):
            return None
        return self._report(source, chosen.action, directory, entry, notices, Moved.of(session, len(kept)))

    def _folder(self, source: Source, notices: Notices) -> str:
        directory = self.directory or source.directory
        if not directory:
            directory = os.getcwd()
            if source.session.turns:
                notices.add("store", f"The chat had no folder, so the copy belongs to {directory}; --dir sets another")
        if not (os.path.isdir(directory) and (self.directory or os.path.isabs(directory))):
            raise NotFoundError(f"The project folder {directory} does not exist here. Name its new place with --dir.")
        return os.path.realpath(directory)

    def _relatives(self, family: Family, stores: Stores, directory: str) -> list[Member]:
        found = []
        for record in family.in_harness(self.target.name):
            if family.member.source.summary and record.key == family.member.record.key:
                member: Member | None = family.member
            else:
                entry = self._entries.get(record.id) or self.target.store.get(record.id)
                member = stores.member(record, entry, self.target) if entry else None
            if member and self._is_in(member.source, directory) and self._has_budget(member, directory):
                found.append(member)
        return [member for member in found if member.turns]

    def _has_budget(self, member: Member, directory: str) -> bool:
        """A change of the target's model alone is no reason to pass over a copy in which work has gone on."""
        if member.record.budget in (None, self._budget(directory)):
            return True
        return self.budget is None and any(turn.origin == "own" for turn in member.turns)

    def _budget(self, directory: str) -> int:
        if directory not in self._budgets:
            self._budgets[directory] = self.budget or self.target.budget(directory)
        return self._budgets[directory]

    def _is_in(self, session: Source, directory: str) -> bool:
        """A chat without a folder is at home anywhere, unless the point is to give it one."""
        return os.path.realpath(session.directory) == directory if session.directory else not self.directory

    def _prepare(self, source: Source, turns: list[Turn], native: int, directory: str, notices: Notices) -> Session:
        if not turns and (cause := self._why_empty(source)):
            raise FormatError(f"Session {source.reference} holds nothing that can be read. {cause}")
        notices.extend(source.notices)
        return self.target.prepare(
            replace(source.session, turns=turns, directory=directory), notices, self._budget(directory), native
        )

    def _why_empty(self, source: Source) -> str:
        from h2go_core.catalog.health import why_unreadable

        if source.summary:
            return why_unreadable(self.catalog.harness(source.harness), source.summary.entry)
        return next((f"{notice}." for notice in source.notices if notice.is_loss), "")

    def _recall_losses(self, source: Source, match: Match, notices: Notices) -> None:
        """What an earlier copy lacks is missing from the result too, whether that is the copy itself or a fork."""
        if match.is_poorer:
            notices.add("unsupported", "An image, document or subagent that was lost on an earlier move is left out")
        if match.is_converted and match.action in ("reused", "ahead"):
            notices.extend(notice for notice in source.notices if notice.is_loss)
        if match.other.history.is_lossy:
            pairs = zip(source.session.turns, match.shared, strict=False)
            if turns := [turn for turn, theirs in pairs if theirs.origin == "converted"]:
                found = Notices()
                with suppress(EmptySessionError):
                    self.target.prepare(replace(source.session, turns=turns), found, match.other.record.budget)
                notices.extend(notice for notice in found if notice.is_loss)

    def _check_strict(self, notices: Notices) -> None:
        if self.strict and (losses := [str(notice) for notice in notices if notice.is_loss]):
            raise RefusedError(
                "\n  ".join(["With --strict nothing was written, because the copy would lose:", *losses])
            )

    def _reuse(self, entry: Entry, family: Family, notices: Notices) -> None:
        if family.is_outdated or any(record.is_pending for record in family.records):
            with suppress(StoreError), self._ledger.lock(), self._ledger.writing() as book:
                if family.is_current(book):
                    family.save(book)
                Stores(self.catalog).settle(book)
        self.target.store.register(entry, notices)

    def _install(self, session: Session, family: Family, chosen: Plan, notices: Notices) -> Entry | None:
        """The copy is recorded first, so no kill leaves one that the ledger lacks. The lock makes runs take turns."""
        ledger, store = self._ledger, self.target.store
        id, base = store.new_id(), chosen.match and chosen.match.other.source.summary
        record = None
        with ExitStack() as lock:
            try:
                lock.enter_context(ledger.lock())
                if not (record := self._announce(id, session, family, chosen, notices)):
                    return None
            except DiskFullError as error:
                raise self._failure(error) from error
            except StoreError as error:  # A ledger that is out of order costs only the tracking.
                notices.add("lineage", f"{_UNTRACKED} {error}")
            try:
                entry = store.install_as(id, session, notices, Base(base.entry, chosen.native_turns) if base else None)
            except BaseException as error:
                with suppress(StoreError), ledger.writing() as book:
                    Stores(self.catalog).settle(book)
                raise self._failure(error) from error.__cause__
            self._has_installed = True
            if record:
                with suppress(StoreError), ledger.writing() as book:  # If this fails, the next run settles it.
                    book.confirm(record, entry.id, entry.stamp)
        return entry

    def _announce(self, id: str, session: Session, family: Family, chosen: Plan, notices: Notices) -> Record | None:
        budget, is_lossy = self._budget(session.directory), any(notice.is_loss for notice in notices)
        record = family.copy(self.target.name, id, chosen, session, is_lossy)
        with self._ledger.writing() as book:
            Stores(self.catalog).settle(book)
            if not family.is_current(book):
                return None
            batch = self._batch or book.new_batch()
            family.save(book)
            book.put(replace(record, location=str(self.target.location or ""), budget=budget, batch=batch))
        self._batch = batch
        return record

    def _failure(self, error: BaseException) -> BaseException:
        if not isinstance(error, StoreError):
            return error
        return type(error)(f"{error} {'No copy was made' if self._has_installed else 'Nothing was changed'}.")

    def _report(
        self, source: Source, action: Action, directory: str, entry: Entry | None, notices: Notices, moved: Moved
    ) -> Conversion:
        id, path, resume = (entry.id, entry.path, self.target.store.resume_command(entry)) if entry else ("", "", [])
        return Conversion(
            self.target.name, id, directory, action, resume, list(notices), source.title, source.reference, path, moved
        )
