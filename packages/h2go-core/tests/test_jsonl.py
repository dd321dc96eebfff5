import io

import pytest
from msgspec import Struct
from msgspec.json import Decoder

from h2go_core import Notices, jsonl
from h2go_core.errors import FormatError


class Line(Struct):
    text: str


def read(data):
    notices = Notices()
    texts = [line.text for _, _, line in jsonl.records(Decoder(Line), io.BytesIO(data), "a.jsonl", notices)]
    return texts, [notice.message.partition(" (")[0] for notice in notices]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b'\xef\xbb\xbf{"text":"a"}\r\n\r\n', "a"),
        ('{"text":"a\u2028b"}\n'.encode(), "a\u2028b"),
        (rb'{"skipped":"\ud83d","text":"\ud83d\ude80 \ude80 \\ud83d"}', "🚀 \ufffd \\ud83d"),
        (b'\0\0\0{"text":"a"}\n', "a"),
        (b'{"text":"caf\xc3"}\n', "caf\ufffd"),
        (b'{"text":"a"}', "a"),
    ],
)
def test_these_cost_no_message(data, text):
    assert read(data) == ([text], [])


@pytest.mark.parametrize("line", [b"null", b'{"text":"cut', b'{"text":1}', b"\0\0\0", b'{"a":' + b"[" * 100_000])
def test_damage_costs_only_its_line_and_is_located(line):
    texts, notices = read(b'{"text":"a"}\n' + line + b'\n{"text":"b"}\n')
    assert (texts, notices) == (["a", "b"], ["a.jsonl:2: skipped a damaged record"])


def test_a_cut_last_line_is_damage_however_fresh():
    assert read(b'{"text":"a"}\n{"text":"cut') == (["a"], ["a.jsonl:2: skipped a damaged record"])


def test_notices_of_a_ruined_file_are_bounded():
    assert len(read(b"ruin\n" * 5000)[1]) == 101


def test_a_line_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_RECORD", 100)
    with pytest.raises(FormatError, match=r"a\.jsonl:1 is over the limit"):
        read(b'{"text":"%s"}\n' % (b"x" * 100))


@pytest.mark.parametrize("residue", [b'{"text":"cut sho', b'{"te', b'{"text":"cut\0\0\0'])
def test_a_record_appended_to_what_a_crash_left_is_read(residue):
    assert read(residue + b'{"text":"a"}\n') == (["a"], ["a.jsonl:1: skipped a damaged record"])


def test_two_whole_records_on_a_line_are_not_lost_in_silence():
    assert read(b'{"text":"a"}{"text":"b"}\n') == ([], ["a.jsonl:1: skipped a damaged record"])


class Block(Struct):
    name: str = ""
    input: dict = {}
    blocks: "list[Block]" = []


class Note(Struct, tag="note", rename="camel"):
    written_by: str = ""
    reply_to: str | None = "nobody"
    counts: dict[str, tuple[int, ...]] = {}


class Mark(Struct, tag="mark"):
    reply_to: int = 0


def test_nulls_are_judged_by_the_type_that_the_tag_names():
    data = b'[{"type":"note","writtenBy":null,"replyTo":null,"counts":{"a":null,"b":[1,null]}},'
    data += b'{"type":"mark","reply_to":null}]'
    assert jsonl.decode(Decoder(list[Note | Mark]), data) == [Note("", None, {"b": (1,)}), Mark()]


def test_a_null_counts_as_missing_unless_it_is_content():
    data = b'{"name":null,"blocks":[null%b]}' % (b',{"name":null,"blocks":null,"input":{"name":null}}' * 100)
    assert jsonl.decode(Decoder(Block), data) == Block(blocks=[Block(input={"name": None})] * 100)
