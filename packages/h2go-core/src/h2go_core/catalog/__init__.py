"""Listing, finding and reading sessions across harnesses."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from h2go_core import ids, jsonl
from h2go_core.catalog import registry
from h2go_core.environment import Environment
from h2go_core.errors import FormatError, H2goError, NotFoundError, PluginError, blame
from h2go_core.files import folders
from h2go_core.harness import Harness
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Entry, PartlyReadError, Summary
from h2go_core.text.titles import label

if TYPE_CHECKING:
    from h2go_core.catalog.archive import Archive

ZIP = b"PK\x03\x04"
"""How an archive starts."""
Folders = str | Sequence[str] | None
"""One folder or several, each with all below it. None is everywhere."""


class Listing(Struct):
    sessions: list[Summary]
    problems: list[str]
    """Stores that could not be read. They hide no other store's sessions."""


def read_only_mark(folder: Path, chat: str) -> Path:
    """The file that exists for a chat, named `harness:id`, which h2go started read-only."""
    return folder / "read-only" / chat.replace(":", "-")


class Catalog:
    def __init__(
        self,
        harnesses: Iterable[Harness] | None = None,
        environment: Environment | None = None,
        locations: Mapping[str, Path] | None = None,
    ) -> None:
        """By default every installed harness, with its store where it would look, or else at `locations[name]`."""
        self.environment = environment or Environment()
        self._locations = locations or {}
        self._loaded = {harness.name: harness for harness in harnesses or ()}
        self.names = registry.names() if harnesses is None else list(self._loaded)
        self._folders: dict[tuple[str, str], tuple[Entry, str]] = {}
        """Spares a long-lived catalogue from opening other projects' unchanged sessions again."""

    def harness(self, name: str) -> Harness:
        """By name or alias."""
        if name not in self._loaded and name in self.names:
            with blame(name):
                self._loaded[name] = registry.load(name)(self.environment, self._locations.get(name))
        found = self._loaded.get(name) or next(
            (h for h in self.harnesses() if name.lower() in (h.name, *h.aliases)), None
        )
        if found is None:
            raise NotFoundError(f"There is no harness {name!r}. Choose from: {', '.join(self.names)}.")
        return found

    def harnesses(self, names: Iterable[str] | None = None, problems: list[str] | None = None) -> list[Harness]:
        """A harness whose package is broken is left out, and reported to `problems`."""
        found = []
        for name in self.names if names is None else names:
            try:
                found.append(self.harness(name))
            except (PluginError, OSError) as error:
                if problems is not None:
                    problems.append(str(error))
        return found

    def folder(self, purpose: str) -> Path:
        """Where h2go keeps its own "data", "cache" or "state". It may not exist yet."""
        return self.environment.own_folder(purpose)

    def sessions(
        self,
        harnesses: Iterable[str] | None = None,
        under: Folders = None,
        since: datetime | None = None,
        limit: int | None = None,
        by_write: bool = False,
    ) -> Listing:
        """The sessions of a folder and below, or of all; newest message first, or `by_write` newest write."""
        from heapq import heappush, heappushpop

        problems: list[str] = []
        entries = sorted(self.scan(harnesses, under, "", problems), key=lambda pair: -pair[1].written)
        kept: list[tuple[float, float, int, Summary]] = []
        floor = since.timestamp() if since else float("-inf")
        area = None if under is None else folders.Area(under)
        for number, (harness, entry) in enumerate(entries):
            # No message is newer than its session's last write, so the rest need not be opened.
            if entry.written < floor or (limit and len(kept) == limit and entry.written <= kept[0][0]):
                break
            seen, folder = self._folders.get((harness.name, entry.id), (None, ""))
            if area and seen == entry and folder not in area:
                continue
            if summary := describe(harness, entry, problems):
                self._folders[harness.name, entry.id] = entry, summary.directory
            if summary and (area is None or summary.directory in area):
                time = entry.written if by_write else summary.updated.timestamp()
                if time >= floor:
                    (heappushpop if limit and len(kept) == limit else heappush)(
                        kept, (time, entry.written, -number, summary)
                    )
        return Listing([summary for *_, summary in sorted(kept, reverse=True)], problems)

    def find(self, reference: str, harness: str | None = None) -> Summary:
        """By id, unique prefix or `harness:id`."""
        name, colon, prefix = reference.rpartition(":")
        names = [name] if colon else [harness] if harness else None
        problems: list[str] = []
        matches = list(self.scan(names, None, prefix, problems)) if prefix else []
        matches = [pair for pair in matches if pair[1].id == prefix] or matches
        if len(matches) == 1:
            owner, entry = matches[0]
            return describe(owner, entry) or Summary(owner.name, entry, "", "", entry.time)
        if matches:
            matches.sort(key=lambda pair: -pair[1].written)
            lines = (_candidate(h.name, entry.id, describe(h, entry)) for h, entry in matches[:8])
            raise NotFoundError(f"{reference!r} matches {len(matches)} sessions. Give more of the id:{''.join(lines)}")
        newest = "".join(_candidate(s.harness, s.id, s) for s in self.sessions(names, limit=5).sessions)
        nothing = "" if problems else "No sessions were found at all; "
        hint = f"The newest are:{newest}" if newest else f"{nothing}`h2go doctor` says where it looks."
        raise NotFoundError(" ".join([f"No session matches {reference!r}.", *problems, hint]))

    def load(self, summary: Summary, notices: Notices | None = None) -> Session:
        try:
            session = self.harness(summary.harness).store.load(summary.entry, Notices() if notices is None else notices)
        except OSError as error:
            raise FormatError(f"Cannot read {summary.entry.path}: {error.strerror or error}.") from error
        if self.was_started_read_only(summary):
            session = replace(session, status=replace(session.status, mode="read_only"))
        return session

    def was_started_read_only(self, summary: Summary) -> bool:
        """Such a chat's own records do not say so, since the limit is given as options with each message."""
        return os.path.exists(read_only_mark(self.folder("state") / "live", f"{summary.harness}:{summary.id}"))

    def read(self, path: jsonl.StrPath, notices: Notices | None = None, harness: str | None = None) -> Session:
        """A file of any harness, an archive, or h2go's own JSON. The content tells which."""
        from h2go_core import portable

        try:
            with open(path, "rb") as file:
                head = file.read(jsonl.BUFFER).removeprefix(jsonl.BOM)
                if portable.recognises(head):
                    file.seek(0)
                    return portable.load(file, path)
        except OSError as error:
            raise FormatError(f"Cannot read {path}: {error.strerror}.") from error
        if head.startswith(ZIP):
            from h2go_core.catalog.archive import Archive

            return self.read_archive(Archive(path), notices)
        if not head.strip():
            return Session([], id=os.path.basename(path))
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise FormatError(f"{path} is saved as UTF-16. Save it as UTF-8.")
        readers = [self.harness(harness)] if harness else self.claimants(head)
        if not readers:
            raise FormatError(
                f"{path} is not a session of {', '.join(self.names)} or h2go. If it is, name it with --from."
            )
        if len(readers) > 1:
            return _read_by_one_of(readers, path, Notices() if notices is None else notices)
        return readers[0].read(path, notices)

    def read_archive(self, archive: "Archive", notices: Notices | None = None) -> Session:
        name = archive.manifest.harness
        harness = self.harness(name) if name in self.names else None
        return archive.read(harness, Notices() if notices is None else notices)

    def elsewhere(self, harness: str, under: Folders) -> list[str]:
        """A sentence for each other store in which this harness's program has newer chats for the folder."""
        asked, told = self.harness(harness), []
        for other in self.harnesses(name for name in asked.see_also if name in self.names):
            theirs = self.sessions([other.name], under, limit=1).sessions
            own = self.sessions([asked.name], under, limit=1).sessions if theirs else []
            if theirs and not (own and own[0].updated >= theirs[0].updated):
                told.append(
                    f"{asked.title} also keeps chats in the {other.title} store, which has newer ones. "
                    f"Ask for the harness {other.name!r} to get those."
                )
        return told

    def scan(
        self, names: Iterable[str] | None, under: Folders, prefix: str, problems: list[str]
    ) -> Iterator[tuple[Harness, Entry]]:
        """The entries of these harnesses' stores. A store that fails is reported to `problems`."""
        hints = _hints(under, self.environment)
        for harness in self.harnesses(names, problems):
            try:
                with blame(harness.name):
                    entries = _scan(harness, hints, prefix, problems)
            except (H2goError, OSError) as error:
                problems.append(f"{harness.title}: {error}")
            else:
                yield from ((harness, entry) for entry in entries)

    def claimants(self, head: bytes) -> list[Harness]:
        """The harnesses that recognise a file which starts with these bytes."""
        found = []
        for harness in self.harnesses():
            with suppress(PluginError), blame(harness.name):
                if harness.recognises(head):
                    found.append(harness)
        return found


