"""The real programs judge: each records a session, and each other one must list, show and resume the copy."""

from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given, settings

from h2go_core import Media, Result, portable
from h2go_testkit import conversations as make
from h2go_testkit import drivers
from h2go_testkit.model import rules

pytestmark = pytest.mark.harnesses

DRIVERS = drivers.discover(Path(__file__).parent.parent)
ROUTES = [(a, b) for a, b in permutations(DRIVERS, 2) if DRIVERS[a].harness != DRIVERS[b].harness]
PROGRAMS = [pytest.param(name, marks=pytest.mark.all_routes if d.is_slow else ()) for name, d in DRIVERS.items()]
# Over the routes into each target, both kinds of provider meet both a new and a used installation.
CASES = [("custom", False), ("stock", True), ("stock", False), ("custom", True)]


def route(first, second):
    """CI runs a ring through all the programs, and each to and from Claude Code. --all-routes runs the rest."""
    if DRIVERS[first].is_slow or DRIVERS[second].is_slow:
        return pytest.param(first, second, marks=() if first == "claude" else pytest.mark.all_routes)
    names = [name for name, driver in DRIVERS.items() if not driver.is_slow] * 2
    following = next(name for name in names[names.index(first) :] if (first, name) in ROUTES)
    is_usual = second == following or "claude" in (first, second)
    return pytest.param(first, second, marks=() if is_usual else pytest.mark.all_routes)


def case(source, target):
    return CASES[[a for a, b in ROUTES if b == target].index(source) % len(CASES)]


@pytest.fixture
def offer(sandbox, convert):
    """Converts a session that the test made up."""

    def run(session, target):
        (sandbox.root / "session.json").write_bytes(portable.dumps(session))
        return convert(sandbox.root / "session.json", "--to", target.harness)

    return run


@pytest.mark.parametrize(("first", "second"), [route(*pair) for pair in ROUTES])
def test_a_session_that_hit_its_limit_goes_on_elsewhere_and_comes_back(first, second, drive, model, convert, sandbox):
    provider, is_used = case(first, second)
    source, target = drive(first), drive(second, provider)
    if is_used:
        target.ask("SAY(an unrelated chat)")
    original = source.ask("Look around. RUN(printf 'tool-%s' output) SAY(first answer)")
    status = 402 if first in ("opencode", "kilo", "qwen") else 429  # These would retry a 429 for a minute.
    source.ask(f"Now the hard part. FAIL({status})", original)
    signatures = model.asked("Now the hard part.").text.count(rules.SEAL)

    there = convert("--from", source.harness, "--to", target.harness)
    assert (there["action"], there["directory"]) == ("created", str(sandbox.project))
    assert target.lists(there["id"], there["title"])
    assert target.ask("Carry on. RUN(printf 'later-%s' output) SAY(second answer)", there["id"]) == there["id"]
    request = model.asked("Carry on.")
    assert request.body["model"] == target.model_name
    history = ["Look around.", "printf 'tool-%s' output", "tool-output", "FIRST ANSWER", "Now the hard part."]
    assert [text for text in history if text not in request.text] == []
    assert "usage limit reached" not in request.text
    assert convert(original, "--to", target.harness)["action"] == "ahead"

    back = convert("--from", target.harness, "--to", source.harness)
    assert (back["action"], back["moved"]["native_turns"], back["moved"]["turns"]) == ("updated", 2, 3)
    assert source.ask("Home again. SAY(third answer)", back["id"]) == back["id"]
    request = model.asked("Home again.")
    assert request.body["model"] == source.model_name
    for text in ("tool-output", "FIRST ANSWER", "Now the hard part.", "Carry on.", "later-output", "SECOND ANSWER"):
        assert request.text.count(text) == 1, text
    # The original's signed thinking goes to the model again wherever the program itself would send it.
    assert request.text.count(rules.SEAL) == signatures


