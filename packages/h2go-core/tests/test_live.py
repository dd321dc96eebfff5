"""The switchboard, on a harness that h2go does not ship."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from h2go_core import Compaction, Context, Hub, Reply, Session, Text, ToolCall, Turn
from h2go_core.errors import NotFoundError, RefusedError
from h2go_core.live import SendError, Switchboard, guards, processes
from h2go_core.live.servers import ServerError
from h2go_testkit.live import Parrot, until

KEY = "sk-ant-api03-" + "aB3dE6gH9" * 10
SLOW = """python:import time
job = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
open("pids.tmp", "w").write(f"{os.getpid()} {job.pid}")
os.rename("pids.tmp", "pids")
time.sleep(600)"""
GATED = "python:import time\nwhile not os.path.exists('go'): time.sleep(0.02)\nprint('at last')"


@pytest.fixture
def store():
    store = Parrot().store
    store.put("polly")
    return store


@pytest.fixture
def board(store):
    return Switchboard(Hub([Parrot()]))


def test_chats_are_the_projects_own_by_last_write(board, store, sandbox):
    store.put("old", age=121)
    store.put("foreign", Session([], directory=str(sandbox.home)))
    assert [(chat.summary.id, chat.activity) for chat in board.chats().chats] == [("polly", "active"), ("old", "idle")]
    assert [chat.summary.id for chat in board.chats(str(sandbox.home)).chats] == ["foreign"]
    assert len(board.chats(limit=1).chats) == 1


def test_reading_folds_the_machinery_and_masks_before_it_clips(board, store):
    prompt = [Context("standing rules", ambient=True), Context(f"attached {KEY} " + "x" * 999), Text(f"Use {KEY} now")]
    calls = [Reply([ToolCall(str(number), "Bash", {"command": "ls"})]) for number in range(3)]
    store.put("work", Session([Turn(prompt, [*calls, Compaction("gist"), Reply([Text("y" * 100)])], error="429")], KEY))
    page = board.read("parrot", "work", max_chars=40)
    shown = "\n".join([page.chat.title, *map(str, page.messages)])
    assert [message.role for message in page.messages] == ["user", "assistant", "system", "assistant", "system"]
    assert "[tools: Bash x3]" in shown and "[injected context: attached" in shown and "[60 more characters]" in shown
    assert not any(hidden in shown for hidden in ("aB3dE6gH9", "standing rules", "x" * 200))


def test_paging_back_gives_every_message_once_and_sees_new_ones(board, store):
    assert board.read("parrot", "polly").total == 2
    store.put("polly", Session([Turn([Text(f"q{n}")], [Reply([Text(f"a{n}")])]) for n in range(5)]))
    texts, page = [], None
    while page is None or page.earlier:
        page = board.read("parrot", "polly", limit=3, before=page and page.earlier)
        texts[:0] = [message.text for message in page.messages]
    assert texts == [f"{who}{n}" for n in range(5) for who in "qa"]


def test_a_reply_ends_with_its_transport_and_none_is_invented(board):
    assert str(board.send("parrot", "pol", "-é @x")) == "-É @X\n\n[crossharness transport: cli]"
    silent = board.send("parrot", "polly", "python:pass")
    assert silent.text == "" and "without saying anything" in silent.notes[0]
    with pytest.raises(SendError, match=r"(?s)status 1.*out of luck.*not retried"):
        board.send("parrot", "polly", "python:sys.exit('out of luck')")


@pytest.mark.parametrize(
    ("text", "timeout", "cause"),
    [(" \n", 1, "empty"), ("\ud800", 1, "Unicode"), (None, 1, "limit of 8 MiB"), ("x", float("nan"), "time limit")],
    ids=["blank", "surrogate", "huge", "nan"],
)
def test_bad_messages_are_refused(board, text, timeout, cause):
    with pytest.raises(SendError, match=cause):
        board.send("parrot", "polly", text or "x" * (9 << 20), timeout)


def test_what_cannot_be_reached_says_why(board, store, sandbox):
    with pytest.raises(NotFoundError, match="No session matches"):
        board.send("parrot", "nobody", "hello")
    store.put("homeless", Session([], directory=str(sandbox.root / "gone")))
    with pytest.raises(SendError, match=r"(?s)gone does not exist.*was not sent"):
        board.send("parrot", "homeless", "hello")
    with pytest.raises(ServerError, match="no server"):
        board.ensure("parrot")
    mute = type("Mute", (Parrot,), {"messenger": lambda self: None})
    with pytest.raises(RefusedError, match="transfer_chat"):
        Switchboard(Hub([mute()])).send("parrot", "polly", "hello")


def test_a_chat_cannot_message_itself_nor_pass_on_its_name(store, sandbox):
    store.put("other")
    sandbox.set(PARROT_CHAT="polly")
    board = Switchboard(Hub([Parrot()]))
    with pytest.raises(RefusedError, match="cannot message itself"):
        board.send("parrot", "pol", "hello")
    assert board.send("parrot", "other", "python:print(os.getenv('PARROT_CHAT'))").text == "None"


def relay(*chats):
    """A message that makes its receiver send on to each of the chats in turn."""
    if not chats:
        return "the end"
    return f"""python:from h2go_testkit.live import Parrot
