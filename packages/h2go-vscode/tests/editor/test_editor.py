"""Real VS Code judges the copies. Starting it is slow, so each test goes through several chats."""

from itertools import count

import pytest
from msgspec.structs import replace

from h2go_core import Context, H2goError, Notices, Result, Session
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.model import Status
from h2go_core.prepare.briefing import Handoff
from h2go_core.store import Base, Entry
from h2go_testkit import conversations as make
from h2go_vscode import paths

from .workbench import until

pytestmark = pytest.mark.editors

LINE = "compiling another module without any warnings yet\n"


def test_a_copy_is_listed_shown_and_sent_to_the_model(workbench, sandbox):
    session, store = make.showcase(sandbox.project), workbench.harness.store
    session.turns[0].prompt.append(Context("attached-notes"))
    session.turns[0].steps.insert(2, Context("report-from-a-hook"))
    entry, notices = workbench.harness.install(session)
    before = store.load(entry, Notices())
    assert not notices

    workbench.open()
    workbench.pick("Fix the cart")
    shown = ["Why is the total wrong?", "The tests will tell.", "pytest -q", "total-is-off", "started at zero"]
    screen = workbench.shows(*shown, "price-is-42", "frobnicated", "The reviewer agrees.")
    workbench.page.get_by_text("Review", exact=True).filter(visible=True).last.click()
    workbench.shows("Review cart.py", "It is sound.")
    assert "attached-notes" not in screen
    workbench.photograph("showcase")
    sent = workbench.ask("onward").text
    for text in ("Why is the total", "run_in_terminal", "total-is-off", "price-is-42", "It is sound.", "agrees"):
        assert text in sent
    for text in ("attached-notes", "report-from-a-hook", make.PNG.data, "moved here"):
        assert text in sent
    assert "The tests will tell." not in sent

    workbench.leave_chat()
    until(lambda: store.load(entry, Notices()).turns[-1].answer == "ONWARD", "the chat to be saved")
    after = store.load(entry, Notices())
    assert after.turns[:-1] == before.turns
    assert fingerprints(after.turns[:-1]) == fingerprints(workbench.harness.prepare(session, Notices()).turns)


def test_a_copy_opens_on_its_briefing_in_its_mode(workbench, sandbox):
    harness, entries = workbench.harness, {}
    asked = {"questions": [{"question": "Which *colour*?", "header": "h", "options": []}]}
    endings = {"read_only": "It is painted.", "plan": make.call("question", asked, result=None)}
    for mode, ending in endings.items():
        session = make.session(make.turn("Paint it", ending), directory=sandbox.project, title=f"In {mode}")
        session.status = Status(mode)
        prepared = harness.prepare(session, Notices(), handoff=Handoff(("Codex",), rules="house-rules"))
        entries[mode] = harness.store.install(prepared, Notices())
    workbench.open()
    workbench.ask("warm")  # A new profile has no Plan or Ask agent until Copilot has run once.
    until(lambda: list(workbench.user.rglob("Plan.agent.md")), "Copilot's own agents")
    workbench.page.wait_for_timeout(8000)
    workbench.leave_chat()
    for mode, entry in entries.items():
        workbench.pick(f"In {mode}")
        screen = workbench.shows("h2go: This conversation was moved", *["Which *colour*?"] * (mode == "plan"))
        assert "house-rules" not in screen
        request = workbench.ask(f"after {mode.replace('_', ' ')}")
        roles = [message["role"] for message in request.history]
        start = next(at for at, message in enumerate(request.history) if "house-rules" in str(message))
        assert request.text.index("house-rules") < request.text.index("Hand-off note")
        assert set(roles[start:]) == {"user"}
        assert all(message.get("content") or message.get("tool_calls") for message in request.history)
        tools = {tool["function"]["name"] for tool in request.body["tools"]}
        assert "read_file" in tools
        assert tools.isdisjoint({"create_file", "replace_string_in_file", "insert_edit_into_file", "run_in_terminal"})
        workbench.leave_chat()
        until(lambda entry=entry: len(harness.store.load(entry, Notices()).turns) == 2, "the chat to be saved")
        assert harness.store.load(entry, Notices()).status.mode == mode


def test_sessions_of_other_harnesses_go_on(workbench, sandbox, hub, pytestconfig):
    chosen = {name: recorded(hub, pytestconfig.rootpath, name) for name in ("claude", "codex", "opencode", "copilot")}
    for name, session in chosen.items():
        workbench.harness.install(replace(session, title=f"From {name}", directory=str(sandbox.project)))
    workbench.open()
    for name, session in chosen.items():
        shell = next(call for call in session.calls() if is_shell_with_output(call))
        workbench.pick(f"From {name}")
        workbench.shows(
            word(session.turns[0].request), f"Ran {shell.arguments['command'].split()[0]}", word(shell.result.output)
        )
        workbench.photograph(name)
        history = workbench.ask(f"after {name}").history
        sent = "\n".join(str(message["content"]) for message in history if message["role"] == "tool")
        outputs = [call.result.output.strip() for call in session.calls() if call.result and not call.result.media]
        assert [output[:200] for output in outputs if output[:200] not in sent] == []
        workbench.leave_chat()


