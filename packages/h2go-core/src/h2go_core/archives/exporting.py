"""Writing one session to an archive, and keeping a folder of archives up to date."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_128

from h2go_core import files, ids, jsonl, portable
from h2go_core.archives import seals
from h2go_core.catalog import archive, locations
from h2go_core.catalog.archive import Archive, Manifest
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage import descent
from h2go_core.convert.lineage.alignment import Alignment
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.convert.lineage.record import Record
from h2go_core.errors import EmptySessionError, FormatError, H2goError, RefusedError, StoreError, blame
from h2go_core.harness import Harness
from h2go_core.hub import Hub
from h2go_core.model import Session
from h2go_core.notices import Notice, Notices
from h2go_core.prepare import redaction
from h2go_core.prepare.exposure import first_credential
from h2go_core.store import Entry, Summary
from h2go_core.transcript.ranges import TurnRange, select

SUFFIX = ".h2go"
EARLIER = "earlier"
"""The folder, in a backup, for each archive that holds something which its session no longer does."""


class Export(Struct):
    source: str
    title: str
    path: str
    """Empty for a stream."""
    action: Literal["written", "updated", "unchanged"]
    is_exact: bool
    """Whether it holds the harness's own records."""
    turns: int
    notices: list[Notice] = []


class _Contents(Struct):
    manifest: Manifest
    session: Session
    neutral: bytes
    native: dict[str, Path]
    lineage: bytes
    notices: Notices

    def write(self, file: IO[bytes]) -> None:
        archive.write(file, self.manifest, self.neutral, self.native, self.lineage)

    def holds(self, old: Archive) -> bool:
        return Alignment(fingerprints(self.session.turns), fingerprints(old.neutral().turns)).left_holds_right


def export(
    hub: Hub,
    session: Source | Summary | Session,
    output: jsonl.StrPath | IO[bytes],
    turns: TurnRange | str | None = None,
    redact: bool = False,
    dry_run: bool = False,
) -> Export:
    """Write an archive to a private file, or to a stream. A part or a redacted one holds no native records."""
    source = session if isinstance(session, Source) else Source(hub, session)
    turns = TurnRange.parse(turns) if isinstance(turns, str) else turns
    with _contents(hub, source, turns, redact) as contents:
        if not redact and (found := first_credential(contents.session.turns)):
            contents.notices.add(
                "credentials", f"It holds something shaped like a credential ({found}); --redact masks it"
            )
        path = ""
        if isinstance(output, str | os.PathLike):
            _check_replaceable(hub, path := os.path.realpath(output), source, contents)
            if not dry_run:
                with files.publish(Path(path)) as file:
                    contents.write(file)
        elif not dry_run:
            contents.write(output)
    return _report(source, path, "written", contents.manifest, contents.notices)


def back_up(
    hub: Hub, sessions: Iterable[Summary], folder: jsonl.StrPath, dry_run: bool = False
) -> Iterator[tuple[Summary, Export | H2goError]]:
    """Each session with its archive in the folder, or with why it has none. Nothing in the folder is ever dropped."""
    folder = Path(folder).resolve()
    if folder.exists() and not folder.is_dir():
        raise RefusedError(f"{folder} is a file. A backup needs a folder.")
    if _is_in_a_store(hub, str(folder)):
        raise RefusedError(f"{folder} is in a harness's store, which may clear it away. Choose another folder.")
    for summary in sessions:
        try:
            yield summary, _update(hub, Source(hub, summary), _place(folder, summary), dry_run)
        except H2goError as error:
            yield summary, error


def damaged(folder: jsonl.StrPath, sessions: Iterable[Summary], harness: str | None = None) -> list[str]:
    """The damaged archives in a backup that `back_up` cannot write anew, because they are of none of these sessions."""
    folder = Path(folder).resolve()
    others = set(folder.glob(f"{harness or '*'}/[!.]*{SUFFIX}")) - {_place(folder, summary) for summary in sessions}
    return [str(path) for path in sorted(others) if not seals.sound_archive(path)]


def _place(folder: Path, summary: Summary) -> Path:
    return folder / summary.harness / (summary.id + SUFFIX)


def _is_in_a_store(hub: Hub, path: str) -> bool:
    return files.is_under(path, [os.path.realpath(place) for each in hub.harnesses() for place in locations(each)])


def _update(hub: Hub, source: Source, path: Path, dry_run: bool) -> Export:
    old = seals.sound_archive(path)
    if old and old.manifest.stamp == _stamp(hub, source):
        return _report(source, str(path), "unchanged", old.manifest, Notices())
    with _contents(hub, source) as contents:
        if old and old.manifest.digest == contents.manifest.digest:
            return _report(source, str(path), "unchanged", old.manifest, Notices())
        if (exists := path.exists()) and not _is_superseded(old, contents):
            kept = path.parent / EARLIER / f"{source.id}.{path.stat().st_mtime_ns}{SUFFIX}"
            cause = "holds what the session no longer does" if old else "is damaged"
            contents.notices.add("lineage", f"The last archive {cause}, so it is set aside as {kept}")
            if not dry_run:
                with files.publish(kept) as file, open(path, "rb") as original:
                    shutil.copyfileobj(original, file)
        if not dry_run:
            with files.publish(path) as file:
                contents.write(file)
                seals.seal(file)
    return _report(source, str(path), "updated" if exists else "written", contents.manifest, contents.notices)


