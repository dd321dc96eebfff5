"""OpenCode as one object. Everything else in the package is imported on first use."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from h2go_core.harness import Dialect, Harness
from h2go_core.model import Session
from h2go_core.notices import Notices

if TYPE_CHECKING:
    from h2go_opencode.config import OpenCodeConfig
    from h2go_opencode.live import OpenCodeMessenger
    from h2go_opencode.store import OpenCodeStore


class OpenCode(Harness):
    name = "opencode"
    title = "OpenCode"
    program = "opencode"
    config_files = ("opencode.json", "opencode.jsonc", ".opencode")
    short_id = 16
    location_flags = ("--opencode-db", "--db")

    @cached_property
    def store(self) -> "OpenCodeStore":
        from h2go_opencode.store import OpenCodeStore

        return OpenCodeStore(self.environment, self.location)

    @property
    def dialect(self) -> Dialect:
        from h2go_opencode.tools import DIALECTS

        return DIALECTS[self.store.version]

    def budget(self, directory: str) -> int:
        from h2go_opencode.models import budget
        from h2go_opencode.settings import Settings

        return budget(Settings(self.environment, directory))

    def recognises(self, head: bytes) -> bool:
        import re

        export = rb'(?:Exporting session: \w*)?\s*\{\s*"info"\s*:\s*\{.{0,4000}?"id"\s*:\s*"ses'
        reordered = rb'\s*\{[^{]{0,200}"messages"\s*:\s*\[\s*\{\s*"(?:info|parts)"'
        tree = rb'\s*\{\s*"id"\s*:\s*"ses_.{0,400}?"projectID"'
        return re.match(b"|".join((export, reordered, tree)), head, re.DOTALL) is not None

    def decode(self, path: Path, notices: Notices) -> Session:
        from h2go_opencode.reader import read

        return read(path, notices, self.environment)

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_opencode.writer import write

        write(session, path, notices, self.environment, self.store.version)

    def config(self) -> "OpenCodeConfig":
        from h2go_opencode.config import OpenCodeConfig

        return OpenCodeConfig(self.environment)

    def messenger(self) -> "OpenCodeMessenger":
        from h2go_opencode.live import OpenCodeMessenger

        return OpenCodeMessenger(self)