def test_long_sessions_and_a_fork_go_on(workbench, sandbox, fixtures):
    harness, ids = workbench.harness, count()

    def build(number):
        return make.call("shell", {"command": "make"}, f"build-{number}-log\n" + LINE * 990, id=f"c{next(ids)}")

    turns = [make.turn(f"Request {n}.", build(n), f"Built {n}.", minute=n) for n in range(420)]
    long, _ = harness.install(make.session(*turns, directory=sandbox.project, title="Long"))
    giant = make.turn("Build it all.", *map(build, range(40)), "All built.")
    giant.calls[-1].result = Result("build-39-log\n" + LINE * 10_000)
    harness.install(make.session(giant, directory=sandbox.project, title="Giant"))
    source = fixtures / "1.151" / "tools.jsonl"
    original = harness.read(source)
    more = make.turn("Check it", make.call("shell", {"command": "ls"}, "seen-elsewhere"), "Checked.")
    joined = replace(original, turns=[*original.turns[:2], more], title="Fork", directory=str(sandbox.project))
    base = Base(Entry.of_file("recorded", source), 2)
    harness.store.install(harness.prepare(joined, Notices(), native_turns=2), Notices(), base)

    workbench.open()
    workbench.pick("Fork")
    workbench.shows("Change the greeting", "Ask a subagent", "seen-elsewhere")
    workbench.photograph("fork")
    sent = workbench.ask("forked").text
    assert all(text in sent for text in ("from-terminal", "Subagent saw some files.", "seen-elsewhere"))
    assert "Call the MCP tool" not in sent
    for title, first, last in (("Giant", "Build it all.", 39), ("Long", "Request 0.", 419)):
        workbench.leave_chat()
        workbench.pick(title)
        request = workbench.ask(f"after {title}")
        outputs = [str(message["content"]) for message in request.history if message["role"] == "tool"]
        assert first in request.text
        assert outputs[-1].startswith(f"build-{last}-log")
        assert outputs[-2].count(LINE.strip()) == 990
        assert len(outputs) < 10
    workbench.leave_chat()
    until(lambda: harness.store.load(long, Notices()).turns[-1].answer == "AFTER LONG", "the chat to be saved")


def test_unlisted_and_no_folder_chats_open(workbench, sandbox):
    harness = workbench.harness
    elsewhere = make.session(make.turn("Where am I?", "Nowhere."), directory=sandbox.home, title="No folder")
    homeless, _ = harness.install(elsewhere)
    removed, _ = harness.install(replace(elsewhere, title="Removed"))
    harness.store.remove(removed)
    workbench.open(folder=False)
    workbench.pick("No folder")
    assert not workbench.page.get_by_text("Removed").count()
    assert "Nowhere." in workbench.ask("here").text
    workbench.leave_chat()
    until(lambda: len(harness.store.load(homeless, Notices()).turns) == 2, "the chat to be saved")
    assert harness.store.load(homeless, Notices()).directory == str(sandbox.home)

    workbench.close()
    workbench.open()
    (workbench.user.parent / "code.lock").write_text(str(workbench.pid))
    entry, notices = harness.install(make.session(make.turn("Am I open?", "By link."), directory=sandbox.project))
    assert "VS Code is running" in str(*notices)
    workbench.run("workbench.action.restoreAuxiliaryBar")
    workbench.run("vscode.open", {"$uri": paths.chat_uri(entry.id)})
    workbench.shows("Am I open?", "By link.")


def recorded(hub, root, name):
    """The first turns of a session that the real program wrote, up to one in which a command printed something."""
    for path in sorted((root / "packages" / f"h2go-{name}" / "tests" / "fixtures").rglob("*.json*")):
        try:
            session = hub.read(path)
        except H2goError:
            continue
        for end, turn in enumerate(session.turns[:2], 1):
            if session.turns[0].request and any(map(is_shell_with_output, turn.calls)):
                return Session(session.turns[:end], harness=session.harness)
    pytest.fail(f"No fixture of {name} runs a command.")


def is_shell_with_output(call):
    return call.kind == "shell" and call.result and call.result.output.strip()


def word(text):
    return max(text.replace("`", " ").replace('"', " ").split()[:12], key=len)
