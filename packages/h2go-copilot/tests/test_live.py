"""Messaging a session: guards with a stand-in program, and the rest with the real one."""

import json
import os
import sys

import pytest

from h2go_copilot import Copilot
from h2go_core import Hub, Notices
from h2go_core.errors import RefusedError
from h2go_core.live import SendError, Switchboard
from h2go_testkit import conversations as make
from h2go_testkit.live import until
from h2go_testkit.terminal import Terminal

real = pytest.mark.harnesses
posix = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in program is a shell script")


@pytest.fixture
def chat(sandbox):
    return Copilot().install(make.session(make.turn("Earlier", "Indeed"), directory=sandbox.project))[0].id


@pytest.fixture
def program(sandbox):
    """`program(*events)` puts a `copilot` on PATH that keeps its input and prints those events."""

    def make_program(*events):
        (sandbox.root / "events").write_text("".join(f"{json.dumps(event)}\n" for event in events))
        (sandbox.root / "copilot").write_text(f"#!/bin/sh\ncat > input\ncat '{sandbox.root}/events'\n")
        (sandbox.root / "copilot").chmod(0o700)
        sandbox.add_to_path(sandbox.root)
        return Switchboard(Hub([Copilot()]))

    return make_program


def said(content, **fields):
    return {"type": "assistant.message", "data": {"content": content}, **fields}


@posix
def test_the_reply_is_the_last_word_of_the_main_agent(program, chat):
    board = program(said("Interim"), said("Final"), said("Child", agentId="a"), {"type": "result", "sessionId": chat})
    assert board.send("copilot", chat, "Hi").text == "Final"


@posix
@pytest.mark.parametrize(("end", "told"), [([], "no reply"), ([{"type": "result", "sessionId": "x"}], "another")])
def test_no_reply_is_taken_from_a_run_that_went_astray(program, chat, end, told):
    with pytest.raises(SendError, match=told):
        program(said("Hello"), *end).send("copilot", chat, "Hi")


@posix
def test_an_open_session_is_busy_and_gets_nothing(program, chat, sandbox):
    board = program()
    (Copilot().store.root / chat / f"inuse.{os.getpid()}.lock").touch()
    assert [found.loaded for found in board.chats().chats] == [True]
    with pytest.raises(SendError, match="busy: it is open"):
        board.send("copilot", chat, "Hi", timeout=2)
    assert not (sandbox.project / "input").exists()


@real
def test_a_message_stays_text_and_approves_nothing(drive, model, chat, sandbox):
    drive("copilot")
    (sandbox.project / "notes.txt").write_text("file-content")
    text = "/review -x @notes.txt 'q' RUN(touch made) SAY(refused)"
    answer = Switchboard(Hub([Copilot()])).send("copilot", chat, text)
    assert (answer.text, answer.transport) == ("REFUSED", "cli")
    assert any("permission (bash)" in note for note in answer.notes)
    assert not (sandbox.project / "made").exists()
    sent = model.asked(text).text
    assert ("Indeed" in sent, "file-content" in sent) == (True, False)
    assert text in Copilot().store.load(Copilot().store.get(chat), Notices()).turns[-1].request


@real
def test_an_api_error_is_reported_from_a_home_given_by_location(drive, sandbox):
    drive("copilot")
    harness = Copilot(location=sandbox.root / "other")
    entry, _ = harness.install(make.showcase(sandbox.project))
    with pytest.raises(SendError, match="usage limit reached"):
        Switchboard(Hub([harness])).send("copilot", entry.id, "FAIL(400)")


@real
def test_a_session_answers_as_its_custom_agent(drive, model, sandbox):
    drive("copilot", "stock")
    (agents := sandbox.home / ".copilot" / "agents").mkdir()
    (agents / "careful.agent.md").write_text("---\nname: Careful One\ndescription: Reads\ntools: [read]\n---\nRead.\n")
    sandbox.run("copilot", "--agent=careful", input="SAY(first)")
    (entry,) = Copilot().store.scan()
    Switchboard(Hub([Copilot()])).send("copilot", entry.id, "SAY(second)")
    offered = {tool["name"] for tool in model.asked("SAY(second)").body["tools"]}
    assert offered & {"view", "bash", "edit"} == {"view"}


@real
def test_a_window_holds_its_session_until_it_closes(drive, model, chat, sandbox):
    drive("copilot")
    board = Switchboard(Hub([Copilot()]))
    with Terminal(sandbox, ["copilot", f"--resume={chat}"]) as terminal:
        terminal.wait_for("Indeed")
        until(lambda: board.chats().chats[0].loaded)
        with pytest.raises(RefusedError, match="is open in Copilot"):
            Copilot().store.remove(Copilot().store.get(chat))
        with pytest.raises(SendError, match="busy: it is open"):
            board.send("copilot", chat, "SAY(behind its back)", timeout=2)
        terminal.type("/exit")
        terminal.wait_for("/exit")
        terminal.press("Enter")
        terminal.wait_for("copilot --resume=")  # Its last words. It may linger, until its terminal closes.
    until(lambda: not board.chats().chats[0].loaded)
    assert not model.requests
    assert board.send("copilot", chat, "SAY(now)").text == "NOW"
