"""Claude Code as one object. Everything else in the package is imported on first use."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from h2go_core.harness import Dialect, Harness
from h2go_core.model import Session
from h2go_core.notices import Notices

if TYPE_CHECKING:
    from h2go_claude.config import ClaudeConfig
    from h2go_claude.live import ClaudeMessenger
    from h2go_claude.store import ClaudeStore


class Claude(Harness):
    name = "claude"
    title = "Claude Code"
    program = "claude"
    config_files = (".mcp.json", ".claude/agents")
    aliases = ("claudecode", "claude-code")
    location_flags = ("--claude-projects",)

    @cached_property
    def store(self) -> "ClaudeStore":
        from h2go_claude.store import ClaudeStore

        return ClaudeStore(self.environment, self.location)

    @property
    def dialect(self) -> Dialect:
        from h2go_claude.tools import DIALECT

        return replace(DIALECT, children_need_task=True)

    def budget(self, directory: str) -> int:
        from h2go_claude.settings import budget

        return budget(self.environment, directory)

    def recognises(self, head: bytes) -> bool:
        from h2go_claude.records import recognises

        return recognises(head)

    def decode(self, path: Path, notices: Notices) -> Session:
        from h2go_claude.reader import read

        return read(path, notices)

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_claude.writer import write

        write(session, path, notices)

    def config(self) -> "ClaudeConfig":
        from h2go_claude.config import ClaudeConfig

        return ClaudeConfig(self.environment)

    def messenger(self) -> "ClaudeMessenger":
        from h2go_claude.live import ClaudeMessenger

        return ClaudeMessenger(self)
