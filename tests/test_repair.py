"""What `repair` finds, what it keeps, and how its copy takes the original's place."""

import json
from pathlib import Path

import pytest

from h2go_core import Notices, archives
from h2go_core.convert.lineage.undo import Undo, last_batch
from h2go_core.repair import diagnosis, repair
from h2go_testkit import conversations as make


@pytest.fixture
def broken(stores, sandbox):
    """A Claude Code session whose second of three turns has an oversized image, and whose last ended on an error."""

    def broken(error="API Error: 400 image dimensions exceed max allowed size"):
        turns = [make.turn("One", "Yes"), make.turn("Two", "Wide"), make.turn("Three")]
        turns[1].prompt.append(make.picture(9000, 1))
        entry = stores.harness("claude").store.install(make.session(*turns, directory=sandbox.project), Notices())
        fail(entry.path, error)
        return stores.find(entry.id)

    return broken


def fail(path, error):
    rows = [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]
    last = next(row for row in reversed(rows) if "uuid" in row)
    message = {"role": "assistant", "model": "<synthetic>", "content": [{"type": "text", "text": error}]}
    row = {"type": "assistant", "uuid": f"e{len(rows)}", "parentUuid": last["uuid"], "message": message}
    with open(path, "a") as file:
        print(json.dumps(row | {"isApiErrorMessage": True}), file=file)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("messages.4: `tool_use` ids were found without `tool_result` blocks immediately after", "calls"),
        ("No tool output found for function call call_1.", "calls"),
        ("Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64", "calls"),
        ("messages.1.content.0: Invalid `signature` in `thinking` block", "signature"),
        ("`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified", "signature"),
        ("Item with id 'rs_01' not found.", "signature"),
        ("messages: text content blocks must be non-empty", "empty"),
        ("messages.2.content.0.tool_result: content cannot be empty if `is_error` is true", "empty"),
        ("messages.0.content.1.image.source.base64: image exceeds 5 MB maximum", "image"),
        ("Error during compaction: Conversation too long", "length"),
        ("context_length_exceeded", "length"),
        ("529 Overloaded", "unknown"),
    ],
)
def test_the_last_error_names_the_kind(error, kind):
    failed, answered = make.turn("Go"), make.turn("Go", "Gone")
    failed.error, failed.stop = error, "error"
    assert diagnosis.refusal([answered, failed, make.turn("Again")]).kind == kind
    assert diagnosis.refusal([failed, answered]) is None


def test_the_turns_before_a_known_fault_stay_native_and_the_original_stays(broken, stores, snapshot, sandbox):
    summary, before = broken(), snapshot(sandbox.home)
    assert repair(stores, summary, dry_run=True).id == "" and snapshot(sandbox.home) == before
    done = repair(stores, summary)
    assert [(fault.kind, fault.turn) for fault in done.faults] == [("image", 2)]
    assert (done.moved.turns, done.moved.native_turns, done.moved.images) == (3, 1, 0)
    assert repair(stores, summary).id == done.id
    assert [outcome.refusal for outcome in Undo(stores).remove(last_batch(stores).copies)] == [""]
    assert before.items() <= snapshot(sandbox.home).items()


def test_nothing_stays_native_if_the_fault_does_not_explain_the_error(broken, stores):
    done = repair(stores, broken("API Error: 400 Invalid signature in thinking block"))
    assert ([fault.kind for fault in done.faults], done.moved.native_turns) == (["image", "signature"], 0)


def test_the_copy_takes_the_place_of_the_original_on_the_way_back(broken, stores):
    summary = broken()
    away, done = stores.convert(summary, "codex"), repair(stores, summary)
    assert [stores.convert(each, "claude").id for each in (summary, stores.find(away.id))] == [done.id] * 2


def test_blocks_and_links_that_reading_mends_are_named(stores, sandbox):
    turns = [make.turn("One", "Yes"), make.turn("Two", "Blank"), make.turn("Three", "Cut")]
    entry, _ = stores.harness("claude").install(make.session(*turns, directory=sandbox.project))
    rows = [json.loads(line) for line in Path(entry.path).read_text("utf-8").replace('"Blank"', '""').splitlines()]
    next(row for row in rows if '"Cut"' in json.dumps(row))["parentUuid"] = "missing"
    Path(entry.path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    done = repair(stores, stores.find(entry.id))
    assert [(fault.kind, fault.turn) for fault in done.faults] == [("empty", 2), ("chain", 3)]
    assert [fault.kind for fault in repair(stores, stores.find(done.id), dry_run=True).faults] == ["unknown"]


def test_the_command_says_what_it_found(broken, sandbox):
    broken()
    done = sandbox.run("h2go", "repair")
    assert "Turn 2 has an image of over 8,000 pixels" in done.stderr and "claude --resume" in done.stdout
    again = sandbox.run("h2go", "repair")
    assert "repaired already" in again.stderr and again.stdout == done.stdout


def test_going_back_says_when_the_original_is_gone_and_its_archive_makes_it_exact(stores, sandbox, tmp_path):
    claude = stores.harness("claude")
    entry, _ = claude.install(make.session(make.turn("One", "Yes"), directory=sandbox.project))
    archives.export(stores, stores.find(entry.id), tmp_path / "a.h2go")
    away = stores.find(stores.convert(stores.find(entry.id), "codex").id)
    assert not stores.convert(away, "claude", dry_run=True).notices
    claude.store.remove(entry)
    told = [str(notice) for notice in stores.convert(away, "claude", dry_run=True).notices]
    assert any(f"claude:{entry.id}" in each and "cannot be exact" in each for each in told)
    restored = archives.import_archive(stores, tmp_path / "a.h2go")
    assert (back := stores.convert(away, "claude")).id == restored.id and not back.notices
