"""A fork copies the records of a session that was just read for comparison, and does not read it anew."""

import pytest

from h2go_core import Session
from h2go_core.store import readings
from h2go_core.transcript import Transcript
from h2go_testkit.conversations import session, turn


@pytest.mark.parametrize("name", ["claude", "cline", "codex", "copilot", "pi", "qwen"])
def test_a_fork_makes_no_second_session_of_its_base(hub, sandbox, monkeypatch, name):
    original = session(turn("Fix it", "Done."), directory=sandbox.project)
    entry, _ = hub.harness(name).install(original)
    (elsewhere := sandbox.root / "elsewhere").mkdir()
    finish, read = Transcript.session, []
    monkeypatch.setattr(Transcript, "session", lambda *given, **named: read.append(given[1]) or finish(*given, **named))
    done = hub.convert(hub.find(entry.id), name, directory=str(elsewhere))
    assert (done.moved.native_turns, read) == (1, [name])
    assert hub.load(hub.find(done.id)).turns[0].answer == "Done."


def test_a_base_that_changed_is_read_anew(tmp_path):
    (path := tmp_path / "base.jsonl").write_text("one\ntwo\n")
    with readings.keeping("claude"):
        readings.keep(path, "its reader", Session([], harness="claude"))
        assert readings.recall(path, str) == "its reader"
        path.write_text("one\n")
        assert readings.recall(path, str) is None
