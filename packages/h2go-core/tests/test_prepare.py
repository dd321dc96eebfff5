import zlib
from base64 import b64encode

import pytest

from h2go_core import Compaction, Context, Media, Notices, Reply, Result, Text, jsonl
from h2go_core.errors import EmptySessionError
from h2go_core.prepare import images, pdfs, prepare
from h2go_core.tools import Tool, Vocabulary
from h2go_core.tools.dialect import IMAGES, Dialect
from h2go_core.transcript import markers
from h2go_testkit import conversations as make

LARGE = make.picture(2400, 1200)
TARGET = Dialect(Vocabulary(Tool("shell", "sh", {"command": "cmd"})), IMAGES | {"application/pdf"}, name="target")


def prepared(*turns, budget=100_000, native_turns=0):
    notices = Notices()
    session = prepare(make.session(*turns), TARGET, notices, budget, native_turns)
    return session, [notice.kind for notice in notices]


def visible(session):
    """What a model would get: all from the last compaction on."""
    items = [item for turn in session.turns for item in (*turn.prompt, *turn.steps)]
    start = max((at for at, item in enumerate(items) if isinstance(item, Compaction)), default=0)
    return items[start:]


def long_turns(number):
    return [
        make.turn(f"request {n}", make.call("shell", {"command": "ls"}, "é" * 500), f"answer {n}")
        for n in range(number)
    ]


def test_an_empty_session_is_refused():
    with pytest.raises(EmptySessionError, match="is empty"):
        prepared()


def test_a_session_that_hit_its_limit_ends_on_a_briefing_without_the_banner():
    turn = make.turn("Go", make.call("shell", {"command": "ls"}, result=None))
    turn.error, turn.stop = "Limit reached", "limit"
    session, kinds = prepared(turn)
    (call,) = session.calls()
    assert (call.name, call.input, call.result.is_error) == ("sh", {"cmd": "ls"}, True)
    assert "stopped at its usage limit, in the middle" in markers.briefing_in(session.turns[0].steps[-1].text)
    assert b"Limit reached" not in jsonl.encode(session)
    assert kinds == ["repaired", "banner"]


def test_ambient_context_stays_behind_and_attached_context_is_framed():
    turn = make.turn("Go", "Gone")
    turn.prompt += [Context("You are in /srv", ambient=True), Context("the attached file")]
    session, kinds = prepared(turn)
    (attached,) = (markers.unframe(part.text) for part in session.turns[0].prompt[1:])
    assert (attached, kinds) == ("the attached file", [])
    assert "another coding agent (elsewhere)" in markers.briefing_in(session.turns[0].steps[-1].text)


def test_media_is_judged_by_its_bytes_and_by_the_dialect():
    turn = make.turn("Go", make.call("other", {}, result=Result("ok", media=[make.document(1)])), "Gone")
    turn.prompt += [
        Media("image/jpeg", make.PNG.data),
        Media("image/png", "bm90IGFuIGltYWdl"),
        Media("audio/wav", "AAAA"),
    ]
    session, kinds = prepared(turn)
    assert [part for part in session.turns[0].prompt if isinstance(part, Media)] == [make.PNG]
    assert kinds == ["damaged", "unsupported", "unsupported"]


