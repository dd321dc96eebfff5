"""`--turns` and `--redact`: a part is never taken for the whole, nor a masked copy for a plain one."""

import json
from pathlib import Path

import pytest

from h2go_core import Compaction
from h2go_core.convert.lineage.undo import Undo, last_batch
from h2go_testkit import conversations as make
from h2go_testkit.capabilities import writable

SIGNATURE = "bW9jay1zaWduYXR1cmU="
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def add(stores, sandbox):
    def add(*turns, harness="claude", title="Fix the cart"):
        turns = turns or [make.turn(f"Step {n}", f"Answer {n}", minute=n) for n in range(1, 5)]
        entry, _ = stores.harness(harness).install(make.session(*turns, directory=sandbox.project, title=title))
        return stores.find(entry.id)

    return add


def requests(hub, done):
    return [turn.request for turn in hub.load(hub.find(done.id)).turns]


def kinds(done):
    return [notice.kind for notice in done.notices]


@pytest.mark.parametrize("target", writable())
@pytest.mark.parametrize(("turns", "first", "last"), [(":2", 1, 2), ("-2:", 3, 4)])
def test_a_part_and_the_whole_never_stand_for_each_other(target, turns, first, last, add, hub):
    source = add(harness="codex")
    part = hub.convert(source, target, turns=turns)
    assert requests(hub, part) == [f"Step {first}", f"Step {last}"]
    assert hub.find(part.id).title == f"Fix the cart (turns {first} to {last})"
    assert not Undo(hub).check(last_batch(hub).copies)[0].refusal
    whole = hub.convert(source, target)
    assert (len(requests(hub, whole)), hub.find(whole.id).title) == (4, "Fix the cart")
    assert hub.convert(source, target, turns=turns).id == part.id
    assert len(requests(hub, hub.convert(hub.find(part.id), "codex"))) == 2
    assert hub.convert(source, target, turns="1:").id == whole.id


def test_a_branch_keeps_its_own_records_also_by_way_of_another_harness(signed, hub, sandbox, grow):
    source = signed(sandbox.project)
    assert SIGNATURE in Path(hub.convert(source, "claude", turns=":1", strict=True).path).read_text()
    there = hub.convert(source, "codex", turns=":1")
    assert "only part of a conversation: turn 1 of" in Path(there.path).read_text()
    back = hub.convert(grow(there.id, "Another way"), "claude")
    assert (back.moved.native_turns, requests(hub, back)[1:]) == (1, ["Another way"])
    assert SIGNATURE in Path(back.path).read_text()
    assert hub.convert(source, "claude").id == source.id


def test_branching_again_starts_afresh_and_each_branch_is_its_own_conversation(add, hub, grow, sandbox):
    source = add()
    first = hub.convert(source, "claude", turns=":2")
    grow(first.id, "One way")
    second = hub.convert(source, "claude", turns=":2")
    assert requests(hub, second) == ["Step 1", "Step 2"]
    assert [json.loads(line)["copies"] for line in sandbox.run("h2go", "list", "--json").stdout.splitlines()] == [
        []
    ] * 3


def test_the_end_alone_cannot_keep_signed_thinking_and_says_so(signed, hub, sandbox):
    done = hub.convert(signed(sandbox.project), "claude", turns="2:")
    assert any(notice.is_loss and "signed thinking" in notice.message for notice in done.notices)


def test_a_digest_numbers_a_parts_turns_as_show_does(add, hub):
    source = add(*(make.turn(f"Step {n}", "word " * 2000, minute=n) for n in range(1, 9)))
    done = hub.convert(source, "codex", budget=8000, turns="5:")
    assert any("up to turn 7" in notice.message or "up to turn 8" in notice.message for notice in done.notices)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--turns", "9"], 1, "There is no turn 9: the session has 4 turns"),
        (["--turns", "x"], 2, "not a range of turns"),
        (["--turns", "1", "--all", "--from", "claude"], 2, "--turns"),
        (["--under", "."], 2, "goes with --all"),
    ],
)
def test_a_wrong_range_writes_nothing(arguments, code, message, add, hub, sandbox):
    add()
    done = sandbox.run("h2go", "convert", "--to", "codex", *arguments, check=False)
    assert (done.returncode, message in done.stderr, hub.sessions(["codex"]).sessions) == (code, True, [])


