"""What a real harness appends to a copy: nothing that counts when it is only opened, content when the user works."""

import time

import pytest
from msgspec.structs import replace

from h2go_core import Context, Notices, jsonl
from h2go_testkit import conversations as make
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses

PROGRAMS = {
    "claude": ([], "for shortcuts"),
    "codex": (["--no-daemon"], "? for shortcuts"),
    "copilot": ([], "/ commands"),
}


def content(harness, entry):
    def kept(parts):
        return [part for part in parts if not (isinstance(part, Context) and part.ambient)]

    session = harness.store.load(harness.store.get(entry.id), notices := Notices())
    assert not list(notices)
    return [replace(turn, prompt=kept(turn.prompt), steps=kept(turn.steps)) for turn in session.turns]


def enter(terminal, line):
    terminal.type(line[0])
    terminal.type(line[1:])
    time.sleep(1)  # Enter within a burst of keys counts as part of a paste.
    terminal.press("Enter")


@pytest.mark.parametrize("name", PROGRAMS)
def test_opening_and_closing_is_no_change_but_a_command_is(name, drive, hub, sandbox):
    drive(name)
    harness, (options, ready) = hub.harness(name), PROGRAMS[name]
    entry, _ = harness.install(make.session(make.turn("Hello", "Good morning."), directory=sandbox.project))
    before = content(harness, entry)
    command = ["sh", "-c", '"$@"; echo program-ended', "sh", *harness.store.resume_command(entry), *options]

    for line in (None, "!echo $((6 * 7))-apples"):
        with Terminal(sandbox, command) as terminal:
            terminal.wait_for("Good morning.", ready, timeout=40)
            if line:
                enter(terminal, line)
                terminal.wait_for("42-apples", timeout=20)
                if name == "copilot":
                    terminal.press("Escape")
                time.sleep(1)
            enter(terminal, "/exit")
            terminal.wait_for("program-ended", timeout=20)
        if line:
            assert b"42-apples" in jsonl.encode(content(harness, entry))
        else:
            assert content(harness, entry) == before
