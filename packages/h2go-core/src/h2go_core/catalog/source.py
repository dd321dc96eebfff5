"""A session to work on, wherever it came from. It is read only once something needs its content."""

import os
from functools import cached_property
from typing import IO

from h2go_core.catalog import Catalog
from h2go_core.errors import FormatError
from h2go_core.jsonl import StrPath
from h2go_core.model import Session, Turn
from h2go_core.notices import Notices
from h2go_core.store import Summary
from h2go_core.transcript.attempts import without_attempt


class Source:
    def __init__(self, catalog: Catalog, origin: Summary | Session, file: str = "") -> None:
        self._catalog, self._origin = catalog, origin
        self.summary = origin if isinstance(origin, Summary) else None
        self.harness, self.id, self.file = origin.harness, origin.id, file
        self.notices = Notices()
        """What reading it skipped."""

    @classmethod
    def of_file(cls, catalog: Catalog, path: StrPath, harness: str | None = None) -> "Source":
        notices = Notices()
        source = cls(catalog, catalog.read(path, notices, harness), os.path.abspath(path))
        source.notices = notices
        return source

    @classmethod
    def of_stream(cls, catalog: Catalog, stream: IO[bytes], harness: str | None = None) -> "Source":
        import shutil
        import tempfile

        with tempfile.TemporaryDirectory() as folder:  # Readers may go through a file twice.
            path = os.path.join(folder, "input")
            with open(path, "wb") as file:
                shutil.copyfileobj(stream, file)
            try:
                source = cls.of_file(catalog, path, harness)
            except FormatError as error:
                raise FormatError(str(error).replace(path, "The input")) from None
        source.file = ""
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
