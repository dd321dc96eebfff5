"""Starting chats, and naming senders, on a harness that h2go does not ship."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from h2go_core import Hub
from h2go_core.errors import RefusedError
from h2go_core.live import SendError, Switchboard, guards, new_chats
from h2go_core.live.senders import CLIENT
from h2go_testkit.live import Parrot, ParrotMessenger, until

GATED = "python:import time\nos.mkdir(str(os.getpid()))\nwhile not os.path.exists('go'): time.sleep(0.02)\nprint('ok')"


@pytest.fixture
def board():
    return Switchboard(Hub([Parrot()]))


def test_a_chat_stays_read_only_and_others_do_not_become_so(board):
    options = "python:print(sys.argv[1:])"
    limited, free = board.start("parrot", options, read_only=True), board.start("parrot", options)
    for first, expected in ((limited, "['--read-only']"), (free, "[]")):
        assert first.text == Switchboard(board.hub).send("parrot", first.chat, options).text == expected


def test_what_cannot_be_started_leaves_no_chat(board, monkeypatch):
    with pytest.raises(SendError, match="not a folder"):
        board.start("parrot", "hello", "nowhere")
    with pytest.raises(SendError, match="empty"):
        board.start("parrot", " ")
    monkeypatch.setattr(ParrotMessenger, "read_only_arguments", ())
    with pytest.raises(RefusedError, match="read-only"):
        board.start("parrot", "hello", read_only=True)
    assert not board.chats().chats


def test_a_failed_first_turn_names_the_chat(board):
    with pytest.raises(SendError, match="out of luck") as failure:
        board.start("parrot", "python:sys.exit('out of luck')")
    assert board.chats().chats[0].summary.id in str(failure.value)


def test_several_run_at_once_up_to_the_limit(board, sandbox, monkeypatch):
    monkeypatch.setattr(new_chats, "MAX_STARTING", 3)
    with ThreadPoolExecutor() as pool:
        running = [pool.submit(board.start, "parrot", GATED) for _ in range(3)]
        try:
            until(lambda: len(list(sandbox.project.iterdir())) == 3, 30)
            with pytest.raises(RefusedError, match="3 new chats"):
                board.dispatch_new("parrot", "one more")
        finally:
            (sandbox.project / "go").touch()
    assert len({each.result().chat for each in running}) == 3
    assert board.start("parrot", "now").text == "NOW"


def test_chats_that_start_chats_come_to_an_end(board):
    message = "the end"
    for _ in range(guards.MAX_HOPS):
        message = f"""python:from h2go_testkit.live import Parrot
from h2go_core import H2goError, Hub, live
try: print(live.Switchboard(Hub([Parrot()])).start("parrot", {message!r}).text)
except H2goError as error: print(error)"""
    assert "to end a loop" in board.start("parrot", message).text
    assert len(board.chats().chats) == guards.MAX_HOPS


@pytest.mark.parametrize(
    ("client", "expected"),
    [
        ("claude-code", ("claude", "outer")),
        ("github-copilot-developer", ("copilot", "inner")),
        ("opencode", ("opencode", "")),
    ],
)
def test_an_agent_inside_another_is_known_by_its_client(sandbox, client, expected):
    sandbox.set(CLAUDE_CODE_SESSION_ID="outer", COPILOT_AGENT_SESSION_ID="inner")
    sender = Switchboard().sender({CLIENT: client})
    assert (sender.harness, sender.chat) == expected
    assert sender.chats == {"claude:outer", "copilot:inner"}
