"""What people do in a copy's own window, in the real programs: open and close it, run a command, compact it."""

import time

import pytest

from h2go_testkit.model import rules
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses


def enter(terminal, text):
    terminal.type(text)
    terminal.wait_for(text.lstrip("!"))
    time.sleep(0.5)  # An Enter that comes with the text is taken for part of a paste.
    terminal.press("Enter")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_a_shell_command_in_a_codex_copy_comes_back_beside_the_signed_turn(drive, model, convert, sandbox):
    claude, _ = drive("claude"), drive("codex")
    original = claude.ask("Look around. RUN(printf 'tool-%s' output) SAY(first answer)")
    copy = convert(original, "--to", "codex")
    with Terminal(sandbox, [*copy["resume"], "--no-daemon"]) as terminal:
        terminal.wait_for("FIRST ANSWER", "? for shortcuts")
        assert convert(copy["id"], "--to", "claude")["id"] == original
        enter(terminal, "!printf 'shell-%s' output")
        wait_until(lambda: convert(copy["id"], "--to", "claude", "--dry-run")["action"] == "updated")
    sandbox.close()
    assert "new work" in sandbox.run("h2go", "undo", "--yes", check=False).stderr
    back = convert(copy["id"], "--to", "claude")
    assert back["moved"]["native_turns"] == 1
    claude.ask("Home again. SAY(second answer)", back["id"])
    request = model.asked("Home again.")
    assert [request.text.count(text) for text in ("tool-output", "shell-output")] == [1, 1]
    assert rules.SEAL in request.text


def test_a_compaction_in_a_claude_copy_comes_back(drive, model, convert, sandbox):
    drive("claude")
    codex = drive("codex")
    original = codex.ask("Look around. RUN(printf 'tool-%s' output) SAY(first answer)")
    codex.ask("And again. SAY(the summary)", original)
    copy = convert(original, "--to", "claude")
    with Terminal(sandbox, copy["resume"]) as terminal:
        terminal.wait_for("for shortcuts")
        enter(terminal, "/compact")
        terminal.wait_for("Compacted")
        wait_until(lambda: convert(copy["id"], "--to", "codex", "--dry-run")["action"] == "updated")
    sandbox.close()
    assert "new work" in sandbox.run("h2go", "undo", "--yes", check=False).stderr
    back = convert(copy["id"], "--to", "codex")
    # Claude Code keeps the last answer after its summary, so the compaction stands inside the second turn.
    assert back["moved"]["native_turns"] == 1
    codex.ask("Home again. SAY(second answer)", back["id"])
    request = model.asked("Home again.")
    assert "This session is being continued" in request.text
    assert "tool-output" not in request.text
