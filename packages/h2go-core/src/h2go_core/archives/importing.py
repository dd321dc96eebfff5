"""Bringing an archive into its own harness, and restoring from a backup what the harnesses no longer have."""

import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO

from h2go_core import files, jsonl
from h2go_core.archives.exporting import EARLIER, SUFFIX
from h2go_core.catalog.archive import Archive
from h2go_core.catalog.source import Source
from h2go_core.convert.conversion import Conversion, Moved
from h2go_core.convert.converter import Converter
from h2go_core.convert.lineage.alignment import Alignment
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.convert.lineage.stores import batch
from h2go_core.errors import FormatError, H2goError, NotFoundError, RefusedError, blame
from h2go_core.files.folders import is_same
from h2go_core.harness import Harness
from h2go_core.hub import Hub, new_converter
from h2go_core.store import Entry


class SourceOnlyError(FormatError):
    """An archive is of a harness that h2go only reads."""

    def __init__(self, message: str, title: str) -> None:
        super().__init__(message)
        self.title = title


def import_archive(
    hub: Hub,
    file: jsonl.StrPath | IO[bytes] | Archive,
    directory: str | None = None,
    dry_run: bool = False,
    strict: bool = False,
) -> Conversion:
    """Add an archive's session to its own harness, unless that has it already. `Hub.convert` takes it to any other."""
    if not isinstance(file, Archive):
        file = Archive(file) if isinstance(file, str | os.PathLike) else Archive.of_stream(file)
    return _import(new_converter(hub, _own_harness(hub, file).name, directory, None, dry_run, strict), file)[0]


def restore(
    hub: Hub,
    folder: jsonl.StrPath,
    directory: str | None = None,
    harness: str | None = None,
    dry_run: bool = False,
    strict: bool = False,
) -> Iterator[tuple[str, Conversion | H2goError]]:
    """Each archive in the folder with its session, or with why it has none. All of it is one batch for `undo`."""
    paths, archives = _paths(Path(folder)), []
    if not paths:
        raise NotFoundError(f"{folder} holds no archives. `h2go export --all --output FOLDER` makes a backup.")
    for path in paths:
        try:
            archives.append(Archive(path))
        except H2goError as error:
            yield str(path), error
    archives = [archive for archive in archives if harness in (None, archive.manifest.harness)]
    if directory and len(projects := {archive.manifest.directory for archive in archives} - {""}) > 1:
        raise RefusedError(
            f"{folder} holds sessions of {len(projects)} folders, which --dir would merge. "
            "Leave it out, or import the archives one by one."
        )
    names = {archive.manifest.harness for archive in archives} & set(hub.names)
    with batch(hub, names, 0 if dry_run else len(archives)):
        restorer = _Restorer(hub, directory, dry_run, strict)
        for twins in _conversations(archives):
            yield from restorer.conversation(twins)


class _Restorer:
    def __init__(self, hub: Hub, directory: str | None, dry_run: bool, strict: bool) -> None:
        self.hub, self.directory, self.dry_run, self.strict = hub, directory, dry_run, strict
        self._converters: dict[str, Converter] = {}
        self._ids: dict[str, dict[str, Entry]] = {}

    def conversation(self, archives: list[Archive]) -> Iterator[tuple[str, Conversion | H2goError]]:
        """A session that was moved, or restored before, is in the backup twice. One may stand for both."""
        restored: list[tuple[list[bytes], Conversion]] = []
        for archive in sorted(archives, key=lambda archive: not os.path.isdir(archive.manifest.directory)):
            try:
                if entry := self._present(archive):
                    done = _held(archive, entry.id, entry.path, archive.manifest.directory)
                    if len(archives) > 1:
                        restored.append((fingerprints(archive.neutral().turns), done))
                elif holder := _holder(archive, restored):
                    done = _held(archive, holder.id, holder.path, holder.directory)
                else:
                    with blame(name := _own_harness(self.hub, archive).name):
                        done, source = _import(self._converter(name), archive)
                    if len(archives) > 1:
                        restored.append((fingerprints(source.session.turns), done))
                yield archive.name, done
            except H2goError as error:
                yield archive.name, error

    def _present(self, archive: Archive) -> Entry | None:
        if (name := archive.manifest.harness) not in self._ids:
            entries = self.hub.harness(name).store.scan() if name in self.hub.names else ()
            self._ids[name] = {entry.id: entry for entry in entries}
        return self._ids[name].get(archive.manifest.id)

    def _converter(self, name: str) -> Converter:
        if name not in self._converters:
            converter = new_converter(self.hub, name, self.directory, None, self.dry_run, self.strict)
            converter.needs_folder = False
            converter.start_batch(next(iter(self._converters.values()), None))
            self._converters[name] = converter
        return self._converters[name]


def _import(converter: Converter, archive: Archive) -> tuple[Conversion, Source]:
    """The archive is unpacked once, for reading it and for copying from it."""
    with archive.unpacked(converter.target) if archive.is_native_to(converter.target) else nullcontext():
        source = Source.of_archive(converter.catalog, archive)
        return converter.convert(source), source


def _own_harness(hub: Hub, archive: Archive) -> Harness:
    if (name := archive.manifest.harness) not in hub.names or not hub.harness(name).is_writable:
        cause = f"is a session of {name!r}, to which this h2go cannot write" if name else "names no harness"
        message = f"{archive.name} {cause}. Choose one with `h2go convert FILE --to HARNESS`."
        raise SourceOnlyError(message, hub.harness(name).title) if name in hub.names else FormatError(message)
    return hub.harness(name)


def _paths(folder: Path) -> list[Path]:
    """In the folder, and one level down."""
    inner = [entry.path for entry in files.entries(folder) if entry.is_dir() and entry.name != EARLIER]
    found = (entry for place in (str(folder), *inner) for entry in files.entries(place) if entry.is_file())
    # macOS leaves a hidden twin of each file on a foreign disk.
    return sorted(Path(entry.path) for entry in found if entry.name.endswith(SUFFIX) and entry.name[0] != ".")


def _conversations(archives: list[Archive]) -> Iterator[list[Archive]]:
    """Oldest first, so that the harness's picker keeps their order; but within one, the newest first."""
    grouped: dict[tuple[str, bool, str], list[Archive]] = {}
    for archive in sorted(archives, key=_age):
        manifest = archive.manifest
        first_id = manifest.first_id or manifest.id or archive.name
        grouped.setdefault((manifest.harness, bool(manifest.transcript), first_id), []).append(archive)
    return reversed(grouped.values())


def _age(archive: Archive) -> tuple[float, int]:
    return -(archive.manifest.updated.timestamp() if archive.manifest.updated else 0), -archive.manifest.turns


def _holder(archive: Archive, restored: list[tuple[list[bytes], Conversion]]) -> Conversion | None:
    """A twin with every turn, in the same folder; or in one that exists, where the archive's own is gone."""
    folder = archive.manifest.directory
    is_gone = not os.path.isdir(folder)
    near = [
        (turns, done)
        for turns, done in restored
        if is_same(done.directory, folder) or (is_gone and os.path.isdir(done.directory))
    ]
    with suppress(FormatError):
        own = fingerprints(archive.neutral().turns) if near else []
        return next((done for turns, done in near if Alignment(turns, own).left_holds_right), None)
    return None


def _held(archive: Archive, id: str, path: str, directory: str) -> Conversion:
    manifest = archive.manifest
    source = f"{manifest.harness}:{manifest.id}"
    return Conversion(manifest.harness, id, directory, "reused", [], [], manifest.title, source, path, Moved())
