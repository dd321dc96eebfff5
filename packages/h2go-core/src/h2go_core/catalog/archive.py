"""The archive of one session: a ZIP file with a manifest, the neutral form, and the harness's own records.

An archive is untrusted. Its table of contents is checked before anything is unpacked.
"""

import os
import re
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from io import BufferedReader, BytesIO, FileIO
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_core import files, ids, jsonl, portable
from h2go_core.errors import FormatError, RefusedError, StoreError
from h2go_core.harness import Harness
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Entry

VERSION = 1
MAX_PACKED = 1 << 30
MAX_UNPACKED = 4 << 30
MAX_MANIFEST = 1 << 20
MAX_CONTENTS = 8 << 20
"""All four in bytes. The last is for the table of contents."""
MAX_FILES = 20_000
MAX_LEVELS = 32

MANIFEST, NEUTRAL, LINEAGE, NATIVE = "manifest.json", "session.json", "lineage.json", "native/"
COMMENT = b" " * 32
"""Room for a backup's seal."""
_ESCAPES = re.compile(r"[\0\\]|^\.{0,2}$|^[A-Za-z]:")
_ESCAPES_ON_WINDOWS = re.compile(r"(?i):|[. ]$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)")
"""There, such a name is another file's or a device's."""


class Manifest(Struct, omit_defaults=True):
    h2go_archive: int
    harness: str = ""
    id: str = ""
    title: str = ""
    is_named: bool = False
    directory: str = ""
    updated: datetime | None = None
    turns: int = 0
    transcript: str = ""
    """The main file under `native/`. Empty if the archive holds only the neutral form."""
    first_id: str = ""
    """For a session that h2go imported or moved: the id that it had before."""
    stamp: str = ""
    """Stays the same while the session does. Empty where only its content can tell."""
    digest: str = ""
    """A hash of that content."""


class _Version(Struct):
    h2go_archive: int


def is_safe(name: str) -> bool:
    """Whether a file of this relative name stays in its folder."""
    levels = name.split("/")
    patterns = (_ESCAPES, _ESCAPES_ON_WINDOWS) if os.name == "nt" else (_ESCAPES,)
    return len(levels) <= MAX_LEVELS and not any(pattern.search(level) for level in levels for pattern in patterns)


def write(file: IO[bytes], manifest: Manifest, neutral: bytes, native: Mapping[str, Path], lineage: bytes) -> None:
    """`file` may be a pipe."""
    size = len(neutral) + len(lineage) + sum(map(os.path.getsize, native.values()))
    if len(native) + 2 + bool(lineage) > MAX_FILES or size > MAX_UNPACKED:
        raise _too_large(manifest)
    # The fastest level takes a third of the time of the usual one, for a file that is a fifth larger.
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as zip:
        zip.writestr(MANIFEST, jsonl.encode(manifest) + b"\n")
        zip.writestr(NEUTRAL, neutral)
        if lineage:
            zip.writestr(LINEAGE, lineage)
        zip.comment = COMMENT
        for name, path in native.items():
            with open(path, "rb") as source, zip.open(NATIVE + name, "w", force_zip64=True) as member:
                shutil.copyfileobj(source, member, files.BUFFER)
        if sum(member.compress_size + 1000 for member in zip.infolist()) > MAX_PACKED:
            raise _too_large(manifest)


def _too_large(manifest: Manifest) -> RefusedError:
    limits = f"{MAX_PACKED >> 30} GiB packed, {MAX_UNPACKED >> 30} GiB unpacked and {MAX_FILES:,} files"
    return RefusedError(f"Session {manifest.id} is past an archive's limits of {limits}. Export a part with --turns.")


class _File(BufferedReader):
    """Python parses a whole table of contents before it tells its length, so a huge one is stopped as it is read."""

    refusal: FormatError | None = None

    def read(self, size: int | None = -1) -> bytes:
        if self.refusal and (size or 0) > MAX_CONTENTS:
            raise self.refusal
        return super().read(size)


