"""What is particular to messaging OpenCode. The promises of all transports are tested at the root."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import HTTPServer, SimpleHTTPRequestHandler

import psutil
import pytest

from h2go_core import Hub
from h2go_core.live import SendError, Switchboard
from h2go_opencode import OpenCode, live
from h2go_opencode.live import OpenCodeMessenger
from h2go_testkit.live import serve_opencode, until

both_versions = pytest.mark.parametrize("name", ["opencode", "opencode2"])


def board(**settings):
    opencode = OpenCode()
    return Switchboard(Hub([opencode]), [OpenCodeMessenger(opencode, **settings)])


def health(**settings):
    return board(**settings).messenger("opencode").health(board().folder)


@pytest.fixture
def stranger():
    """A web server that is not OpenCode, and the requests that it got."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *details):
            server.seen.append(self.headers["Authorization"] or self.command)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_default_port_is_probed_unless_that_is_off(stranger, monkeypatch):
    monkeypatch.setattr(live, "DEFAULT_URL", stranger.url)
    assert health().state == "not running"
    monkeypatch.delenv("H2GO_PROBE")
    assert health(attach=False).state == "switched off" and not stranger.seen
    assert "not OpenCode" in health().detail and stranger.seen


def test_a_bad_url_is_named_and_a_password_in_one_is_not_shown(stranger):
    assert "http://host:port" in health(url="ftp://x").detail
    assert health(url=stranger.url.replace("//", "//me:hunter2@")).address == stranger.url


@pytest.mark.harnesses
@both_versions
@pytest.mark.parametrize("attached", [True, False])
def test_nothing_is_approved_or_answered_for_the_user(drive, sandbox, name, attached):
    driver = drive(name)
    config = json.loads(driver.config_file.read_text())
    driver.config_file.write_text(json.dumps(config | {"permission": {"bash": "ask"}}))
    id = driver.ask("SAY(ready)")
    if attached:
        serve_opencode(sandbox)
    answer = board().send("opencode", id, "RUN(touch made)", 90)
    assert "declined" in answer.notes[0] and not (sandbox.project / "made").exists()
    options = [{"label": "Yes", "description": "Go on"}]
    question = json.dumps({"questions": [{"question": "Sure?", "header": "Check", "options": options}]})
    assert board().send("opencode", id, f"CALL<question {question}>", 90).transport


@pytest.mark.harnesses
@both_versions
def test_the_sessions_own_agent_answers_whichever_way(drive, sandbox, name, stranger):
    driver = drive(name)
    done = sandbox.run("opencode", "run", *driver.own_server, "--agent=plan", "--format=json", input="SAY(ready)")
    id = json.loads(done.stdout.split("\n")[0])["sessionID"]
    served = serve_opencode(sandbox)
    for settings, transport, note in [
        ({}, f"attach:{served.url}", ""),
        ({"url": stranger.url}, "cli", "not OpenCode"),
    ]:
        answer = board(**settings).send("opencode", id, "SAY(planned)", 90)
        assert (answer.text, answer.transport) == ("PLANNED", transport) and note in str(answer)
        assert board().hub.load(board().hub.find(id)).agent == "plan"
    assert set(stranger.seen) == {"GET"}
    assert health().state == "healthy" and "OPENCODE_SERVER_PASSWORD" in health(password="wrong").detail


@pytest.mark.harnesses
@both_versions
def test_a_server_killed_mid_turn_is_reported_and_the_message_not_sent_again(drive, sandbox, model, name):
    id = drive(name).ask("SAY(ready)")
    server = psutil.Process(serve_opencode(sandbox).process.pid)
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(board().send, "opencode", id, "WAIT(600) SAY(never)")
        until(lambda: any("SAY(never)" in request.text for request in model.requests))
        until(lambda: board().chats().chats[0].loaded)
        for process in [*server.children(recursive=True), server]:
            process.kill()
        with pytest.raises(SendError, match=r"(?s)not retried.*attach:"):
            sent.result()
    assert sum("SAY(never)" in request.text for request in model.requests) == 1
