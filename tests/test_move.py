"""A renamed folder: `move`, `convert --dir`, `convert --all --under`, and what `list` suggests."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from h2go_claude import paths
from h2go_core.errors import RefusedError
from h2go_core.hub import new_converter
from h2go_testkit import conversations as make

SIGNATURE = "bW9jay1zaWduYXR1cmU="


@pytest.fixture
def old(sandbox):
    (sandbox.root / "old").mkdir()
    return sandbox.root / "old"


@pytest.fixture
def add(stores, old):
    def add(title="Fix the cart", harness="claude", directory=old, minute=0):
        turns = [make.turn(f"{title} {n}", "Done.", minute=minute + n) for n in range(2)]
        return stores.harness(harness).install(make.session(*turns, title=title, directory=directory))[0]

    return add


@pytest.fixture
def memory(hub):
    def folder(project, **notes):
        path = paths.projects(hub.environment) / paths.slug(str(project)) / "memory"
        for name, text in notes.items():
            path.mkdir(parents=True, exist_ok=True)
            (path / f"{name}.md").write_text(text)
        return path

    return folder


def actions(move):
    return [done.action for _, done in move.sessions]


def here(hub, sandbox, *harnesses):
    return hub.sessions(harnesses or None, str(sandbox.project), by_write=True).sessions


def test_every_harness_moves_at_once_and_one_undo_takes_it_back(add, old, memory, hub, sandbox, snapshot):
    for harness in ("claude", "codex", "opencode"):
        add(harness=harness)
    add("Deeper", directory=old / "api")
    add("A neighbour", directory=f"{old}-2")
    notes, originals = memory(old, MEMORY="Ship with make"), hub.sessions().sessions
    old.rmdir()
    before = snapshot(sandbox.home)
    assert "4 created. Also 1 file" in sandbox.run("h2go", "move", old, "--dry-run").stderr
    assert snapshot(sandbox.home) == before

    done = sandbox.run("h2go", "move", "../old/")
    assert "does not exist. Create it" in done.stderr
    moved = sorted((each.harness, each.title, each.directory) for each in here(hub, sandbox))
    tops = [(name, "Fix the cart", str(sandbox.project)) for name in ("claude", "codex", "opencode")]
    assert moved == [("claude", "Deeper", str(sandbox.project / "api")), *tops]
    assert (memory(sandbox.project) / "MEMORY.md").read_text() == "Ship with make"

    again = sandbox.run("h2go", "move", old, sandbox.project, "--json").stdout.splitlines()
    assert [json.loads(line)["action"] for line in again] == ["reused"] * 5
    sandbox.run("h2go", "undo", "--yes")
    assert hub.sessions().sessions == originals
    assert (notes / "MEMORY.md").exists()
    assert not (memory(sandbox.project) / "MEMORY.md").exists()
    assert "nothing to undo" in sandbox.run("h2go", "undo", "--yes", check=False).stderr


def test_the_order_of_a_list_is_kept(add, old, hub, sandbox):
    for number in range(12):
        add(f"Chat {number}", "opencode", minute=-number)
    hub.move(str(old), ".")
    before = hub.sessions(under=str(old), by_write=True).sessions
    assert [each.title for each in here(hub, sandbox)] == [each.title for each in before]


def test_memory_at_the_new_place_is_never_replaced_and_a_changed_copy_never_removed(old, memory, sandbox):
    memory(old, MEMORY="Old", deploy="make ship", style="tabs")
    new = memory(sandbox.project, MEMORY="New")
    assert "Merge them by hand" in sandbox.run("h2go", "move", old).stderr
    (new / "style.md").write_text("spaces")
    assert "no longer the same" in sandbox.run("h2go", "undo", "--yes", check=False).stderr
    assert {path.name: path.read_text() for path in new.iterdir()} == {"MEMORY.md": "New", "style.md": "spaces"}


def test_a_conversation_goes_on_and_back_at_the_new_place(signed, old, hub, sandbox, convert):
    original = signed(old)
    hub.convert(original, "codex")
    old.rmdir()
    copies = {done.harness: done.id for _, done in hub.move(str(old), ".").sessions}
    assert convert("--to", "codex")["id"] == copies["codex"]
    assert convert("--to", "copilot")["source"] == f"claude:{copies['claude']}"
    assert convert(copies["codex"], "--to", "claude")["id"] == copies["claude"]


def test_each_session_of_one_conversation_gets_its_own_copy(add, old, hub, sandbox, grow):
    first = add()
    there = hub.convert(hub.find(first.id), "codex")
    hub.convert(grow(there.id, "More"), "claude")
    assert actions(hub.move(str(old), ".", ["claude"])) == ["created"] * 2
    assert sorted(len(hub.load(each).turns) for each in here(hub, sandbox)) == [2, 3]
    assert actions(hub.move(str(old), ".", ["claude"])) == ["reused"] * 2


def test_work_on_either_side_after_a_move_is_neither_lost_nor_doubled(add, old, hub, sandbox, grow):
    first, second = add("First"), add("Second")
    copies = {original.id: done.id for original, done in hub.move(str(old), ".").sessions}
    grow(first.id, "At the old place")
    grow(copies[second.id], "At the new place")
    assert sorted(actions(hub.move(str(old), "."))) == ["ahead", "updated"]
    assert sorted(actions(hub.move(".", str(old)))) == ["ahead", "reused", "updated"]
    assert "new turns" in sandbox.run("h2go", "undo", copies[second.id], "--yes", check=False).stderr


@pytest.mark.parametrize("layout", ["link", "new inside old", "old inside new"])
def test_awkward_places_move_once(layout, add, old, hub, sandbox):
    add()
    new = {"link": sandbox.project, "new inside old": old / "app", "old inside new": sandbox.root}[layout]
    new.mkdir(exist_ok=True)
    if layout == "link":
        old.rmdir()
        old.symlink_to(new)
    else:
        add("Inner", directory=old / "old")
    first = actions(hub.move(str(old), str(new)))
    assert set(first) == {"created"}
    assert actions(hub.move(str(old), str(new))) == ["reused"] * len(first)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["."], 1, "is the new place too"),
        ([""], 1, "is empty"),
        (["../never"], 1, "There are no sessions in"),
        (["../old", "../missing"], 2, "does not exist"),
    ],
)
def test_a_wrong_folder_is_named(arguments, code, message, sandbox):
    done = sandbox.run("h2go", "move", *arguments, check=False)
    assert (done.returncode, message in done.stderr) == (code, True), done.stderr
    assert not list(sandbox.home.iterdir())


def test_opencode_keeps_a_sessions_bans_but_not_its_grants(add, old, hub):
    entry = add(harness="opencode")
    rules = [{"permission": "bash", "pattern": "*", "action": action} for action in ("allow", "deny")]
    with closing(sqlite3.connect(entry.path)) as db:
        with db:
            db.execute("UPDATE session SET permission = ?", [json.dumps(rules)])
        ((_, done),) = hub.move(str(old), ".").sessions
        (kept,) = db.execute("SELECT permission FROM session WHERE id = ?", [done.id]).fetchone()
    assert json.loads(kept) == rules[1:]


def test_copilot_keeps_no_permission_of_the_old_folder(add, old, hub):
    event = {"type": "session.permissions_changed", "data": {"allowAllPermissions": True}, "id": "e", "parentId": None}
    with open(add(harness="copilot").path, "a") as file:
        file.write(json.dumps(event) + "\n")
    ((_, done),) = hub.move(str(old), ".").sessions
    assert "allowAllPermissions" not in Path(done.path).read_text()


def test_an_archived_thread_stays_archived(add, old, hub, sandbox):
    archive = sandbox.home / ".codex" / "archived_sessions"
    path = add(harness="codex").path
    archive.mkdir()
    shutil.move(path, archive)
    ((_, done),) = hub.move(str(old), ".").sessions
    assert Path(done.path).parent == archive
    sandbox.run("h2go", "undo", "--yes")
    assert len(list(archive.iterdir())) == 1


def test_dir_within_a_harness_is_exact_and_counts_as_the_move(signed, old, hub, sandbox, convert):
    original = signed(old)
    done = convert(original.id, "--to", "claude", "--dir", ".", "--strict")
    assert (done["action"], done["moved"]["native_turns"]) == ("created", done["moved"]["turns"])
    assert SIGNATURE in Path(done["path"]).read_text()
    assert convert(original.id, "--to", "claude", "--dir", ".")["id"] == done["id"]
    assert actions(hub.move(str(old), ".")) == ["reused"]


def test_going_back_to_another_folder_is_exact(signed, old, hub, sandbox, grow):
    there = hub.convert(signed(old), "codex")
    back = hub.convert(grow(there.id, "More"), "claude", str(sandbox.project))
    assert back.moved.native_turns == back.moved.turns - 1
    assert SIGNATURE in Path(back.path).read_text()


def test_a_budget_that_is_asked_for_holds_in_another_folder(old, hub, sandbox):
    turns = [make.turn(f"Step {n}", "word " * 2000, minute=n) for n in range(5)]
    entry, _ = hub.harness("claude").install(make.session(*turns, directory=old))
    done = hub.convert(hub.find(entry.id), "claude", str(sandbox.project), budget=5000)
    assert "fitted" in [notice.kind for notice in done.notices]


def test_the_json_pipe_says_that_it_drops_signed_thinking(signed, sandbox):
    original = signed(sandbox.project)
    shown = sandbox.run("h2go", "show", original.id, "--format", "json")
    assert "signed thinking" in shown.stderr
    Path(original.entry.path).unlink()
    command = ["h2go", "convert", "-", "--to", "claude"]
    strict = sandbox.run(*command, "--strict", input=shown.stdout, check=False)
    assert (strict.returncode, "signed thinking" in strict.stderr) == (1, True)
    assert "signed thinking" in sandbox.run(*command, input=shown.stdout).stderr


def test_all_takes_one_folder_and_merges_no_projects(add, old, hub, sandbox):
    add()
    add("Deeper", directory=old / "api")
    add("Another project", directory=sandbox.root / "other")
    command = ["h2go", "convert", "--all", "--from", "claude", "--to", "codex", "--dir", "."]
    refused = sandbox.run(*command, check=False)
    assert (refused.returncode, "of 2 projects" in refused.stderr, here(hub, sandbox)) == (1, True, [])
    with pytest.raises(RefusedError):
        new_converter(hub, "codex", ".").convert_all(hub.sessions().sessions)
    sandbox.run(*command, "--under", old)
    assert sorted(each.title for each in here(hub, sandbox)) == ["Deeper", "Fix the cart"]


def test_list_suggests_a_vanished_folder_of_the_same_name(add, old, sandbox):
    gone = sandbox.root / "before" / sandbox.project.name
    add(directory=gone / "api")
    add(directory=sandbox.root / "before" / "unrelated")
    add(directory=old / sandbox.project.name)
    (old / sandbox.project.name).mkdir()
    told = [line for line in sandbox.run("h2go", "list").stderr.splitlines() if "h2go move" in line]
    assert len(told) == 1
    assert f"There are sessions of {gone}, which is gone" in told[0]
