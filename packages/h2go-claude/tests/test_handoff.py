"""What a hand-off carries besides the words: the mode, the plan, open questions and jobs, and the briefing."""

import json
import time

import pytest
from msgspec.structs import replace

from h2go_claude import Claude, paths
from h2go_core import Notices
from h2go_core.model import Status
from h2go_core.prepare.briefing import Handoff
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.terminal import Terminal

ASKED = {"questions": [{"question": "Which colour?", "header": "h", "options": [{"label": "Teal", "description": ""}]}]}
DISMISSED = "The user doesn't want to proceed with this tool use. The tool use was rejected. STOP what you are doing."
INTERRUPTED = "[Request interrupted by user for tool use]"


def user(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


def said(text, **fields):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}, **fields}


def call(name, input, output=None, is_error=False):
    use = {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "c", "name": name, "input": input}]}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": output, "is_error": is_error}
    return [use, user([result])] if output else [use]


def mode(name):
    return {"type": "permission-mode", "permissionMode": name}


def attachment(type):
    return {"type": "attachment", "attachment": {"type": type}}


def store(*rows):
    """Each row of the conversation follows the one before it."""
    path, parent = Claude().store.projects / "-srv" / "recorded.jsonl", None
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        for number, row in enumerate(rows):
            if "message" in row or "attachment" in row:
                row, parent = {"parentUuid": parent, "uuid": f"u{number}", **row}, f"u{number}"
            print(json.dumps(row), file=file)
    return Claude().store.get("recorded")


def load(entry):
    return Claude().store.load(entry, Notices())


def fork(entry, status, *more):
    claude, session = Claude(), load(entry)
    kept = len(session.turns)
    joined = replace(session, turns=[*session.turns, *more], harness="elsewhere", status=status)
    return claude.store.install(claude.prepare(joined, Notices(), native_turns=kept), Notices(), Base(entry, kept))


SERVER = call("Bash", {"command": "npm run dev"}, "Command running in background with ID: b1. Output is being written")
AGENT = call(
    "Agent", {"prompt": "p", "description": "Audit"}, "Async agent launched successfully.\nagentId: a1 (internal)"
)
REPORT = user("<task-notification>\n<task-id>a1</task-id>\n<status>completed</status>\n</task-notification>")
APPROVED = call("ExitPlanMode", {"plan": "Draft"}, "User has approved your plan.\n\n## Approved Plan (edited):\nFinal")
CLOSED = [*call("ExitPlanMode", {"plan": "Draft"}, DISMISSED, True), user(INTERRUPTED)]


@pytest.mark.parametrize(
    ("rows", "status"),
    [
        ([said("Done")], Status()),
        ([said("Done"), mode("plan")], Status("plan")),
        ([attachment("plan_mode"), said("Done"), mode("acceptEdits")], Status()),
        ([mode("plan"), user("More", permissionMode="default")], Status()),
        ([mode("plan"), *APPROVED, attachment("plan_mode_exit")], Status(plan="Final")),
        ([mode("plan"), *call("ExitPlanMode", {"plan": "Draft"})], Status("plan", proposal="Draft")),
        ([*CLOSED, user("<bash-input>h2go to codex</bash-input>")], Status(proposal="Draft")),
        ([*CLOSED, user("Forget it")], Status()),
        ([*SERVER, *AGENT], Status(jobs=("npm run dev", "Audit"))),
        ([*SERVER, *AGENT, REPORT], Status(jobs=("npm run dev",))),
        ([*SERVER, *call("TaskStop", {"task_id": "b1"}, "Stopped")], Status()),
    ],
)
def test_the_status_is_that_at_the_end(rows, status):
    assert load(store(user("Go"), *rows)).status == status


@pytest.mark.parametrize(("error", "stop"), [("rate_limit", "limit"), ("authentication_failed", "error")])
def test_a_limit_is_told_from_other_failures(error, stop):
    assert load(store(user("Go"), said("Sorry", isApiErrorMessage=True, error=error))).turns[0].stop == stop


def test_a_dismissed_question_is_unanswered():
    (turn,) = load(store(user("Go"), *call("AskUserQuestion", ASKED, DISMISSED, True), user(INTERRUPTED))).turns
    assert (turn.stop, turn.calls[0].kind, turn.calls[0].result) == ("interrupted", "question", None)


@pytest.mark.parametrize(("mode", "is_named"), [("", True), ("plan", False), ("read_only", False)])
def test_a_copy_reads_back_with_its_mode_and_kind_of_title(mode, is_named):
    entry, _ = Claude().install(replace(make.showcase(), status=Status(mode), is_named=is_named))
    assert (load(entry).status.mode, load(entry).is_named) == (mode, is_named)
    assert load(fork(entry, Status(), make.turn("More", "Done"))).status.mode == ""


