"""Claude Code as one object. Everything else in the package is imported on first use."""

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported


class Claude(Harness):
    name = "claude"
    title = "Claude Code"
    program = "claude"
    config_files = (".mcp.json", ".claude/agents")
    aliases = ("claudecode", "claude-code")
    location_flags = ("--claude-projects",)

    store = constructed("h2go_claude.store:ClaudeStore", "environment", "location")
    dialect = imported("h2go_claude.tools:DIALECT")
    budget = imported("h2go_claude.settings:budget", "environment")
    recognises = imported("h2go_claude.codec.records:recognises")
    decode = imported("h2go_claude.codec.reader:read")
    encode = imported("h2go_claude.codec.writer:write")
    config = imported("h2go_claude.config:ClaudeConfig", "environment")
    messenger = imported("h2go_claude.live:ClaudeMessenger", "self")
