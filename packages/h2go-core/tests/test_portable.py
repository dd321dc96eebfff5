import io
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given

from h2go_core import portable
from h2go_core.errors import FormatError
from h2go_core.transcript import MAX_DEPTH
from h2go_testkit import conversations as make


@given(make.sessions())
def test_json_holds_the_whole_session(session):
    assert portable.load(io.BytesIO(portable.dumps(session)), "a.json") == session


def test_a_file_of_version_1_opens_whole(hub):
    path = Path(__file__).parent / "fixtures" / "portable-1.json"
    assert portable.dumps(hub.read(path)) == path.read_bytes()


@pytest.mark.parametrize(
    ("data", "cause"), [(b'{"h2go":2,"session":{}}', "Upgrade h2go"), (b'{"h2go":1,"session":{}}', "turns")]
)
def test_other_files_are_refused_with_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        portable.load(io.BytesIO(data), "a.json")


def test_a_file_that_another_tool_rewrote_opens(hub, tmp_path):
    document = json.loads(portable.dumps(make.showcase()))
    (tmp_path / "a.json").write_text(json.dumps(dict(reversed(document.items())), indent=2))
    assert hub.read(tmp_path / "a.json") == make.showcase()


def test_odd_times_and_arguments_are_made_safe():
    call = {"type": "tool_call", "id": "c", "name": "plan", "input": {}, "kind": "todo", "arguments": {"todos": 1}}
    reply = {"type": "reply", "parts": [call], "time": "0001-01-01T00:00:00+14:00"}
    turn = {"prompt": [], "steps": [reply], "time": "2026-03-01T09:00:00"}
    session = portable.load(io.BytesIO(json.dumps({"h2go": 1, "session": {"turns": [turn]}}).encode()), "a.json")
    assert session.turns[0].times == [datetime(2026, 3, 1, 9, tzinfo=UTC)]
    assert session.todos() == []


def test_subagents_past_the_limit_are_refused():
    session = make.session(make.turn("q"))
    for _ in range(MAX_DEPTH + 1):
        session = make.session(make.turn("q", make.call("task", {"prompt": "q"}, child=session)))
    with pytest.raises(FormatError, match="16 levels"):
        portable.load(io.BytesIO(portable.dumps(session)), "a.json")
