"""The real Codex judges what is particular to its store."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_codex import Codex
from h2go_core import Compaction, Context, Notices
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.errors import RefusedError
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.model.rules import SEAL
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses
FIXTURES = Path(__file__).parent / "fixtures" / "0.177.4"


def fork(id, directory, *turns):
    """Take over all of a session natively, and add turns from elsewhere."""
    codex = Codex()
    entry = codex.store.get(id)
    base = codex.store.load(entry, Notices())
    joined = replace(base, turns=[*base.turns, *turns], harness="elsewhere", directory=str(directory))
    prepared = codex.prepare(joined, Notices(), native_turns=len(base.turns))
    return codex.store.install(prepared, Notices(), Base(entry, len(base.turns)))


@pytest.mark.parametrize(("provider", "started"), [("custom", False), ("stock", True)])
def test_a_copy_is_listed_shown_resumed_and_removed(drive, sandbox, model, provider, started):
    program, store = drive("codex", provider), Codex().store
    if started:
        program.ask("An older session")
    session = make.showcase(sandbox.project)
    session.turns[1].prompt.append(Context("attached-but-unseen"))
    entry, _ = Codex().install(session)
    before = fingerprints(store.load(entry, Notices()).turns)
    assert program.lists(entry.id, "Fix the cart")

    outputs = ["total-is-off", "+total = 1", "cart.py:1", "It is sound.", "price-is-42", "frobnicated"]
    screen = program.shows(store.resume_command(entry), "The tests will tell.", "The reviewer agrees.", *outputs)
    assert "attached-but-unseen" not in screen
    assert "› Fix the cart" not in screen

    assert program.ask("Carry on SAY(more)", entry.id) == entry.id
    request = model.asked("Carry on")
    assert request.body["model"] == program.model_name
    for text in ("Why is the total wrong?", make.PNG.data, "attached-but-unseen", "The reviewer agrees.", *outputs):
        assert text in request.text
    for text in ("The tests will tell.", "Fix the cart", '"h2go"'):
        assert text not in request.text
    entry = store.get(entry.id)
    grown = store.load(entry, Notices())
    assert fingerprints(grown.turns)[:2] == before
    assert [(turn.request, turn.answer) for turn in grown.turns[2:]] == [("Carry on SAY(more)", "MORE")]

    store.remove(entry)
    assert not program.lists(entry.id, "Fix the cart")


def test_the_picker_has_the_copy_and_its_subagent_is_a_child_thread(drive, sandbox):
    program = drive("codex")
    program.lists("none", "")  # The first start makes the database.
    entry, _ = Codex().install(make.showcase(sandbox.project))
    with Terminal(sandbox, ["codex", "resume", "--no-daemon"]) as terminal:
        terminal.wait_for("Fix the cart")
    with program.server() as call:
        (child,) = call("thread/list", parentThreadId=entry.id, sourceKinds=["subAgentThreadSpawn"])["data"]
        call("thread/resume", threadId=entry.id)
        turns = call("thread/resume", threadId=child["id"])["thread"]["turns"]
        assert [item["type"] for item in turns[0]["items"]] == ["userMessage", "dynamicToolCall", "agentMessage"]
        with pytest.raises(RefusedError, match="open in Codex"):
            Codex().store.check_removable(entry)


@pytest.mark.parametrize("provider", ["custom", "stock"])
def test_a_fork_resumes_with_its_encrypted_reasoning(drive, sandbox, model, provider):
    program, store = drive("codex", provider), Codex().store
    original = program.ask("Look RUN(echo found-$[6*7]) FAIL(429)")
    (turn,) = store.load(store.get(original), Notices()).turns
    assert [(call.kind, call.result.output) for call in turn.calls] == [("shell", "found-42\n")]
    assert turn.error

    entry = fork(original, sandbox.project, make.turn("Asked elsewhere", "Answered elsewhere"))
    store.remove(store.get(original))
    assert program.lists(entry.id, "Look")
    program.shows(store.resume_command(entry), "found-42", "Answered elsewhere")
    program.ask("Back again SAY(hello)", entry.id)
    request = model.asked("Back again")
    assert request.body["model"] == program.model_name
    assert all(text in request.text for text in (SEAL, "found-42", "Answered elsewhere"))


@pytest.mark.parametrize(
    ("id", "shown", "sent"),
    [
        ("01a2d64f-fa00-7851-a373-3731414954c1", "cannot access 'missing.txt'", "A-1 has 7 in stock."),  # Legacy.
        ("01a2d64f-f9c3-7422-b9cc-d6440c0cfb1e", "Noted: Use euros.", "Pick a currency."),  # In three files.
        ("01a2d64f-f433-7fd0-bce3-a20788f67f6b", "7 in stock", "No problems in cart.py."),  # With a subagent.
        ("01a2d64f-eadd-7020-9da4-49c8f248770e", "A small red square.", "now applies a discount"),  # Compacted.
    ],
)
def test_a_fork_of_another_providers_thread_resumes_on_the_active_one(drive, sandbox, model, id, shown, sent):
    program = drive("codex")
    shutil.copytree(FIXTURES, program.home, dirs_exist_ok=True)
    entry = fork(id, sandbox.project, make.turn("Asked elsewhere", "Answered elsewhere"))
    program.shows(["codex", "resume", entry.id], shown, "Answered elsewhere")
    program.ask("Back again", entry.id)
    request = model.asked("Back again")
    assert request.body["model"] == program.model_name
    assert sent in request.text and "Answered elsewhere" in request.text


@pytest.mark.parametrize("turns", [400, 1])
def test_twenty_megabytes_resume_at_the_first_try(drive, sandbox, model, turns):
    program = drive("codex")
    calls = [make.call("shell", {"command": "make"}, f"output-{n}\n" + "line\n" * 10_000) for n in range(400)]
    work = [make.turn(f"Request {n}.", *calls[n::turns], f"Answer {n}.") for n in range(turns)]
    entry, _ = Codex().install(make.session(*work, directory=sandbox.project))
    program.ask("Carry on", entry.id)
    assert len(model.requests) == 1
    text = model.asked("Carry on").text
    assert "Request 0." in text and "output-399" in text and "output-200" not in text


def test_a_compaction_stands_for_what_came_before(drive, sandbox, model):
    program = drive("codex")
    session = make.session(make.turn("Early", "Forgotten"), make.turn("Late", "Kept"), directory=sandbox.project)
    session.turns[0].steps.append(Compaction("The summary"))
    program.ask("Carry on", Codex().install(session)[0].id)
    text = model.asked("Carry on").text
    assert "The summary" in text and "Kept" in text and "Forgotten" not in text


def test_a_fork_that_was_cut_off_in_a_call_resumes(drive, sandbox, model):
    program, store = drive("codex", "stock"), Codex().store
    path = Path(store.get(original := program.ask("RUN(echo never-seen)")).path)
    kept = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(kept[: next(n for n, line in enumerate(kept) if b'"custom_tool_call"' in line) + 1]))
    entry = fork(original, sandbox.project, make.turn("Asked elsewhere", "Answered elsewhere"))
    program.ask("Back again SAY(hello)", entry.id)
    assert "echo never-seen" in model.asked("Back again").text


def test_a_copy_that_codex_forked_and_reverted_reads_rightly(drive, sandbox):
    program, store = drive("codex"), Codex().store
    entry, _ = Codex().install(make.showcase(sandbox.project))
    whole = store.load(entry, Notices())
    with program.server() as call:
        turns = call("thread/resume", threadId=entry.id)["thread"]["turns"]
        forked = call("thread/fork", threadId=entry.id)["thread"]["id"]
        call("thread/revert", threadId=entry.id, beforeTurnId=turns[1]["id"])
    assert store.load(store.get(forked), Notices()).turns == whole.turns
    reverted = store.load(store.get(entry.id), Notices())
    assert (reverted.turns, reverted.title) == (whole.turns[:1], "Fix the cart")
    assert store.describe(store.get(entry.id)).title == "Fix the cart"
    with pytest.raises(RefusedError, match=forked):
        store.check_removable(entry)
