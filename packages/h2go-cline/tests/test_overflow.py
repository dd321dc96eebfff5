"""Cline's hub refuses a session of over 16 MiB, so a transcript stays below that, and h2go still reads all of it."""

import json
import os
import shutil
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

from h2go_cline import Cline
from h2go_cline.codec import overflow
from h2go_core import Media, Notices, Result
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.live import until
from h2go_testkit.terminal import Terminal

ROOM = 60_000


def long_session(directory, turns=40, calls=1, size=4000):
    def work(n):
        return [make.call("shell", {"command": "make"}, f"output-{n}-{m}\n" + "x" * size) for m in range(calls)]

    return make.session(*(make.turn(f"Ask {n}.", *work(n), f"Answer {n}.") for n in range(turns)), directory=directory)


@pytest.fixture
def install(monkeypatch):
    """Into a small room, and returns the entry, what was meant to be written, and the notices."""
    monkeypatch.setattr(overflow, "ROOM", ROOM)

    def run(session, base=None):
        prepared = Cline().prepare(session, Notices(), 8000, base.turns if base else 0)
        return Cline().store.install(prepared, notices := Notices(), base), prepared, [str(n) for n in notices]

    return run


def load(entry):
    return Cline().store.load(entry, notices := Notices()), list(notices)


def compaction_file(entry):
    return Path(entry.path.replace(".messages.", ".compaction."))


@pytest.mark.parametrize(("turns", "calls"), [(40, 1), (1, 40)])
def test_the_earliest_messages_leave_the_transcript_and_are_still_read(install, sandbox, turns, calls):
    entry, prepared, said = install(long_session(sandbox.project, turns, calls))
    assert ROOM * 0.8 < entry.size < ROOM + 1000
    assert "shows only the newest part" in said[0]
    session, notices = load(entry)
    assert (fingerprints(session.turns), notices) == (fingerprints(prepared.turns), [])

    messages, state = json.loads(Path(entry.path).read_bytes())["messages"], compaction_file(entry).read_bytes()
    sent = [message["id"] for message in messages if not message.get("metadata", {}).get("displayOnly")]
    assert f"id:{sent[json.loads(state)['source_message_count'] - 1]}" == json.loads(state)["source_last_message_key"]
    assert messages[1]["content"][0]["type"] != "tool_result"


def test_outputs_that_cline_never_shows_leave_first(install, sandbox):
    entry, prepared, said = install(long_session(sandbox.project, turns=2, size=100_000))
    assert (entry.size < ROOM, said) == (True, [])
    assert fingerprints(load(entry)[0].turns) == fingerprints(prepared.turns)


def test_a_copy_that_fits_has_no_such_file(install, sandbox):
    entry, _, said = install(long_session(sandbox.project, turns=10))
    assert (said, list(Path(entry.path).parent.glob("*.h2go.json"))) == ([], [])


def test_a_fork_has_every_turn_and_stands_alone(install, sandbox):
    original, _, _ = install(long_session(sandbox.project))
    session, _ = load(original)
    session.turns += long_session(sandbox.project, turns=5).turns
    fork, prepared, _ = install(session, Base(original, 40))
    Cline().store.remove(original)
    assert fork.size < ROOM + 1000
    assert fingerprints(load(fork)[0].turns) == fingerprints(prepared.turns)


def test_clines_own_compaction_counts_only_the_messages_that_it_has(install, sandbox):
    entry, _, _ = install(long_session(sandbox.project))
    messages = json.loads(Path(entry.path).read_bytes())["messages"]
    sent = [message for message in messages if not message.get("metadata", {}).get("displayOnly")]
    last_prompt = next(message for message in sent if "Ask 39." in str(message))
    summary = {"role": "user", "content": "", "metadata": {"kind": "compaction_summary", "summary": "Cline's own"}}
    compaction_file(entry).write_text(
        json.dumps({"source_message_count": len(sent), "messages": [summary, last_prompt]})
    )
    assert load(entry)[0].turns[38].steps[-1].summary == "Cline's own"


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 100)])
def test_without_the_file_the_rest_is_read_and_the_loss_is_told(install, sandbox, damage):
    entry, _, _ = install(long_session(sandbox.project))
    damage(entry.path.replace(".messages.", ".h2go."))
    session, notices = load(entry)
    assert (session.turns[0].request[:3], session.turns[-1].answer) == ("Ask", "Answer 39.")
    assert notices and all(notice.is_loss for notice in notices)


