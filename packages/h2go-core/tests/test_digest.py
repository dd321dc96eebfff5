"""What the model gets of a session that is over the budget."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from h2go_core import Compaction, Context, Notices, Reply, Result, Text, jsonl
from h2go_core.prepare import prepare
from h2go_core.prepare.digest import Digest
from h2go_core.prepare.fit import BYTES_PER_TOKEN, fit
from h2go_core.tools import Vocabulary
from h2go_core.tools.dialect import IMAGES, Dialect
from h2go_testkit import conversations as make

TARGET = Dialect(Vocabulary(), IMAGES | {"application/pdf"}, name="target")


def work(count, calls=3, answer=100):
    return [
        make.turn(
            f"Prompt {n}. {'ask ' * 30}End of prompt {n}.",
            *(make.call("shell", {"command": f"make {n}-{c}"}, f"log {n}-{c}\n" * 500) for c in range(calls)),
            f"Answer {n}. {'say ' * answer}End of answer {n}.",
        )
        for n in range(1, count + 1)
    ]


def sent(turns, budget=100_000, native_turns=0):
    """The digest, and what follows it."""
    session = prepare(make.session(*turns), TARGET, Notices(), budget, native_turns)
    items = [item for turn in session.turns for item in (*turn.prompt, *turn.steps)]
    at = max(at for at, item in enumerate(items) if isinstance(item, Compaction))
    return items[at].summary, items[at + 1 :]


def said(digest, rest):
    parts = [part for item in rest for part in (item.parts if isinstance(item, Reply) else [item])]
    return "\n".join([digest, *(part.text for part in parts if isinstance(part, Text))])


@pytest.mark.parametrize("native_turns", [0, 40, 85])
def test_all_the_dialogue_and_a_line_for_each_call_come_before_old_output(native_turns):
    turns = work(86, calls=10)
    turns[30].steps.append(Compaction("What was done so far"))
    turns[4].calls[0].result = Result("No rule to make it", is_error=True)
    digest, rest = sent(turns, native_turns=native_turns)
    everything = said(digest, rest)
    assert all(everything.count(turn.request) == everything.count(turn.answer) == 1 for turn in turns)
    assert "=== Turn 5 ===\nUser: Prompt 5. " in digest
    assert "- shell: make 5-0 (failed)\n    No rule to make it\n- shell: make 5-1\n" in digest
    assert "What was done so far" in digest
    assert "log 5-1" not in digest
    assert "missing" not in digest
    assert len(jsonl.encode([digest, rest])) < 100_000 * BYTES_PER_TOKEN


def test_prompts_outlast_answers_and_the_digest_names_what_is_missing():
    turns = work(300, answer=500)
    digest, rest = sent(turns)
    everything = said(digest, rest)
    assert all(turn.request in everything for turn in turns)
    last = int(re.search(r"missing for turns 1 to (\d+)\. Run: h2go show elsewhere:original --turns 1:\1\n", digest)[1])
    assert [turn.answer in everything for turn in turns] == [False] * last + [True] * (300 - last)
    assert 0.25 < len(jsonl.encode(rest)) / (100_000 * BYTES_PER_TOKEN) < 0.34


@pytest.mark.parametrize("budget", [1000, 10_000])
def test_of_too_many_prompts_the_first_and_the_newest_stay(budget):
    turns = work(300)
    digest, rest = sent(turns, budget)
    last = int(re.search(r"Missing here: turns 2 to (\d+)\. Run: \S+ show \S+ --turns 2:\1\n", digest)[1])
    everything = said(digest, rest)
    assert [turn.request in everything for turn in turns] == [True] + [False] * (last - 1) + [True] * (300 - last)


def test_a_pasted_log_does_not_crowd_out_the_dialogue():
    turns = work(60)
    turns[50].prompt = [Text(f"Look: {'noise ' * 100_000} Why?")]
    everything = said(*sent(turns))
    assert all(turn.answer in everything and (turn is turns[50] or turn.request in everything) for turn in turns)
    assert re.search(r"User: Look: [noise ]+\[… [\d,]+ characters cut …\][noise ]+Why\?", everything)


def test_the_newest_steps_of_a_giant_turn_stay_whole_even_before_a_short_one():
    digest, rest = sent([*work(1, calls=500), make.turn("Go on")])
    assert all(text in digest for text in ("User: Prompt 1.", "- shell: make 1-0\n"))
    assert len([item for item in rest if isinstance(item, Reply) and item.calls]) > 15


def test_the_last_prompt_keeps_its_document():
    turns = [*work(300, answer=500), make.turn("Read this")]
    turns[-1].prompt.append(make.document(20))
    assert turns[-1].prompt[-1] in sent(turns)[1]


def test_boilerplate_is_written_once_and_reminders_never():
    routine = "Check the queue and report. " * 20
    question = make.call("question", {"questions": [{"question": "Which port?"}]}, "Use 8080")
    turns = [make.turn(routine, question, "Waiting."), make.turn(routine, "Nothing new.")]
    turns[0].steps += [Context("The job has ended"), Reply([Text("It passed.")])]
    for turn in turns:
        turn.prompt += [Context("<system-reminder>Use the list</system-reminder>"), Context("An attached file")]
    digest = Digest(make.session(*turns), turns, [1, 2], 10_000).text()
    assert digest.count(routine) == digest.count("An attached file") == digest.count("(the same as in turn 1)") == 1
    assert "Assistant asked: Which port?\nUser: Use 8080\nAssistant: Waiting.\nContext: The job has ended" in digest
    assert "reminder" not in digest


def test_a_fork_is_numbered_as_its_source_is():
    session = make.session(*work(100))
    fit(session, Notices(), 100_000, 1, numbers=range(3, 103))
    (digest,) = (step.summary for turn in session.turns for step in turn.steps if isinstance(step, Compaction))
    assert "=== Turn 7 ===\nUser: Prompt 5. " in digest


@given(make.sessions(most_turns=6), st.integers(1, 40), st.integers(700, 6000))
def test_a_digest_never_outgrows_its_room(session, repeats, room):
    turns = session.turns * repeats
    assert len(jsonl.encode(Digest(session, turns, range(1, len(turns) + 1), room).text())) <= room
