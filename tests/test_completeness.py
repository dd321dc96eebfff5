"""The test kit's check for lost text finds what it should, and accepts only the reasons that it is given."""

import pytest

from h2go_core import Context, Notices
from h2go_core.notices import Notice
from h2go_testkit import conversations as make
from h2go_testkit.checks.completeness import RawFormat, findings

RECORDS = """\
{"type":"prompt","text":"Why is the total wrong?","id":"00000000-0000-4000-8000-000000000001"}
{"type":"result","output":"{\\"text\\":\\"first.txt\\\\nsecond.txt\\"}"}
{"type":"note","text":"split by a
raw line break"}
"""
ALL = ["first.txt", "second.txt", "split by a", "raw line break"]


@pytest.fixture
def check(tmp_path):
    def check(turn, *notices, **declared):
        (path := tmp_path / "chat.jsonl").write_text(RECORDS)
        raw = type("Raw", (RawFormat,), declared)()
        return [(each.fault, each.text) for each in findings(raw, path, make.session(turn), Notices(notices))]

    return check


def test_a_lost_text_needs_a_declaration_or_a_notice_of_loss(check):
    turn, lost = make.turn("Why is the total wrong?"), [("lost", text) for text in ALL]
    assert check(make.turn(turn.request, *ALL)) == []
    assert check(turn) == lost
    assert check(turn, bookkeeping=("(res*).output", "(note).te")) == lost[2:]
    assert check(turn, Notice("unknown", "Skipped the type 'note'")) == lost[:2]
    assert check(turn, Notice("repaired", "Mended the type 'note'"), reported={"(result)": "left out"}) == lost
    assert check(turn, Notice("unsupported", "A result is left out"), reported={"(result)": "left out"}) == lost[2:]


def test_a_text_must_be_read_as_what_it_is(check):
    turn = make.turn("Hello", *ALL)
    turn.prompt.append(Context("<news>x</news> Why is the total wrong?"))

    def typed(self, record):
        return [record["text"]] if record["type"] == "prompt" else []

    assert check(turn, typed=typed, framing=("<news>",)) == [
        ("not a prompt", "Why is the total wrong?"),
        ("carried", "<news>"),
    ]
