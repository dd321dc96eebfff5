"""Any change to a session counts: for reusing a copy, for going back, and for undo."""

import json
import os
from datetime import timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_core import Compaction, Context, Media, Notices, Reasoning, Reply, Text, portable
from h2go_core.catalog import health
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.undo import Undo, named_copy
from h2go_core.errors import RefusedError
from h2go_core.hub import new_converter
from h2go_core.search import search
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.capabilities import writable

PDF = Media("application/pdf", "JVBERi0xLjQK")
CHANGES = {
    "output": lambda s: setattr(s.turns[0].calls[0].result, "output", "0 failed"),
    "failure": lambda s: setattr(s.turns[0].calls[0].result, "is_error", True),
    "arguments": lambda s: s.turns[1].calls[0].arguments.update(description="Look"),
    "reasoning": lambda s: s.turns[1].steps.insert(0, Reply([Reasoning("Hm.")])),
    "media": lambda s: s.turns[1].calls[1].result.media.append(make.PNG),
    "less media": lambda s: s.turns[0].prompt.pop(),
    "context": lambda s: s.turns[1].steps.append(Context("The background job is done.")),
    "ambient context": lambda s: s.turns[1].prompt.append(Context("Use tabs.", ambient=True)),
    "compaction": lambda s: s.turns[1].steps.append(Compaction("So far, so good.")),
    "subagent": lambda s: s.turns[1].calls[0].child.turns.append(make.turn("Again", "Still sound.")),
    "white space": lambda s: setattr(s.turns[1].steps[-1], "parts", [Text("The reviewer\nagrees.")]),
    "model": lambda s: setattr(s.turns[1].steps[0], "model", "another"),
    "time": lambda s: setattr(s.turns[1], "time", s.turns[1].time + timedelta(seconds=1)),
    "error": lambda s: setattr(s.turns[1], "error", "Limit reached"),
    "fewer steps": lambda s: s.turns[1].steps.pop(),
}


@pytest.fixture
def file(stores, sandbox):
    def save(session, name="chat.json"):
        (path := sandbox.root / name).parent.mkdir(exist_ok=True)
        path.write_bytes(portable.dumps(session))
        return Source.of_file(stores, path)

    return save


def refusal(hub, copy):
    return Undo(hub).remove([named_copy(hub, copy.id)])[0].refusal


def append(hub, id, *rows):
    """Add rows to a Claude Code session, as Claude Code would."""
    path = Path(hub.find(id).entry.path)
    parent = [row["uuid"] for row in map(json.loads, path.read_bytes().splitlines()) if "uuid" in row][-1]
    with path.open("a") as file:
        for row in rows:
            uuid = os.urandom(16).hex()
            file.write(json.dumps({"parentUuid": parent, "uuid": uuid, "sessionId": id, **row}) + "\n")
            parent = uuid


def user(text, **fields):
    return {"type": "user", "message": {"role": "user", "content": text}, **fields}


@pytest.mark.parametrize("change", CHANGES)
def test_no_change_gets_the_earlier_copy(change, stores, file, sandbox):
    session = make.showcase(sandbox.project)
    first = stores.convert(file(session), "codex")
    assert stores.convert(file(session), "codex").id == first.id
    CHANGES[change](session)
    second = stores.convert(file(session), "codex")
    assert second.id != first.id
    assert stores.convert(file(session), "codex").id == second.id


@pytest.mark.parametrize("change", ["output", "failure", "less media", "white space", "fewer steps"])
def test_undo_keeps_what_the_source_has_lost(change, stores, file, sandbox):
    session = make.showcase(sandbox.project)
    copy = stores.convert(file(session), "codex")
    CHANGES[change](session)
    file(session)
    assert "last one left" in refusal(stores, copy)


def test_a_copy_made_in_the_middle_of_a_turn_is_updated_and_can_be_undone(stores, file, sandbox):
    whole, early = make.showcase(sandbox.project), make.showcase(sandbox.project)
    del early.turns[1].steps[1:]
    early.turns[1].calls[0].result = None
    early.turns[1].calls[0].child.turns[0].steps.pop()
    copy = stores.convert(file(early), "codex")
    assert stores.convert(file(whole), "codex", dry_run=True).action == "updated"
    assert not refusal(stores, copy)


