"""OpenCode as one object. Everything else in the package is imported on first use."""

import re
from pathlib import Path

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.tools.dialect import Dialect


class OpenCode(Harness):
    name = "opencode"
    title = "OpenCode"
    program = "opencode"
    config_files = ("opencode.json", "opencode.jsonc", ".opencode")
    instruction_files = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md", *config_files)
    session_variables = ("OPENCODE_SESSION_ID", "OPENCODE_PID", "OPENCODE_TERMINAL")
    short_id = 16
    location_flags = ("--opencode-db", "--db")

    store = constructed("h2go_opencode.store:OpenCodeStore", "environment", "location")
    decode = imported("h2go_opencode.codec.reader:read", "environment")
    config = imported("h2go_opencode.config:OpenCodeConfig", "environment")
    messenger = imported("h2go_opencode.live:OpenCodeMessenger", "self")
    launcher = imported("h2go_opencode.launcher:OpenCodeLauncher", "self")

    @property
    def dialect(self) -> Dialect:
        from h2go_opencode.tools import DIALECTS

        return DIALECTS[self.store.version]

    def budget(self, directory: str) -> int:
        from h2go_opencode.codec.models import budget
        from h2go_opencode.settings import Settings

        return budget(Settings(self.environment, directory))

    def calling_session(self) -> str | None:
        return None if super().calling_session() is None else self.store.calling_session()

    def recognises(self, head: bytes) -> bool:
        export = rb'(?:Exporting session: \w*)?\s*\{\s*"info"\s*:\s*\{.{0,4000}?"id"\s*:\s*"ses'
        reordered = rb'\s*\{[^{]{0,200}"messages"\s*:\s*\[\s*\{\s*"(?:info|parts)"'
        tree = rb'\s*\{\s*"id"\s*:\s*"ses_.{0,400}?"projectID"'
        return re.match(b"|".join((export, reordered, tree)), head, re.DOTALL) is not None

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_opencode.codec.writer import write

        write(session, path, notices, self.environment, self.store.version)
