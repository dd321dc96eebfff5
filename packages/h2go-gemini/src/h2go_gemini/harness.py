"""Gemini CLI as one object. Everything else in the package is imported on first use."""

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported
from h2go_gemini import paths


class Gemini(Harness):
    name = "gemini"
    title = "Gemini CLI"
    program = "gemini"
    aliases = ("gemini-cli",)
    config_files = (".gemini/settings.json", ".gemini/agents")
    instruction_files = ("GEMINI.md",)
    session_variables = ("GEMINI_SESSION_ID", "GEMINI_CLI")  # Only hooks get the id.

    store = constructed("h2go_gemini.store:GeminiStore", "environment", "location")
    dialect = imported("h2go_gemini.tools:DIALECT")
    decode = imported("h2go_gemini.codec.reader:read")
    encode = imported("h2go_gemini.codec.writer:write")
    config = imported("h2go_gemini.config:GeminiConfig", "environment")
    messenger = imported("h2go_gemini.live:GeminiMessenger", "self")
    launcher = imported("h2go_gemini.launcher:GeminiLauncher", "self")

    def may_have_store(self) -> bool:
        return paths.home(self.environment, self.location).exists()

    def recognises(self, head: bytes) -> bool:
        # Inside a text these quotes would be escaped. Early versions of Qwen Code, a fork, wrote the same header.
        return b'"projectHash":' in head[:300] and b'"type": "qwen"' not in head