def test_search_gives_the_turn_and_the_command_that_shows_it(add, sandbox):
    build = make.call("shell", {"command": "make"}, "a quince \x1d in the output")
    add(make.turn("Nothing"), make.turn("Go", build, build), make.turn("And", "A persimmon", minute=1))
    for words, turn in ((["persimmon"], 3), (["quince", "--tools"], 2), (["cart"], None)):
        hit = json.loads(sandbox.run("h2go", "search", "--json", *words).stdout)
        assert hit["turn"] == turn
        assert words[0] in sandbox.run(*hit["show"]).stdout


def leaky():
    return make.turn("Deploy", make.call("shell", {"command": "env"}, f"HOME=/\nGITHUB_TOKEN={TOKEN}"), "Done.")


@pytest.mark.parametrize("target", writable())
def test_no_file_of_a_redacted_copy_holds_the_credential(target, add, hub, sandbox, snapshot):
    (sandbox.project / "CLAUDE.md").write_text(f"Push with {TOKEN}")
    source = add(leaky(), title=f"Use {TOKEN}")
    done = hub.convert(source, target, redact=True)
    assert [path for path, data in snapshot(sandbox.home).items() if TOKEN.encode() in data] == [
        Path(source.entry.path)
    ]
    assert next(hub.load(hub.find(done.id)).calls()).result.output == "HOME=/\nGITHUB_TOKEN=[masked]"
    assert TOKEN not in repr(done)
    assert hub.convert(source, target, redact=True).id == done.id
    assert not Undo(hub).check(last_batch(hub).copies)[0].refusal


def test_masked_and_plain_copies_never_stand_for_each_other(add, hub, grow):
    source = add(leaky())
    plain, masked = hub.convert(source, "codex"), hub.convert(source, "codex", redact=True)
    assert (hub.convert(source, "codex").id, TOKEN in Path(masked.path).read_text()) == (plain.id, False)
    grown = grow(masked.id, "More")
    back = hub.convert(grown, "claude")
    assert (back.moved.native_turns, TOKEN in Path(back.path).read_text()) == (1, True)
    assert TOKEN not in Path(hub.convert(grown, "claude", redact=True).path).read_text()
    grow(masked.id, f"Use {TOKEN}")
    assert TOKEN not in Path(hub.convert(source, "codex", redact=True).path).read_text()


def test_one_line_warns_of_a_credential_that_will_be_sent_also_when_the_copy_is_reused(add, sandbox):
    add(leaky())
    for lead in (" (GITHUB_TOKEN=[masked])", ""):
        told = sandbox.run("h2go", "convert", "--to", "codex").stderr
        assert told.count(f"shaped like a credential{lead}; --redact masks it") == 1
        assert TOKEN not in told
    assert "will be sent" not in sandbox.run("h2go", "convert", "--to", "codex", "--redact").stderr


def test_a_credential_that_the_next_provider_will_not_get_is_no_cause_for_a_warning(add, hub, grow):
    compacted = leaky()
    compacted.steps.append(Compaction("It was deployed."))
    task = make.call("task", {"prompt": "Deploy", "description": "Deploy"}, child=make.session(leaky()))
    assert "credentials" not in kinds(hub.convert(add(compacted, make.turn("Again", task, "Done.")), "codex"))
    there = hub.convert(add(leaky()), "codex")
    assert "credentials" in kinds(there)
    assert "credentials" not in kinds(hub.convert(grow(there.id, "More"), "claude"))
