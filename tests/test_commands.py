"""Every command as an agent runs it: the installed program, through a pipe. CI also runs this on Windows' Python."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from h2go_cli.table import COMMANDS
from h2go_testkit import capabilities
from h2go_testkit.conversations import session, turn
from h2go_testkit.live import install_parrot

TITLE, ANSWER = "a → b & 100% more", "größe 設"


@pytest.fixture
def h2go(sandbox):
    """Runs a command, and returns its lines of JSON."""

    def run(*arguments, **options):
        return [*map(json.loads, sandbox.run("h2go", *arguments, "--json", **options).stdout.splitlines())]

    return run


@pytest.fixture
def chat(stores, sandbox):
    return stores.harness("claude").install(session(turn(TITLE, ANSWER), directory=sandbox.project, title=TITLE))[0].id


def test_no_command_is_left_out():
    source = Path(__file__).read_text("utf-8")
    assert [name for name in COMMANDS if f'h2go("{name}"' not in source and f'"h2go", "{name}"' not in source] == []


def test_finding_and_showing(h2go, chat, sandbox):
    assert [(found["id"], found["title"]) for found in h2go("list")] == [(chat, TITLE)]
    assert [found["id"] for found in h2go("search", "größe")] == [chat]
    for form in ("text", "html"):
        assert ANSWER in sandbox.run("h2go", "show", chat, "--format", form).stdout


def test_a_session_passes_through_every_harness_and_is_taken_back(h2go, chat, hub, sandbox):
    for name in (name for name in capabilities.writable() if name != "claude"):
        (copy,) = h2go("convert", chat, "--to", name)
        chat = f"{name}:{copy['id']}"
        assert copy["directory"] == str(sandbox.project)
    assert hub.load(hub.find(chat)).turns[0].answer == ANSWER
    assert sorted(found["harness"] for found in h2go("list")) == sorted(capabilities.writable())
    sandbox.run("h2go", "undo", "--yes")
    assert not hub.sessions([name]).sessions


def test_without_a_terminal_the_way_to_go_on_is_printed(chat, sandbox, starts):
    printed = sandbox.run("h2go", "to", "codex").stdout
    assert str(sandbox.project) in printed and "codex resume" in printed and not starts()


def test_moving_archiving_and_repairing(h2go, chat, hub, sandbox):
    (new := sandbox.root / "nouveau café").mkdir()
    h2go("move", sandbox.project, new)
    assert [found["title"] for found in h2go("list", cwd=new)] == [TITLE]

    archive = subprocess.run(["h2go", "export", chat, "-o", "-"], stdout=subprocess.PIPE, check=True).stdout
    h2go("export", "--all", "-o", "~/backup" if os.name == "nt" else sandbox.home / "backup")
    assert any((sandbox.home / "backup").iterdir())
    path = Path(hub.find(chat).entry.path)
    for file in path.parents[1].rglob("*.jsonl"):
        file.unlink()
    subprocess.run(["h2go", "import", "-"], input=archive, check=True)
    (back,) = h2go("list")
    assert hub.load(hub.find(back["id"])).turns[0].answer == ANSWER

    path = Path(hub.find(back["id"]).entry.path)
    path.write_bytes(path.read_bytes().replace(b'"content":[', b'"content":[{"type":"text","text":""},'))
    (mended,) = h2go("repair", back["id"])
    assert mended["id"] != back["id"] and hub.load(hub.find(mended["id"])).turns[0].answer == ANSWER


def test_running_agents_in_turn(h2go, starts):
    *legs, end = h2go("run", "claude --do=limit", "claude '--do=say é & b'", "--prompt", "-", input=TITLE)
    assert ([leg["ending"] for leg in legs], end["answer"]) == (["limit", "finished"], "É & B")
    assert starts()[0]["input"] == TITLE


def test_messaging(h2go, sandbox):
    install_parrot(sandbox)
    (first,) = h2go("send", "--new", "parrot", text := f"$HOME %PATH% {TITLE}")
    (second,) = h2go("send", f"parrot:{first['id']}", "-", input=ANSWER)
    assert (first["reply"], second["reply"]) == (text.upper(), ANSWER.upper())


def test_config_and_setup(h2go, sandbox):
    servers = {"mcpServers": {"db": {"command": "serve", "args": [TITLE]}}}
    (sandbox.project / ".mcp.json").write_text(json.dumps(servers, ensure_ascii=False), "utf-8")
    h2go("config", "copy", "--from", "claude", "--to", "opencode", "--yes")
    assert TITLE in next(sandbox.project.glob("opencode.json*")).read_text("utf-8")
    assert {item["name"] for item in h2go("config", "list", "--harness", "opencode")} == {"db"}

    sandbox.add_program("codex", "print('codex-cli 1.2.3')")
    assert {step["action"] for step in h2go("setup", "codex", "--yes")} == {"added"}
    (codex,) = (status for status in h2go("doctor") if status["harness"] == "codex")
    assert (codex["version"], os.path.basename(codex["registered"])) == ("1.2.3", "config.toml")


def test_the_mcp_server(chat, sandbox):
    install_parrot(sandbox).put("polly")
    with subprocess.Popen(["crossharness-mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:

        def ask(method, **params):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            server.stdin.write(json.dumps(message, ensure_ascii=False).encode() + b"\n")
            return next(line["result"] for line in map(json.loads, server.stdout) if "id" in line)

        def call(tool, **arguments):
            return ask("tools/call", name=tool, arguments=arguments)["content"][0]["text"]

        ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "test", "version": "1"})
        copy = json.loads(call("transfer_chat", harness="claude", chatId=chat, to="codex"))
        assert ANSWER in call("read_chat", harness="codex", chatId=copy["chatId"])
        sent = json.loads(call("send_message_async", harness="parrot", chatId="polly", message=TITLE))
        assert TITLE.upper() in call("check_reply", dispatchId=sent["dispatchId"], waitSeconds=45)
    assert server.returncode == 0
