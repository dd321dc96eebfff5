"""A session to work on, wherever it came from. It is read only once something needs its content."""

import os
from functools import cached_property
from typing import IO, TYPE_CHECKING

from h2go_core.errors import FormatError
from h2go_core.jsonl import StrPath
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Summary

if TYPE_CHECKING:
    from h2go_core.hub import Hub


class Source:
    def __init__(self, hub: "Hub", origin: Summary | Session, file: str = "") -> None:
        self._hub, self._origin = hub, origin
        self.summary = origin if isinstance(origin, Summary) else None
        self.harness, self.id, self.file = origin.harness, origin.id, file
        self.notices = Notices()
        """What reading it skipped."""

    @classmethod
    def of_file(cls, hub: "Hub", path: StrPath, harness: str | None = None) -> "Source":
        notices = Notices()
        source = cls(hub, hub.read(path, notices, harness), os.path.abspath(path))
        source.notices = notices
        return source

    @classmethod
    def of_stream(cls, hub: "Hub", stream: IO[bytes], harness: str | None = None) -> "Source":
        import shutil
        import tempfile

        with tempfile.TemporaryDirectory() as folder:  # Readers may go through a file twice.
            path = os.path.join(folder, "input")
            with open(path, "wb") as file:
                shutil.copyfileobj(stream, file)
            try:
                source = cls.of_file(hub, path, harness)
            except FormatError as error:
                raise FormatError(str(error).replace(path, "The input")) from None
        source.file = ""
        return source

    @cached_property
    def session(self) -> Session:
        return self._hub.load(self._origin, self.notices) if isinstance(self._origin, Summary) else self._origin

    @property
    def title(self) -> str:
        return self._origin.title

    @property
    def directory(self) -> str:
        return self._origin.directory or self.session.directory

    @property
    def reference(self) -> str:
        return f"{self.harness}:{self.id}"
