"""The real Cline judges what h2go writes. The route tests cover the main paths."""

import pytest

from h2go_cline import Cline
from h2go_core import Context, Notices, Result
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.model import Status
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.terminal import Terminal

pytestmark = [pytest.mark.harnesses, pytest.mark.all_routes]


@pytest.mark.parametrize("provider", ["stock", "custom"])
def test_a_copy_is_sent_whole_and_reads_the_same_after_cline_saved_it(drive, model, sandbox, provider):
    cline, harness = drive("cline", provider), Cline()
    session, seen = make.showcase(sandbox.project), make.picture(3, 3)
    session.turns[0].prompt.append(Context("attached-notes"))
    session.turns[0].calls[1].result = Result("A picture", media=[seen])
    session.turns.append(make.turn("  Spaced\n", make.call("shell", {"command": "true"}, ""), "Spaced\n", minute=9))
    entry, _ = harness.install(session)
    before = harness.store.load(entry, Notices())
    cline.ask("SAY(again)", entry.id)
    request = model.asked("SAY(again)")
    sent = ["Why is the total", "attached-notes", make.PNG.data, seen.data, "total-is-off", "price-is-42", "Hand-off"]
    assert (request.body["model"], [text for text in sent if text not in request.text]) == (cline.model_name, [])
    after = harness.store.load(entry, notices := Notices())
    assert fingerprints(after.turns[:-1]) == fingerprints(before.turns)
    assert (after.turns[-1].answer, after.title, list(notices)) == ("AGAIN", session.title, [])


def test_the_screen_shows_the_briefing_and_plan_mode_and_no_context(drive, sandbox):
    drive("cline")
    harness, session = Cline(), make.showcase(sandbox.project)
    session.turns[0].prompt.append(Context("attached-notes"))
    session.status = Status("plan")
    entry, _ = harness.install(session)
    command = [*harness.store.resume_command(entry), *harness.store.mode_arguments("plan")]
    with Terminal(sandbox, command, size=(160, 200)) as terminal:
        screen = terminal.wait_for("The tests will tell", "total-is-off", "h2go: This conversation", "● Plan")
    assert "attached-notes" not in screen
    assert "[h2go" not in screen


def test_a_fork_of_a_compacted_session_sends_the_summary_in_place_of_the_old_turns(drive, model, recorded):
    cline, harness, original = drive("cline"), Cline(), recorded("ux6z9")
    session = harness.store.load(original, Notices())
    session.turns.append(make.turn("Asked elsewhere", "Answered elsewhere"))
    fork = harness.store.install(harness.prepare(session, Notices(), native_turns=4), Notices(), Base(original, 4))
    cline.ask("SAY(back)", fork.id)
    sent = model.asked("SAY(back)").text
    assert [text in sent for text in ("Context summary", "30001", "Answered elsewhere", "10001")] == [1, 1, 1, 0]


def test_an_older_task_resumes_as_a_new_session(drive, model, older_task, hub):
    drive("cline").ask("SAY(back)", hub.convert(hub.find(older_task.name), "cline").id)
    assert "total-is-off" in model.asked("SAY(back)").text


def test_a_recorded_session_resumes_after_an_export_an_import_and_a_move(drive, model, recorded, sandbox, hub):
    cline, original, elsewhere = drive("cline", "stock"), recorded("3d310"), sandbox.root / "elsewhere"
    elsewhere.mkdir()
    sandbox.run("h2go", "export", original.id, "--output", sandbox.root / "a.h2go")
    Cline().store.remove(original)
    sandbox.run("h2go", "import", sandbox.root / "a.h2go", "--dir", elsewhere)
    sandbox.run("h2go", "move", elsewhere, sandbox.project)
    (moved,) = hub.sessions(["cline"], under=str(sandbox.project)).sessions
    assert (cline.lists(moved.id, "Tour the tools"), len(list(hub.load(moved).children()))) == (True, 2)
    cline.ask("SAY(back)", moved.id)
    assert '{"commands": ["echo hi", "exit 3"]}' in model.asked("SAY(back)").text
