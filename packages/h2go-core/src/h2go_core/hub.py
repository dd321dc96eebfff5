"""All harnesses behind one object: listing, finding and reading their sessions."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from heapq import heappush, heappushpop
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from h2go_core import files, ids, jsonl, registry
from h2go_core.environment import Environment
from h2go_core.errors import FormatError, H2goError, NotFoundError
from h2go_core.harness import Harness
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Entry, Summary

if TYPE_CHECKING:
    from h2go_core.conversion import Conversion
    from h2go_core.lineage.ledger import Ledger
    from h2go_core.source import Source


class Listing(Struct):
    sessions: list[Summary]
    problems: list[str]
    """Stores that could not be read. They hide no other store's sessions."""


class Hub:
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
        """Spares a long-lived hub from opening other projects' unchanged sessions again."""

    def harness(self, name: str) -> Harness:
        """By name or alias."""
        if name not in self._loaded and name in self.names:
            self._loaded[name] = registry.load(name)(self.environment, self._locations.get(name))
        found = self._loaded.get(name) or next(
            (h for h in self.harnesses() if name.lower() in (h.name, *h.aliases)), None
        )
        if found is None:
            raise NotFoundError(f"There is no harness {name!r}. Choose from: {', '.join(self.names)}.")
        return found

    def harnesses(self, names: Iterable[str] | None = None) -> list[Harness]:
        return [self.harness(name) for name in (self.names if names is None else names)]

    def folder(self, purpose: str) -> Path:
        """Where h2go keeps its own "data", "cache" or "state". It may not exist yet."""
        return self.environment.own_folder(purpose)

    @property
    def ledger(self) -> "Ledger":
        from h2go_core.lineage.ledger import Ledger

        return Ledger(self.folder("data") / "ledger.db")

    def sessions(
        self,
        harnesses: Iterable[str] | None = None,
        under: str | None = None,
        since: datetime | None = None,
        limit: int | None = None,
        by_write: bool = False,
    ) -> Listing:
        """The sessions of a folder and below, or of all; newest message first, or `by_write` newest write."""
        problems: list[str] = []
        entries = sorted(self._scan(harnesses, under, "", problems), key=lambda pair: -pair[1].written)
        kept: list[tuple[float, float, int, Summary]] = []
        floor = since.timestamp() if since else float("-inf")
        for number, (harness, entry) in enumerate(entries):
            # No message is newer than its session's last write, so the rest need not be opened.
            if entry.written < floor or (limit and len(kept) == limit and entry.written <= kept[0][0]):
                break
            seen, folder = self._folders.get((harness.name, entry.id), (None, ""))
            if under is not None and seen == entry and not files.is_under(folder, under):
                continue
            if summary := _describe(harness, entry):
                self._folders[harness.name, entry.id] = entry, summary.directory
            if summary and (under is None or files.is_under(summary.directory, under)):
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
        matches = list(self._scan(names, None, prefix, problems)) if prefix else []
        matches = [pair for pair in matches if pair[1].id == prefix] or matches
        if len(matches) == 1:
            owner, entry = matches[0]
            written = datetime.fromtimestamp(entry.written).astimezone()
            return _describe(owner, entry) or Summary(owner.name, entry, "", "", written)
        if matches:
            matches.sort(key=lambda pair: -pair[1].written)
            lines = (_candidate(h.name, entry.id, _describe(h, entry)) for h, entry in matches[:8])
            raise NotFoundError(f"{reference!r} matches {len(matches)} sessions. Give more of the id:{''.join(lines)}")
        newest = "".join(_candidate(s.harness, s.id, s) for s in self.sessions(names, limit=5).sessions)
        hint = (
            f"The newest are:{newest}"
            if newest
            else "No sessions were found at all; `h2go doctor` says where it looks."
        )
        raise NotFoundError(" ".join([f"No session matches {reference!r}.", *problems, hint]))

    def load(self, summary: Summary, notices: Notices | None = None) -> Session:
        try:
            return self.harness(summary.harness).store.load(summary.entry, Notices() if notices is None else notices)
        except OSError as error:
            raise FormatError(f"Cannot read {summary.entry.path}: {error.strerror or error}.") from error

    def read(self, path: jsonl.StrPath, notices: Notices | None = None, harness: str | None = None) -> Session:
        """A file of any harness, or h2go's own JSON. The content tells which."""
        from h2go_core import portable

        try:
            with open(path, "rb") as file:
                head = file.read(jsonl.BUFFER).removeprefix(jsonl.BOM)
                if portable.recognises(head):
                    file.seek(0)
                    return portable.load(file, path)
        except OSError as error:
            raise FormatError(f"Cannot read {path}: {error.strerror}.") from error
        if not head.strip():
            return Session([], id=os.path.basename(path))
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise FormatError(f"{path} is saved as UTF-16. Save it as UTF-8.")
        reader = self.harness(harness) if harness else next((h for h in self.harnesses() if h.recognises(head)), None)
        if reader is None:
            raise FormatError(
                f"{path} is not a session of {', '.join(self.names)} or h2go. If it is, name it with --from."
            )
        return reader.read(path, notices)

    def convert(
        self,
        source: "Source | Summary | Session",
        target: str,
        directory: str | None = None,
        budget: int | None = None,
        dry_run: bool = False,
        strict: bool = False,
    ) -> "Conversion":
        """Get the conversation into the target's store, keeping track of copies; see `h2go_core.conversion`."""
        from h2go_core.conversion import Converter
        from h2go_core.source import Source

        converter = Converter(self, target, directory, budget, dry_run, strict)
        return converter.convert(source if isinstance(source, Source) else Source(self, source))

    def elsewhere(self, harness: str, under: str | None) -> list[str]:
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

    def _scan(
        self, names: Iterable[str] | None, under: str | None, prefix: str, problems: list[str]
    ) -> Iterator[tuple[Harness, Entry]]:
        for harness in self.harnesses(names):
            try:
                yield from ((harness, entry) for entry in harness.store.scan(under, prefix) if ids.is_safe(entry.id))
            except (H2goError, OSError) as error:
                problems.append(f"{harness.title}: {error}")


def _describe(harness: Harness, entry: Entry) -> Summary | None:
    try:
        return harness.store.describe(entry)
    except (H2goError, OSError):  # It was deleted a moment ago, or is closed to us.
        return None


def _candidate(harness: str, id: str, summary: Summary | None) -> str:
    return f"\n  {harness}:{id}  {label(summary.title) if summary else '(empty)'}"


def label(title: str) -> str:
    """A title as a message may quote it. It is often the first prompt, which may hold a credential."""
    from h2go_core.safety import one_line
    from h2go_core.secrets import mask
    from h2go_core.transcript import headline

    return headline(mask(one_line(title)), 60)
