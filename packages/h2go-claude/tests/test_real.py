"""The real Claude Code judges what is written."""

import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_claude import Claude, paths
from h2go_claude.store import running
from h2go_core import Notices
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.errors import RefusedError
from h2go_core.model import Reply, Text
from h2go_core.store import Base, Entry
from h2go_testkit import conversations as make
from h2go_testkit.model.rules import SEAL
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses


def fork(id, kept, *more):
    claude = Claude()
    entry = claude.store.get(id)
    session = claude.store.load(entry, Notices())
    joined = replace(session, turns=[*session.turns[:kept], *more], harness="elsewhere", title="The fork")
    prepared = claude.prepare(joined, Notices(), native_turns=kept)
    return claude.store.install(prepared, Notices(), Base(entry, kept))


@pytest.mark.parametrize("provider", ["stock", "custom"])
def test_a_copy_resumes_on_the_configured_model_with_its_history(drive, model, sandbox, provider):
    program, claude = drive("claude", provider), Claude()
    session = make.showcase(sandbox.project)
    session.turns[0].replies[0].model = "claude-haiku-4-5"
    parallel = [make.call("search", {"pattern": f"p{n}"}, f"hit-{n}", id=f"p{n}") for n in range(3)]
    session.turns[0].steps.insert(0, Reply([Text("Three at once."), *parallel]))
    entry, _ = claude.install(session)
    before = fingerprints(claude.store.load(entry, Notices()).turns)

    assert program.ask("Go on SAY(carried)", entry.id) == entry.id

    request = model.asked("Go on")
    assert request.body["model"] == program.model_name
    said = ("Why is the total wrong?", "The tests will tell.", "total-is-off", "frobnicated", "price-is-42")
    for text in (*said, "hit-0", "hit-1", "hit-2", make.PNG.data, "moved here"):
        assert request.text.count(text) == 1, text
    assert "Grep(" not in request.text
    after = claude.store.load(entry, Notices())
    assert fingerprints(after.turns[:-1]) == before
    assert after.turns[-1].answer == "CARRIED"
    assert program.lists(entry.id, "Fix the cart")


def test_calls_and_their_output_show(drive, sandbox):
    program, claude = drive("claude"), Claude()
    session = make.showcase(sandbox.project)
    odd = [
        make.call("shell", {"command": "ls -l", "directory": "/srv"}, "out-of-ls"),
        make.call("shell", {"command": "du -h", "yield_ms": 5}, "out-of-du"),
        make.call("fetch", {"url": "https://example.com/a"}, "out-of-fetch"),
        make.call("task", {"prompt": "Count the files"}, "out-of-task"),
    ]
    session.turns.append(make.turn("More", *odd, "The end.", minute=9))
    entry, _ = claude.install(session)
    screen = program.shows(
        claude.store.resume_command(entry),
        *("The tests will tell.", "Bash(pytest -q)", "total-is-off", "+total = 1", "cart.py:1", "[ ] Ship it"),
        *("Agent(Review)", "It is sound.", "price-is-42", "Frobnicate", "frobnicated", "Bash(ls -l)", "out-of-ls"),
        *("du -h", "out-of-du", "example.com/a", "out-of-fetch", "Agent(Count the files)", "The end."),
    )
    assert "injected-context" not in screen


def test_an_open_session_is_not_removed_and_a_closed_one_is_unlisted(drive, sandbox):
    program, claude = drive("claude"), Claude()
    entry, _ = claude.install(make.showcase(sandbox.project))
    with Terminal(sandbox, claude.store.resume_command(entry)) as terminal:
        terminal.wait_for("The reviewer agrees.", "for shortcuts")
        deadline = time.monotonic() + 60
        while not running.processes(claude.store.root, entry.id) and time.monotonic() < deadline:
            time.sleep(0.1)
        with pytest.raises(RefusedError, match="is open"):
            claude.store.remove(entry)
    sandbox.close()
    claude.store.remove(entry)
    assert not program.lists(entry.id, "Fix the cart")
    assert not list(Path(entry.path).parent.glob(f"{entry.id}*"))


def test_a_fork_resumes_with_its_signed_thinking(drive, model):
    program = drive("claude", "stock")
    id = program.ask("RUN(echo from-the-shell) FAIL(429)")
    assert Claude().store.load(Claude().store.get(id), Notices()).turns[0].error
    entry = fork(id, 1, make.turn("Meanwhile", "Done elsewhere."))
    Claude().store.remove(Claude().store.get(id))

    program.ask("Go on SAY(back)", entry.id)

    request = model.asked("Go on")
    assert request.body["model"] == program.model_name
    assert all(text in request.text for text in (SEAL, "from-the-shell", "Done elsewhere."))
    assert "usage limit" not in request.text
    assert program.lists(entry.id, "The fork")


