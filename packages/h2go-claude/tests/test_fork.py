"""A fork gives the model the bytes that the original gave it, and needs no file of the original's."""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_claude import Claude
from h2go_core import Notices
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.model.rules import SEAL

FIXTURES = Path(__file__).parent / "fixtures" / "2.1.358"
WITH_LONG_OUTPUT = "c1a0de00-0000-4000-8000-000000000002"


def move(id, directory):
    """Fork all turns, add one, and delete the original with its side files."""
    claude, notices = Claude(), Notices()
    entry = claude.store.get(id)
    session = claude.store.load(entry, notices)
    kept = len(session.turns)
    turns = [*session.turns, make.turn("Meanwhile", "Done elsewhere.")]
    joined = replace(session, turns=turns, harness="elsewhere", directory=str(directory))
    fork = claude.store.install(claude.prepare(joined, notices, native_turns=kept), notices, Base(entry, kept))
    claude.store.remove(entry)
    assert claude.store.load(fork, notices).turns[:kept] == session.turns
    assert not notices
    return fork


def messages(path):
    return [row["message"] for row in map(json.loads, Path(path).read_bytes().splitlines()) if "message" in row]


def test_a_fork_of_a_fork_keeps_every_message_as_it_was_and_stands_alone(sandbox):
    shutil.copytree(FIXTURES, Claude().store.projects / "-srv-demo-shop-claude")
    recorded = messages(FIXTURES / f"{WITH_LONG_OUTPUT}.jsonl")

    second = move(move(WITH_LONG_OUTPUT, sandbox.project).id, sandbox.root)

    copied = [message for message in messages(second.path) if "saved to" in str(message)]
    assert copied
    assert all(message in recorded for message in copied)


@pytest.mark.harnesses
def test_thinking_that_follows_long_outputs_is_still_accepted_in_a_fork_of_a_fork(drive, model, sandbox):
    program = drive("claude", "stock")
    id = program.ask("RUN(seq 1 20000) SAY(one)")
    program.ask("RUN(echo second) SAY(two)", id)
    id = move(id, sandbox.project).id
    program.ask("RUN(echo third) SAY(three)", id)

    program.ask("Go on SAY(back)", move(id, sandbox.project).id)

    request = model.asked("Go on")
    assert "saved to" in request.text
    assert request.text.count(SEAL) == 3
