import pytest
from hypothesis import given
from msgspec import json

from h2go_core import Compaction, Context, Notices, Reasoning, Session, jsonl
from h2go_core.model import Status
from h2go_core.prepare.redaction import redact
from h2go_testkit import conversations as make

TOKEN = "ghp_" + "a1B2" * 9


def test_a_credential_is_masked_wherever_a_session_can_hold_text():
    child = make.session(make.turn(TOKEN, TOKEN), title=TOKEN)
    call = make.call("task", {"prompt": TOKEN, "description": TOKEN}, TOKEN, child=child)
    turn = make.turn(TOKEN, Reasoning(TOKEN), call, make.call("other", {"a": [{TOKEN: [TOKEN, 1]}]}), TOKEN)
    turn.prompt += [Context(TOKEN), make.PNG]
    turn.steps.append(Compaction(TOKEN))
    turn.error = TOKEN
    session = make.session(turn, title=f"Use {TOKEN}")
    session.status = Status("plan", TOKEN, TOKEN, (TOKEN,))
    before, notices = jsonl.encode(session), Notices()
    assert redact(session, notices) == json.decode(before.replace(TOKEN.encode(), b"[masked]"), type=Session)
    assert jsonl.encode(session) == before
    assert [str(notice) for notice in notices] == ["Credentials are masked in the copy"]


@pytest.mark.parametrize(
    ("given", "masked"),
    [
        ({"password": "hunter22", "user": "ann"}, {"password": "[masked]", "user": "ann"}),
        ({"env": {"API_KEY": "x9f8e7d6c5"}}, {"env": {"API_KEY": "[masked]"}}),
        ({"command": ["mysql", "-phunter22", "shop"]}, {"command": ["mysql", "-p[masked]", "shop"]}),
    ],
)
def test_an_argument_is_known_by_its_name_or_its_neighbours(given, masked):
    (call,) = redact(make.session(make.turn("Go", make.call("other", given))), Notices()).calls()
    assert call.input == masked


@given(make.sessions())
def test_a_session_without_credentials_stays_as_it_is(session):
    assert redact(session, Notices()) == session
