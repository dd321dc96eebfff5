"""Codex as one object. Everything else in the package is imported on first use."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from h2go_core.harness import Dialect, Harness
from h2go_core.model import Session
from h2go_core.notices import Notices

if TYPE_CHECKING:
    from h2go_codex.config import CodexConfig
    from h2go_codex.live import CodexMessenger
    from h2go_codex.store import CodexStore


class Codex(Harness):
    name = "codex"
    title = "Codex"
    program = "codex"
    short_id = 18

    @cached_property
    def store(self) -> "CodexStore":
        from h2go_codex.store import CodexStore

        return CodexStore(self.environment, self.location)

    @property
    def dialect(self) -> Dialect:
        from h2go_codex.tools import DIALECT

        return DIALECT

    def recognises(self, head: bytes) -> bool:
        return False

    def decode(self, path: Path, notices: Notices) -> Session:
        from h2go_codex.reader import read

        return read(path, notices)

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_codex.writer import write

        write(session, path, notices)

    def config(self) -> "CodexConfig":
        from h2go_codex.config import CodexConfig

        return CodexConfig(self.environment)

    def messenger(self) -> "CodexMessenger":
        from h2go_codex.live import CodexMessenger

        return CodexMessenger(self)
