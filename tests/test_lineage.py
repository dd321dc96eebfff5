"""Work, convert, rewind, delete, kill and undo in any order, over all harnesses.

The judge is independent of the fingerprints. Each piece of content carries a marker such as `<7>`, and a session is
the list of markers that a search of each turn finds. Prompts and answers are the same words every time.
"""

import os
import re
import sqlite3
import sys
from base64 import b64decode, b64encode
from contextlib import closing, suppress
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from msgspec import to_builtins
from msgspec.structs import replace

from h2go_core import Compaction, Context, Media, Notices, Reasoning, Result, Turn
from h2go_core.convert.lineage.undo import Undo, last_batch, named_copy, settle
from h2go_core.errors import NotFoundError
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.capabilities import writable

harnesses = st.sampled_from(writable())
picks = st.integers(0, 100)
PATCH = "*** Begin Patch\n*** Add File: a\n+1\n*** Add File: b\n+2\n*** End Patch"
KINDS = ["output", "image", "document", "context", "reasoning", "subagent"]
kinds = st.sampled_from(KINDS)


def markers(value):
    """In order, and also inside media."""
    if isinstance(value, dict):
        if value.get("type") == "media":
            return re.findall(r"<\d+>", b64decode(value["data"]).decode("latin-1"))
        return markers([item for key, item in value.items() if key not in ("input", "title")])
    if isinstance(value, list | tuple):
        return [marker for item in value for marker in markers(item)]
    return re.findall(r"<\d+>", value) if isinstance(value, str) else []


def content(session):
    return markers(to_builtins(session.turns))


