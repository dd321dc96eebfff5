"""The shared app-server, well and unwell. The promises of all transports are tested at the root."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from h2go_codex import Codex, paths
from h2go_codex.live import CodexMessenger, app_server
from h2go_core import Hub
from h2go_core.errors import RefusedError
from h2go_core.live import Call, SendError, Switchboard, processes
from h2go_core.live.servers import ServerError
from h2go_testkit.live import until

pytestmark = pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="the control socket is a Unix socket")

ENSURE = """from h2go_core.live import Switchboard
started, health = Switchboard().ensure("codex", 120)
print(started, health.pid)"""


def board(**settings):
    codex = Codex()
    return Switchboard(Hub([codex]), [CodexMessenger(codex, **settings)])


def health():
    return board().messenger("codex").health(board().folder)


@pytest.fixture
def holder(sandbox):
    """Something that is not Codex, listening where the control socket points."""
    link = paths.control_socket(sandbox.home / ".codex")
    link.parent.mkdir(parents=True)
    link.symlink_to(sandbox.root / "s")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(sandbox.root / "s"))
        listener.listen(16)
        yield listener


def test_a_silent_stranger_is_wedged_blocks_and_is_never_stopped(holder, sandbox, monkeypatch):
    monkeypatch.setattr(app_server, "TIMEOUT", 0.1)
    assert (health().state, health().pid) == ("WEDGED", os.getpid())
    with pytest.raises(ServerError, match=r"Blocked.*WEDGED"):
        board().ensure("codex")
    with pytest.raises(RefusedError, match="left alone"):
        board(binary="/bin/sh").restart("codex", force=True)
    holder.close()
    assert health().state == "STALE" and paths.control_socket(sandbox.home / ".codex").exists()


def test_a_server_that_dies_at_once_is_reported_with_its_log(sandbox):
    program = sandbox.root / "codex"
    program.write_text("#!/bin/sh\necho no luck today >&2\n")
    program.chmod(0o700)
    with pytest.raises(ServerError, match=r"(?s)exited at once.*no luck today"):
        board(binary=program).ensure("codex")
    assert health().state == "not running"


def test_a_subagent_speaks_for_its_chat():
    meta = {"threadId": "child", "sessionId": "parent"}
    assert [CodexMessenger(Codex()).caller(Call(id, meta)) for id in ("other", "child")] == ["parent", "child"]


@pytest.mark.harnesses
def test_ten_concurrent_calls_start_one_server(drive):
    drive("codex")
    calls = [subprocess.Popen([sys.executable, "-c", ENSURE], stdout=subprocess.PIPE, text=True) for _ in range(10)]
    said = sorted(call.communicate()[0].split() for call in calls)
    assert said == [["False", str(health().pid)]] * 9 + [["True", str(health().pid)]]


@pytest.mark.harnesses
def test_killed_mid_turn_then_stale_then_wedged(drive, model, monkeypatch):
    id = drive("codex").ask("SAY(ready)")
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(board().send, "codex", id, "WAIT(600) SAY(never)")
        until(lambda: any("SAY(never)" in request.text for request in model.requests))
        assert board().chats().chats[0].activity == "active, loaded-in-live-server"
        with pytest.raises(RefusedError, match=id):
            board().restart("codex")
        psutil.Process(health().pid).kill()
        with pytest.raises(SendError, match=r"(?s)closed the connection.*not retried.*app-server"):
            sent.result()
    assert sum("SAY(never)" in request.text for request in model.requests) == 1
    until(lambda: health().state == "STALE")

    started, well = board().ensure("codex", 90)
    server = psutil.Process(well.pid)
    launcher = server.parent()
    server.suspend()
    with monkeypatch.context() as quick:
        quick.setattr(app_server, "TIMEOUT", 0.5)
        assert started and (health().state, health().pid) == ("WEDGED", server.pid) and health().uptime is not None
        with pytest.raises(ServerError, match="Blocked"):
            board().ensure("codex")
        assert board().restart("codex", 90).state == "healthy"
    assert not processes.find(server.pid) and not processes.find(launcher.pid)
    assert board().send("codex", id, "SAY(back)").text == "BACK"


@pytest.mark.harnesses
def test_a_quiet_turn_is_stalled_and_a_forced_restart_ends_it(drive, model):
    id = drive("codex").ask("SAY(ready)")
    sent = board().dispatch("codex", id, "WAIT(600) SAY(never)")
    until(lambda: any("SAY(never)" in request.text for request in model.requests))
    stalled = until(lambda: (now := Switchboard(stall_after=1).check(sent.id)).status == "stalled" and now)
    assert stalled.transport == "app-server" and f"{id}.jsonl was last written" in stalled.notes[0]
    board().restart("codex", 90, force=True)
    assert board().check(sent.id, 90).status == "failed"


@pytest.mark.harnesses
@pytest.mark.parametrize("autostart", [True, False])
def test_the_threads_own_model_and_sandbox_hold_and_nothing_is_approved(drive, sandbox, model, autostart):
    drive("codex")  # Its settings give full access and another model.
    options = ["--json", "--skip-git-repo-check", "--sandbox=read-only", "--model=own-model"]
    id = json.loads(sandbox.run("codex", "exec", *options, "SAY(ready)").stdout.split("\n")[0])["thread_id"]
    board(autostart=autostart).send("codex", id, "RUN(touch made)")
    escalate = json.dumps({"cmd": "touch made", "sandbox_permissions": "require_escalated", "justification": "Please"})
    answer = board(autostart=autostart).send("codex", id, f"CALL<exec_command {escalate}>")
    assert model.asked("require_escalated").body["model"] == "own-model"
    assert not (sandbox.project / "made").exists()
    assert ("declined" if autostart else "last resort") in answer.notes[0]
