from h2go_claude import Claude
from h2go_testkit.checks.config import ConfigChecks


class TestClaudeConfig(ConfigChecks):
    harness = Claude
    programs = ("claude",)
