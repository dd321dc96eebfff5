import json
import subprocess
import sys

import pytest

from h2go_core.live import processes
from h2go_testkit.conversations import session, turn
from h2go_testkit.live import install_parrot, until


@pytest.fixture(autouse=True)
def polly(sandbox):
    install_parrot(sandbox).put("polly")


def test_the_reply_is_the_output_and_the_transport_is_talk(sandbox):
    done = sandbox.run("h2go", "send", "pol", "--", "-héllo\x1b]0;x\x07")
    assert done.stdout.startswith("-HÉLLO") and "\x1b" not in done.stdout
    assert done.stderr == "[crossharness transport: cli]\n"


def test_standard_input_and_json(sandbox):
    done = sandbox.run("h2go", "send", "parrot:polly", "-", "--json", input="\ufeffa" + "b" * 1_000_000)
    assert json.loads(done.stdout) == {"reply": "A" + "B" * 1_000_000, "transport": "cli", "notes": []}


def test_an_unknown_session_fails(sandbox):
    done = sandbox.run("h2go", "send", "nobody", "hello", check=False)
    assert (done.returncode, done.stdout) == (1, "") and "No session matches 'nobody'" in done.stderr


def test_a_package_without_its_extra_says_so_and_stops_no_other(sandbox, hub):
    def h2go(*arguments):
        script = "import sys; sys.modules['websockets'] = None; from h2go_cli.launch import main; main()"
        return sandbox.run(sys.executable, "-c", script, *arguments, check=False)

    chat, _ = hub.harness("codex").install(session(turn("Go", "Gone"), directory=sandbox.project))
    assert h2go("send", "polly", "hello").stdout == "HELLO\n"
    assert "Install h2go-codex[live]" in h2go("send", chat.id, "hello").stderr
    assert "Install h2go-codex[live]" in h2go("doctor").stdout


@pytest.mark.skipif(sys.platform == "win32", reason="no signal can be caught there")
def test_ending_h2go_ends_the_agent(sandbox):
    message = "python:import time; os.mkdir(str(os.getpid())); time.sleep(600)"
    with subprocess.Popen(["h2go", "send", "polly", message], stderr=subprocess.DEVNULL) as h2go:
        [agent] = until(lambda: list(sandbox.project.iterdir()))
        h2go.terminate()
    assert not processes.find(int(agent.name))


def test_a_new_chat_is_named_and_a_persons_words_stay_as_typed(sandbox):
    done = sandbox.run("h2go", "send", "--new", "parrot", "python:print(repr(sender), os.getcwd())", "--json")
    told = json.loads(done.stdout)
    assert (told["harness"], told["reply"]) == ("parrot", f"'' {sandbox.project}")
    sandbox.set(CODEX_THREAD_ID="abc")
    done = sandbox.run("h2go", "send", told["id"], "python:print(sender)")
    assert "from the Codex agent in chat codex:abc, not from the user" in done.stdout


@pytest.mark.parametrize("words", ["polly", "--new parrot two words", "polly hello --read-only"])
def test_wrong_usage(sandbox, words):
    assert sandbox.run("h2go", "send", *words.split(), check=False).returncode == 2