@pytest.mark.parametrize("name", [name for name in writable() if name != "claude"])
def test_what_is_added_to_a_copied_turn_comes_back_beside_the_exact_turn(name, stores, sandbox):
    original, _ = stores.harness(name).install(make.showcase(sandbox.project))
    copy = stores.convert(stores.find(original.id), "claude")
    append(stores, copy.id, {"type": "system", "subtype": "compact_boundary"}, user("In short", isCompactSummary=True))
    assert "new work" in refusal(stores, copy)
    back = stores.convert(stores.find(copy.id), name)
    assert (back.action, back.moved.native_turns) == ("updated", 2)
    assert [step.summary for step in stores.load(stores.find(back.id)).turns[-1].steps] == ["In short"]
    assert stores.convert(stores.find(copy.id), name).id == back.id
    assert stores.convert(stores.find(back.id), "claude").id == copy.id
    assert not refusal(stores, back)


def test_opening_and_closing_is_no_change(stores, sandbox):
    original, _ = stores.harness("codex").install(make.showcase(sandbox.project))
    copy = stores.convert(stores.find(original.id), "claude")
    append(stores, copy.id, user("<system-reminder>It is Monday.</system-reminder>", isMeta=True))
    assert stores.convert(stores.find(copy.id), "codex").id == original.id
    assert not refusal(stores, copy)


def test_work_in_a_copys_subagent_counts_though_the_parent_is_as_it_was(stores, file, sandbox):
    copy = stores.convert(file(make.showcase(sandbox.project)), "claude")
    (child,) = Path(copy.path).with_suffix("").rglob("*.jsonl")
    child.write_bytes(child.read_bytes().replace(b"It is sound.", b"It has a flaw."))
    assert "new" in refusal(stores, copy)


def test_a_copy_with_a_record_that_cannot_be_read_stays(stores, file, sandbox):
    copy = stores.convert(file(make.showcase(sandbox.project)), "claude")
    with open(copy.path, "a") as transcript:
        transcript.write('{"type":"user","message":\n')
    assert "may hold new work" in refusal(stores, copy)


def test_a_document_that_one_harness_dropped_is_neither_forgotten_nor_deleted(stores, sandbox):
    session = make.showcase(sandbox.project)
    session.turns[0].prompt.append(PDF)
    original, _ = stores.harness("claude").install(session)
    without = stores.convert(stores.find(original.id), "codex")
    assert any("pdf" in notice.message for notice in stores.convert(stores.find(original.id), "codex").notices)
    with pytest.raises(RefusedError, match="pdf"):
        stores.convert(stores.find(original.id), "codex", strict=True)
    poorer = stores.convert(stores.find(without.id), "opencode")
    richer = stores.convert(stores.find(original.id), "opencode")
    assert (richer.action, richer.id != poorer.id) == ("updated", True)
    stores.harness("claude").store.remove(original)
    assert "last one left that holds turn 1" in refusal(stores, richer)
    assert not refusal(stores, poorer)


def test_the_last_native_records_of_a_turn_stay(stores, sandbox):
    claude = stores.harness("claude")
    original, _ = claude.install(make.showcase(sandbox.project))
    copy = stores.convert(stores.find(original.id), "codex")
    session = stores.load(stores.find(copy.id))
    session.turns.append(make.turn("More", "Done.", minute=30))
    codex = stores.harness("codex")
    prepared = codex.prepare(session, Notices(), native_turns=2)
    fork = codex.store.install(prepared, Notices(), Base(codex.store.get(copy.id), 2))
    Path(copy.path).write_bytes(Path(fork.path).read_bytes().replace(fork.id.encode(), copy.id.encode()))
    back = stores.convert(stores.find(copy.id), "claude")
    claude.store.remove(original)
    assert back.moved.native_turns == 2
    assert "last one left" in refusal(stores, back)


def test_files_that_share_only_a_name_are_strangers(stores, file, sandbox):
    for word in ("apples", "pears"):
        session = replace(make.session(make.turn(f"Count the {word}", "Seven."), directory=sandbox.project), id="")
        assert stores.convert(file(session, f"{word}/chat.json"), "codex").action == "created"
    assert len(search(stores, "count").hits) == 2


@pytest.mark.parametrize("part", [slice(2, 4), slice(0, 2)])
def test_an_excerpt_is_not_the_whole(part, stores, file, sandbox):
    turns = [make.turn(f"Step {number}", "Done.", minute=number) for number in range(4)]
    original, _ = stores.harness("claude").install(make.session(*turns, directory=sandbox.project))
    whole = stores.convert(stores.find(original.id), "codex")
    session = stores.load(stores.find(original.id))
    excerpt = stores.convert(file(replace(session, turns=session.turns[part])), "codex")
    assert (excerpt.moved.turns, excerpt.id != whole.id) == (2, True)
    assert stores.convert(stores.find(original.id), "codex").id == whole.id
    (sandbox.root / "chat.json").unlink()
    assert not refusal(stores, excerpt)