def scan(harness: Harness, under: Folders, prefix: str = "") -> list[Entry]:
    return _scan(harness, _hints(under, harness.environment), prefix)


def _hints(under: Folders, environment: Environment) -> Sequence[str | None]:
    tops = [under] if isinstance(under, str) else under or ()
    return [None] if under is None else [hint for top in tops for hint in folders.spellings(top, environment)]


def _scan(harness: Harness, hints: Sequence[str | None], prefix: str, problems: list[str] | None = None) -> list[Entry]:
    """Without `problems` to report to, it takes all of the store or nothing."""
    if not harness.may_have_store():
        return []
    found: dict[str, Entry] = {}
    for hint in hints:
        try:
            found |= {entry.id: entry for entry in harness.store.scan(hint, prefix)}
        except PartlyReadError as error:
            if problems is None:
                raise
            found |= {entry.id: entry for entry in error.entries}
            if (problem := f"{harness.title}: {error}") not in problems:
                problems.append(problem)
    return [entry for entry in found.values() if ids.is_safe(entry.id)]


def describe(harness: Harness, entry: Entry, problems: list[str] | None = None) -> Summary | None:
    """None also for a session that cannot be read; `health` finds those."""
    try:
        with blame(harness.name):
            return harness.store.describe(entry)
    except (H2goError, OSError) as error:
        if isinstance(error, PluginError) and problems is not None and str(error) not in problems:
            problems.append(str(error))
        return None


