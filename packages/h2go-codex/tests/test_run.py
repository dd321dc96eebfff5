"""The real Codex under `h2go run`."""

from h2go_testkit.checks.running import RunChecks


class TestRun(RunChecks):
    program, service = "codex", "openai"