class Conversation(RuleBasedStateMachine):
    def __init__(self, hub, project):
        super().__init__()
        self.hub, self.project = hub, project
        self.sessions = {}
        self.numbers = count()
        self.rewound = {}
        """For each session, the markers that it lost by a rewind after h2go had seen them there."""
        self.seen = {}
        self.documents = set()

    def turn(self, kind="output"):
        """Only the one thing of this kind tells it from another turn, not even its time."""
        marker = f"<{next(self.numbers)}>"
        # Some targets split this patch, so the turn reads differently from harness to harness.
        calls = [make.call("patch", {"patch": PATCH}), make.call("shell", {"command": "make"}, id="call_2")]
        turn = make.turn("continue", Reasoning("Let me see."), *calls, "Done.")
        match kind:
            case "output":
                calls[1].result = Result(marker)
            case "image":
                turn.prompt.append(Media("image/png", b64encode(b64decode(make.PNG.data) + marker.encode()).decode()))
            case "document":
                turn.prompt.append(Media("application/pdf", b64encode(f"%PDF-1.4 {marker}".encode()).decode()))
                self.documents.add(marker)
            case "context":
                turn.prompt.append(Context(marker))
            case "reasoning":
                turn.steps[0].parts[0] = Reasoning(marker)
            case "subagent":
                child = make.session(make.turn("Look", marker))
                turn.steps[2].parts[0] = make.call("task", {"prompt": "Look"}, id="call_2", child=child)
        return turn

    def load(self, key):
        return self.hub.load(self.hub.find(key[1], key[0]))

    def chosen(self, pick):
        return list(self.sessions)[pick % len(self.sessions)]

    def change(self, key, kept, added):
        """As if the harness had changed the session in place: a native fork takes over its place in the ledger."""
        harness, session = self.hub.harness(key[0]), self.sessions.pop(key)
        old, changed = harness.store.get(key[1]), replace(session, turns=session.turns[:kept] + added, harness="")
        prepared = harness.prepare(changed, Notices(), native_turns=kept)
        new = harness.store.install(prepared, Notices(), Base(old, kept) if kept else None)
        harness.store.remove(old)
        with self.hub.ledger.writing():
            pass
        with closing(sqlite3.connect(self.hub.ledger.path)) as db, db:
            db.execute("UPDATE sessions SET id = ? WHERE id = ?", (new.id, old.id))
        now = self.sessions[key[0], new.id] = self.load((key[0], new.id))
        seen = self.seen[key[0], new.id] = self.seen.pop(key, set())
        self.rewound[key[0], new.id] = self.rewound.pop(key, set()) | (seen - set(content(now)))

    @initialize(name=harnesses, first=kinds, second=kinds)
    def start(self, name, first="output", second="output"):
        session = make.session(self.turn(first), self.turn(second), directory=self.project)
        entry, _ = self.hub.harness(name).install(session)
        self.sessions[name, entry.id] = self.load((name, entry.id))

    @rule(pick=picks, kind=kinds)
    def work(self, pick, kind="output"):
        key = self.chosen(pick)
        self.change(key, len(self.sessions[key].turns), [self.turn(kind)])

    @rule(pick=picks)
    def rewind(self, pick):
        key = self.chosen(pick)
        self.change(key, max(1, len(self.sessions[key].turns) - 1), [])

    @rule(pick=picks, kind=kinds)
    def redo_with_equal_words(self, pick, kind):
        key = self.chosen(pick)
        self.change(key, len(self.sessions[key].turns) - 1, [self.turn(kind)])

    @rule(pick=picks, kind=st.sampled_from([Context, Compaction]))
    def add_to_the_last_turn(self, pick, kind):
        key = self.chosen(pick)
        *earlier, last = self.sessions[key].turns
        self.change(key, len(earlier), [Turn(last.prompt, [*last.steps, kind(f"<{next(self.numbers)}>")], last.time)])

    @precondition(lambda self: len(self.sessions) > 1)
    @rule(pick=picks)
    def delete(self, pick):
        name, id = key = self.chosen(pick)
        store = self.hub.harness(name).store
        store.remove(store.get(id))
        del self.sessions[key]

    @rule(pick=picks, target_name=harnesses)
    def convert(self, pick, target_name):
        key = self.chosen(pick)
        source = self.sessions[key]
        there = [session for (name, _), session in self.sessions.items() if name == target_name]
        done = self.hub.convert(self.hub.find(key[1], key[0]), target_name)
        copy, is_reused = self.load((target_name, done.id)), done.action in ("reused", "ahead")
        assert ((target_name, done.id) in self.sessions) == is_reused
        assert (done.action == "created") == (not there)
        assert any(notice.kind == "lineage" for notice in done.notices) == (done.action not in ("created", "reused"))

        had, has = content(source), content(copy)
        assert len(set(has)) == len(has)
        if missing := set(had) - set(has):
            assert missing <= self.documents
            assert any(notice.is_loss for notice in done.notices)
        assert [marker for marker in has if marker in had] == [marker for marker in had if marker in has]
        if done.action != "ahead":
            assert set(has) - set(had) <= self.documents  # Going back also brings back what the source could not hold.
        assert not (set(has) - self.documents) & self.rewound.get(key, set())

        kept = done.moved.native_turns
        assert not kept or make.essence(copy)[:kept] in [make.essence(other)[:kept] for other in there]
        if not is_reused:
            self.seen[key], self.seen[target_name, done.id] = set(had), set(has)
        self.sessions[target_name, done.id] = copy
        again = self.hub.convert(self.hub.find(key[1], key[0]), target_name)
        assert (again.id, again.action in ("reused", "ahead")) == (done.id, True)

    @precondition(lambda self: hasattr(os, "fork"))
    @rule(pick=picks, target_name=harnesses, steps=st.integers(0, 8))
    def convert_and_be_killed(self, pick, target_name, steps):
        name, id = self.chosen(pick)
        before = set(self.sessions)
        killed_after(steps, lambda: self.hub.convert(self.hub.find(id, name), target_name))
        for found in self.hub.sessions().sessions:
            if (key := (found.harness, found.id)) not in before:
                self.sessions[key] = self.load(key)
                assert named_copy(self.hub, f"{found.harness}:{found.id}")
                assert self.hub.convert(self.hub.find(id, name), target_name).id == found.id

    @rule(pick=st.none() | picks)
    def undo(self, pick):
        settle(self.hub)
        with self.hub.ledger.reading() as book:
            copies = book.copies("")
        with suppress(NotFoundError):
            (record,) = last_batch(self.hub).copies if pick is None or not copies else [copies[pick % len(copies)]]
            (outcome,) = Undo(self.hub).remove([record])
            if not outcome.refusal and (gone := self.sessions.pop(record.key, None)):
                assert set(content(gone)) <= {marker for other in self.sessions.values() for marker in content(other)}

    @invariant()
    def no_session_is_changed_lost_or_added(self):
        listed = {(found.harness, found.id): found for found in self.hub.sessions().sessions}
        assert {key: self.hub.load(found) for key, found in listed.items()} == self.sessions


def killed_after(steps, work):
    """Do the work in a child process that is killed just before its rename or commit of this number."""
    if pid := os.fork():
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, -9)
        return
    left, connect = count(steps, -1), sqlite3.connect

    def step():
        if next(left) == 0:
            os.kill(os.getpid(), 9)

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(lambda sql: sql.startswith("COMMIT") and step())
        return db

    sqlite3.connect = traced
    sys.addaudithook(lambda event, _: event == "os.rename" and step())
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_any_order_of_work_and_moves_loses_nothing(new_hub, sandbox):
    limits = settings(max_examples=settings().max_examples * 3 // 4, stateful_step_count=20)
    run_state_machine_as_test(lambda: Conversation(new_hub(), sandbox.project), settings=limits)


def test_ten_hops_add_only_the_new_turns(stores, sandbox):
    names = writable()[:3]
    machine = Conversation(stores, sandbox.project)
    machine.start(names[0])
    (original,) = machine.sessions.values()
    for hop in range(1, 13):
        machine.convert(-1, names[hop % 3])
        machine.work(-1)
    last = list(machine.sessions.values())[-1]
    assert [markers(to_builtins(turn)) for turn in last.turns] == [[f"<{number}>"] for number in range(14)]
    assert (last.title, make.essence(last)[:2]) == (original.title, make.essence(original))
    assert len(stores.sessions().sessions) == 13