def activity(catalog: Catalog, sessions: Sequence[Summary]) -> dict[Summary, str]:
    """Which of the sessions are "open" or "working"."""
    found: dict[Summary, str] = {}
    for harness in catalog.harnesses({summary.harness for summary in sessions}):
        own = {summary.id: summary for summary in sessions if summary.harness == harness.name}
        with suppress(H2goError, OSError), blame(harness.name):
            states = harness.store.activity([summary.entry for summary in own.values()])
            found |= {own[id]: str(state) for id, state in states.items() if id in own}
    return found


def locations(harness: Harness) -> list[str]:
    """None for a store that fails, which `scan` reports."""
    with suppress(H2goError, OSError), blame(harness.name):
        return harness.store.locations()
    return []


def _read_by_one_of(harnesses: list[Harness], path: jsonl.StrPath, notices: Notices) -> Session:
    """For a file that several harnesses recognise: the reading that finds a conversation, if just one does."""
    readings = []
    for harness in harnesses:
        with suppress(H2goError), blame(harness.name):
            found = Notices()
            if (session := harness.read(path, found)).turns:
                readings.append((session, found))
    if len(readings) != 1:
        names = " or ".join(harness.name for harness in harnesses)
        raise FormatError(f"{path} could be a session of {names}. Say which with --from.")
    notices.extend(readings[0][1])
    return readings[0][0]


def _candidate(harness: str, id: str, summary: Summary | None) -> str:
    return f"\n  {harness}:{id}  {label(summary.title) if summary else '(empty)'}"
