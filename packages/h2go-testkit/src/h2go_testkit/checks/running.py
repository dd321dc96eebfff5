"""The checks that a real program must pass under `h2go run`. Subclass `RunChecks` in a test module."""

import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import pytest

from h2go_core import Hub
from h2go_testkit.drivers import Driver, Provider
from h2go_testkit.model import Model
from h2go_testkit.sandbox import Sandbox
from h2go_testkit.terminal import Terminal

TASK = "Fix the café's total. SAY(all fixed)"
WORK, RESULT = "echo half-$((6*7))", "half-42"
H2GO = Path(sys.executable).with_name("h2go")
"""In full, since a login shell sets PATH anew."""


@pytest.mark.harnesses
class RunChecks:
    """The program takes turns with a partner. The first gets as far as one shell command, and runs out."""

    program: ClassVar[str]
    """The name of its `Driver`."""
    provider: ClassVar[Provider] = "custom"
    service: ClassVar[str]
    """Whose usage limit the stand-in model answers it with: a name in `h2go_testkit.model.limits`."""
    options: ClassVar[tuple[str, ...]] = ()
    """What it needs to run a shell command without asking."""
    has_shell_escape: ClassVar[bool] = True
    """Whether its user can type `!command`."""
    partner: ClassVar[tuple[str, str]] = ("claude", "anthropic")
    """Another driver, whose model has another name, and its service."""

    @pytest.fixture
    def own(self, drive: Callable[..., Driver]) -> Driver:
        return drive(self.program, self.provider)

    @pytest.fixture
    def other(self, drive: Callable[..., Driver], own: Driver) -> Driver:
        own.sandbox.run("git", "init", "--quiet")
        other = drive(self.partner[0])
        assert other.model_name != own.model_name
        return other

    def words(self, own: Driver) -> str:
        return shlex.join([own.harness, *self.options])

    def prompts_old_session(self, own: Driver, is_unattended: bool = False) -> bool:
        return bool(Hub().harness(own.harness).launcher().can_prompt(is_unattended))

    def give_up(self, terminal: Terminal) -> None:
        """Override to answer a question that the program asks at its limit."""

    def test_it_hands_over_at_its_limit(self, own: Driver, other: Driver, model: Model, sandbox: Sandbox) -> None:
        model.run_out(own.model_name, self.service, WORK)
        with Terminal(sandbox, ["h2go", "run", self.words(own), other.harness, "--interactive", "--prompt", TASK]) as t:
            self.give_up(t)
            wait_for_answer(t, other)
        check_carried_on(model, other)

    def test_it_takes_over_at_a_limit(self, own: Driver, other: Driver, model: Model, sandbox: Sandbox) -> None:
        model.run_out(other.model_name, self.partner[1], WORK)
        with Terminal(sandbox, ["h2go", "run", other.harness, self.words(own), "--interactive", "--prompt", TASK]) as t:
            if not self.prompts_old_session(own):
                t.wait_for(RESULT, "usage limit")
                t.submit("This message is from h2go's user. SAY(all fixed)")
            wait_for_answer(t, own)
        check_carried_on(model, own)

    @pytest.mark.all_routes
    @pytest.mark.parametrize("is_first", [True, False], ids=["first", "next"])
    def test_unattended(self, own: Driver, other: Driver, model: Model, sandbox: Sandbox, is_first: bool) -> None:
        pairs = [(own, self.words(own), self.service), (other, other.harness, self.partner[1])]
        (first, first_words, service), (last, last_words, _) = pairs if is_first else pairs[::-1]
        model.run_out(first.model_name, service, WORK)
        is_possible = is_first or self.prompts_old_session(own, is_unattended=True)
        done = sandbox.run("h2go", "run", first_words, last_words, "--prompt", TASK, "--json", check=is_possible)
        if not is_possible:
            assert (done.returncode, model.requests) == (1, [])
            return
        *legs, end = map(json.loads, done.stdout.splitlines())
        assert [(leg["harness"], leg["ending"]) for leg in legs] == [
            (first.harness, "limit"),
            (last.harness, "finished"),
        ]
        assert end["answer"] == "ALL FIXED"
        check_carried_on(model, last)

    @pytest.mark.all_routes
    def test_another_failure_switches_nothing(self, own: Driver, other: Driver, sandbox: Sandbox, hub: Hub) -> None:
        own.model.failure = "the request is malformed"  # Some programs store only the message.
        done = sandbox.run(
            "h2go", "run", self.words(own), other.harness, "--prompt", "FAIL(400)", "--json", check=False
        )
        assert [json.loads(line).get("ending") for line in done.stdout.splitlines()] == ["failed", None]
        assert done.returncode == 1 and not hub.sessions([other.harness]).sessions

    @pytest.mark.all_routes
    def test_its_user_can_swap_it(self, own: Driver, other: Driver, model: Model, sandbox: Sandbox, hub: Hub) -> None:
        if not self.has_shell_escape:
            pytest.skip("it has no shell escape")
        with Terminal(sandbox, ["h2go", "run", self.words(own), "--interactive", "--prompt", TASK]) as terminal:
            wait_for_answer(terminal, own)
            model.run_out(own.model_name, self.service)
            terminal.type("!")
            terminal.submit(f"cd . && {H2GO} to {other.harness}")  # Some programs send a leading slash to the model.
            check_swapped(terminal, hub, other)

    @pytest.mark.all_routes
    def test_its_agent_can_swap_it(self, own: Driver, other: Driver, sandbox: Sandbox, hub: Hub) -> None:
        task = f"RUN({H2GO} to {other.harness}) WAIT(1) {TASK}"
        with Terminal(sandbox, ["h2go", "run", self.words(own), "--interactive", "--prompt", task]) as terminal:
            check_swapped(terminal, hub, other)
        assert hub.load(hub.sessions([own.harness]).sessions[0]).turns[-1].answer.endswith("ALL FIXED")
        [copy] = hub.sessions([other.harness]).sessions
        assert hub.load(copy).turns[-1].answer.endswith("ALL FIXED")
        again = sandbox.run("h2go", "convert", "--from", own.harness, "--to", other.harness, "--json")
        assert json.loads(again.stdout)["action"] == "reused"


def wait_for_answer(terminal: Terminal, driver: Driver) -> None:
    """In the session, since the screen may show the same words as its title."""

    def has_answered() -> bool:
        hub = Hub()
        turns = [turn for found in hub.sessions([driver.harness]).sessions for turn in hub.load(found).turns]
        return any("ALL FIXED" in turn.answer for turn in turns)

    terminal.wait_until(has_answered)
    terminal.wait_for("ALL FIXED")


def check_carried_on(model: Model, driver: Driver) -> None:
    request = model.asked("This message is from h2go")
    assert request.body.get("model", driver.model_name) == driver.model_name
    assert "Fix the café's total" in request.text and RESULT in request.text


def check_swapped(terminal: Terminal, hub: Hub, other: Driver) -> None:
    terminal.wait_until(lambda: bool(hub.sessions([other.harness]).sessions))
    [copy] = hub.sessions([other.harness]).sessions
    assert "Fix the café's total" in hub.load(copy).turns[0].request
    terminal.wait_until(lambda: any(copy.id in " ".join(command) for command in terminal.commands()))