@pytest.mark.parametrize(
    ("mime", "head"),
    [
        ("image/png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\x23\x28"),
        ("image/gif", b"GIF89a\x28\x23\1\0"),
        ("image/jpeg", b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08\x23\x28\0\1"),
        ("image/webp", b"RIFF\0\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0\x27\x23\0\0\0\0"),
    ],
)
def test_a_side_of_9000_pixels_is_too_long(mime, head):
    assert images.is_oversized(Media(mime, b64encode(head + bytes(30)).decode()))
    assert not images.is_oversized(make.PNG)


def media(items):
    results = [call.result for item in items if isinstance(item, Reply) for call in item.calls]
    return [item for item in items if isinstance(item, Media)] + [item for result in results for item in result.media]


def showing(*pictures):
    """A turn for each."""
    turns = [make.turn(f"request {n}", f"answer {n}") for n in range(len(pictures))]
    for turn, picture in zip(turns, pictures, strict=True):
        turn.prompt.append(picture)
    return turns


@pytest.mark.parametrize(
    ("given", "budget", "seen"),
    [
        ([make.PNG] * 80, 100_000, 80),
        ([make.PNG] * 99, 100_000, 80),
        ([LARGE] * 12, 100_000, 12),
        ([LARGE] * 20, 100_000, 12),
        ([LARGE, *[make.PNG] * 30], 100_000, 30),
        ([*[make.PNG] * 30, LARGE], 100_000, 12),
        ([make.document(10)] * 5, 100_000, 3),
        ([make.document(25, True)] * 5, 10**6, 2),
        ([make.document(101, True)], 10**6, 0),
    ],
)
def test_the_model_gets_the_newest_media_that_is_safe_and_the_copy_keeps_all(given, budget, seen):
    session, kinds = prepared(*showing(*given), budget=budget)
    assert media(visible(session)) == given[len(given) - seen :]
    assert media([part for turn in session.turns for part in turn.prompt]) == given
    assert kinds == ["fitted"] * (seen < len(given))


def test_screenshots_of_one_long_turn_are_hidden_step_by_step():
    shots = [make.call("other", {}, result=Result("ok", media=[LARGE])) for _ in range(30)]
    session, kinds = prepared(make.turn("Browse", *shots), make.turn("Thanks", "Done"))
    assert (len(media(visible(session))), len(media(session.turns[0].steps)), kinds) == (12, 30, ["fitted"])


def test_of_too_many_images_in_one_prompt_the_model_still_gets_some():
    turn = make.turn("Compare", "Done")
    turn.prompt += [LARGE] * 20
    session, kinds = prepared(turn)
    assert (len(media(visible(session))), kinds) == (12, ["oversized"])


def test_native_images_count_once_more_are_added():
    native = showing(*[LARGE] * 18)
    assert prepared(*native, make.turn("More", "Done"), native_turns=18)[1] == []
    session, kinds = prepared(*native, *showing(*[make.PNG] * 4), native_turns=18)
    assert (len(media(visible(session))), kinds) == (3, ["fitted"])


@pytest.mark.parametrize("is_compressed", [False, True])
def test_the_pages_of_a_document_are_counted(is_compressed):
    assert pdfs.pages(make.document(37, is_compressed)) == 37


@pytest.mark.parametrize(
    "stream", [b"\xffencrypted" * 30_000, zlib.compress(bytes(pdfs.MAX_INFLATED + 1)) + bytes(300_000)], ids=len
)
def test_a_document_whose_pages_cannot_be_counted_is_taken_for_a_long_one(stream):
    content = b"%PDF-1.5 <</Type/Page>> <</Type/ObjStm>>stream\n" + stream + b"endstream"
    assert pdfs.pages(Media("application/pdf", b64encode(content).decode())) > 100


def test_a_loss_in_a_subagent_is_reported():
    child = make.session(*showing(make.picture(9000, 1)))
    assert prepared(make.turn("Go", make.call("task", {"prompt": "Look"}, child=child), "Gone"))[1] == ["oversized"]


@pytest.mark.parametrize(("server", "tool"), [("shop", "price_" * 12), ("shop" * 20, "price"), ("shop", "价" * 70)])
def test_long_tool_names_stay_distinct_and_are_reported(server, tool):
    calls = [make.call("mcp", {"server": server, "tool": tool + end, "input": {}}) for end in "ab"]
    session, kinds = prepared(make.turn("Go", *calls, "Gone"))
    first, second = session.calls()
    assert first.name != second.name
    assert (first.kind, len(first.name) <= 64, kinds) == ("mcp", True, ["oversized"] * 2)


def test_a_long_history_gets_a_digest_and_keeps_every_turn():
    edit = make.call("edit", {"path": "cart.py", "old": "a", "new": "b"})
    turns = [make.turn("The first request", edit), *long_turns(200)]
    session, kinds = prepared(*turns, budget=10_000)
    digest, first_whole, *_ = seen = visible(session)
    for text in ("The first request", "cart.py", "h2go show elsewhere:original", "User: request 175"):
        assert text in digest.summary
    assert first_whole.text.startswith("request 1")
    assert 18_000 < len(jsonl.encode(seen)) < 30_000
    assert [turn.answer for turn in session.turns] == [turn.answer for turn in turns]
    assert kinds == ["fitted"]


@pytest.mark.parametrize(
    "giant", [make.turn("x" * 10**6, "Done"), make.turn("Go", "x" * 10**6), make.turn("Go", *["x" * 1000] * 1000)]
)
def test_one_giant_turn_fits(giant):
    session, _ = prepared(giant, budget=10_000)
    assert len(jsonl.encode(visible(session))) < 30_000
    assert make.essence(session) == make.essence(make.session(giant))


def test_a_readable_compaction_counts_and_an_encrypted_one_does_not():
    for summary, expected in (("So far, so good", []), ("", ["repaired", "fitted"])):
        turns = long_turns(200)
        turns[-2].steps.append(Compaction(summary))
        assert prepared(*turns, budget=10_000)[1] == expected


def test_a_digest_never_lands_among_native_turns():
    turns = long_turns(200)
    session, _ = prepared(*turns, budget=10_000, native_turns=198)
    assert session.turns[:198] == long_turns(198)
    digest, *rest = visible(session)
    assert "User: request 198" in digest.summary
    assert "Assistant: answer 197" in digest.summary
    assert rest[1] == Reply([Text("answer 198")], rest[1].time)


def test_a_long_output_reaches_the_model_as_an_excerpt():
    output = f"start{'.' * 10**6}end"
    session, kinds = prepared(make.turn("Go", make.call("shell", {"command": "make"}, output), "Gone"))
    (call,) = session.calls()
    assert (call.result.output, kinds) == (output, ["fitted"])
    assert call.result.for_model.startswith("start")
    assert call.result.for_model.endswith("end")
    assert len(call.result.for_model) < 51_000


def test_a_compaction_leaves_the_turns_that_it_keeps_their_times():
    turns = [make.turn("One", "1"), make.turn("Two", "2", "3", minute=5), make.turn("Three", "4", minute=9)]
    late = make.turn("", minute=30).time
    turns[0].steps.append(Compaction("So far", late))
    turns[1].steps.insert(1, Compaction("Further", late))
    turns[2].steps.append(Compaction("All", late))
    times = [time for turn in prepared(*turns)[0].turns for time in turn.times]
    assert [time.minute - make.START.minute for time in times] == [0, 0, 5, 5, 5, 5, 5, 9, 9, 30]
