"""Work, convert, rewind and undo in any order, over all harnesses."""

import sqlite3
from contextlib import closing
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from msgspec.structs import replace

from h2go_core import Notices, Reasoning, registry
from h2go_core.errors import NotFoundError
from h2go_core.lineage.undo import Undo, last_batch
from h2go_core.store import Base
from h2go_testkit import conversations as make

harnesses = st.sampled_from(registry.names())
picks = st.integers(0, 100)
PATCH = "*** Begin Patch\n*** Add File: a\n+1\n*** Add File: b\n+2\n*** End Patch"


def requests(session):
    return [turn.request for turn in session.turns]


def starts(longer, shorter):
    return longer[: len(shorter)] == shorter


class Conversation(RuleBasedStateMachine):
    def __init__(self, hub, project):
        super().__init__()
        self.hub, self.project = hub, project
        self.sessions = {}
        self.numbers = count()

    def turn(self):
        number = next(self.numbers)
        # Some targets split this patch, so the turn reads differently from harness to harness.
        calls = [make.call("shell", {"command": f"step {number}"}), make.call("patch", {"patch": PATCH})]
        return make.turn(f"request {number}", Reasoning("Let me see."), *calls, f"answer {number}", minute=number)

    def load(self, key):
        return self.hub.load(self.hub.find(key[1], key[0]))

    def chosen(self, pick):
        return list(self.sessions)[pick % len(self.sessions)]

    def change(self, key, kept, added):
        """As if the harness had changed the session in place: a native fork takes over its place in the ledger."""
        harness, session = self.hub.harness(key[0]), self.sessions.pop(key)
        old, changed = harness.store.get(key[1]), replace(session, turns=session.turns[:kept] + added, harness="")
        new = harness.store.install(harness.prepare(changed, Notices(), native_turns=kept), Notices(), Base(old, kept))
        harness.store.remove(old)
        if self.hub.ledger.path.exists():
            with closing(sqlite3.connect(self.hub.ledger.path)) as db, db:
                db.execute("UPDATE sessions SET id = ? WHERE id = ?", (new.id, old.id))
        self.sessions[key[0], new.id] = self.load((key[0], new.id))

    @initialize(name=harnesses)
    def start(self, name):
        entry, _ = self.hub.harness(name).install(make.session(self.turn(), self.turn(), directory=self.project))
        self.sessions[name, entry.id] = self.load((name, entry.id))

    @rule(pick=picks)
    def work(self, pick):
        key = self.chosen(pick)
        self.change(key, len(self.sessions[key].turns), [self.turn()])

    @rule(pick=picks)
    def rewind(self, pick):
        key = self.chosen(pick)
        self.change(key, max(1, len(self.sessions[key].turns) - 1), [])

    @rule(pick=picks, target_name=harnesses)
    def convert(self, pick, target_name):
        key = self.chosen(pick)
        source = self.sessions[key]
        there = [session for (name, _), session in self.sessions.items() if name == target_name]
        done = self.hub.convert(self.hub.find(key[1], key[0]), target_name)
        copy = self.load((target_name, done.id))
        assert copy.title == source.title
        assert ((target_name, done.id) in self.sessions) == (done.action in ("reused", "ahead"))
        if done.action == "ahead":
            assert starts(requests(copy), requests(source))
            assert len(copy.turns) > len(source.turns)
        else:
            assert requests(copy) == requests(source)
            assert [turn.answer for turn in copy.turns] == [turn.answer for turn in source.turns]
        if any(requests(other) == requests(source) for other in there):
            assert done.action in ("reused", "ahead")
        assert (done.action == "created") == (not there)
        assert any(notice.kind == "lineage" for notice in done.notices) == (done.action not in ("created", "reused"))
        kept = done.moved.native_turns
        assert not kept or make.essence(copy)[:kept] in [make.essence(other)[:kept] for other in there]
        self.sessions[target_name, done.id] = copy
        again = self.hub.convert(self.hub.find(key[1], key[0]), target_name)
        assert (again.id, again.action in ("reused", "ahead")) == (done.id, True)

    @rule()
    def undo(self):
        try:
            (record,) = last_batch(self.hub).copies
        except NotFoundError:
            return
        (outcome,) = Undo(self.hub).remove([record])
        if not outcome.refusal:
            gone = self.sessions.pop((record.harness, record.id))
            assert any(starts(requests(other), requests(gone)) for other in self.sessions.values())

    @invariant()
    def no_session_is_changed_lost_or_added(self):
        listed = {(found.harness, found.id): found for found in self.hub.sessions().sessions}
        assert {key: self.hub.load(found) for key, found in listed.items()} == self.sessions


def test_any_order_of_work_and_moves_keeps_every_turn_once(new_hub, sandbox):
    limits = settings(max_examples=settings().max_examples // 2, stateful_step_count=16)
    run_state_machine_as_test(lambda: Conversation(new_hub(), sandbox.project), settings=limits)


def test_ten_hops_add_only_the_new_turns(stores, sandbox):
    names = registry.names()[:3]
    machine = Conversation(stores, sandbox.project)
    machine.start(names[0])
    (original,) = machine.sessions.values()
    for hop in range(1, 13):
        machine.convert(-1, names[hop % 3])
        machine.work(-1)
    last = list(machine.sessions.values())[-1]
    assert requests(last) == [f"request {number}" for number in range(14)]
    assert (last.title, make.essence(last)[:2]) == (original.title, make.essence(original))
