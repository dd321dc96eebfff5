"""VS Code as one object. Everything else in the package is imported on first use."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from h2go_core.harness import Dialect, Harness
from h2go_core.model import Session
from h2go_core.notices import Notices

if TYPE_CHECKING:
    from h2go_vscode.config import VSCodeConfig
    from h2go_vscode.store import VSCodeStore


class VSCode(Harness):
    name = "vscode"
    title = "VS Code"
    program = "code"
    config_files = (".vscode/mcp.json", ".mcp.json", ".github/agents", ".github/chatmodes", ".claude/agents")
    aliases = ("code", "vs-code", "copilot-chat")
    location_flags = ("--vscode-user-dir",)
    see_also = ("copilot",)

    @cached_property
    def store(self) -> "VSCodeStore":
        from h2go_vscode.store import VSCodeStore

        return VSCodeStore(self.environment, self.location)

    @property
    def dialect(self) -> Dialect:
        from h2go_vscode.tools import DIALECT

        return DIALECT

    def recognises(self, head: bytes) -> bool:
        from h2go_vscode.log import recognises

        return recognises(head)

    def decode(self, path: Path, notices: Notices) -> Session:
        from h2go_vscode.reader import read

        return read(path, notices)

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_vscode.writer import write

        write(session, path, notices)

    def config(self) -> "VSCodeConfig":
        from h2go_vscode.config import VSCodeConfig

        return VSCodeConfig(self.environment, self.store.user_folders)
