"""Copilot CLI as one object. Everything else in the package is imported on first use."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from h2go_core.harness import Dialect, Harness
from h2go_core.model import Session
from h2go_core.notices import Notices

if TYPE_CHECKING:
    from h2go_copilot.config import CopilotConfig
    from h2go_copilot.live import CopilotMessenger
    from h2go_copilot.store import CopilotStore


class Copilot(Harness):
    name = "copilot"
    title = "Copilot CLI"
    program = "copilot"
    config_files = (".mcp.json", ".github/mcp.json", ".github/agents", ".claude/agents")
    aliases = ("copilot-cli",)
    location_flags = ("--copilot-home",)

    @cached_property
    def store(self) -> "CopilotStore":
        from h2go_copilot.store import CopilotStore

        return CopilotStore(self.environment, self.location)

    @property
    def dialect(self) -> Dialect:
        from h2go_copilot.tools import DIALECT

        return DIALECT

    def budget(self, directory: str) -> int:
        from h2go_copilot.settings import budget

        return budget(self.environment, self.location)

    def recognises(self, head: bytes) -> bool:
        first = head.lstrip().partition(b"\n")[0]
        # Inside a text these quotes would be escaped. The second test is for a file that has lost its first line.
        return b'"session.start"' in first[:400] or (b'"parentId"' in first and b'"user.message"' in head)

    def decode(self, path: Path, notices: Notices) -> Session:
        from h2go_copilot.reader import read

        return read(path, notices)

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_copilot.writer import write

        write(session, path, notices)

    def config(self) -> "CopilotConfig":
        from h2go_copilot.config import CopilotConfig

        return CopilotConfig(self.environment)

    def messenger(self) -> "CopilotMessenger":
        from h2go_copilot.live import CopilotMessenger

        return CopilotMessenger(self)
