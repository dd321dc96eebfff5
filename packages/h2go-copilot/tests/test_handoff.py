"""What a hand-off carries besides the words: the mode, the plan, open questions and jobs, and the briefing."""

import json
import time

import pytest
from msgspec.structs import replace

from h2go_copilot import Copilot
from h2go_core import Notices
from h2go_core.model import Status
from h2go_core.prepare.briefing import Handoff
from h2go_testkit import conversations as make
from h2go_testkit.terminal import Terminal

ASKED = {"questions": [{"question": "Which colour?", "header": "h", "options": [{"label": "Teal", "description": ""}]}]}


def load(id):
    return Copilot().store.load(Copilot().store.get(id), Notices())


def test_the_mode_and_the_plan_are_those_at_the_end(log):
    log.add("session.mode_changed", newMode="plan").user("Plan it").call("p", "exit_plan_mode", {"summary": "Short"})
    assert log.read().status == Status("plan", proposal="Short")
    log.add("session.mode_changed", newMode="interactive")
    log.add("human_response.recorded", response={"planContent": "Long"}).result("p", "Plan approved! Exited plan mode.")
    assert log.read().status == Status(plan="Long")
    assert log.add("session.mode_changed", previousMode="interactive", newMode="plan").read().status == Status(
        "plan", "Long"
    )


def test_a_background_job_counts_until_it_reports(log):
    log.user("Go")
    for id in "01":
        log.call(id, "bash", {"command": f"job {id}", "mode": "async"})
        log.result(id, f"<command started in background with shellId: {id}>")
    log.add("system.notification", content="Done", kind={"type": "shell_completed", "shellId": "0"})
    assert log.read().status.jobs == ("job 1",)
    assert log.call("s", "stop_bash", {"shellId": "1"}).result("s").read().status == Status()


@pytest.mark.parametrize(
    ("type", "data", "stop"),
    [
        ("session.error", {"errorType": "quota", "message": "No credits"}, "limit"),
        ("session.error", {"errorType": "authentication", "message": "Bad key", "statusCode": 401}, "error"),
        ("abort", {"reason": "user_initiated"}, "interrupted"),
    ],
)
def test_a_turn_says_why_it_stopped(log, type, data, stop):
    assert log.user("Go").add(type, **data).read().turns[0].stop == stop


def test_a_cancelled_form_is_an_unanswered_question_until_the_agent_goes_on(log):
    form = {"message": "Which?", "requestedSchema": {"properties": {"k": {"type": "string", "enum": ["a"]}}}}
    (call,) = log.user("Go").call("q", "ask_user", form).result("q", "User cancelled the request.").read().calls()
    asked = {"question": "Which?", "header": "k", "options": [{"label": "a", "description": ""}]}
    assert (call.kind, call.arguments, call.result) == ("question", {"questions": [asked]}, None)
    assert next(log.say("Then I choose").read().calls()).result


@pytest.mark.parametrize(("mode", "is_named"), [("", True), ("plan", False), ("read_only", False)])
def test_a_copy_reads_back_with_its_mode_and_kind_of_title(fork, mode, is_named):
    entry, _ = Copilot().install(replace(make.showcase(), status=Status(mode), is_named=is_named))
    copy = load(entry.id)
    assert (copy.status.mode, copy.is_named) == (mode, is_named)
    assert load(fork(entry.id, len(copy.turns), make.turn("More", "Done")).id).status.mode == ""


def enter(terminal, line):
    terminal.type(line)
    time.sleep(0.7)  # Enter within a burst of keys counts as part of a paste.
    terminal.press("Enter")


@pytest.mark.harnesses
def test_a_copy_opens_on_its_briefing_in_plan_mode_and_a_fork_leaves_it(drive, model, sandbox, fork):
    program, copilot = drive("copilot", "stock"), Copilot()
    session = make.session(make.turn("Paint it", make.call("question", ASKED, result=None)), directory=sandbox.project)
    session.status = Status("read_only")
    prepared = copilot.prepare(session, Notices(), handoff=Handoff(("Codex",), rules="house-rules"))
    entry, target = copilot.store.install(prepared, Notices()), sandbox.project / "new.txt"
    edit = f"CALL<create {json.dumps({'path': str(target), 'file_text': 'x'})}>"
    command = [*copilot.store.resume_command(entry), *copilot.store.mode_arguments("read_only"), "--allow-all-tools"]

    def activity():
        return copilot.store.activity([copilot.store.get(entry.id)]).get(entry.id)

    with Terminal(sandbox, command) as terminal:
        assert "house-rules" not in terminal.wait_for("/ commands", "has not yet answered", timeout=40)
        assert (model.requests, activity()) == ([], "open")
        enter(terminal, f"{edit} WAIT(1) SAY(noted)")
        terminal.wait_for("I should run it", timeout=20)
        assert activity() == "working"
        terminal.wait_for("NOTED", timeout=20)
        enter(terminal, "!echo id=$COPILOT_AGENT_SESSION_ID")
        terminal.wait_for(f"id={entry.id}", timeout=20)
        assert activity() == "open"
    sandbox.close()

    request = model.asked("SAY(noted)")
    after_result = request.text[request.text.index("no recorded result") : request.text.index("SAY(noted)")]
    assert after_result.index("house-rules") < after_result.index("Hand-off note")
    assert '"assistant"' not in after_result
    assert "Plan mode does not permit changes" in request.text
    assert not target.exists()
    copy = load(entry.id)
    assert (copy.status.mode, copy.is_named, activity()) == ("read_only", False, None)
    assert "Hand-off" not in str(copy)
    assert program.lists(entry.id, "Fix the cart")

    later = fork(entry.id, len(copy.turns), make.turn("Build it", "Built elsewhere."))
    program.ask(f"{edit} SAY(built)", later.id)

    sent = model.asked("SAY(built)").text
    assert after_result in sent
    assert "Plan mode is no longer active" in sent
    assert target.exists()
    assert not copilot.store.describe(copilot.store.get(later.id)).is_scripted


@pytest.mark.harnesses
def test_a_scripted_run_says_so_until_it_is_used_in_a_window(drive, model, sandbox):
    store = Copilot().store
    id = drive("copilot", "stock").ask("RUN(echo id=$COPILOT_AGENT_SESSION_ID) FAIL(429)")
    assert f"id={id}" in model.asked("FAIL(429)").text
    assert load(id).turns[0].stop == "limit"
    assert store.describe(store.get(id)).is_scripted
    with Terminal(sandbox, store.resume_command(store.get(id))) as terminal:
        terminal.wait_for("/ commands", timeout=40)
        enter(terminal, "SAY(again)")
        terminal.wait_for("AGAIN", timeout=20)
    assert not store.describe(store.get(id)).is_scripted