def test_a_chain_through_three_harnesses_doubles_nothing(drive, model, convert):
    chain = [drive(name) for name in ("claude", "codex", "opencode")]
    session = chain[0].ask("Hop 0. RUN(printf 'out-%s' 0) SAY(answer 0)")
    for hop in range(1, 8):
        here = chain[hop % 3]
        copy = convert(session, "--to", here.harness)
        assert (copy["moved"]["turns"], copy["moved"]["native_turns"]) == (hop, max(hop - 2, 0))
        session = here.ask(f"Hop {hop}. RUN(printf 'out-%s' {hop}) SAY(answer {hop})", copy["id"])
        history = model.asked(f"Hop {hop}.").text
        assert [history.count(f"{word}{n}") for n in range(hop) for word in ("out-", "ANSWER ")] == [1] * 2 * hop


@pytest.mark.parametrize("name", PROGRAMS)
def test_to_opens_the_copy_in_a_terminal_and_undo_takes_it_back(name, drive, hub, sandbox):
    target = drive(name)
    other = next(driver.harness for driver in DRIVERS.values() if driver.harness != target.harness)
    session = make.showcase(sandbox.project)
    hub.harness(other).install(session)
    target.shows(["h2go", "to", target.harness, "--"], "pytest -q", "total-is-off", "The reviewer agrees.")
    sandbox.close()
    (copy,) = hub.sessions([target.harness]).sessions
    assert target.lists(copy.id, session.title)
    sandbox.run("h2go", "undo", "--yes")
    assert not target.lists(copy.id, session.title)
    assert not hub.sessions([target.harness]).sessions
    assert hub.sessions([other]).sessions


def work(number, size):
    return make.call("shell", {"command": f"make step-{number}"}, "a line of the build's output\n" * (size // 29))


def long_session():
    return [make.turn(f"Step {n}", work(n, 20_000), f"Step {n} is done.", minute=n) for n in range(1000)]


def giant_turn():
    huge = Media("image/png", make.PNG.data[:40] + "A" * 6_000_000)
    picture = make.call("read", {"path": "huge.png"}, result=Result("A picture", media=[huge]))
    return [make.turn("Step 0", *(work(n, 40_000) for n in range(400)), work(999, 3_000_000), picture, "Built.")]


@pytest.mark.parametrize("turns", [long_session, giant_turn])
@pytest.mark.parametrize("name", PROGRAMS)
def test_twenty_megabytes_resume_at_the_first_try(name, turns, drive, model, offer, hub, sandbox):
    target = drive(name)
    session = make.session(make.turn("The first request", "Understood."), *turns(), directory=sandbox.project)
    copy = offer(session, target)
    target.ask("Carry on. SAY(fits)", copy["id"])
    request = model.asked("Carry on. SAY(fits)")
    for text in ("The first request", "Digest of the earlier part", "make step-999", "another coding agent"):
        assert text in request.text
    assert [other for other in model.requests if "make step-999" in other.text] == [request]
    after = hub.load(hub.find(copy["id"]))
    assert [turn.answer for turn in after.turns] == [*(turn.answer for turn in session.turns), "FITS"]
    assert [call.result.output for call in after.calls()] == [call.result.output for call in session.calls()]


@pytest.mark.parametrize("name", PROGRAMS)
def test_history_that_no_api_would_take_is_accepted_after_the_move(name, drive, model, offer, sandbox):
    target, turns = drive(name), []
    settings(max_examples=60)(given(make.turns())(lambda turn: turns.append(turn)))()
    for turn in turns[30:]:  # A compaction would hide all that comes before it.
        turn.steps = [step for step in turn.steps if not hasattr(step, "summary")]
    copy = offer(make.session(*turns, make.turn("The last request"), directory=sandbox.project), target)
    target.ask("Carry on. SAY(accepted)", copy["id"])
    assert "The last request" in model.asked("Carry on. SAY(accepted)").text
