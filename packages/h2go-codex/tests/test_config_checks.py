from h2go_codex import Codex
from h2go_testkit.checks.config import ConfigChecks


class TestCodexConfig(ConfigChecks):
    harness = Codex
    programs = ("codex",)
