"""The real Codex judges a hand-off: its briefing, its mode, its name, and what h2go can tell of a running chat."""

import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_codex import Codex
from h2go_core import Notices
from h2go_core.model import Status
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses
OPTIONS = '[{"label":"Big","description":"b"},{"label":"Small","description":"s"}]'
QUESTION = f'{{"questions":[{{"id":"a","header":"Size","question":"Which size?","options":{OPTIONS}}}]}}'


def enter(terminal, line):
    terminal.type(line[0])
    terminal.type(line[1:])
    time.sleep(1)  # Enter within a burst of keys counts as part of a paste.
    terminal.press("Enter")


def opened(sandbox, entry):
    return Terminal(sandbox, [*Codex().store.resume_command(entry), "--no-daemon"], size=(200, 60))


def load(entry):
    return Codex().store.load(Codex().store.get(entry.id), Notices())


def test_a_plan_that_waits_for_an_answer_goes_on_as_one(drive, sandbox, model):
    program, codex = drive("codex"), Codex()
    asked = make.call("question", {"questions": [{"question": "Which colour?", "options": []}]}, result=None)
    session = make.session(make.turn("Hello", "Morning."), make.turn("Plan the shop", asked), directory=sandbox.project)
    entry, _ = codex.install(replace(session, status=Status("plan")))
    before = load(entry)

    with opened(sandbox, entry) as terminal:
        screen = terminal.wait_for("has not yet answered", "Which colour?", "Plan mode (shift+tab", timeout=30)
        assert "interrupted" not in screen and "injected-context" not in screen
        assert codex.store.activity([entry]) == {entry.id: "open"}
        assert load(entry) == before and not model.requests

        enter(terminal, "Blue RUN(touch made.txt) SAY(tried)")
        terminal.wait_for("TRIED", timeout=30)
        assert load(entry).turns[2].calls[0].result.is_error and not (sandbox.project / "made.txt").exists()
        request = model.asked("Blue")
        between = request.text[request.text.index("Hand-off note") : request.text.index("Blue RUN")]
        assert '"assistant"' not in between and "call_id" not in between and "# Plan Mode" in between
        assert request.text.count("Hand-off note") == 1 and request.body["model"] == program.model_name

        enter(terminal, f"CALL<request_user_input {QUESTION}>")
        terminal.wait_for("1. Big", timeout=30)
        assert codex.store.activity([codex.store.get(entry.id)]) == {entry.id: "working"}
        terminal.press("C-c")
        terminal.wait_for("interrupted", timeout=30)
    after = load(entry)
    assert (after.status, after.title, after.is_named) == (Status("plan"), "Fix the cart", False)
    assert [(call.kind, call.result) for call in after.turns[-1].calls] == [("question", None)]
    assert after.turns[-1].stop == "interrupted" and program.lists(entry.id, "Fix the cart")

    joined = replace(after, turns=[*after.turns, make.turn("Build it", "Built.")], status=Status(), harness="elsewhere")
    prepared = codex.prepare(joined, Notices(), native_turns=len(after.turns))
    fork = codex.store.install(prepared, Notices(), Base(codex.store.get(entry.id), len(after.turns)))
    with opened(sandbox, fork) as terminal:
        terminal.wait_for("Built.", "Hand-off note", "? for shortcuts", timeout=30)
        enter(terminal, "Again RUN(touch made.txt) SAY(ran)")
        assert "Plan mode (shift+tab" not in terminal.wait_for("RAN", timeout=30)
    again = model.asked("Again").text
    assert between.partition("</injected")[0] in again and again.rindex("Mode: Default") > again.rindex("# Plan Mode")
    assert (sandbox.project / "made.txt").exists() and load(fork).status == Status()


def test_a_scripted_run_stays_one_until_it_is_typed_in(drive, sandbox):
    program, store = drive("codex"), Codex().store
    config = program.home / "config.toml"
    config.write_text(config.read_text("utf-8").partition("\n")[2].partition("[projects")[0], "utf-8")
    entry = store.get(program.ask('CALL<exec_command {"cmd":"sleep 99","yield_time_ms":300}> FAIL(429)'))
    assert store.describe(entry).is_scripted and store.activity([entry]) == {}
    assert (load(entry).status, load(entry).turns[0].stop) == (Status(jobs=("sleep 99",)), "limit")
    is_end_recorded = b'"CommandExecution"' in Path(entry.path).read_bytes()  # Codex may exit before it writes that.

    program.configure()
    with opened(sandbox, entry) as terminal:
        terminal.wait_for("sleep 99", "? for shortcuts", timeout=30)
        enter(terminal, "RUN(echo id=$CODEX_SESSION_ID) SAY(typed)")
        terminal.wait_for("TYPED", timeout=30)
    assert not store.describe(store.get(entry.id)).is_scripted
    assert load(entry).turns[1].calls[0].result.output.strip() == f"id={entry.id}"
    assert load(entry).status.jobs == (() if is_end_recorded else ("sleep 99",))


def test_a_read_only_chat_stays_read_only_and_the_plan_of_a_headless_turn_stays_a_plan(drive, sandbox):
    program = drive("codex", "stock")
    for mode in ("read_only", "plan"):
        session = replace(make.session(make.turn("Look", "Seen."), directory=sandbox.project), status=Status(mode))
        entry, _ = Codex().install(session)
        program.ask("RUN(touch made.txt)", entry.id)
        assert not (sandbox.project / "made.txt").exists() and load(entry).status == Status(mode)