def window(hub, id, parent, *rows, is_rewind=False):
    """Add a branch to a Claude Code session, as another window or a rewind would."""
    with open(hub.find(id).entry.path, "a") as file:
        if is_rewind:
            print(json.dumps({"type": "last-prompt", "leafUuid": parent, "explicit": True}), file=file)
        for row in rows:
            print(json.dumps({"parentUuid": parent, "uuid": (parent := os.urandom(16).hex()), **row}), file=file)
        print(json.dumps({"type": "last-prompt", "leafUuid": parent}), file=file)


def exchange(word):
    return user(word), {"type": "assistant", "message": {"id": f"msg_{word}", "role": "assistant", "content": word}}


@pytest.fixture
def in_claude(stores, file, sandbox):
    """A copy in Claude Code, and its last row."""
    copy = stores.convert(file(make.showcase(sandbox.project)), "claude")
    return copy, json.loads(Path(copy.path).read_bytes().splitlines()[-2])["leafUuid"]


def test_a_window_that_only_ran_a_command_does_not_hide_another_windows_turn(stores, in_claude):
    copy, leaf = in_claude
    window(stores, copy.id, leaf, *exchange("bravo"))
    window(stores, copy.id, leaf, user("<command-name>/model</command-name>"))
    assert stores.load(stores.find(copy.id)).turns[-1].answer == "bravo"
    assert "new turns" in refusal(stores, copy)


def test_turns_of_a_second_window_are_not_left_out_in_silence(stores, in_claude):
    copy, leaf = in_claude
    window(stores, copy.id, leaf, *exchange("bravo"))
    window(stores, copy.id, leaf, *exchange("alpha"))
    with pytest.raises(RefusedError, match="second window"):
        stores.convert(stores.find(copy.id), "codex", strict=True)


def test_a_rewind_is_no_loss_but_undo_keeps_what_it_left(stores, in_claude):
    copy, leaf = in_claude
    window(stores, copy.id, leaf, *exchange("bravo"))
    window(stores, copy.id, leaf, user("<command-name>/model</command-name>"), is_rewind=True)
    assert stores.convert(stores.find(copy.id), "codex", strict=True).moved.turns == 2
    assert "rewound" in refusal(stores, copy)


def test_undo_keeps_a_copy_with_an_unreadable_addition_that_was_converted_since(stores, in_claude):
    copy, _ = in_claude
    with open(copy.path, "a") as file:
        print('{"type": "user", "message": {"content": "half a promp', '{"type": "tag"}', sep="\n", file=file)
    stores.convert(stores.find(copy.id), "codex")
    assert "Not all of it can be read" in refusal(stores, copy)


def test_a_copy_that_was_cut_off_is_converted_with_a_notice_and_kept(stores, in_claude):
    copy, _ = in_claude
    with open(copy.path, "a") as file:
        file.write('{"type": "user", "message": {"content": "half a promp')
    for action in ("created", "reused"):
        ((_, done),) = new_converter(stores, "copilot").convert_all([stores.find(copy.id)])
        assert (done.action, [notice.kind for notice in done.notices if notice.is_loss][:1]) == (action, ["damaged"])
    assert [copy.id in problem for problem in health.problems(stores.harness("claude"))] == [True]
    assert "Not all of it can be read" in refusal(stores, copy)


def test_going_back_from_a_copy_that_was_cut_off_tells_what_stays_behind(stores, signed, sandbox):
    copy = stores.convert(signed(sandbox.project), "codex")
    with open(copy.path, "a") as file:
        file.write('{"type": "response_item", "payload": {"type": "message", "role": "user", "content": [{"te')
    back = stores.convert(stores.find(copy.id), "claude")
    assert (back.action, [notice.kind for notice in back.notices if notice.is_loss]) == ("reused", ["damaged"])
    assert "Not all of it can be read" in refusal(stores, copy)


def test_undo_keeps_a_copy_whose_subagent_was_cut_off(stores, in_claude):
    copy, _ = in_claude
    with next(Path(copy.path).with_suffix("").rglob("agent-*.jsonl")).open("a") as file:
        file.write('{"type": "user", "message": {"content": "half a promp')
    assert "Not all of it can be read" in refusal(stores, copy)