def test_a_fork_that_ends_on_an_unanswered_call_keeps_it(drive, model):
    program = drive("claude", "stock")
    id = program.ask("RUN(echo cut-short) SAY(x)")
    path = Path(Claude().store.get(id).path)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[: next(n for n, line in enumerate(lines) if b'"tool_result"' in line)]))

    program.ask("Go on SAY(back)", fork(id, 1, make.turn("Meanwhile", "Done elsewhere.")).id)

    assert '"command": "echo cut-short"' in model.asked("Go on").text


@pytest.mark.parametrize(
    ("case", "kept", "sent", "unsent"),
    [
        ("retry-orphans-turn", 2, ["git mv", "cart.py moved", "now basket.py", "Imports updated."], []),
        ("parent-is-progress", 3, ["Survey done.", "Fix the tax rule.", "Tax rule fixed.", "Tests pass."], []),
        ("typed-with-approval", 2, ["make fix", "zebra warning", "Warning added."], []),
        ("typed-with-approval", 1, ["make fix"], ["zebra warning", "Warning added."]),
    ],
)
def test_a_fork_sends_just_the_turns_that_were_read(drive, model, sandbox, case, kept, sent, unsent):
    program, claude = drive("claude", "stock"), Claude()
    path = Path(__file__).parent / "fixtures" / "2.1.220" / f"{case}.jsonl"
    turns = [*claude.read(path).turns[:kept], make.turn("Meanwhile", "Done elsewhere.")]
    prepared = claude.prepare(make.session(*turns, directory=sandbox.project), Notices(), native_turns=kept)
    entry = claude.store.install(prepared, Notices(), Base(Entry.of_file(case, path), kept))

    program.ask("Go on SAY(back)", entry.id)

    request = model.asked("Go on").text
    assert [text for text in (*sent, "Done elsewhere.") if request.count(text) != 1] == []
    assert [text for text in unsent if text in request] == []


def test_a_fork_of_a_compacted_session_sends_what_the_original_would(drive, model):
    program = drive("claude", "stock")
    id = program.ask("The oldest SAY(one)")
    for prompt in ("The second SAY(two)", "/compact", "The third SAY(three)"):
        program.ask(prompt, id)
    original = model.asked("The third").text

    program.ask("Go on SAY(back)", fork(id, 3, make.turn("Meanwhile", "Done elsewhere.")).id)

    request = model.asked("Go on").text
    assert "being continued" in original
    for text in ("being continued", "The oldest", "The second", "TWO", "The third"):
        assert request.count(text) == original.count(text), text
    assert "Done elsewhere." in request


@pytest.mark.parametrize("turns", [400, 1])
def test_twenty_megabytes_resume_at_the_first_try(drive, model, sandbox, turns):
    program = drive("claude")
    calls = [make.call("shell", {"command": "make"}, "a line of output\n" * 1500) for _ in range(800 // turns)]
    history = [make.turn(f"Request number {n}.", *calls, f"Answer number {n}.") for n in range(turns)]
    entry, _ = Claude().install(make.session(*history, directory=sandbox.project))

    program.ask("Go on SAY(fits)", entry.id)

    request = model.asked("Go on")
    assert len(model.requests) == 1
    assert "Request number 0." in request.text
    assert f"Answer number {turns - 1}." in request.text


def test_a_long_folder_name_gets_the_program_s_own_slug(drive, sandbox):
    drive("claude")
    folder = sandbox.project / ("设置 🚀 " + "long " * 25) / ("longer" * 20)
    folder.mkdir(parents=True)
    sandbox.run("claude", "-p", input="Hello", cwd=folder)
    assert [path.name for path in Claude().store.projects.iterdir()] == [paths.slug(str(folder))]


def test_what_the_program_records_reads_without_a_notice(drive, sandbox):
    program = drive("claude", "stock")
    (sandbox.project / "notes.txt").write_text("the attached words")
    id = program.ask("See @notes.txt RUN(seq 1 20000) SAY(seen)")
    task = '{"description": "Help", "prompt": "Look around", "run_in_background": false}'
    program.ask(f"CALL<Agent {task}> SAY(delegated)", id)
    notices = Notices()

    first, second = Claude().store.load(Claude().store.get(id), notices).turns

    assert not list(notices)
    assert any("the attached words" in part.text and not part.ambient for part in first.prompt[1:])
    assert first.calls[0].result.output.split() == [str(n) for n in range(1, 20001)]
    assert [(turn.request, turn.answer) for turn in second.calls[0].child.turns] == [("Look around", "DONE")]
    assert second.calls[0].result.output == "DONE"
