"""The server as a client meets it: a real process on standard input and output, or embedded."""

import json
import subprocess
import sys
from itertools import count

import anyio
import psutil
import pytest
from mcp import Client
from mcp.server import MCPServer

from crossharness_mcp import add_tools
from h2go_core import Hub
from h2go_core.live import Switchboard, dispatches, processes
from h2go_testkit import conversations as make
from h2go_testkit.live import Parrot, install_parrot, until

GATED = """python:import time
open("pid.tmp", "w").write(str(os.getpid()))
os.rename("pid.tmp", "pid")
while not os.path.exists("go"): time.sleep(0.02)
print("at last")"""
POLLY = {"harness": "parrot", "chatId": "polly"}


class Wire:
    def __init__(self):
        self.process = subprocess.Popen(["crossharness-mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.ids = count()
        about = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
        self.result(self.request("initialize", about))
        self.write(method="notifications/initialized")

    def write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, params):
        self.write(id=(id := next(self.ids)), method=method, params=params)
        return id

    def result(self, id):
        return next(message for message in map(json.loads, self.process.stdout) if message.get("id") == id)["result"]

    def start(self, tool, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def call(self, tool, fails=False, **arguments):
        result = self.result(self.start(tool, **arguments))
        assert result.get("isError", False) == fails, result
        text = result["content"][0]["text"]
        return json.loads(text) if text.startswith("{") else text


@pytest.fixture
def wire(sandbox):
    install_parrot(sandbox).put("polly")
    return Wire()


def agent_pid(sandbox):
    until((sandbox.project / "pid").exists)
    return int((sandbox.project / "pid").read_text())


def test_the_interface(wire):
    tools = {tool["name"]: tool for tool in wire.result(wire.request("tools/list", {}))["tools"]}
    for name, (required, defaults) in {
        "harness_status": ([], {}),
        "list_chats": ([], {"directory": None, "harness": None, "limit": 10}),
        "read_chat": (
            ["harness", "chatId"],
            {"limit": 20, "maxChars": 2000, "before": None, "after": None, "turn": None},
        ),
        "send_message": (["harness", "chatId", "message"], {"timeoutSeconds": 300}),
        "send_message_async": (["harness", "chatId", "message"], {"timeoutSeconds": 900}),
        "start_chat": (["harness", "message"], {"directory": None, "readOnly": False, "timeoutSeconds": 300}),
        "check_reply": (["dispatchId"], {"waitSeconds": 0}),
        "ensure_live_server": ([], {"harness": "codex", "timeoutSeconds": 30}),
        "restart_live_server": ([], {"harness": "codex", "timeoutSeconds": 30, "force": False}),
    }.items():
        schema = tools[name]["inputSchema"]
        assert schema.get("required", []) == required
        assert {key: about["default"] for key, about in schema["properties"].items() if "default" in about} == defaults
    reading = {name for name, tool in tools.items() if tool["annotations"]["readOnlyHint"]}
    assert reading == {"harness_status", "list_chats", "search_chats", "read_chat", "check_reply"}
    assert "parrot" in tools["list_chats"]["description"]


def test_finding_reading_sending_and_transferring(wire):
    status = {each["harness"]: each for each in wire.call("harness_status")["harnesses"]}
    assert status["parrot"]["sessions"] == 1 and not status["codex"]["available"]
    assert [(chat["chatId"], chat["activity"]) for chat in wire.call("list_chats")["chats"]] == [("polly", "active")]
    assert wire.call("search_chats", query="hello")["chats"][0]["chatId"] == "polly"
    assert wire.call("read_chat", **POLLY, limit=1).endswith("before=2.\n\n--- #2 assistant\nHELLO")
    assert wire.call("send_message", **POLLY, message="-hi") == "-HI\n\n[crossharness transport: cli]"
    for text in ("[1]", "null", "1.50"):
        assert wire.call("send_message", **POLLY, message=text).startswith(text.upper())

    copy = wire.call("transfer_chat", **POLLY, to="claudecode")
    assert copy["resumeCommand"].endswith(f"claude --resume {copy['chatId']}")
    assert "HELLO" in wire.call("read_chat", harness="claudecode", chatId=copy["chatId"])
    assert wire.call("transfer_chat", **POLLY, to="claude")["chatId"] == copy["chatId"]

    assert "transfer_chat" in wire.call("send_message", fails=True, harness="vscode", chatId="x", message="hi")
    assert "No session matches" in wire.call("read_chat", fails=True, harness="parrot", chatId="nobody")
    assert "Choose from" in wire.call("list_chats", fails=True, harness="emacs")
    assert "no server" in wire.call("ensure_live_server", fails=True, harness="claudecode")


@pytest.mark.parametrize("how", ["cancel", "hang up", "terminate"])
def test_a_send_that_is_given_up_leaves_no_agent(wire, sandbox, how):
    if how == "terminate" and sys.platform == "win32":
        pytest.skip("no signal can be caught there")
    id = wire.start("send_message", **POLLY, message=GATED)
    agent = agent_pid(sandbox)
    assert wire.call("list_chats")["chats"]  # Other tools answer meanwhile.
    if how == "cancel":
        wire.write(method="notifications/cancelled", params={"requestId": id})
    else:
        wire.process.stdin.close() if how == "hang up" else wire.process.terminate()
        wire.process.wait(60)
    until(lambda: not processes.find(agent))


def test_a_dispatch_outlives_the_server_and_all_its_descendants(wire, sandbox):
    id = wire.call("send_message_async", **POLLY, message=GATED)["dispatchId"]
    agent_pid(sandbox)
    for process in [*psutil.Process(wire.process.pid).children(recursive=True), wire.process]:
        process.kill()
    wire = Wire()
    assert wire.call("check_reply", dispatchId=id) == {"dispatchId": id, "status": "working", "transport": "cli"}
    (sandbox.project / "go").touch()
    done = wire.call("check_reply", dispatchId=id, waitSeconds=90)
    assert (done["status"], done["reply"]) == ("completed", "at last\n\n[crossharness transport: cli]")


def test_a_dispatch_whose_worker_is_killed_has_failed(wire, sandbox):
    id = wire.call("send_message_async", **POLLY, message=GATED)["dispatchId"]
    agent_pid(sandbox)
    psutil.Process(dispatches.look_up(Switchboard().folder, id)[0].worker.pid).kill()
    failed = wire.call("check_reply", dispatchId=id, waitSeconds=90)
    assert failed["status"] == "failed" and "was handed over" in failed["error"]


def test_embedding_with_a_harness_of_ones_own():
    Parrot().store.put("polly")
    server = MCPServer("mine")
    add_tools(server, Switchboard(Hub([Parrot()])))

    async def ask():
        async with Client(server) as client:
            return await client.call_tool("send_message", {**POLLY, "message": '{"a": 1.50}'})

    assert anyio.run(ask).content[0].text.startswith('{"A": 1.50}')


def test_a_title_is_masked_and_printable_in_lists_pages_and_errors(sandbox):
    store = install_parrot(sandbox)
    for id in ("polly", "polka"):
        store.put(id, make.session(make.turn("Hello", "Hi"), directory="", title="DB_PASS\x1b[1mWORD=hunter2"))
    wire = Wire()
    for told in (
        wire.call("list_chats"),
        wire.call("read_chat", **POLLY),
        wire.call("read_chat", fails=True, harness="parrot", chatId="pol"),
    ):
        assert "DB_PASSWORD=[masked]" in str(told)
        assert "hunter2" not in str(told)


def test_new_chats_at_once_and_later(wire, sandbox):
    told = wire.call("start_chat", harness="parrot", message="python:print(sender)")
    assert "from the tests agent, not from the user" in told
    first = told.rpartition("chatId=")[2].rstrip("]")
    assert wire.call("send_message", harness="parrot", chatId=first, message="more").startswith("MORE")
    sent = wire.call("start_chat_async", harness="parrot", message="python:print(sys.argv[1:])", readOnly=True)
    assert "--read-only" in wire.call("check_reply", dispatchId=sent["dispatchId"], waitSeconds=90)["reply"]
    assert {chat["chatId"] for chat in wire.call("list_chats")["chats"]} == {"polly", first, sent["chatId"]}
    assert "cannot start a chat" in wire.call("start_chat", fails=True, harness="vscode", message="hi")
    assert "give its chatId" in wire.call("transfer_chat", fails=True, to="codex")


def test_the_caller_knows_its_own_chat_and_project(sandbox, hub):
    install_parrot(sandbox).put("polly")
    (folder := sandbox.project / "api").mkdir()
    turns = [make.turn(f"Question {word}", "Answer") for word in ("one", "walrus", "three")]
    own, _ = hub.harness("claude").install(make.session(*turns, directory=folder))
    sandbox.set(CLAUDE_CODE_SESSION_ID=own.id)
    wire = Wire()
    assert [chat["chatId"] for chat in wire.call("list_chats")["chats"] if chat.get("self")] == [own.id]
    told = wire.call("start_chat", harness="parrot", message="python:print(os.getcwd(), sender)")
    assert told.startswith(str(folder)) and f"the Claude Code agent in chat claude:{own.id}" in told
    tried = wire.call("transfer_chat", to="codex", dryRun=True)
    assert (tried["dryRun"], tried["action"], tried["chatId"]) == (True, "would be created", None)
    copy = wire.call("transfer_chat", to="codex")
    (hit,) = wire.call("search_chats", query="walrus", harness="codex")["chats"]
    page = wire.call("read_chat", harness="codex", chatId=hit["chatId"], turn=hit["turn"], limit=2)
    assert "Question walrus" in page and "Question one" not in page and "after=4" in page
    assert "Question three" in wire.call("read_chat", harness="codex", chatId=copy["chatId"], after=4)
    assert "no turn 9" in wire.call("read_chat", fails=True, harness="codex", chatId=copy["chatId"], turn=9)


SLOW_DISK = """import os, time
def replace(*paths, replace=os.replace, **options):
    if ".claude" in str(paths[1]):
        open("writing", "w").close()
        time.sleep(1)
    return replace(*paths, **options)
os.replace = replace
"""


@pytest.mark.skipif(sys.platform == "win32", reason="no signal can be caught there")
@pytest.mark.parametrize("how", ["hang up", "terminate"])
def test_a_transfer_that_is_given_up_leaves_no_draft(sandbox, hub, how):
    install_parrot(sandbox).put("polly")
    (sandbox.root / "site" / "sitecustomize.py").write_text(SLOW_DISK)
    wire = Wire()
    id = wire.start("transfer_chat", **POLLY, to="claude")
    until((sandbox.project / "writing").exists, 30)
    wire.write(method="notifications/cancelled", params={"requestId": id})
    wire.process.stdin.close() if how == "hang up" else wire.process.terminate()
    wire.process.wait(60)
    (copy,) = hub.harness("claude").store.scan()
    assert [str(path) for path in (sandbox.home / ".claude" / "projects").glob("*/*")] == [copy.path]
