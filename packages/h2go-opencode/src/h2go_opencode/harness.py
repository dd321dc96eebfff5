"""OpenCode and Kilo, each as one object. Everything else in the package is imported on first use."""

import re
from pathlib import Path
from typing import ClassVar

from h2go_core.environment import Environment
from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.tools.dialect import Dialect
from h2go_opencode.paths import KILO, OPENCODE, Installation


class OpenCode(Harness):
    product = OPENCODE
    name = program = product.name
    title = product.title
    config_files = (*product.settings, *product.folders)
    instruction_files = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md", *config_files)
    session_variables: ClassVar[tuple[str, ...]] = ("OPENCODE_SESSION_ID", "OPENCODE_PID", "OPENCODE_TERMINAL")
    short_id = 16
    location_flags: ClassVar[tuple[str, ...]] = ("--opencode-db", "--db")

    store = constructed("h2go_opencode.store:OpenCodeStore", "environment", "location")
    decode = imported("h2go_opencode.codec.reader:read", "environment")
    config = imported("h2go_opencode.config:OpenCodeConfig", "environment")
    messenger = imported("h2go_opencode.live:OpenCodeMessenger", "self")
    launcher = imported("h2go_opencode.launcher:OpenCodeLauncher", "self")

    environment: Installation

    def __init__(self, environment: Environment | None = None, location: Path | None = None) -> None:
        super().__init__(Installation.of(self.product, environment), location)

    @property
    def dialect(self) -> Dialect:
        from h2go_opencode.tools import DIALECTS

        return DIALECTS[self.store.version]

    def may_have_store(self) -> bool:
        return any(path.exists() for path in self.environment.store(self.location))

    def budget(self, directory: str) -> int:
        from h2go_opencode.codec.models import budget
        from h2go_opencode.settings import Settings

        return budget(Settings(self.environment, directory))

    def calling_session(self) -> str | None:
        return None if super().calling_session() is None else self.store.calling_session()

    def recognises(self, head: bytes) -> bool:
        """Only its version tells a file of Kilo's, whose releases count from 7."""
        export = rb'(?:Exporting session: \w*)?\s*\{\s*"info"\s*:\s*\{.{0,4000}?"id"\s*:\s*"ses'
        reordered = rb'\s*\{[^{]{0,200}"messages"\s*:\s*\[\s*\{\s*"(?:info|parts)"'
        tree = rb'\s*\{\s*"id"\s*:\s*"ses_.{0,400}?"projectID"'
        if not re.match(b"|".join((export, reordered, tree)), head, re.DOTALL):
            return False
        is_kilo = re.search(rb'"version"\s*:\s*"[7-9]\.\d', head.partition(b'"messages"')[0])
        return self.product is (KILO if is_kilo else OPENCODE)

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_opencode.codec.writer import write

        write(session, path, notices, self.environment, self.store.version)


class Kilo(OpenCode):
    """The Kilo CLI is a fork of OpenCode 1, with other paths, settings and agents."""

    product = KILO
    name = program = product.name
    title = product.title
    aliases = ("kilocode",)
    config_files = (*product.settings, *product.folders)
    instruction_files = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md", ".kilocoderules", *config_files)
    session_variables = ("KILO_SESSION_ID", "KILO_PID")  # 7.7 sets only the second, as OpenCode 1 does.
    location_flags = ("--kilo-db",)

    config = imported("h2go_opencode.config.kilo:KiloConfig", "environment")
