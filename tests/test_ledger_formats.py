"""A ledger of format 1, with the stores that it describes, as h2go 0.1.0 wrote them.

A Claude Code session of two turns was copied to Codex and to Copilot. Codex added a turn, and that went back.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from h2go_claude.paths import slug
from h2go_core.convert.lineage.undo import Undo, last_batch, named_copy

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stores have POSIX paths, in JSON within JSON too")
FIXTURE = Path(__file__).parent / "fixtures" / "ledger-1"
ORIGINAL, IN_CODEX, IN_COPILOT, BACK = "01be4fe1", "48118cd7", "1db2e57c", "e2d12a2c"


@pytest.fixture(autouse=True)
def home(hub, sandbox):
    (project := sandbox.root / "shop").mkdir()
    for path in (path for path in FIXTURE.glob("*/**/*") if path.is_file()):
        name = path.relative_to(FIXTURE).as_posix().replace("-srv-demo-shop", slug(str(project)))
        (copy := sandbox.home / f".{name}").parent.mkdir(parents=True, exist_ok=True)
        spelling = str(project) if path.suffix == ".yaml" else json.dumps(str(project))[1:-1]
        copy.write_bytes(path.read_bytes().replace(b"/srv/demo/shop", spelling.encode()))
    hub.ledger.path.parent.mkdir(parents=True)
    shutil.copy(FIXTURE / "ledger.db", hub.ledger.path)


def version(hub):
    with closing(sqlite3.connect(hub.ledger.path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def edit(hub, id, old, new):
    path = Path(hub.find(id).entry.path)
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def refusal(hub, id):
    return Undo(hub).remove([named_copy(hub, id)])[0].refusal


@pytest.mark.parametrize("dry_run", [True, False])
def test_its_copies_are_reused(hub, dry_run):
    routes = [(ORIGINAL, "copilot"), (ORIGINAL, "codex"), (IN_CODEX, "claude"), (BACK, "codex"), (IN_COPILOT, "claude")]
    done = [hub.convert(hub.find(id), target, dry_run=dry_run) for id, target in routes]
    assert [(each.action, each.id[:8]) for each in done] == [
        ("reused", IN_COPILOT),
        ("ahead", IN_CODEX),
        ("reused", BACK),
        ("reused", IN_CODEX),
        ("ahead", BACK),
    ]
    assert version(hub) == (1 if dry_run else 2)


def test_the_way_back_is_exact(hub):
    assert not refusal(hub, BACK)
    back = hub.convert(hub.find(IN_CODEX), "claude")
    assert (back.action, back.moved.native_turns, back.moved.turns) == ("updated", 2, 3)


def test_its_copies_are_undone_in_order_but_for_one_with_new_turns(hub):
    refusals = []
    for expected in (BACK, IN_COPILOT, IN_CODEX):
        (copy,) = last_batch(hub).copies
        assert copy.id.startswith(expected)
        refusals.append(Undo(hub).remove([copy])[0].refusal)
    assert refusals == ["", "", "It has new turns since h2go wrote it."]
    assert {summary.id[:8] for summary in hub.sessions().sessions} == {ORIGINAL, IN_CODEX}


def test_a_change_that_format_1_could_not_see_counts(hub):
    for id in (ORIGINAL, IN_CODEX, BACK):
        edit(hub, id, b"price-is-42", b"price-is-43")
    assert "last one left that holds turn 2" in refusal(hub, IN_COPILOT)
    assert hub.convert(hub.find(ORIGINAL), "copilot").action == "diverged"


def test_a_source_that_was_rewound_since_gets_no_stale_copy(hub):
    for id in (BACK, IN_CODEX):
        Path(hub.find(id).entry.path).unlink()
    path = Path(hub.find(ORIGINAL).entry.path)
    data = path.read_bytes()
    path.write_bytes(data[: data.rindex(b"\n", 0, data.index(b"Have it reviewed")) + 1])
    done = hub.convert(hub.find(ORIGINAL), "copilot")
    assert (done.action, done.moved.turns) == ("rewound", 1)
