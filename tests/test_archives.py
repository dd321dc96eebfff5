"""Archives and backups, through the library."""

import io
import os
import shutil
import stat
import zipfile
from pathlib import Path
from random import Random

import pytest
from msgspec import json

from h2go_core import H2goError, Notices, archives, sqlite
from h2go_core.catalog import archive
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.undo import Undo, last_batch
from h2go_core.errors import FormatError, NotFoundError, RefusedError
from h2go_core.repair import repair
from h2go_testkit import conversations as make
from h2go_testkit.checks import mangle

EXAMPLE = Path(__file__).parent.parent / "examples" / "claude-session.jsonl"
SAMPLE = Path(__file__).parent / "fixtures" / "archive-1.h2go"
NATIVE = "promptSource"
"""Only Claude Code's own records have this."""
KEY = "sk-ant-api03-" + "aB3dE6gH9jK2" * 7


@pytest.fixture
def add(stores, sandbox):
    def add(*prompts, harness="claude", directory=sandbox.project, hub=stores):
        turns = [make.turn(prompt, "Done.", minute=at) for at, prompt in enumerate(prompts)]
        entry, _ = hub.harness(harness).install(make.session(*turns, title=prompts[0], directory=directory))
        return hub.find(entry.id)

    return add


def rewrite(hub, summary, other):
    """The session now has the other's turns, as if the harness had added to it or cut it."""
    os.replace(other.entry.path, summary.entry.path)
    return hub.find(summary.id)


def members(path):
    with zipfile.ZipFile(path) as zip:
        return {name: zip.read(name) for name in zip.namelist()}


def zipped(path, files, **manifest):
    files = files | {"manifest.json": json.encode(json.decode(files["manifest.json"]) | manifest)}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zip:
        for name, content in files.items():
            zip.writestr(name, content)
    return path


def requests(hub):
    return sorted([turn.request for turn in hub.load(summary).turns] for summary in hub.sessions().sessions)


def actions(outcomes):
    return sorted(str(getattr(done, "action", done)) for _, done in outcomes)


def test_the_sample_of_version_1_imports_exactly_and_can_be_undone(hub, sandbox):
    with pytest.raises(NotFoundError, match="--dir"):
        archives.import_archive(hub, SAMPLE)
    done = archives.import_archive(hub, SAMPLE, str(sandbox.project))
    assert NATIVE in Path(done.path).read_text("utf-8")
    assert hub.load(hub.find(done.id)).turns[0].calls == hub.read(SAMPLE).turns[0].calls
    assert len(list(hub.load(hub.find(done.id)).children())) == len(list(hub.read(EXAMPLE).children())) > 0
    assert [outcome.refusal for outcome in Undo(hub).remove(last_batch(hub).copies)] == [""]
    assert not hub.sessions().sessions and not list((sandbox.root / "tmp").iterdir())


def test_convert_takes_an_archive_exactly_to_its_own_harness_and_converted_to_another(hub, sandbox):
    source = Source.of_stream(hub, io.BytesIO(SAMPLE.read_bytes()))
    own, other = (hub.convert(source, name, str(sandbox.project)) for name in ("claude", "codex"))
    assert NATIVE in Path(own.path).read_text("utf-8")
    assert (other.moved.turns, other.moved.native_turns) == (own.moved.turns, 0)


def test_what_is_shown_is_what_would_be_imported(hub, tmp_path):
    files = members(SAMPLE)
    harmless = files | {"session.json": b'{"h2go":1,"session":{"turns":[]}}'}
    assert hub.read(zipped(tmp_path / "a.h2go", harmless)).turns == hub.read(SAMPLE).turns != []


def test_without_its_harness_an_archive_is_read_from_the_neutral_form(hub, tmp_path):
    path = zipped(tmp_path / "a.h2go", members(SAMPLE), harness="future", added_later=1)
    assert hub.read(path).turns == hub.read(SAMPLE).turns
    with pytest.raises(FormatError, match="h2go convert FILE --to"):
        archives.import_archive(hub, path)


@pytest.mark.parametrize("option", [{"redact": True}, {"turns": "3:"}])
def test_a_redacted_or_partial_archive_holds_nothing_of_what_was_left_out(add, stores, new_hub, tmp_path, option):
    summary, path = add("Deploy", f"Use {KEY}", "Thanks"), tmp_path / "a.h2go"
    assert [notice.kind for notice in archives.export(stores, summary, path, dry_run=True).notices] == ["credentials"]
    assert not archives.export(stores, summary, path, **option).is_exact
    assert KEY[-20:].encode() not in b"".join(members(path).values())
    copy = archives.import_archive(there := new_hub(), path)
    assert ("(turn 3)" in there.find(copy.id).title) == ("turns" in option)


def test_an_export_replaces_only_an_archive_whose_turns_it_holds(add, stores, tmp_path):
    short, long, path = add("One"), add("One", "Two"), tmp_path / "a.h2go"
    archives.export(stores, short, path)
    archives.export(stores, long, path)
    for target in (path, long.entry.path):
        with pytest.raises(RefusedError, match="would be lost"):
            archives.export(stores, short, target)
    assert len(stores.read(path).turns) == 2


