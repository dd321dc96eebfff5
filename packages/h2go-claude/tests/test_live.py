"""What is particular to messaging Claude Code. The promises of all transports are tested at the root."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from h2go_claude import Claude
from h2go_claude.live import inbox
from h2go_claude.store import running
from h2go_core import Hub
from h2go_core.errors import RefusedError
from h2go_core.live import SendError, Switchboard
from h2go_testkit import conversations
from h2go_testkit.live import until
from h2go_testkit.terminal import Terminal


def board():
    return Switchboard(Hub([Claude()]))


def configure(sandbox, **settings):
    path = sandbox.home / ".claude" / "settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.fixture
def open_chat(sandbox):
    """A session that this process claims to have open, with an inbox that is gone."""
    id = Claude().install(conversations.showcase(sandbox.project))[0].id
    folder = sandbox.home / ".claude" / "sessions"
    folder.mkdir()
    about = {"pid": os.getpid(), "sessionId": id, "status": "idle", "messagingSocketPath": str(sandbox.root / "gone")}
    (folder / "1.json").write_text(json.dumps(about))
    return id


def test_an_open_session_without_an_inbox_is_not_branched(open_chat):
    assert board().chats().chats[0].activity == "active, loaded-in-live-server"
    with pytest.raises(SendError, match=r"(?s)inbox cannot be reached.*was not sent"):
        board().send("claudecode", open_chat, "hello")
    with pytest.raises(SendError, match=r"(?s)at most 1 MiB.*was not sent" if os.name != "nt" else "not sent"):
        board().send("claude", open_chat, "x" * 2**20)


def test_a_session_knows_itself_after_its_id_has_changed(open_chat, sandbox):
    sandbox.set(CLAUDE_CODE_SESSION_ID="before-clear", CLAUDE_CODE_MESSAGING_SOCKET=sandbox.root / "gone")
    with pytest.raises(RefusedError, match="itself"):
        board().send("claude", open_chat, "hello")


@pytest.mark.harnesses
def test_nothing_is_approved_and_plan_mode_stays(drive, sandbox):
    id = drive("claude").ask("SAY(ready)")
    configure(sandbox, permissions={"defaultMode": "default"})
    answer = board().send("claude", id, "RUN(touch made)")
    assert "(Bash), which was declined" in answer.notes[0]

    configure(sandbox, permissions={"defaultMode": "acceptEdits"})
    done = sandbox.run("claude", "-p", "--permission-mode=plan", "--output-format=json", input="SAY(a plan)")
    write = json.dumps({"file_path": str(sandbox.project / "made"), "content": "x"})
    board().send("claude", json.loads(done.stdout)["session_id"], f"CALL<Write {write}>")
    assert not (sandbox.project / "made").exists()


@pytest.mark.harnesses
def test_an_open_session_shows_the_exchange_and_its_death_is_reported(drive, sandbox, model):
    id = drive("claude").ask("SAY(ready)")
    with Terminal(sandbox, ["claude", "--resume", id]) as terminal, ThreadPoolExecutor() as pool:
        terminal.wait_for("READY", "for shortcuts")
        assert board().send("claude", id, "RUN(echo hi) SAY(seen)").text == "SEEN"
        terminal.wait_for("SEEN")
        sent = pool.submit(board().send, "claude", id, "WAIT(600) SAY(never)")
        until(lambda: any("SAY(never)" in request.text for request in model.requests))
        psutil.Process(running.processes(sandbox.home / ".claude", id)[0].pid).kill()
        with pytest.raises(SendError, match=r"(?s)closed before its turn ended.*not retried"):
            sent.result()


@pytest.mark.harnesses
def test_a_message_that_is_held_gets_no_invented_reply(drive, sandbox, monkeypatch):
    id = drive("claude").ask("SAY(ready)")
    configure(sandbox, crossSessionInbound="hold")
    monkeypatch.setattr(inbox, "PICK_UP_SECONDS", 2)
    with Terminal(sandbox, ["claude", "--resume", id]) as terminal:
        terminal.wait_for("READY", "for shortcuts")
        with pytest.raises(SendError, match="crossSessionInbound"):
            board().send("claude", id, "SAY(held)", 60)
