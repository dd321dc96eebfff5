"""VS Code as one object. Everything else in the package is imported on first use."""

from pathlib import Path

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported


class VSCode(Harness):
    name = "vscode"
    title = "VS Code"
    program = "code"
    config_files = (".vscode/mcp.json", ".mcp.json", ".github/agents", ".github/chatmodes", ".claude/agents")
    aliases = ("code", "vs-code", "copilot-chat")
    location_flags = ("--vscode-user-dir",)
    see_also = ("copilot",)

    store = constructed("h2go_vscode.store:VSCodeStore", "environment", "location")
    dialect = imported("h2go_vscode.tools:DIALECT")
    recognises = imported("h2go_vscode.codec.log:recognises")
    decode = imported("h2go_vscode.codec.reader:read")
    encode = imported("h2go_vscode.codec.writer:write")
    config = imported("h2go_vscode.config:VSCodeConfig", "environment", "user_folders")

    @property
    def user_folders(self) -> list[Path]:
        return list(map(Path, self.store.locations()))