def test_a_link_beside_a_session_brings_no_file_into_the_archive(add, stores, tmp_path):
    summary, secret = add("One"), tmp_path / "secret"
    secret.write_text("private key")
    (side := Path(summary.entry.path).with_suffix("")).mkdir()
    (side / "link").symlink_to(secret)
    archives.export(stores, summary, tmp_path / "a.h2go")
    assert b"private key" not in b"".join(members(tmp_path / "a.h2go").values())


@pytest.mark.parametrize(
    "name", ["native/../../../../../x", "/x", "native//x", "native/a\\..\\x", "native/C:x", "native/" + "a/" * 40 + "x"]
)
def test_a_path_that_could_escape_is_refused(hub, sandbox, tmp_path, snapshot, name):
    path, before = zipped(tmp_path / "a.h2go", members(SAMPLE) | {name: b"x"}), snapshot(sandbox.root)
    with pytest.raises(FormatError, match="not a plain relative path"):
        archives.import_archive(hub, path, str(sandbox.project))
    assert snapshot(sandbox.root) == before


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"h2go_archive": 2, "title": []}, "Upgrade h2go"),
        ({"id": "../x"}, "not a plain name"),
        ({"transcript": "../session.json"}, "it lacks"),
        ({"transcript": "missing.jsonl"}, "it lacks"),
        ({"title": "x" * (1 << 20)}, "limit of 1 MiB"),
        ({"turns": "many"}, "cannot be read"),
    ],
)
def test_a_bad_manifest_is_refused(hub, tmp_path, manifest, cause):
    with pytest.raises(FormatError, match=cause):
        hub.read(zipped(tmp_path / "a.h2go", members(SAMPLE), **manifest))


def test_links_and_other_packings_are_refused(hub, tmp_path):
    link, packed = zipfile.ZipInfo("native/link"), zipfile.ZipInfo("native/x")
    link.external_attr, packed.compress_type = stat.S_IFLNK << 16, zipfile.ZIP_BZIP2
    for member in (link, packed):
        with zipfile.ZipFile(shutil.copy(SAMPLE, tmp_path / "a.h2go"), "a") as zip:
            zip.writestr(member, "../..")
        with pytest.raises(FormatError, match="is refused"):
            hub.read(tmp_path / "a.h2go")


@pytest.mark.parametrize("limit", ["MAX_PACKED", "MAX_UNPACKED", "MAX_FILES", "MAX_CONTENTS"])
def test_past_a_limit_nothing_is_unpacked_or_exported(hub, tmp_path, monkeypatch, limit):
    source = Source.of_file(hub, SAMPLE)
    monkeypatch.setattr(archive, limit, 3 if limit == "MAX_FILES" else 200)
    if limit != "MAX_CONTENTS":
        with pytest.raises(RefusedError, match="--turns"):
            archives.export(hub, Source.of_file(hub, EXAMPLE), tmp_path / "a.h2go")
        assert not list(tmp_path.iterdir())
    monkeypatch.delattr(zipfile.ZipFile, "open")
    for file in (SAMPLE, io.BytesIO(SAMPLE.read_bytes())):
        with pytest.raises(FormatError, match="over the limit"):
            archives.import_archive(hub, file, source.directory)


def test_a_file_that_is_larger_than_it_says_is_not_unpacked(hub, tmp_path):
    with zipfile.ZipFile(shutil.copy(SAMPLE, tmp_path / "a.h2go"), "a", zipfile.ZIP_DEFLATED) as zip:
        zip.writestr("native/bomb", bytes(1 << 20))
        zip.getinfo("native/bomb").file_size = 10
    with pytest.raises(FormatError, match="damaged"):
        hub.read(tmp_path / "a.h2go")


@pytest.mark.parametrize("harness", ["claude", "codex", "copilot", "opencode", "vscode"])
def test_a_mangled_archive_is_imported_or_gives_a_plain_error(stores, new_hub, sandbox, tmp_path, harness):
    entry, _ = stores.harness(harness).install(make.showcase(sandbox.project))
    archives.export(stores, stores.find(entry.id), path := tmp_path / "a.h2go")
    whole, files, there, imported = path.read_bytes(), members(path), new_hub(), 0
    for seed in range(12):
        random = Random(seed)
        name = random.choice([name for name in files if name.startswith("native/")])
        zipped(path, files | {name: mangle(files[name], random)})
        (folder := tmp_path / str(seed)).mkdir()
        if seed % 4 == 0:
            at = random.randrange(len(whole))
            path.write_bytes(whole[:at] + random.choice([b"", random.randbytes(4) + whole[at + 4 :]]))
        try:
            imported += bool(archives.import_archive(there, path, str(folder)).id)
        except H2goError as error:
            assert "failed:" not in str(error)
    assert imported