def test_an_archive_and_a_move_keep_every_turn(install, sandbox, hub):
    entry, prepared, _ = install(long_session(sandbox.project))
    (elsewhere := sandbox.root / "elsewhere").mkdir()
    sandbox.run("h2go", "export", entry.id, "--output", sandbox.root / "a.h2go")
    shutil.rmtree(Path(entry.path).parent)
    sandbox.run("h2go", "import", sandbox.root / "a.h2go")
    sandbox.run("h2go", "move", sandbox.project, elsewhere)
    (moved,) = hub.sessions(["cline"], under=str(elsewhere)).sessions
    assert fingerprints(hub.load(moved).turns) == fingerprints(prepared.turns)


@pytest.mark.parametrize(("turns", "size"), [(40, 4000), (2, 100_000)])
def test_clines_own_fork_finds_the_rest_in_its_original_and_takes_it_into_an_archive(install, sandbox, turns, size):
    original, prepared, _ = install(long_session(sandbox.project, turns, size=size))
    store, id = Cline().store, "1700000000000_fork1"
    (store.root / id).mkdir()
    shutil.copy(original.path, store.root / id / f"{id}.messages.json")
    session, notices = load(fork := store.get(id))
    assert (fingerprints(session.turns), notices) == (fingerprints(prepared.turns), [])
    assert f"sessions/{original.id}/{original.id}.h2go.json" in store.pack(fork, sandbox.root)
    store.remove(original)
    assert [notice.is_loss for notice in load(fork)[1]] == [True]


def test_an_output_whose_message_got_another_id_is_told_as_lost(install, sandbox):
    entry, _, _ = install(long_session(sandbox.project, turns=2, size=100_000))
    document = json.loads(Path(entry.path).read_bytes())
    document["messages"] = [{**message, "id": f"new-{message['id']}"} for message in document["messages"]]
    Path(entry.path).write_text(json.dumps(document))
    assert [(notice.is_loss, notice.count) for notice in load(entry)[1]] == [(True, 2)]


def with_screenshots(session, count):
    """Of a megabyte each."""
    for turn in session.turns[-count:]:
        data = b64decode(make.picture(3, 3).data) + os.urandom(750_000)
        turn.calls[0].result = Result("A screenshot", media=[Media("image/png", b64encode(data).decode())])
    return session


def test_the_images_that_the_model_gets_fit_too(sandbox):
    assert Cline().install(with_screenshots(long_session(sandbox.project, 18, size=1), 18))[0].size <= overflow.ROOM


@pytest.mark.harnesses
def test_the_real_cline_opens_a_long_copy_through_its_hub(drive, model, sandbox):
    cline, data = drive("cline"), sandbox.home / ".cline" / "data"
    with Terminal(sandbox, ["cline"]):  # The first window starts the hub, and later ones use it.
        until(lambda: (data / "locks" / "hub" / "production.json").exists(), 90)
    entry, _ = Cline().install(long_session(sandbox.project, turns=400, size=45_000))
    before = fingerprints(load(entry)[0].turns)
    cline.ask("SAY(back again)", entry.id)
    sent = model.asked("SAY(back again)").text
    assert [text in sent for text in ("Ask 0.", "output-399", "output-300", "cannot open")] == [1, 1, 0, 0]
    assert "Using discovered local hub" in (data / "logs" / "cline.log").read_text()
    session, notices = load(entry)
    assert (fingerprints(session.turns[:-1]), session.turns[-1].answer, notices) == (before, "BACK AGAIN", [])


@pytest.mark.harnesses
@pytest.mark.all_routes
def test_the_real_clines_fork_keeps_whole_outputs(drive, install, sandbox):
    drive("cline")
    store, (entry, prepared, _) = Cline().store, install(long_session(sandbox.project, turns=2, size=100_000))
    with Terminal(sandbox, store.resume_command(entry), size=(400, 50)) as terminal:
        terminal.wait_for("Ask anything")
        terminal.type("/fork")
        terminal.wait_for("/fork")
        terminal.press("Enter")
        terminal.wait_for("Create a fork")
        terminal.press("Enter")
        terminal.wait_for("Forked", timeout=20)
    (fork,) = (other for other in store.scan() if other.id != entry.id)
    session, notices = load(fork)
    assert (fingerprints(session.turns), notices) == (fingerprints(prepared.turns), [])
