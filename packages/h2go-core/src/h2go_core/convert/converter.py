"""The way of a session: read, lineage, prepare, install, and a report of what happened."""

import os
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

from msgspec.structs import replace

from h2go_core.catalog import Catalog
from h2go_core.catalog.source import Source
from h2go_core.convert.conversion import NO_FOLDER, Conversion, Moved
from h2go_core.convert.handoff import RuleFinder, Terms
from h2go_core.convert.installer import Installer
from h2go_core.convert.lineage.family import Family
from h2go_core.convert.lineage.ledger import Ledger
from h2go_core.convert.lineage.member import Member
from h2go_core.convert.lineage.plan import Action, Match, Plan, plan
from h2go_core.convert.lineage.record import History, Told
from h2go_core.convert.lineage.stores import Inventory, Stores, batch
from h2go_core.errors import (
    EmptySessionError,
    FormatError,
    H2goError,
    NotFoundError,
    RefusedError,
)
from h2go_core.files.folders import is_same, on_disk
from h2go_core.harness import Harness
from h2go_core.model import Mode, Session, Turn
from h2go_core.notices import Notices
from h2go_core.prepare.briefing import Handoff
from h2go_core.prepare.exposure import first_credential
from h2go_core.prepare.fit import fits
from h2go_core.store import Base, Entry, Summary, readings
from h2go_core.text import secrets
from h2go_core.text.quoting import quote

_EXPOSED = "The next provider will be sent something shaped like a credential{}; --redact masks it"
_GONE = (
    "The original, {}, is gone, so the way back cannot be exact: its turns are converted. "
    "If you have an archive of it, `h2go import` that first"
)
_UNSIGNED = "A turn is rewritten, not copied from its own records, so its signed thinking is left out or becomes text"