class Archive:
    def __init__(self, name: jsonl.StrPath, content: bytes | None = None) -> None:
        """Check the file of this name, or the `content` that goes by it, and read its manifest."""
        self.name, self._content = os.fspath(name), content
        self.file = os.path.abspath(name) if content is None else ""
        self._unpacked: Entry | None = None
        self._folder, self._unpacking = "", Notices()
        """Where it was last unpacked, and what that left out."""
        with self._open() as zip:
            if MANIFEST not in zip.namelist():
                raise FormatError(f"{name} is a ZIP file, but not an archive that `h2go export` wrote.")
            if zip.getinfo(MANIFEST).file_size > MAX_MANIFEST:
                raise self._refusal(f"its manifest is over the limit of {MAX_MANIFEST >> 20} MiB")
            text = zip.open(MANIFEST).read(MAX_MANIFEST)
            if (version := jsonl.document(Decoder(_Version), BytesIO(text), name).h2go_archive) > VERSION:
                raise FormatError(f"{name} is in version {version} of h2go's archive format. Upgrade h2go to read it.")
            self.manifest = manifest = jsonl.document(Decoder(Manifest), BytesIO(text), name)
            if not all(map(ids.is_safe, filter(None, (manifest.id, manifest.harness)))):
                raise self._refusal("its session's id or harness is not a plain name")
            for needed in (NEUTRAL, NATIVE + manifest.transcript) if manifest.transcript else (NEUTRAL,):
                if needed not in zip.namelist() or not is_safe(needed):
                    raise self._refusal(f"it lacks {needed[:200]!r}")

    @classmethod
    def of_stream(cls, stream: IO[bytes], start: bytes = b"") -> "Archive":
        """`start` is what has been read from the stream already."""
        content = BytesIO()
        content.write(start)
        while content.tell() <= MAX_PACKED and (piece := stream.read(files.BUFFER)):
            content.write(piece)
        return cls("The input", content.getvalue())

    def is_native_to(self, harness: Harness) -> bool:
        return bool(self.manifest.transcript) and harness.name == self.manifest.harness

    def read(self, harness: Harness | None, notices: Notices) -> Session:
        """From the harness's own records if it is given, so that what is shown is what would be imported."""
        if not (harness and self.is_native_to(harness)):
            return self.neutral()
        found, manifest = Notices(), self.manifest
        with self.unpacked(harness) as entry:
            session = harness.store.load(entry, found)
        for notice in (*self._unpacking, *found):
            notices.add(notice.kind, notice.message.replace(self._folder, self.name), notice.count)
        # A store may keep these outside the session's own files.
        session.id, session.title, session.is_named = manifest.id, manifest.title, manifest.is_named
        session.directory = manifest.directory
        return session

    def neutral(self) -> Session:
        with self._open() as zip, zip.open(NEUTRAL) as file:
            if zip.getinfo(NEUTRAL).file_size > jsonl.MAX_RECORD:
                raise self._refusal(f"its {NEUTRAL} is over the limit of {jsonl.MAX_RECORD >> 20} MiB")
            return portable.load(file, self.name)

    def lineage(self) -> bytes:
        """Empty if it has none."""
        with self._open() as zip:
            return zip.open(LINEAGE).read(jsonl.MAX_RECORD) if LINEAGE in zip.namelist() else b""

    def unpacks(self) -> bool:
        """Whether every file in it has its checksum. This takes as long as unpacking does."""
        with self._open() as zip:
            return zip.testzip() is None

    def native_names(self) -> set[str]:
        with self._open() as zip:
            return {name.removeprefix(NATIVE) for name in zip.namelist() if name.startswith(NATIVE)}

    @contextmanager
    def unpacked(self, harness: Harness) -> Iterator[Entry]:
        """The native records in a private scratch folder, less all that grants a right. Nested uses share it."""
        if self._unpacked:
            yield self._unpacked
            return
        with tempfile.TemporaryDirectory(prefix="h2go-") as scratch:
            # Readers look a few folders up from a transcript, and must find nothing of this machine there.
            folder = Path(os.path.realpath(scratch), "1", "2", "3", "4")
            self._folder, self._unpacking = str(folder), Notices()
            self._extract(folder)
            try:
                transcript = folder / self.manifest.transcript
                self._unpacked = harness.store.unpack(self.manifest.id, transcript, self._unpacking)
                yield self._unpacked
            except FormatError as error:
                raise FormatError(str(error).replace(self._folder, self.name)) from None
            except (TypeError, ValueError, LookupError, AttributeError, RecursionError, DecodeError) as error:
                # A codec may rely on what its program always writes, and an archive can hold anything.
                raise self._refusal(f"its records are not as {harness.title} writes them ({error!r})") from error
            finally:
                self._unpacked = None

    def _extract(self, folder: Path) -> None:
        with self._open() as zip:
            for member in zip.infolist():
                if member.filename.startswith(NATIVE) and not member.is_dir():
                    path = folder / member.filename.removeprefix(NATIVE)
                    try:
                        files.make_folder(path.parent)
                        with zip.open(member) as source, open(path, "xb") as target:
                            shutil.copyfileobj(source, target, files.BUFFER)
                    except (FileExistsError, NotADirectoryError):
                        raise self._refusal(f"it has the name {member.filename[:200]!r} twice") from None
                    except OSError as error:
                        place = tempfile.gettempdir()
                        raise StoreError(f"Cannot unpack {self.name} in {place}: {error.strerror}.") from error

    @contextmanager
    def _open(self) -> Iterator[ZipFile]:
        try:
            with _File(FileIO(self.name) if self._content is None else BytesIO(self._content)) as file:
                if file.seek(0, os.SEEK_END) > MAX_PACKED:
                    raise self._refusal(f"it is over the limit of {MAX_PACKED >> 30} GiB")
                file.refusal = self._refusal(f"it is over the limit of {MAX_FILES:,} files")
                with ZipFile(file) as zip:
                    file.refusal = None
                    self._check_members(zip.infolist())
                    yield zip
        except (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError) as error:
            cause = f"is not an archive that `h2go export` wrote, or is damaged or cut short ({error})"
            raise FormatError(f"{self.name} {cause}. Copy or export it again.") from None
        except OSError as error:
            raise FormatError(f"Cannot read {self.name}: {error.strerror or error}.") from error

    def _check_members(self, members: list[ZipInfo]) -> None:
        """Python unpacks no more of a file than the size that is stated for it."""
        if len(members) > MAX_FILES:
            raise self._refusal(f"it is over the limit of {MAX_FILES:,} files")
        if sum(member.file_size for member in members) > MAX_UNPACKED:
            raise self._refusal(f"it unpacks to over the limit of {MAX_UNPACKED >> 30} GiB")
        for member in members:
            name = member.orig_filename
            if not is_safe(name.removesuffix("/")) or stat.S_ISLNK(member.external_attr >> 16):
                raise self._refusal(f"{name[:200]!r} in it is a link, or not a plain relative path")
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or member.flag_bits & 1:
                raise self._refusal(f"{name[:200]!r} in it is encrypted, or packed in an unusual way")

    def _refusal(self, cause: str) -> FormatError:
        return FormatError(f"{self.name} is refused: {cause}. Ask for a new export.")
