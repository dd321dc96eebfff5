"""Round trips between every ordered pair of installed harnesses, without the ledger."""

from itertools import product

import pytest
from hypothesis import given, settings

from h2go_core import Compaction, Context, Media, Reply, ToolCall
from h2go_core.tools import NEUTRAL, patches
from h2go_core.transcript import markers
from h2go_testkit.capabilities import writable
from h2go_testkit.conversations import essence, sessions

PAIRS = list(product(writable(), repeat=2))


def said(session):
    """What must survive any route, written without the code under test's own idea of that."""
    return [(turn.request, [*contexts(turn.prompt), *steps(turn)]) for turn in session.turns]


def contexts(parts):
    return [part.text for part in parts if isinstance(part, Context) and not part.ambient]


def steps(turn):
    for step in turn.steps:
        if isinstance(step, Reply):
            for part in step.parts:
                yield from work(part) if isinstance(part, ToolCall) else [(type(part), part.text)]
        else:
            yield from [step.summary] if isinstance(step, Compaction) else contexts([step])


def work(call):
    """A patch equals the edits that it consists of. A file written by a patch always ends in a newline."""
    actions = patches.to_edits(call.arguments["patch"]) if call.kind == "patch" else [(call.kind, call.arguments)]
    for kind, arguments in actions:
        required = [arguments[key] for key in NEUTRAL[kind][1]] if kind != "other" else [call.input]
        if kind == "write":
            required[1] = required[1].removesuffix("\n")
        yield kind, required
    if call.result and call.result.output != patches.CONTINUED and not markers.is_note(call.result.output):
        yield call.result.output, call.result.is_error
    if call.child:
        yield said(call.child)


def pictures(session):
    prompts = [part for turn in session.turns for part in turn.prompt if isinstance(part, Media)]
    results = [media for call in session.calls() if call.result for media in call.result.media]
    return len(prompts) + len(results) + sum(map(pictures, session.children()))


def move(hub, session, name):
    entry, notices = hub.harness(name).install(session)
    return hub.load(hub.find(entry.id, name)), notices


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_there_and_back_loses_nothing_without_a_notice(first, second, new_hub, sandbox):
    hub = new_hub()

    @settings(max_examples=settings().max_examples // 3)
    @given(sessions())
    def check(session):
        session.directory = str(sandbox.project)
        here, _ = move(hub, session, first)
        for name in (second, first):
            there, notices = move(hub, here, name)
            assert said(there) == said(here)
            assert (there.title, there.directory) == (here.title, here.directory)
            reported = sum(notice.count for notice in notices if notice.is_loss and "image/png" in notice.message)
            assert pictures(there) == pictures(here) - reported
            if first == second:
                assert essence(there) == essence(here)
            here = there

    check()