def _is_superseded(old: Archive | None, contents: _Contents) -> bool:
    with suppress(FormatError):
        return bool(old and old.native_names() <= contents.native.keys() and contents.holds(old))
    return False


def _check_replaceable(hub: Hub, path: str, source: Source, contents: _Contents) -> None:
    """An earlier archive may go if the new one holds all of it. No other file may, unless it is empty."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise RefusedError(f"{path} is not a regular file. Give --output a file name, or - for standard output.")
    if not os.path.exists(path):
        return
    if not (_is_in_a_store(hub, path) or (source.file and os.path.samefile(source.file, path))):
        if not os.path.getsize(path):
            return
        with suppress(FormatError):
            names = (old := Archive(path)).native_names()
            is_as_native = len(names) <= len(contents.native) and old.manifest.harness == contents.manifest.harness
            if (is_as_native or not names) and contents.holds(old):
                return
    raise RefusedError(f"{path} exists, and what it holds would be lost. Give --output another name, or delete it.")


@contextmanager
def _contents(hub: Hub, source: Source, turns: TurnRange | None = None, redact: bool = False) -> Iterator[_Contents]:
    stamp = _stamp(hub, source)  # Taken first, so that what is added meanwhile counts as a change next time.
    session, part = select(source.session, turns)
    if not session.turns:
        raise EmptySessionError(f"Session {source.id or source.title} is empty: it holds no messages to export.")
    notices, native = Notices(), dict[str, Path]()
    if redact:
        session = redaction.redact(session, notices)
    with ExitStack() as stack:
        if not (part or redact) and source.harness in hub.names:
            native = _native(hub.harness(source.harness), source, stack, notices)
        if not native:
            notices.extend(source.notices)
            notices.add("store", "It holds none of the harness's own records, so importing it converts the turns")
        neutral = portable.dumps(session, part)
        manifest = Manifest(
            archive.VERSION,
            harness=session.harness if ids.is_safe(session.harness) else "",
            id=session.id if ids.is_safe(session.id) and not part else "",
            title=session.title,
            is_named=session.is_named,
            directory=session.directory or source.directory,
            updated=session.updated,
            turns=len(session.turns),
        )
        lineage = b""
        if native:
            manifest = replace(manifest, transcript=next(iter(native)))
            if (record := _record(hub, source)) and record.history:
                manifest.first_id, lineage = record.history.moved_from, descent.dumps(record)
        # A subagent's file can change while its parent's does not.
        manifest.stamp, manifest.digest = "" if any(session.children()) else stamp, _digest(neutral, native)
        yield _Contents(manifest, session, neutral, native, lineage, notices)


def _native(harness: Harness, source: Source, stack: ExitStack, notices: Notices) -> dict[str, Path]:
    if source.archive and source.archive.is_native_to(harness):
        entry = stack.enter_context(source.archive.unpacked(harness))
    elif source.summary:
        entry = source.summary.entry
    elif source.file and not source.archive and _is_native_file(harness, source.file):
        entry = Entry.of_file(source.id, source.file)
    else:
        return {}
    try:
        with blame(harness.name):
            found = harness.store.pack(entry, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="h2go-"))))
    except OSError as error:
        raise StoreError(f"Cannot pack {error.filename or entry.path}: {error.strerror}.") from error
    kept = {name: path for name, path in found.items() if archive.is_safe(archive.NATIVE + name)}
    for name in found.keys() - kept.keys():
        notices.add("unsupported", f"The file {name!r} is left out: an archive cannot hold such a name")
    return kept if next(iter(found), None) in kept else {}


def _is_native_file(harness: Harness, path: str) -> bool:
    with open(path, "rb") as file:
        head = file.read(jsonl.BUFFER).removeprefix(jsonl.BOM)
    return not portable.recognises(head) and harness.recognises(head)


def _record(hub: Hub, source: Source) -> Record | None:
    if source.archive:
        return descent.record_in(source.archive)
    with suppress(StoreError), hub.ledger.reading() as book:
        return book.get(source.harness, source.id)
    return None


def _stamp(hub: Hub, source: Source) -> str:
    if not source.summary:
        return ""
    label = hub.harness(source.harness).store.label(source.summary.entry)
    return xxh3_128(jsonl.encode([source.summary.entry.stamp, label, source.summary.title])).hexdigest()


def _digest(neutral: bytes, native: dict[str, Path]) -> str:
    digest = xxh3_128(neutral)
    try:
        for path in native.values():
            with open(path, "rb") as file:
                while piece := file.read(files.BUFFER):
                    digest.update(piece)
    except OSError as error:
        raise StoreError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return digest.hexdigest()


def _report(
    source: Source, path: str, action: Literal["written", "updated", "unchanged"], manifest: Manifest, notices: Notices
) -> Export:
    is_exact = bool(manifest.transcript)
    return Export(source.reference, manifest.title, path, action, is_exact, manifest.turns, list(notices))
