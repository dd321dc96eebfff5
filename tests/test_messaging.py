"""What every way of sending promises, judged by the real programs and by what their model received."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from h2go_core.live import SendError, Switchboard, processes
from h2go_testkit.live import serve_opencode, until
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses

WAYS = [
    "claude cli", "claude inbox", "codex app-server", "codex spawn",
    "opencode cli", "opencode attach", "opencode2 cli", "opencode2 attach",
]  # fmt: skip


@pytest.fixture(params=WAYS)
def chat(request, drive, sandbox):
    name, transport = request.param.split()
    driver = drive(name)
    id = driver.ask("Remember the walrus. SAY(first)")
    with ExitStack() as stack:
        if transport == "spawn":
            sandbox.set(H2GO_CODEX_AUTOSTART="0")
        elif transport == "attach":
            transport = f"attach:{serve_opencode(sandbox).url}"
        elif transport == "inbox":
            stack.enter_context(Terminal(sandbox, ["claude", "--resume", id])).wait_for("FIRST", "for shortcuts")
        board = Switchboard()
        yield SimpleNamespace(
            id=id,
            harness=driver.harness,
            model_name=driver.model_name,
            transport=transport,
            board=board,
            send=lambda text, timeout=120, **options: board.send(driver.harness, id, text, timeout, **options),
        )


def test_text_reaches_the_agent_once_and_unchanged(chat, model, sandbox):
    (sandbox.project / "secret.txt").write_text("contents of the file")
    text = '/help -x --model y @secret.txt "it\'s" $(id) `id` é😀\nSAY(second)'
    answer = chat.send(text)
    assert (answer.text, answer.transport) == ("SECOND", chat.transport)
    request = model.asked("SAY(second)")
    assert request.body["model"] == chat.model_name
    assert "Remember the walrus" in request.text and "contents of the file" not in request.text
    assert request.text.count(json.dumps(text, ensure_ascii=False)[1:-1]) == 1
    assert [summary.id for summary in chat.board.hub.sessions().sessions] == [chat.id]
    until(lambda: chat.board.read(chat.harness, chat.id).messages[-1].text == "SECOND")
    assert text in chat.board.read(chat.harness, chat.id).messages[-2].text

    with pytest.raises(SendError, match=r"(?s)usage limit reached.*not retried.*crossharness transport"):
        chat.send("FAIL(400)")

    large = f"SAY(large) {'word ' * 40_000}end"  # Too long for a command line, but not for the model.
    assert chat.send(large).text == "LARGE"
    assert any(large in request.text for request in model.requests)


def test_a_busy_chat_is_waited_for_and_a_time_out_leaves_nothing_running(chat, model):
    # A switchboard with other folders knows nothing of our locks, just as the chat's user does not.
    user = type("User", (Switchboard,), {"folder": Path.home() / "elsewhere"})()
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(user.send, chat.harness, chat.id, "WAIT(3) SAY(slow)", 120)
        until(lambda: any("SAY(slow)" in request.text for request in model.requests))
        quick = chat.send("SAY(quick)")
        assert (slow.result().text, quick.text) == ("SLOW", "QUICK")
    assert "SLOW" in model.asked("SAY(quick)").text

    if chat.transport != "inbox":
        before = set(psutil.Process().children(recursive=True))
        with ThreadPoolExecutor() as pool:
            stuck = pool.submit(chat.send, "WAIT(600) SAY(never)")
            until(lambda: any("SAY(never)" in request.text for request in model.requests))
            chat.board.close()
            with pytest.raises(SendError, match=r"(?s)Cancelled.*turn was stopped"):
                stuck.result()
        started = set(psutil.Process().children(recursive=True)) - before
        until(lambda: not [p for p in started if p.is_running() and p.status() != psutil.STATUS_ZOMBIE])
        assert chat.send("SAY(again)").text == "AGAIN"


@pytest.mark.all_routes
def test_a_cancel_ends_the_command_that_the_turn_runs(chat, sandbox):
    if chat.transport == "inbox":
        pytest.skip("a turn in an open Claude Code session cannot be stopped")
    (sandbox.project / "slow.sh").write_text("sleep 1; echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600")
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(chat.send, "RUN(sh slow.sh)")
        until((sandbox.project / "pid").exists)
        chat.board.close()
        with pytest.raises(SendError, match="turn was stopped"):
            stuck.result()
    until(lambda: not processes.find(int((sandbox.project / "pid").read_text())), 10)


def register(driver, sandbox):
    """Register the MCP server by hand, and allow its tools."""
    command = str(Path(sys.executable).with_name("crossharness-mcp"))
    if driver.harness == "claude":
        sandbox.run("claude", "mcp", "add", "--scope", "user", "crossharness", "--", command)
        sandbox.set(ENABLE_TOOL_SEARCH="false", CLAUDE_CODE_MCP_STARTUP_WAIT_MS="120000", MCP_TIMEOUT="120000")
        path = sandbox.home / ".claude" / "settings.json"
        settings = json.loads(path.read_text())
        settings["permissions"]["allow"].append("mcp__crossharness")
        path.write_text(json.dumps(settings))
    elif driver.harness == "codex":
        sandbox.run("codex", "mcp", "add", "crossharness", "--", command)
        passed_on = [name for name in Switchboard().hub.environment.variables if name != "PYTEST_CURRENT_TEST"]
        with open(driver.home / "config.toml", "a") as config:
            config.write(f'env_vars = {json.dumps(passed_on)}\ndefault_tools_approval_mode = "approve"\n')
            config.write("required = true\nstartup_timeout_sec = 120\n")
    else:
        config = json.loads(driver.config_file.read_text())
        config["mcp"] = {"crossharness": {"type": "local", "command": [command], "timeout": 120_000}}
        driver.config_file.write_text(json.dumps(config))


def call(harness, id, message):
    """A direction to call send_message. Its parentheses are escaped, so that only the receiver follows those."""
    arguments = json.dumps({"harness": harness, "chatId": id, "message": message})
    return f"CALL<send_message {re.sub(r'[(<>]', lambda m: chr(92) + f'u{ord(m[0]):04x}', arguments)}>"


@pytest.mark.parametrize(("sender", "receiver"), [("claude", "codex"), ("codex", "opencode"), ("opencode", "claude")])
def test_an_agent_messages_another_harness_but_not_itself(sender, receiver, drive, sandbox, model):
    asking, answering = drive(sender), drive(receiver)
    register(asking, sandbox)
    theirs = answering.ask("SAY(ready)")
    own = asking.ask(call(receiver, theirs, "SAY(pong)"))
    assert "PONG" in model.asked("crossharness transport").text
    asking.ask(call(sender, own, "SAY(echo)"), own)
    assert "ECHO" not in model.asked("cannot message itself").text


def test_a_chat_cannot_message_the_one_that_waits_for_it(drive, sandbox, model):
    claude, codex = drive("claude"), drive("codex")
    first, second = claude.ask("SAY(ready)"), codex.ask("SAY(ready)")
    register(claude, sandbox)
    register(codex, sandbox)
    claude.ask(call("codex", second, call("claudecode", first, "SAY(loop)")), first)
    assert model.asked("would close a loop").api == "responses"
    assert not any("LOOP" in request.text for request in model.requests)