def test_a_backup_writes_only_what_changed_and_drops_nothing(add, stores, tmp_path, snapshot):
    def back_up():
        return actions(archives.back_up(stores, stores.sessions().sessions, tmp_path))

    grown, cut, deleted = add("Grown"), add("Cut", "Rewound"), add("Deleted", harness="opencode")
    stores.harness("copilot").install(make.showcase())
    assert actions(archives.back_up(stores, [grown], tmp_path, dry_run=True)) == ["written"]
    assert not snapshot(tmp_path)
    assert back_up() == ["written"] * 4
    before = {path: path.stat().st_ino for path in snapshot(tmp_path)}
    os.utime(grown.entry.path, (1e9, 1e9))
    assert back_up() == ["unchanged"] * 4
    assert {path: path.stat().st_ino for path in snapshot(tmp_path)} == before
    rewrite(stores, grown, add("Grown", "More"))
    rewrite(stores, cut, add("Cut"))
    stores.harness("opencode").store.remove(deleted.entry)
    assert back_up() == ["unchanged", "updated", "updated"]
    held = [[turn.request for turn in stores.read(path).turns] for path in snapshot(tmp_path)]
    assert len(held) == 5
    assert all(each in held for each in (["Grown", "More"], ["Cut"], ["Cut", "Rewound"], ["Deleted"]))


def test_a_backup_notices_a_change_in_a_subagent_alone(stores, tmp_path):
    entry, _ = stores.harness("claude").install(make.showcase())
    assert actions(archives.back_up(stores, [stores.find(entry.id)], tmp_path)) == ["written"]
    (child,) = Path(entry.path).with_suffix("").glob("subagents/*.jsonl")
    child.unlink()
    assert actions(archives.back_up(stores, [stores.find(entry.id)], tmp_path)) == ["updated"]
    (earlier,) = tmp_path.glob("claude/earlier/*")
    assert any(stores.read(earlier).children())


def test_restoring_brings_back_what_is_missing_once_and_one_undo_takes_it_away(add, stores, tmp_path):
    sessions = [add("Kept"), add("Lost"), add("Lost too", harness="codex")]
    list(archives.back_up(stores, sessions, tmp_path))
    everything = requests(stores)
    for summary in sessions[1:]:
        stores.harness(summary.harness).store.remove(summary.entry)
    (tmp_path / "claude" / "broken.h2go").write_text("not an archive")
    *found, (_, error) = sorted(archives.restore(stores, tmp_path), key=lambda pair: isinstance(pair[1], H2goError))
    assert actions(found) == ["created", "created", "reused"] and "broken.h2go is not an archive" in str(error)
    assert actions(archives.restore(stores, tmp_path)).count("reused") == 3
    assert requests(stores) == everything
    assert [outcome.refusal for outcome in Undo(stores).remove(last_batch(stores).copies)] == ["", ""]
    assert requests(stores) == [["Kept"]]


def test_a_session_that_was_restored_before_comes_back_once(add, stores, new_hub, tmp_path):
    original = add("One")
    list(archives.back_up(stores, [original], tmp_path))
    stores.harness("claude").store.remove(original.entry)
    ((_, copy),) = archives.restore(stores, tmp_path)
    list(archives.back_up(stores, [rewrite(stores, stores.find(copy.id), add("One", "Two"))], tmp_path))
    there = new_hub()
    for expected in (["created", "reused"], ["reused", "reused"]):
        assert actions(archives.restore(there, tmp_path)) == expected
        assert requests(there) == [["One", "Two"]]


def test_a_session_and_its_repair_are_both_restored(add, stores, new_hub, tmp_path):
    repair(stores, add("One"))
    list(archives.back_up(stores, stores.sessions().sessions, tmp_path))
    assert actions(archives.restore(new_hub(), tmp_path)) == ["created", "created"]


def test_restoring_does_not_merge_projects(add, stores, sandbox, tmp_path):
    list(archives.back_up(stores, [add("One"), add("Other", directory="/srv/other")], tmp_path))
    with pytest.raises(RefusedError, match="merge"):
        list(archives.restore(stores, tmp_path, str(sandbox.project)))


def test_an_imported_opencode_session_has_its_long_outputs_and_no_file_of_this_machine(stores, new_hub, sandbox):
    def output(hub, id):
        return next(hub.load(hub.find(id), Notices()).calls()).result.output

    store = stores.harness("opencode").store
    call = make.call("shell", {"command": "make"}, "[full output saved to /old/tool-output/tool_1]")
    entry, _ = stores.harness("opencode").install(make.session(make.turn("Go", call), directory=sandbox.project))
    with sqlite.transaction(store.path) as db:
        db.execute("UPDATE part SET data = json_set(data, '$.state.metadata.truncated', json('true'))")
    archives.export(stores, stores.find(entry.id), without := sandbox.root / "without.h2go")
    (store.data / "tool-output").mkdir()
    (store.data / "tool-output" / "tool_1").write_text("all of it")
    assert "all of it" not in next(stores.read(without).calls()).result.output
    archives.export(stores, stores.find(entry.id), path := sandbox.root / "a.h2go")
    there = new_hub()
    assert output(there, archives.import_archive(there, path).id) == "all of it"
