"""A batch looks each thing up once, however many sessions it has."""

import pytest

from h2go_codex.codec import rollouts
from h2go_core.convert.lineage.undo import Undo, last_batch
from h2go_core.hub import new_converter
from h2go_opencode.store.program import Program
from h2go_testkit.conversations import showcase


def convert_all(hub, sandbox, target, count):
    for _ in range(count):
        hub.harness("claude").install(showcase(sandbox.project))
    results = new_converter(hub, target).convert_all(hub.sessions(["claude"]).sessions)
    assert [done.action for _, done in results] == ["created"] * count


@pytest.mark.parametrize("count", [2, 12])
def test_undo_lists_codexs_files_a_fixed_number_of_times(stores, sandbox, monkeypatch, count):
    convert_all(stores, sandbox, "codex", count)
    listings, in_home = [], rollouts.in_home
    monkeypatch.setattr(rollouts, "in_home", lambda home: listings.append(home) or in_home(home))
    assert [outcome.refusal for outcome in Undo(stores).remove(last_batch(stores).copies)] == [""] * count
    assert len(listings) == 3
    assert not list(stores.harness("codex").store.scan())


def test_opencode_is_asked_for_its_models_once(stores, sandbox, monkeypatch):
    asked = []
    monkeypatch.setattr(Program, "models", lambda self: asked.append(self) or [])
    convert_all(stores, sandbox, "opencode", 4)
    assert len(asked) == 1
