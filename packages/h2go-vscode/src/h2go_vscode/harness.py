"""VS Code as one object. Everything else in the package is imported on first use."""

import os
from pathlib import Path

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported


class VSCode(Harness):
    name = "vscode"
    title = "VS Code"
    program = "code"
    config_files = (".vscode/mcp.json", ".mcp.json", ".github/agents", ".github/chatmodes", ".claude/agents")
    instruction_files = (
        ".github/copilot-instructions.md", ".github/instructions", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md",
        ".claude/rules",
    )  # fmt: skip
    session_variables = ("COPILOT_AGENT",)
    aliases = ("code", "vs-code", "copilot-chat")
    location_flags = ("--vscode-user-dir",)
    see_also = ("copilot",)

    store = constructed("h2go_vscode.store:VSCodeStore", "environment", "location")
    dialect = imported("h2go_vscode.tools:DIALECT")
    recognises = imported("h2go_vscode.codec.log:recognises")
    decode = imported("h2go_vscode.codec.reader:read")
    encode = imported("h2go_vscode.codec.writer:write")
    find_program = imported("h2go_vscode.installs:find_program", "environment")
    config = imported("h2go_vscode.config:VSCodeConfig", "environment", "user_folders")

    def calling_session(self) -> str | None:
        """The agent's terminal says that it is one, but not of which chat."""
        return None if super().calling_session() is None else ""

    def may_have_store(self) -> bool:
        from h2go_vscode.paths import user_folders

        return bool(self.location) or any(map(os.path.isdir, user_folders(self.environment)))

    def has_memory(self, directory: str) -> bool:
        notes = "workspaceStorage/*/GitHub.copilot-chat/memory-tool/memories/repo/*"
        return any(any(folder.glob(notes)) for folder in self.user_folders)

    @property
    def user_folders(self) -> list[Path]:
        return list(map(Path, self.store.locations()))
