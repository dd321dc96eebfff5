"""The real Codex under `h2go run`."""

import pytest

from h2go_testkit.checks.running import H2GO, TASK, RunChecks, check_swapped
from h2go_testkit.terminal import Terminal


class TestRun(RunChecks):
    program, service = "codex", "openai"

    @pytest.mark.all_routes
    def test_h2go_to_leaves_it_its_daemon_and_can_still_swap_it(self, own, other, sandbox, hub):
        id = own.ask(TASK)
        with Terminal(sandbox, ["h2go", "to", "codex", id]) as terminal:
            terminal.wait_for("ALL FIXED", "? for shortcuts")
            terminal.wait_until(lambda: hub.harness("codex").messenger().loaded([]) == {id})
            terminal.type("!")
            terminal.submit(f"{H2GO} to claude")
            check_swapped(terminal, hub, other)
            assert hub.harness("codex").messenger().health(sandbox.root).state == "healthy"
