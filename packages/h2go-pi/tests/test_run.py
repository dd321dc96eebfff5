"""The real Pi under `h2go run`."""

import json

import pytest

from h2go_core import Notices
from h2go_pi import Pi
from h2go_testkit.checks.running import RunChecks
from h2go_testkit.terminal import Terminal


class TestRun(RunChecks):
    program, service = "pi", "anthropic"


@pytest.mark.harnesses
def test_a_request_that_pi_will_retry_has_not_ended_the_turn(drive, model, sandbox):
    program, store, file = drive("pi"), Pi().store, sandbox.home / ".pi/agent/settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"retry": {"baseDelayMs": 50_000}}))
    with Terminal(sandbox, ["pi", "FAIL(503)"]) as terminal:
        terminal.wait_for(program.model_name, "Retrying")
        (entry,) = store.scan()
        assert store.load(entry, Notices()).turns[-1].error
        terminal.wait_until(lambda: store.activity([store.get(entry.id)]) == {entry.id: "working"})
