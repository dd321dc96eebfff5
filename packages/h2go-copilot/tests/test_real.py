"""The real Copilot CLI judges what h2go writes."""

import json
import shutil

import pytest

from h2go_copilot import Copilot
from h2go_core import Context, Notices, Result
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_testkit import conversations as make
from h2go_testkit.model.rules import SEAL

pytestmark = pytest.mark.harnesses
PATCH = "*** Begin Patch\n*** Delete File: old.py\n*** End Patch"


@pytest.mark.parametrize("provider", ["stock", "custom"])
def test_a_copy_is_listed_resumed_and_removed(drive, model, sandbox, provider):
    copilot, harness = drive("copilot", provider), Copilot()
    session = make.showcase(sandbox.project)
    session.title = 'Fix: "the" cart \x7f 🚀'
    session.turns.append(make.turn("Tidy up", make.call("patch", {"patch": PATCH}), "Tidied", minute=9))
    session.turns[0].prompt.append(Context("attached-notes"))
    entry, _ = harness.install(session)
    before = harness.store.load(entry, Notices())
    assert copilot.lists(entry.id, session.title)

    assert copilot.ask("SAY(again)", entry.id) == entry.id
    request = model.asked("SAY(again)")
    assert request.body["model"] == copilot.model_name
    sent = ["Why is the total", "attached-notes", make.PNG.data, "total-is-off", "price-is-42", "Delete File: old.py"]
    assert [text for text in [*sent, "Todos: 1 pending, 1 done"] if text not in request.text] == []
    assert "The tests will tell" not in request.text
    after = harness.store.load(harness.store.get(entry.id), notices := Notices())
    assert fingerprints(after.turns[:-1]) == fingerprints(before.turns)
    assert (after.turns[-1].request, after.turns[-1].answer, after.title) == ("SAY(again)", "AGAIN", session.title)
    assert not notices

    harness.store.remove(entry)
    assert not copilot.lists(entry.id, session.title)


def test_the_screen_shows_a_copy(drive, sandbox):
    copilot, harness = drive("copilot", "stock"), Copilot()
    session = make.showcase(sandbox.project)
    session.turns[0].prompt.append(Context("attached-notes"))
    session.turns[1].calls[0].child.turns[0].steps[0].parts[0] = make.call("shell", {"command": "child-command"})
    entry, _ = harness.install(session)
    command = harness.store.resume_command(entry)
    shown = ["Why is the total wrong?", "Thought", "total-is-off", "Ship it", "price-is-42", "frobnicated"]
    screen = copilot.shows(command, *shown, "child-command")
    assert "attached-notes" not in screen
    assert "[h2go" not in screen


def test_a_fork_resumes_with_its_signed_thinking(drive, model, fork):
    copilot, harness = drive("copilot", "stock"), Copilot()
    id = copilot.ask("RUN(echo native-output) FAIL(400)")
    copilot.ask("SAY(left behind)", id)
    entry = fork(id, 1, make.turn("Asked elsewhere", "Answered elsewhere"))
    harness.store.remove(harness.store.get(id))
    assert copilot.lists(entry.id, "native-output")
    copilot.ask("SAY(back)", entry.id)
    sent = model.asked("SAY(back)").text
    assert [text for text in (SEAL, "native-output", "Answered elsewhere") if text not in sent] == []
    assert "left behind" not in sent


@pytest.mark.parametrize(("name", "kept", "text"), [("tools", 5, "Tag and push"), ("interactive", 4, "We ran echo")])
def test_a_fork_of_a_recorded_session_resumes(drive, model, recorded, fork, name, kept, text):
    copilot, harness = drive("copilot", "stock"), Copilot()
    shutil.copytree(recorded / name, harness.store.root / name)
    entry = fork(name, kept, make.turn("Asked elsewhere", "Answered elsewhere"))
    copilot.ask("SAY(back)", entry.id)
    assert text in model.asked("SAY(back)").text


@pytest.mark.parametrize("is_one_turn", [False, True])
def test_a_20_mb_session_resumes_at_the_first_request(drive, model, sandbox, is_one_turn):
    copilot = drive("copilot", "stock")
    calls = [
        make.call("shell", {"command": f"make {n}"}, "another line of the build log\n" * 1_700) for n in range(400)
    ]
    calls[-1].result = Result("a failure\n" * 40_000, is_error=True)
    turns = [make.turn(f"request-{n} {'word ' * 500}", call, "Built") for n, call in enumerate(calls)]
    turns = [make.turn("request-0", *calls, "Built")] if is_one_turn else turns
    entry, _ = Copilot().install(make.session(*turns, directory=sandbox.project))
    copilot.ask("SAY(go on)", entry.id)
    sent = model.asked("SAY(go on)").text
    assert len(model.requests) == 1
    assert [text for text in ("request-0", "Digest of", "make 399", "a failure") if text not in sent] == []


def test_the_agent_goes_on_with_a_copied_todo_list(drive, sandbox):
    copilot, harness = drive("copilot", "stock"), Copilot()
    entry, _ = harness.install(make.showcase(sandbox.project))
    update = {"description": "Start", "query": "UPDATE todos SET status = 'in_progress' WHERE id = 'todo-2'"}
    copilot.ask(f"CALL<sql {json.dumps(update)}> SAY(started)", entry.id)
    assert harness.store.load(entry, Notices()).todos() == [
        {"content": "Fix the total", "status": "completed"},
        {"content": "Ship it", "status": "in_progress"},
    ]
