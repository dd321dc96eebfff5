"""A real harness sends all the dialogue of a session that is many times its model's window."""

import re

import pytest

from h2go_core import Compaction, Result, portable
from h2go_core.catalog.source import Source
from h2go_testkit import conversations as make


def work(number):
    calls = [make.call("shell", {"command": f"make part-{number}-{n}"}, f"log-{number}-{n} " * 640) for n in range(10)]
    calls[0].result = Result(f"cause-{number}.", is_error=True)
    return make.turn(f"prompt-{number} {'word ' * 40}end", *calls, f"answer-{number} {'word ' * 150}end", minute=number)


def test_a_fork_s_digest_has_the_source_s_numbers(hub, sandbox):
    original, _ = hub.harness("claude").install(make.session(work(1), work(2), directory=sandbox.project))
    copy = hub.load(hub.find(hub.convert(hub.find(original.id), "codex").id))
    copy.turns[-1].steps.append(Compaction("So far"))  # This becomes a turn of its own in the fork.
    copy.turns += map(work, range(3, 12))
    (sandbox.root / "copy.json").write_bytes(portable.dumps(copy))
    back = hub.convert(Source.of_file(hub, sandbox.root / "copy.json"), "claude")
    with open(back.path, encoding="utf-8") as file:
        numbers = re.findall(r"=== Turn (\d+) ===\\nUser: prompt-(\d+)", file.read())
    assert (back.moved.native_turns, len(numbers) > 4) == (2, True)
    assert [number for number, _ in numbers] == [prompt for _, prompt in numbers]


@pytest.mark.harnesses
def test_the_model_gets_every_prompt_and_answer_of_six_megabytes(drive, model, hub, sandbox):
    codex, turns = drive("codex"), [work(number) for number in range(1, 87)]
    original, _ = hub.harness("claude").install(make.session(*turns, directory=sandbox.project), budget=10**7)
    codex.ask("Carry on. SAY(fits)", hub.convert(hub.find(original.id), "codex").id)
    sent = model.asked("Carry on. SAY(fits)").text
    assert [text for turn in turns for text in (turn.request, turn.answer) if text not in sent] == []
    assert all(text in sent for text in ("make part-1-9", "make part-1-0 (failed)", "cause-1.", "log-86-9 " * 639))
    assert "log-1-9" not in sent
    assert re.search(r"=== Turn 40 ===\W+n?User: prompt-40 ", sent)
    command = re.search(r"h2go show \S+ --turns", sent)[0].split()
    assert re.findall(r"answer-\d+", sandbox.run(*command, "40:41").stdout) == ["answer-40", "answer-41"]