class Converter:
    """Converts sessions to one harness. All that it installs is one batch for `undo`."""

    needs_folder = True
    """Whether it refuses a session whose project folder does not exist."""

    def __init__(
        self,
        catalog: Catalog,
        target: str,
        directory: str | None = None,
        budget: int | None = None,
        dry_run: bool = False,
        strict: bool = False,
        find_rules: RuleFinder | None = None,
        redact: bool = False,
    ) -> None:
        """`directory` rehomes the copies. With `strict`, any loss is an error and nothing is written.

        Without a `budget`, it is what the target's configured model has room for. `h2go_core.hub.new_converter` also
        gives it `find_rules`. `redact` masks credentials; native records cannot be masked, so it makes no forks.
        """
        self.catalog, self.target = catalog, catalog.harness(target)
        self.target.check_writable()
        self.directory, self.budget, self.dry_run, self.strict = directory, budget, dry_run, strict
        self.redact = redact
        self._find_rules, self._installer = find_rules, Installer(catalog, self.target)
        self._entries: Inventory | None = None
        """The target's sessions, while a batch runs."""
        self._prepared: Session | None = None
        """The last copy. Freeing a long one takes time, which a command that ends with it can save."""
        self._budgets: dict[str, int] = {}
        self._rules: dict[tuple[str, ...], tuple[str, Notices]] = {}

    def convert(self, source: Source, *, is_handoff: bool = False, is_working: bool = False) -> Conversion:
        """Reuse the target's session of this conversation, or install a new one.

        `is_handoff` says that the user moves there now, which is then remembered even if nothing else is written.
        `is_working` says that the source's agent is still in its turn.
        """
        self.target.store.check_reachable()
        conversion = None
        while conversion is None:
            with readings.keeping(self.target.name):
                conversion = self._attempt(source, is_handoff, is_working)
        if is_handoff and not self.dry_run and (entry := self.target.store.get(conversion.id)):
            self.target.store.warm_up(entry)
        return conversion

    def start_batch(self, beside: "Converter | None" = None) -> None:
        """Many sessions follow, and are one batch for `undo` with those of `beside`."""
        self._entries = Stores(self.catalog).inventory(self.target)
        if beside:
            self._installer.join(beside._installer)

    def convert_all(self, summaries: list[Summary]) -> Iterator[tuple[Summary, Conversion | H2goError]]:
        """Each session with its copy, or with why it has none. Several projects are not merged into one folder."""
        self.target.store.check_reachable()
        if self.directory:
            from h2go_core.convert.projects import check_one_project

            check_one_project(summaries, self.directory, self.catalog.environment)
        return self._convert_each(summaries)

    def _convert_each(self, summaries: list[Summary]) -> Iterator[tuple[Summary, Conversion | H2goError]]:
        self.start_batch()
        # Oldest first, so that the target's picker keeps their order; but of one conversation, only the newest.
        known = Ledger(self.catalog.environment).families()
        families: dict[str, list[Summary]] = {}
        for summary in sorted(summaries, key=lambda summary: summary.updated, reverse=True):
            families.setdefault(known.get((summary.harness, summary.id), summary.id), []).append(summary)
        names = {self.target.name, *(summary.harness for summary in summaries)}
        with batch(self.catalog, names, 0 if self.dry_run else len(summaries)):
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
        session = self._prepare(source, source.work, 0, directory, self._handoff(source, [source.harness]), notices)
        self._check_strict(notices)
        if not self.dry_run:
            self.target.encode(session, path, notices)
        report = self._report(source, "written", session.directory, None, notices, Moved.of(session), "")
        return replace(report, path=str(path))

    def _attempt(self, source: Source, is_handoff: bool, is_working: bool) -> Conversion | None:
        """None if another run changed this conversation's copies in the meantime."""
        notices, stores, self._prepared = Notices(), Stores(self.catalog), None
        directory = self._folder(source, notices)
        family = Family(self.catalog, source, stores)
        member = family.member
        rules, about_rules = self._rules_for([*member.authors, source.harness], directory)
        terms = Terms(rules, source.session.status.mode)
        chosen = self._plan(family, stores, directory, terms)
        if chosen.remark:
            notices.add("lineage", chosen.remark)
        if chosen.match:
            self._recall_losses(source, chosen.match, notices)
        if signed := self._signed_elsewhere(member, chosen):
            notices.add("unsupported", _UNSIGNED, signed)
        other = chosen.match.other if chosen.match else None
        if chosen.is_reuse and other and (summary := other.source.summary):
            if other.history.sends_credential and other.is_untouched_copy:
                notices.add("credentials", _EXPOSED.format(""))
            self._check_strict(notices)
            if not self.dry_run:
                self._installer.reuse(summary.entry, family, notices, is_handoff)
            mode = other.source.session.status.mode if chosen.action == "ahead" else terms.mode
            return self._report(source, chosen.action, directory, summary.entry, notices, Moved(), mode)

        if not self.redact and (gone := family.lost_original(self.target.name, chosen, stores)):
            notices.add("lineage", _GONE.format(gone))
        kept = chosen.kept
        has_rules = bool(other and terms.is_among(other, len(kept)))
        handoff = self._handoff(source, member.authors[len(member.turns) - len(chosen.turns) :])
        is_working &= not (part := source.session.part) or part.last == part.of
        handoff = replace(
            handoff,
            is_working=is_working,
            rules=rules,
            has_rules=has_rules,
            numbers=chosen.numbers or handoff.numbers,
            was_restricted=bool(kept and other and other.history.told and other.history.told.mode),
        )
        notices.extend(about_rules if chosen.turns else ())
        turns = [*kept, *(turn for turn, _ in chosen.turns)]
        session = self._prepare(source, turns, len(kept), directory, handoff, notices)
        self._check_strict(notices)
        entry = None
        if not self.dry_run:
            earlier = other.history.told if other and has_rules and not terms.is_in(session) else None
            told = Told(terms.mode, terms.hash, earlier.turn if earlier else len(turns) - 1)
            facts = History(
                is_lossy=any(notice.is_loss for notice in notices),
                told=told if chosen.turns or has_rules else None,  # Notes follow only a converted turn.
                is_redacted=self.redact,
                sends_credential=any(notice.kind == "credentials" for notice in notices),
            )
            record = family.copy(self.target.name, self.target.store.new_id(), chosen, session, facts)
            moved_at = time.time() if self._entries is None else 0
            record = replace(record, budget=self._budget(directory), handed_off=moved_at)
            with other.source.native() if other else nullcontext() as original:
                base = Base(original, len(kept)) if original else None
                if not (entry := self._installer.install(record, session, base, family, notices)):
                    return None
        return self._report(source, chosen.action, directory, entry, notices, Moved.of(session, len(kept)), terms.mode)

    def _installed(self, names: list[str]) -> list[Harness]:
        """Each once, where it was named last."""
        latest_first = dict.fromkeys(name for name in reversed(names) if name in self.catalog.names)
        return self.catalog.harnesses(latest_first)[::-1]

    def _handoff(self, source: Source, authors: list[str]) -> Handoff:
        harnesses = self._installed(authors) or self._installed([source.harness])
        old = source.session.directory
        part = source.session.part if source.whole else None
        numbers = tuple(range(part.first, part.last + 1)) if part else ()
        return Handoff(
            tuple(harness.title for harness in harnesses),
            on_disk(old) if os.path.isabs(old) else old,
            numbers=numbers,
            reference=quote(source.file) if source.file else None,
            keeps_prompts=any(harness.compaction_keeps_prompts for harness in harnesses),
        )

    def _rules_for(self, authors: list[str], directory: str) -> tuple[str, Notices]:
        """Those of every harness that has worked on the conversation, since it may come by way of one without any."""
        harnesses = self._installed(authors)
        if (key := (directory, *sorted(harness.name for harness in harnesses))) not in self._rules:
            notices, room = Notices(), self._budget(directory) * 2 // 3  # Characters: a quarter of the budget.
            by_name = sorted(harnesses, key=lambda harness: harness.name)
            found = self._find_rules(by_name, self.target, directory, room, notices) if self._find_rules else ""
            self._rules[key] = secrets.mask(found) if self.redact else found, notices
        return self._rules[key]

    def _folder(self, source: Source, notices: Notices) -> str:
        directory = self.directory or source.directory
        if not directory:
            directory = os.getcwd()
            if source.session.turns:
                notices.add("store", f"The chat had no folder, so the copy belongs to {directory}; --dir sets another")
        if self.directory or os.path.isabs(directory):
            if os.path.isdir(found := on_disk(directory)):
                return found
            if not (self.needs_folder or self.directory):
                notices.add("store", NO_FOLDER.format(found))
                return found
        other_way = "create it" if source.archive else "take all its sessions there with `h2go move`"
        raise NotFoundError(
            f"The project folder {directory} does not exist here. Name its new place with --dir, or {other_way}."
        )

    def _plan(self, family: Family, stores: Stores, directory: str, terms: Terms) -> Plan:
        member, matches = family.member, []
        # Any other relative may lack some of an archive's native records, however many turns it has.
        is_import = member is family.whole and self._starts_in_own_archive(family) and not self.redact
        for other in family.members(self.target, stores, self._entries, family.is_twin if is_import else bool):
            is_home = self._is_in(other.source, directory) and family.may_stand_for_source(other)
            is_itself = other is family.whole
            is_exempt = (is_itself and not is_home) or (is_import and not self.budget)
            has_budget = is_exempt or self._has_budget(other, directory)
            if has_budget and self._is_masked_alike(other, member):
                matches.append(Match(member, other, not is_itself and terms.outdates(other), not is_home))
        chosen = plan(member, [match for match in matches if match.holds_source or not self.redact])
        if not (chosen.is_reuse or self.redact) and self._starts_in_own_archive(family):
            chosen = replace(chosen, match=Match(member, family.whole), native_turns=len(member.turns), turns=[])
        if self.budget and not (chosen.is_reuse or chosen.turns or fits(chosen.kept, self.budget)):
            # A digest needs a converted turn to stand in, and the user asked for this budget.
            return plan(member, [match for match in matches if not match.is_only_base])
        return chosen

    def _starts_in_own_archive(self, family: Family) -> bool:
        """Whether the source's turns are the leading ones of an archive that holds the target's own records."""
        archive, member = family.whole.source.archive, family.member
        is_leading = member is family.whole or bool((part := member.source.session.part) and part.first == 1)
        return bool(archive and archive.is_native_to(self.target) and member.turns and is_leading)

    def _is_masked_alike(self, other: Member, source: Member) -> bool:
        """A redacted copy is no answer to a plain conversion, unless work has gone on in it; nor the other way."""
        if not self.redact:
            return source.history.is_redacted or not (other.history.is_redacted and other.is_untouched_copy)
        from h2go_core.prepare.redaction import is_masked

        return other.history.is_redacted and is_masked(other.source.session)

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
        return is_same(session.directory, directory) if session.directory else not self.directory

    def _prepare(
        self, source: Source, turns: list[Turn], native: int, directory: str, handoff: Handoff, notices: Notices
    ) -> Session:
        if not turns and (cause := self._why_empty(source)):
            raise FormatError(f"Session {source.reference} holds nothing that can be read. {cause}")
        notices.extend(source.notices)
        if source.work is not source.session.turns:
            notices.add("repaired", "The h2go command at the end of the session is left out")
        session = replace(source.session, turns=turns, directory=directory)
        if session.harness == self.target.name and (signed := sum(turn.is_signed for turn in turns[native:])):
            notices.add("unsupported", _UNSIGNED, signed)
        if self.redact:
            from h2go_core.prepare.redaction import redact

            session = redact(session, notices)
        prepared = self._prepared = self.target.prepare(session, notices, self._budget(directory), native, handoff)
        if not self.redact and (found := first_credential(prepared.turns[native:])):
            notices.add("credentials", _EXPOSED.format(f" ({found})"))
        return prepared

    def _why_empty(self, source: Source) -> str:
        from h2go_core.catalog.health import why_unreadable

        if source.summary:
            return why_unreadable(self.catalog.harness(source.harness), source.summary.entry)
        return next((f"{notice}." for notice in source.notices if notice.is_loss), "")

    def _recall_losses(self, source: Source, match: Match, notices: Notices) -> None:
        """What an earlier copy lacks is missing from the result too, whether that is the copy itself or a fork."""
        if match.is_poorer:
            notices.add("unsupported", "An image, document or subagent that was lost on an earlier move is left out")
        if match.other.record.key != match.source.record.key and match.action in ("reused", "ahead"):
            notices.extend(notice for notice in source.notices if notice.is_loss)
        if match.other.history.is_lossy:
            pairs = zip(source.session.turns, match.shared, strict=False)
            if turns := [turn for turn, theirs in pairs if theirs.origin == "converted"]:
                found = Notices()
                with suppress(EmptySessionError):
                    self.target.prepare(replace(source.session, turns=turns), found, match.other.record.budget)
                notices.extend(notice for notice in found if notice.is_loss)

    def _signed_elsewhere(self, source: Member, chosen: Plan) -> int:
        """How many turns that the target once signed come back converted, by way of another harness."""
        if source.record.harness == self.target.name:
            return 0
        if chosen.is_reuse and chosen.match:
            turns = [] if chosen.match.other.history.repairs else chosen.match.shared
        else:
            converted = {identity for _, identity in chosen.turns}
            turns = [turn for turn in source.turns if turn.identity in converted]
        return sum(turn.was_signed and turn.author == self.target.name for turn in turns)

    def _check_strict(self, notices: Notices) -> None:
        if self.strict and (losses := [str(notice) for notice in notices if notice.is_loss]):
            raise RefusedError(
                "\n  ".join(["With --strict nothing was written, because the copy would lose:", *losses])
            )

    def _report(
        self,
        source: Source,
        action: Action,
        directory: str,
        entry: Entry | None,
        notices: Notices,
        moved: Moved,
        mode: Mode,
    ) -> Conversion:
        report = Conversion.of(self.target, source, action, directory, entry, notices, moved, mode)
        if not self.redact:
            return report
        from h2go_core.prepare.redaction import mask_title

        return replace(report, title=mask_title(report.title))
