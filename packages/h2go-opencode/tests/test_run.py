"""The real OpenCode under `h2go run`."""

from h2go_testkit.checks.running import RunChecks


class TestRun(RunChecks):
    program, service = "opencode", "opencode"


class TestRun2(TestRun):
    program = "opencode2"
