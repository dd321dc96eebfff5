"""Gemini CLI is spared reading what a long copy's compaction removed, and h2go still reads it."""

import shutil
from pathlib import Path

import pytest

from h2go_core import Notices
from h2go_core.catalog import endings
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.search import search
from h2go_core.store import Base
from h2go_gemini import Gemini, paths
from h2go_testkit import conversations as make


def long_session(directory, turns=60):
    def work(n):
        return make.call("shell", {"command": "make"}, f"output-{n}\n" + "x" * 20_000)

    return make.session(*(make.turn(f"Ask {n}.", work(n), f"Answer {n}.") for n in range(turns)), directory=directory)


def install(session, base=None):
    """The entry, and the fingerprints of what was meant to be written."""
    prepared = Gemini().prepare(session, Notices(), 30_000, base.turns if base else 0)
    return Gemini().store.install(prepared, Notices(), base), fingerprints(prepared.turns)


def load(entry):
    return Gemini().store.load(entry, notices := Notices()), list(notices)


def earlier(entry):
    return Path(entry.path).parent / entry.id / paths.EARLIER


def test_the_file_is_short_and_every_turn_is_read(sandbox):
    entry, written = install(long_session(sandbox.project))
    session, notices = load(entry)
    assert (fingerprints(session.turns), session.title, notices) == (written, "Fix the cart", [])
    assert entry.size < 200_000
    Gemini().store.remove(entry)
    assert not list(Path(entry.path).parent.iterdir())


def test_a_shorter_copy_stays_one_file(sandbox):
    assert not earlier(install(long_session(sandbox.project, 10))[0]).exists()


def test_a_fork_has_every_turn_and_stands_alone(sandbox):
    original, _ = install(long_session(sandbox.project))
    session, _ = load(original)
    session.turns.append(make.turn("More", "Done"))
    fork, written = install(session, Base(original, 60))
    Gemini().store.remove(original)
    assert (fingerprints(load(fork)[0].turns), fork.size < 200_000) == (written, True)


def test_the_file_alone_gives_the_newest_turns_and_tells_the_loss(sandbox):
    entry, _ = install(long_session(sandbox.project))
    earlier(entry).unlink()
    session, (notice,) = load(entry)
    assert (len(session.turns) < 10, session.turns[-1].answer, notice.is_loss) == (True, "Answer 59.", True)


def test_an_archive_and_a_move_keep_every_turn(sandbox, hub):
    entry, written = install(long_session(sandbox.project))
    (elsewhere := sandbox.root / "elsewhere").mkdir()
    sandbox.run("h2go", "export", entry.id, "--output", sandbox.root / "a.h2go")
    shutil.rmtree(Path(entry.path).parent)
    sandbox.run("h2go", "import", sandbox.root / "a.h2go")
    sandbox.run("h2go", "move", sandbox.project, elsewhere)
    (moved,) = hub.sessions(["gemini"], under=str(elsewhere)).sessions
    assert fingerprints(hub.load(moved).turns) == written


@pytest.mark.harnesses
@pytest.mark.all_routes
def test_the_real_gemini_lists_shows_resumes_and_deletes_it(drive, model, sandbox):
    gemini, store = drive("gemini"), Gemini().store
    entry, written = install(long_session(sandbox.project))
    assert gemini.lists(entry.id, "Fix the cart")
    gemini.shows(store.resume_command(entry), "Answer 59.")
    gemini.ask("SAY(back)", entry.id)
    sent = model.asked("SAY(back)").text
    assert [text in sent for text in ("Ask 0.", "output-59", "output-30")] == [True, True, False]
    session, notices = load(store.get(entry.id))
    assert (fingerprints(session.turns[:-1]), session.turns[-1].answer, notices) == (written, "BACK", [])
    sandbox.run("gemini", "--delete-session", entry.id)
    assert not earlier(entry).exists()


def test_a_bookmark_spares_reading_the_earlier_turns_and_notices_an_edit_of_them(sandbox, monkeypatch):
    monkeypatch.setattr(endings, "MIN_SIZE", 500_000)
    store, (entry, _) = Gemini().store, install(long_session(sandbox.project))
    bookmark = endings.read(store, entry, None, Notices(), keeps_text=True).bookmark
    assert endings.read(store, entry, bookmark, Notices(), keeps_text=True).skipped > 50
    earlier(entry).write_bytes(earlier(entry).read_bytes().replace(b"Ask 3.", b"Ask 0."))
    with open(entry.path, "ab") as file:
        file.write(b"\n")
    assert not endings.read(store, store.get(entry.id), bookmark, Notices(), keeps_text=True).skipped


def test_a_search_follows_an_edit_of_the_earlier_turns_alone(sandbox, hub, monkeypatch):
    monkeypatch.setattr(endings, "MIN_SIZE", 500_000)
    entry, _ = install(long_session(sandbox.project))
    assert not search(hub, "rhubarb").hits
    earlier(entry).write_bytes(earlier(entry).read_bytes().replace(b"Answer 3.", b"Rhubarb 3"))
    assert search(hub, "rhubarb").hits
    earlier(entry).unlink()
    assert not search(hub, "rhubarb").hits


@pytest.mark.harnesses
def test_geminis_own_fork_has_every_turn(drive, sandbox):
    drive("gemini")
    store, (entry, written) = Gemini().store, install(long_session(sandbox.project))
    sandbox.run("gemini", "--session-file", entry.path, "-o", "json", input="SAY(forked)")
    (fork,) = (other for other in store.scan() if other.id != entry.id)
    session, notices = load(fork)
    assert (fingerprints(session.turns[:-1]), session.turns[-1].answer, notices) == (written, "FORKED", [])
    assert earlier(entry).resolve() in store.pack(fork, sandbox.root).values()
    store.remove(entry)
    assert [notice.is_loss for notice in load(fork)[1]] == [True]
