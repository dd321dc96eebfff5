"""The real Claude Code under `h2go run`."""

from h2go_testkit.checks.running import RunChecks


class TestRun(RunChecks):
    program, service = "claude", "anthropic"
    partner = ("codex", "openai")

    def test_a_plans_limit_hands_over_too(self, own, other, model, sandbox, hub):
        own.subscribe()
        self.test_it_hands_over_at_its_limit(own, other, model, sandbox)
        assert "resets" in hub.load(hub.sessions(["claude"]).sessions[0]).turns[-1].error
