"""The real Copilot CLI under `h2go run`."""

from h2go_testkit.checks.running import RunChecks


class TestRun(RunChecks):
    program, service = "copilot", "github"
    options = ("--allow-all-tools", "--allow-all-paths")
