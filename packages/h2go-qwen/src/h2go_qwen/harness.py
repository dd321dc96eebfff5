"""Qwen Code as one object. Everything else in the package is imported on first use."""

from pathlib import Path

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported
from h2go_qwen import paths


class Qwen(Harness):
    name = "qwen"
    title = "Qwen Code"
    program = "qwen"
    aliases = ("qwen-code",)
    config_files = (".qwen/settings.json", ".qwen/agents", ".mcp.json")
    instruction_files = ("QWEN.md", "AGENTS.md", ".qwen/rules", ".qwen/QWEN.local.md")
    session_variables = ("QWEN_CODE_SESSION_ID", "QWEN_CODE_PROJECT_DIR")

    store = constructed("h2go_qwen.store:QwenStore", "environment", "location")
    dialect = imported("h2go_qwen.tools:DIALECT")
    budget = imported("h2go_qwen.settings:budget", "environment", "location")
    decode = imported("h2go_qwen.codec.reader:read")
    encode = imported("h2go_qwen.codec.writer:write")
    config = imported("h2go_qwen.config:QwenConfig", "environment")
    messenger = imported("h2go_qwen.live:QwenMessenger", "self")
    launcher = imported("h2go_qwen.launcher:QwenLauncher", "self")

    def has_memory(self, directory: str) -> bool:
        return paths.memory(self.environment, directory).is_dir()

    def project_files(self, old: str, new: str) -> list[tuple[Path, Path]]:
        return [(paths.memory(self.environment, old), paths.memory(self.environment, new))]

    def may_have_store(self) -> bool:
        return paths.projects(self.environment, self.location).exists()

    def recognises(self, head: bytes) -> bool:
        # Inside a text these quotes would be escaped. Claude Code's lines look alike, but have `content` for `parts`.
        is_linked = b'"parentUuid"' in head[:300] and b'"cwd"' in head
        return is_linked and (b'"role":"user","parts":' in head or b'"systemPayload":' in head)