from h2go_core import H2goError, Hub, live
try: print(live.Switchboard(Hub([Parrot()])).send("parrot", {chats[0]!r}, {relay(*chats[1:])!r}).text)
except H2goError as error: print(error)"""


def test_loops_and_long_relays_are_cut(board, store):
    others = [f"chat{number}" for number in range(guards.MAX_HOPS)]
    for id in others:
        store.put(id)
    assert "would close a loop" in board.send("parrot", "polly", relay("chat0", "polly")).text
    assert "to end a loop" in board.send("parrot", "polly", relay(*others)).text
    assert board.send("parrot", "polly", relay(*others[1:])).text == "THE END"


def test_cancelling_stops_the_agent_and_its_jobs(board, sandbox):
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(board.send, "parrot", "polly", SLOW)
        until((sandbox.project / "pids").exists)
        with pytest.raises(SendError, match=r"(?s)Timed out.*busy.*was not sent"):
            board.send("parrot", "polly", "me too", timeout=0.3)
        board.close()
        with pytest.raises(SendError, match=r"(?s)Cancelled.*turn was stopped"):
            sent.result()
    assert not any(processes.find(int(pid)) for pid in (sandbox.project / "pids").read_text().split())


def test_a_time_out_stops_the_agent(board):
    with pytest.raises(SendError, match=r"(?s)Timed out after 1 s"):
        board.send("parrot", "polly", "python:import time; time.sleep(600)", timeout=1)
    assert board.send("parrot", "polly", "free again").text == "FREE AGAIN"


def test_a_dispatch_works_stalls_and_completes(board, store, sandbox):
    store.put("polly", age=7200)
    sent = board.dispatch("parrot", "polly", GATED)
    try:
        assert "idle for 2 hours" in sent.warning
        assert board.check(sent.id).status == "working"  # The old transcript does not count against it.
        stalled = Switchboard(board.hub, stall_after=0).check(sent.id, 0.1)
        assert stalled.status == "stalled" and f"{store.folder / 'polly'} was last written 2 hours" in stalled.notes[0]
        os.utime(store.folder / "polly", (time.time() + 60,) * 2)
        assert Switchboard(board.hub, stall_after=0).check(sent.id).status == "working"
    finally:
        (sandbox.project / "go").touch()
    done = Switchboard(board.hub).check(sent.id, 90)
    assert (done.status, done.reply, done.transport) == ("completed", "at last", "cli")


def test_a_dispatch_that_fails_or_is_unknown(board):
    sent = board.dispatch("parrot", "polly", "python:sys.exit('out of luck')")
    failed = board.check(sent.id, 90)
    assert (sent.warning, failed.status, failed.reply) == ("", "failed", None) and "out of luck" in failed.error
    for id in ("0" * 16, f"../dispatches/{sent.id}", ""):
        with pytest.raises(NotFoundError, match="no dispatch"):
            board.check(id)
