from h2go_copilot import Copilot
from h2go_testkit.checks.config import ConfigChecks


class TestCopilotConfig(ConfigChecks):
    harness = Copilot
    programs = ("copilot",)
