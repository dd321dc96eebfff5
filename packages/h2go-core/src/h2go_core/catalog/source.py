"""A session to work on, wherever it came from. It is read only once something needs its content."""

import os
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING

from msgspec.structs import replace

from h2go_core.catalog import ZIP, Catalog
from h2go_core.errors import FormatError, RefusedError
from h2go_core.jsonl import StrPath
from h2go_core.model import Session, Turn
from h2go_core.notices import Notices
from h2go_core.store import Entry, Summary
from h2go_core.transcript.attempts import without_attempt

if TYPE_CHECKING:
    from h2go_core.catalog.archive import Archive
    from h2go_core.transcript.ranges import TurnRange


class Source:
    def __init__(self, catalog: Catalog, origin: Summary | Session, file: str = "") -> None:
        self._catalog, self._origin = catalog, origin
        self.summary = origin if isinstance(origin, Summary) else None
        self.harness, self.id, self.file = origin.harness, origin.id, file
        self.notices = Notices()
        """What reading it skipped."""
        self.archive: Archive | None = None
        self.whole: Source | None = None
        """The source that `select` cut it from."""

    @classmethod
    def of_file(cls, catalog: Catalog, path: StrPath, harness: str | None = None) -> "Source":
        with suppress(OSError), open(path, "rb") as file:  # Reading it says what is wrong.
            if file.read(len(ZIP)) == ZIP:
                from h2go_core.catalog.archive import Archive

                return cls.of_archive(catalog, Archive(path))
        notices = Notices()
        source = cls(catalog, catalog.read(path, notices, harness), os.path.abspath(path))
        source.notices = notices
        return source

    @classmethod
    def of_archive(cls, catalog: Catalog, archive: "Archive") -> "Source":
        notices = Notices()
        source = cls(catalog, catalog.read_archive(archive, notices), archive.file)
        source.notices, source.archive = notices, archive
        return source

    @classmethod
    def of_stream(cls, catalog: Catalog, stream: IO[bytes], harness: str | None = None) -> "Source":
        import shutil
        import tempfile

        if (start := stream.read(len(ZIP))) == ZIP:
            from h2go_core.catalog.archive import Archive

            return cls.of_archive(catalog, Archive.of_stream(stream, start))
        with tempfile.TemporaryDirectory(prefix="h2go-") as folder:  # Readers may go through a file twice.
            path = os.path.join(folder, "input")
            with open(path, "wb") as file:
                file.write(start)
                shutil.copyfileobj(stream, file)
            try:
                source = cls.of_file(catalog, path, harness)
            except FormatError as error:
                raise FormatError(str(error).replace(path, "The input")) from None
        source.file = ""
        return source

    def native(self) -> AbstractContextManager[Entry | None]:
        """Its harness's own records of it, in the store or unpacked from its archive, for a fork to copy."""
        if self.archive:
            return self.archive.unpacked(self._catalog.harness(self.harness))
        return nullcontext(self.summary.entry if self.summary else None)

    def select(self, turns: "TurnRange | str | None") -> "Source":
        """Only these turns, as a conversation of its own. None, or a range that covers them all, gives this source."""
        if turns is None:
            return self
        from h2go_core.transcript import ranges

        turns = ranges.TurnRange.parse(turns) if isinstance(turns, str) else turns
        session, part = ranges.select(replace(self.session, turns=self.work), turns)
        if part is None:
            return self
        if self.whole:
            raise RefusedError("This is a part already. Select the turns from the whole session.")
        source = Source(self._catalog, ranges.labelled(replace(session, directory=self.directory), part), self.file)
        source.whole, source.notices = self, self.notices
        return source

    @cached_property
    def session(self) -> Session:
        return self._catalog.load(self._origin, self.notices) if isinstance(self._origin, Summary) else self._origin

    @cached_property
    def work(self) -> list[Turn]:
        """Its turns, less the trace of a hand-off that was started at their end."""
        return without_attempt(self.session.turns)

    @property
    def title(self) -> str:
        return self._origin.title

    @property
    def directory(self) -> str:
        return self._origin.directory or self.session.directory

    @property
    def reference(self) -> str:
        return f"{self.harness}:{self.id}"
