"""Copilot CLI as one object. Everything else in the package is imported on first use."""

from h2go_copilot import paths
from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported


class Copilot(Harness):
    name = "copilot"
    title = "Copilot CLI"
    program = "copilot"
    config_files = (".mcp.json", ".github/mcp.json", ".github/agents", ".claude/agents")
    instruction_files = (
        ".github/copilot-instructions.md", ".github/instructions", "AGENTS.md", "CLAUDE.md", "GEMINI.md",
        ".claude/rules",
    )  # fmt: skip
    aliases = ("copilot-cli",)
    location_flags = ("--copilot-home",)
    compaction_keeps_prompts = True
    session_variables = ("COPILOT_AGENT_SESSION_ID",)

    store = constructed("h2go_copilot.store:CopilotStore", "environment", "location")
    dialect = imported("h2go_copilot.tools:DIALECT")
    budget = imported("h2go_copilot.settings:budget", "environment", "location")
    decode = imported("h2go_copilot.codec.reader:read")
    encode = imported("h2go_copilot.codec.writer:write")
    config = imported("h2go_copilot.config:CopilotConfig", "environment")
    messenger = imported("h2go_copilot.live:CopilotMessenger", "self")
    launcher = imported("h2go_copilot.launcher:CopilotLauncher", "self")

    def may_have_store(self) -> bool:
        return paths.home(self.environment, self.location).exists()

    def recognises(self, head: bytes) -> bool:
        first = head.lstrip().partition(b"\n")[0]
        # Inside a text these quotes would be escaped. The second test is for a file that has lost its first line.
        return b'"session.start"' in first or (b'"parentId"' in first and b'"user.message"' in head)
