"""Claude Code as one object. Everything else in the package is imported on first use."""

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported


class Claude(Harness):
    name = "claude"
    title = "Claude Code"
    program = "claude"
    config_files = (".mcp.json", ".claude/agents")
    instruction_files = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules", "AGENTS.md")
    aliases = ("claudecode", "claude-code")
    location_flags = ("--claude-projects",)
    session_variables = (
        "CLAUDE_CODE_SESSION_ID", "CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_PROJECT_DIR",
    )  # fmt: skip

    store = constructed("h2go_claude.store:ClaudeStore", "environment", "location")
    dialect = imported("h2go_claude.tools:DIALECT")
    budget = imported("h2go_claude.settings:budget", "environment")
    has_memory = imported("h2go_claude.settings:has_memory", "environment")
    project_files = imported("h2go_claude.settings:project_files", "environment")
    recognises = imported("h2go_claude.codec.records:recognises")
    decode = imported("h2go_claude.codec.reader:read")
    encode = imported("h2go_claude.codec.writer:write")
    config = imported("h2go_claude.config:ClaudeConfig", "environment")
    messenger = imported("h2go_claude.live:ClaudeMessenger", "self")
    launcher = imported("h2go_claude.launcher:ClaudeLauncher", "self")

    def calling_session(self) -> str | None:
        # An MCP server outlives /clear and /resume, which change the session but not the socket.
        socket = self.environment.variables.get("CLAUDE_CODE_MESSAGING_SOCKET")
        return (self.store.session_at(socket) if socket else None) or super().calling_session()
