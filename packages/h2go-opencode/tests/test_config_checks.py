from h2go_opencode import OpenCode
from h2go_testkit.checks.config import ConfigChecks


class TestOpenCodeConfig(ConfigChecks):
    harness = OpenCode
    programs = ("opencode", "opencode2")
