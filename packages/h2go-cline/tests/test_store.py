import json
import shutil
from pathlib import Path

import pytest

from h2go_cline import Cline
from h2go_core import Compaction, Hub, Notices
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.errors import RefusedError
from h2go_core.model import Status
from h2go_core.store import Base
from h2go_testkit import conversations as make


def change_manifest(entry, change):
    path = Path(entry.path.replace(".messages.", "."))
    change(manifest := json.loads(path.read_text()))
    path.write_text(json.dumps(manifest))


def test_a_list_has_titles_and_times_and_passes_over_empty_sessions(recorded, older_task, hub, sandbox):
    recorded("ux6z9"), recorded("ru9xz")
    Path(recorded("cyd1j").path).write_text('{"version": 1, "agent": "lead", "messages": []}')
    found = hub.sessions(["cline"], under=str(sandbox.project)).sessions
    assert [(s.title[:13], s.updated.timestamp(), s.is_scripted) for s in found] == [
        ("Count to many", 1798908604.589, False),
        ("Print hi. PLA", 1798908323.47, True),
        ("Fix it", 1760000900, False),
    ]


def test_without_a_manifest_or_the_list_of_tasks_the_transcript_tells(recorded, older_task, hub):
    Path(recorded("cyd1j").path.replace(".messages.", ".")).unlink()
    shutil.rmtree(older_task.parent.parent / "state")
    assert {(s.title[:13], s.directory) for s in hub.sessions(["cline"]).sessions} == {
        ("Hit the limit", ""), ("Fix the total", "/srv/demo/shop"),
    }  # fmt: skip


def test_a_title_outlasts_clines_cut_but_not_a_renaming(sandbox):
    store, title = Cline().store, "long " * 30 + "end"
    entry, _ = Cline().install(make.session(make.turn("Go", "Gone"), directory=sandbox.project, title=title))
    for saved, expected in (title[:120], (title, False)), ("long", ("long", True)):
        change_manifest(entry, lambda manifest, saved=saved: manifest["metadata"].update(title=saved))
        session = store.load(entry, Notices())
        assert (session.title, session.is_named) == expected
        assert store.label(entry) == store.describe(entry).title == session.title


def test_a_copy_and_its_subagent_have_rows_until_it_is_removed(index, sandbox):
    entry, notices = Cline().install(make.showcase(sandbox.project))
    Cline().store.register(entry, notices)
    assert index("SELECT is_subagent, cwd FROM sessions") == [(0, str(sandbox.project)), (1, str(sandbox.project))]
    Cline().store.remove(entry)
    assert not (index("SELECT * FROM sessions") or list(Cline().store.root.iterdir()))


def test_an_unknown_database_costs_only_the_row(index, sandbox):
    index("ALTER TABLE sessions RENAME TO chats")
    entry, notices = Cline().install(make.showcase(sandbox.project))
    assert f"cline --id {entry.id}" in str(*notices)


@pytest.mark.parametrize(("name", "kept"), [("ux6z9", 1), ("ux6z9", 2), ("ux6z9", 4), ("3d310", 1), ("ost0w", 4)])
def test_a_fork_of_a_recorded_session_reads_as_its_base(recorded, name, kept):
    harness, original = Cline(), recorded(name)
    session = harness.store.load(original, Notices())
    session.turns[kept:] = [make.turn("More", "Done")]
    session.turns[-1].steps.append(Compaction("A later summary"))
    fork = harness.store.install(
        harness.prepare(session, Notices(), native_turns=kept), Notices(), Base(original, kept)
    )
    harness.store.remove(original)
    turns = harness.store.load(fork, notices := Notices()).turns
    assert (turns[:kept], fingerprints(turns), list(notices)) == (session.turns[:kept], fingerprints(session.turns), [])


def test_an_older_task_is_never_changed_and_goes_on_as_a_new_session(older_task):
    hub = Hub([Cline()])
    made = hub.convert(hub.find(older_task.name), "cline")
    assert (made.action, made.resume) == ("created", ["cline", "--id", made.id, "--plan"])
    assert hub.convert(hub.find(older_task.name), "cline").id == made.id
    with pytest.raises(RefusedError):
        Cline().store.remove(Cline().store.get(older_task.name))


def test_a_task_that_the_extension_took_over_is_listed_once(older_task, recorded):
    entry = recorded("cyd1j")
    older_task.rename(older_task.with_name(entry.id))
    assert list(Cline().store.scan()) == [entry]


@pytest.mark.parametrize("mode", ["plan", "read_only"])
def test_a_copy_keeps_its_mode(sandbox, mode):
    session = make.session(make.turn("Look", "Seen"), directory=sandbox.project)
    session.status = Status(mode)
    assert Cline().store.load(Cline().install(session)[0], Notices()).status.mode == mode


def test_the_budget_follows_the_saved_model(sandbox):
    (path := sandbox.home / ".cline/data/settings/providers.json").parent.mkdir(parents=True)
    saved = {"lastUsedProvider": "ollama", "providers": {"ollama": {"settings": {"contextWindow": 32_000}}}}
    path.write_text(json.dumps(saved))
    assert Cline().budget("") == 8_000
