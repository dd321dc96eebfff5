"""One folder, spelled in two ways."""

import json
import os
import sys
import unicodedata
from pathlib import Path

import pytest

from h2go_claude import Claude
from h2go_codex.store.index import indexed_folder
from h2go_core import Environment
from h2go_core.files import folders
from h2go_testkit import capabilities
from h2go_testkit.conversations import session, turn

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "größe-café") for form in ("NFC", "NFD"))
with_links = pytest.mark.skipif(sys.platform == "win32", reason="needs links")


def found(sandbox, directory, *command):
    done = sandbox.run("h2go", *command, "--json", cwd=directory)
    return [json.loads(line)["id"] for line in done.stdout.splitlines()]


def add(hub, name, recorded):
    """The record keeps this spelling, because no such folder exists yet."""
    return hub.harness(name).install(session(turn("Count the herons", "Nine."), directory=recorded))[0].id


@pytest.mark.parametrize("name", capabilities.writable())
@pytest.mark.parametrize("how", ["accents", pytest.param("link", marks=with_links)])
def test_a_session_is_found_and_copied_under_the_other_spelling(stores, sandbox, convert, name, how):
    real = sandbox.root / "disk" / DECOMPOSED
    recorded = sandbox.root / "link" / DECOMPOSED if how == "link" else real.with_name(COMPOSED)
    id = add(stores, name, recorded)
    real.mkdir(parents=True)
    if how == "link":
        recorded.parent.symlink_to(real.parent)

    assert found(sandbox, real, "list") == found(sandbox, real, "search", "herons") == [id]
    assert found(sandbox, real.parent, "list") == [id] or how == "link"
    copy = convert(id, "--to", "codex" if name == "claude" else "claude")
    assert copy["directory"] == str(real)
    assert convert(copy["id"], "--to", name)["id"] == id


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere they are one folder")
def test_two_folders_that_differ_only_in_accents_are_two(sandbox):
    one, other = (str(sandbox.root / name) for name in (COMPOSED, DECOMPOSED))
    os.mkdir(one)
    assert folders.is_same(one, other)
    os.mkdir(other)
    assert not folders.is_same(one, other)
    assert [folders.on_disk(one), folders.on_disk(other)] == [one, other]


def test_a_neighbour_is_not_inside(sandbox):
    area = folders.Area(str(sandbox.root / "shop"))
    assert str(sandbox.root / "shop" / "api") in area
    assert not any(path in area for path in (str(sandbox.root / "shop-api"), str(sandbox.root), "", "shop", "/a\0b"))


@with_links
def test_claude_code_on_macos_composes_accents(sandbox):
    (directory := sandbox.root / DECOMPOSED).mkdir()
    claude = Claude(Environment(dict(os.environ), "darwin"))
    entry, _ = claude.install(session(turn("Hello", "Hi."), directory=directory))
    assert Path(entry.path).parent.name.endswith("-gr--e-caf-")
    assert claude.store.describe(entry).directory == str(sandbox.root / COMPOSED)


@with_links
def test_a_mapped_drive_keeps_its_letter_and_is_the_same_as_its_share(monkeypatch):
    import ntpath

    monkeypatch.setattr(ntpath, "realpath", lambda path: path.replace("Z:", r"\\nas\code"))
    with monkeypatch.context() as windows:
        windows.setattr(os, "path", ntpath)
        spelled = folders.on_disk(r"Z:\Shop")
        is_found = [path in folders.Area(r"\\nas\code\shop") for path in (r"Z:\Shop\api", r"\\?\UNC\nas\code\Shop")]
    assert (spelled, is_found) == (r"Z:\Shop", [True, True])


@pytest.mark.parametrize(
    ("platform", "variables", "real", "indexed"),
    [
        ("win32", {}, r"C:\Users\Me\Shop", r"\\?\C:\Users\Me\Shop"),
        ("win32", {}, r"\\nas\code\Shop", r"\\?\UNC\nas\code\Shop"),
        ("linux", {"WSL_DISTRO_NAME": "Ubuntu"}, "/mnt/c/Users/Émile/Shop", "/mnt/c/users/Émile/shop"),
        ("linux", {"WSL_DISTRO_NAME": "Ubuntu"}, "/mnt/data/Shop", "/mnt/data/Shop"),
        ("darwin", {}, "/mnt/c/Shop", "/mnt/c/Shop"),
    ],
)
def test_codex_indexes_a_folder_as_its_picker_asks_for_it(monkeypatch, platform, variables, real, indexed):
    with monkeypatch.context() as there:
        there.setattr(os.path, "realpath", lambda path: real)
        spelled = indexed_folder(".", Environment(variables, platform))
    assert spelled == indexed


@with_links
@pytest.mark.parametrize("place", ["root", "home"])
def test_a_folder_that_was_renamed_and_left_a_link_keeps_its_sessions(stores, sandbox, place):
    old = getattr(sandbox, place) / "short"
    ids = {add(stores, name, old) for name in ("claude", "codex", "opencode")}
    old.symlink_to(sandbox.project)
    assert set(found(sandbox, sandbox.project, "list")) == ids


@pytest.mark.harnesses
def test_claude_code_resumes_a_session_that_it_filed_under_the_link(drive, model, hub, sandbox, convert):
    claude, id = drive("claude"), add(hub, "claude", sandbox.root / "short")
    (sandbox.root / "short").symlink_to(sandbox.project)
    claude.ask("SAY(go on)", convert(id, "--to", "claude")["id"])
    assert "herons" in model.asked("SAY(go on)").text