def test_only_what_scripts_alone_have_used_is_scripted():
    def is_scripted(*entrypoints):
        rows = [row for at in entrypoints for row in (user("Go", entrypoint=at), said("Done", entrypoint=at))]
        return Claude().store.describe(store(*rows)).is_scripted

    assert not is_scripted("sdk-cli", "cli")
    assert not is_scripted("sdk-cli", "cli", "sdk-cli")
    assert is_scripted("sdk-cli", "sdk-cli")
    assert not Claude().store.describe(fork(Claude().store.get("recorded"), Status())).is_scripted


def test_memory_is_found_from_a_subfolder(sandbox):
    (sandbox.project / ".git").mkdir(exist_ok=True)
    assert not Claude().has_memory(str(sandbox.project))
    notes = Claude().store.projects / paths.slug(str(sandbox.project)) / "memory"
    notes.mkdir(parents=True)
    (notes / "MEMORY.md").write_text("Use tabs")
    assert Claude().has_memory(str(sandbox.project / "src"))


def enter(terminal, line):
    terminal.type(line[0])
    terminal.type(line[1:])
    time.sleep(0.7)  # Enter within a burst of keys counts as part of a paste.
    terminal.press("Enter")


def sent(request):
    """The role and text of each block, without Claude Code's own reminders."""
    messages = [message for message in request.history if message["role"] != "system"]
    blocks = [
        (message["role"], block.get("text") or block["type"])
        for message in messages
        for block in (message["content"] if isinstance(message["content"], list) else [{"text": message["content"]}])
    ]
    return [(role, text.strip()) for role, text in blocks if not text.startswith("<system-reminder>")]


@pytest.mark.harnesses
def test_a_copy_opens_on_its_briefing_in_plan_mode_and_a_fork_leaves_it(drive, model, sandbox):
    program, claude = drive("claude", "stock"), Claude()
    session = make.session(make.turn("Paint it", make.call("question", ASKED, result=None)), directory=sandbox.project)
    session.status = Status("read_only")
    prepared = claude.prepare(session, Notices(), handoff=Handoff(("Codex",), rules="house-rules"))
    entry, target = claude.store.install(prepared, Notices()), sandbox.project / "new.txt"
    command = [*claude.store.resume_command(entry), *claude.store.mode_arguments("read_only")]

    with Terminal(sandbox, command) as terminal:
        screen = terminal.wait_for("plan mode on", "has not yet answered", "Which colour?", timeout=40)
        assert [text for text in ("house-rules", "No response", "Interrupted") if text in screen] == []
        enter(terminal, "Teal SAY(noted)")
        terminal.wait_for("NOTED", timeout=20)
        enter(terminal, f"CALL<Write {json.dumps({'file_path': str(target), 'content': 'x'})}>")
        terminal.wait_for("esc to cancel", timeout=20)  # It asks, whatever else the user has allowed.
        assert claude.store.activity([entry]) == {entry.id: "open"}
        terminal.press("Escape")
        terminal.wait_for("Rejected", timeout=20)
        enter(terminal, "!echo id=$CLAUDE_CODE_SESSION_ID")
        terminal.wait_for(f"id={entry.id}", timeout=20)
    sandbox.close()

    first = next(request for request in model.requests if request.body.get("tools"))
    *_, result, rules, briefing, prompt = before = sent(first)
    assert (result, prompt) == (("user", "tool_result"), ("user", "Teal SAY(noted)"))
    assert (rules[0], briefing[0]) == ("user", "user")
    assert "house-rules" in rules[1]
    assert "Hand-off note" in briefing[1]
    assert "Plan mode is active" in first.text
    assert not target.exists()
    assert (load(entry).status.mode, load(entry).is_named) == ("read_only", False)
    assert "Hand-off" not in str(load(entry))
    assert program.lists(entry.id, "Fix the cart")

    later = fork(entry, Status(), make.turn("Build it", "Built elsewhere."))
    program.ask("Go on RUN(echo id=$CLAUDE_CODE_SESSION_ID)", later.id)

    request = model.asked("Go on")
    assert sent(request)[: len(before)] == before
    assert "No response requested" not in request.text
    assert request.text.rindex("Exited Plan Mode") > request.text.rindex("Plan mode is active")
    assert "undefined" not in request.text
    assert f"id={later.id}" in request.text
    assert not claude.store.describe(claude.store.get(later.id)).is_scripted


@pytest.mark.harnesses
def test_a_scripted_run_that_hit_its_limit_says_so(drive):
    entry = Claude().store.get(drive("claude", "stock").ask("FAIL(429)"))
    assert load(entry).turns[0].stop == "limit"
    assert Claude().store.describe(entry).is_scripted
