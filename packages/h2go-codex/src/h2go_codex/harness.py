"""Codex as one object. Everything else in the package is imported on first use."""

import re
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

# A line's own type, before or after its payload; or the marks of the layout that had no envelope.
_ROLLOUT = (
    rb'(?m)^\{(?:[^{\n]*"type": ?"(?:session_meta|response_item|event_msg)"|"record_type": ?"state"'
    rb'|"id": ?"[^"]*", ?"timestamp": ?"[^"]*", ?"instructions"|"(?:ordinal|payload)".*"type": ?"session_meta")'
)


class Codex(Harness):
    name = "codex"
    title = "Codex"
    program = "codex"
    config_files = (".codex",)
    short_id = 18

    @cached_property
    def store(self) -> "CodexStore":
        from h2go_codex.store import CodexStore

        return CodexStore(self.environment, self.location)

    @property
    def dialect(self) -> Dialect:
        from h2go_codex.tools import DIALECT

        return DIALECT

    def budget(self, directory: str) -> int:
        from h2go_codex.settings import budget

        return budget(self.environment, self.location, directory)

    def recognises(self, head: bytes) -> bool:
        return head.startswith(b"\x28\xb5\x2f\xfd") or re.search(_ROLLOUT, head) is not None

    def decode(self, path: Path, notices: Notices) -> Session:
        from h2go_codex.reader import read

        return read(path, notices)

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_codex.writer import write

        write(session, path, notices, self.store.settings().provider)

    def config(self) -> "CodexConfig":
        from h2go_codex.config import CodexConfig

        return CodexConfig(self.environment)

    def messenger(self) -> "CodexMessenger":
        from h2go_codex.live import CodexMessenger

        return CodexMessenger(self)
