"""The real programs judge a hand-off: its briefing, its mode, and what h2go can tell of a running chat."""

import sys
import time

import pytest
from msgspec.structs import replace

from h2go_core import Notices
from h2go_core.model import Status
from h2go_core.store import Base
from h2go_opencode import OpenCode
from h2go_testkit import conversations as make
from h2go_testkit.terminal import Terminal

pytestmark = [pytest.mark.harnesses, pytest.mark.parametrize("name", ["opencode", "opencode2"])]
QUESTION = '{"questions":[{"header":"Size","question":"Which size?","options":[{"label":"Big","description":"b"}]}]}'
WHO = 'from h2go_opencode import OpenCode; open("caller", "w").write(repr(OpenCode().calling_session()))'


def enter(terminal, line):
    terminal.type(line[0])
    terminal.type(line[1:])
    time.sleep(0.5)
    terminal.press("Enter")


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_plan_that_waits_for_an_answer_goes_on_as_one(name, drive, sandbox, model):
    driver, harness, notices = drive(name), OpenCode(), Notices()
    store, caller, script = harness.store, sandbox.project / "caller", sandbox.project / "h2go_who.py"
    script.write_text(WHO)
    asked = make.call("question", {"questions": [{"question": "Which colour?", "options": []}]}, result=None)
    session = make.session(make.turn("Plan the shop", asked), directory=sandbox.project)
    entry, _ = harness.install(replace(session, status=Status("plan")))

    def load(entry):
        return store.load(store.get(entry.id), notices)

    def activity(entry):
        return store.activity([store.get(entry.id)]).get(entry.id)

    def opened(entry):
        return Terminal(sandbox, [*store.resume_command(entry), *driver.own_server], size=(200, 60))

    before = load(entry)
    with opened(entry) as terminal:
        screen = terminal.wait_for("has not yet answered", "- Which colour?", "Plan · demo mock")
        assert "QUEUED" not in screen and "injected-context" not in screen
        assert activity(entry) == "open" and load(entry) == before and not model.requests

        enter(terminal, "Blue SAY(noted)")
        terminal.wait_for("NOTED", timeout=30)
        text = model.asked("Blue").text
        between = text[text.index("Hand-off note") : text.index("Blue SAY")]
        assert '"assistant"' not in between and "tool_result" not in between and text.count("Hand-off note") == 1

        enter(terminal, f"!{sys.executable} h2go_who.py")
        until(lambda: caller.exists() and caller.read_text() and activity(entry) == "open")
        assert caller.read_text() == repr(entry.id)
        key = "filePath" if name == "opencode" else "path"
        enter(terminal, f'CALL<edit {{"{key}":"h2go_who.py","oldString":"import","newString":"x"}}> SAY(tried)')
        terminal.wait_for("TRIED", timeout=30)
    after = load(entry)
    assert after.turns[2].calls[0].result.is_error and script.read_text() == WHO
    assert (after.status, after.title) == (Status("plan"), "Fix the cart")
    assert not store.describe(store.get(entry.id)).is_scripted

    # The fork leaves the signed call out. In plan mode 1.x moves its own reminder, which voids the signature.
    turns = [*after.turns[:2], make.turn("Build it", "Built.")]
    prepared = harness.prepare(replace(after, turns=turns, status=Status(), harness="elsewhere"), Notices(), None, 2)
    fork = store.install(prepared, Notices(), Base(store.get(entry.id), 2))
    with opened(fork) as terminal:
        terminal.wait_for("Built.", "Build · demo mock")
        enter(terminal, f"Again CALL<question {QUESTION}>")
        terminal.wait_for("1. Big", timeout=30)
        assert activity(fork) == "working"
        terminal.press("C-c")
        until(lambda: activity(fork) != "working")
    again = model.asked("Again").text
    assert between.partition("</injected")[0] in again
    assert "NO LONGER in Plan mode" in again[again.index("Built.") :] or "from plan to build" in again
    assert (load(fork).status, load(fork).turns[-1].calls[0].result) == (Status(), None)
    assert not list(notices)


def test_a_scripted_run_is_known_and_so_are_its_caller_and_its_limit(name, drive, sandbox):
    (sandbox.project / "h2go_who.py").write_text(WHO)
    store, id = OpenCode().store, drive(name).ask(f"RUN({sys.executable} h2go_who.py) FAIL(402)")
    assert (sandbox.project / "caller").read_text() == repr(id)
    assert store.describe(store.get(id)).is_scripted
    assert store.load(store.get(id), Notices()).turns[0].stop == "limit"
