"""What must survive a move, an export and a restore: native records, repairs, and the backup itself."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_cli import layout
from h2go_core import archives
from h2go_core.convert.lineage.undo import Undo, last_batch
from h2go_core.errors import RefusedError
from h2go_core.repair import repair
from h2go_core.text.titles import label
from h2go_testkit import conversations as make
from h2go_testkit.capabilities import writable

TOKEN = "ghp_" + "ZqRtYwXs4Kd9" * 3


@pytest.fixture
def old(sandbox):
    (sandbox.root / "old").mkdir()
    return sandbox.root / "old"


@pytest.fixture
def add(stores, sandbox):
    def add(*prompts, harness="claude", directory=sandbox.project):
        turns = [make.turn(prompt, "Done.", minute=at) for at, prompt in enumerate(prompts)]
        entry, _ = stores.harness(harness).install(make.session(*turns, title="A chat", directory=directory))
        return stores.find(entry.id)

    return add


def back_up(hub, folder):
    return [done for _, done in archives.back_up(hub, hub.sessions().sessions, folder)]


def restored(hub, folder):
    return {done.source.partition(":")[2]: done for _, done in archives.restore(hub, folder)}


def lose(hub, *summaries):
    for summary in summaries:
        hub.harness(summary.harness).store.remove(summary.entry)


@pytest.mark.parametrize("is_backup", [False, True])
@pytest.mark.parametrize("kind", ["redacted", "partial", "converted", "repaired", "from a redacted archive"])
def test_no_inexact_copy_stands_for_an_archive(add, stores, grow, tmp_path, kind, is_backup):
    original = add("One", f"Use {TOKEN}")
    turns, path = stores.load(original).turns, tmp_path / "claude" / f"{original.id}.h2go"
    back_up(stores, tmp_path)
    archives.export(stores, original, masked := tmp_path / "masked.h2go", redact=True)
    away = stores.find(stores.convert(original, "codex").id)
    if kind in ("redacted", "partial"):
        copy = stores.convert(original, "claude", redact=kind == "redacted", turns=":1" if kind == "partial" else None)
    elif kind == "repaired":
        copy = repair(stores, original)
    lose(stores, original)
    if kind == "converted":
        copy = stores.convert(away, "claude")
    elif kind == "from a redacted archive":
        copy = archives.import_archive(stores, masked)
    masked.unlink()
    grow(copy.id, "More")
    for action in ("created", "reused"):
        done = restored(stores, tmp_path)[original.id] if is_backup else archives.import_archive(stores, path)
        assert (done.action, stores.load(stores.find(done.id)).turns) == (action, turns)


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_repair_survives_a_move(add, old, stores, sandbox, convert, harness):
    original = add("One", "Two", harness=harness, directory=old)
    mended = repair(stores, original)
    old.rmdir()
    copies = {summary.id: done.id for summary, done in stores.move(str(old), ".").sessions}
    assert convert("--to", harness)["id"] == copies[mended.id]
    assert stores.convert(stores.find(copies[original.id]), harness).id == copies[mended.id]
    assert repair(stores, stores.find(copies[original.id])).id == copies[mended.id]


@pytest.mark.parametrize("is_same_machine", [False, True])
def test_a_repair_survives_an_export_and_an_import(add, stores, new_hub, tmp_path, is_same_machine):
    mended = repair(stores, original := add("One", "Two"))
    back_up(stores, tmp_path)
    lose(stores, *stores.sessions().sessions)
    there = stores if is_same_machine else new_hub()
    copies = restored(there, tmp_path)
    assert [done.action for done in copies.values()] == ["created"] * 2
    assert there.convert(there.find(copies[original.id].id), "claude").id == copies[mended.id].id
    assert [outcome.refusal for outcome in Undo(there).remove(last_batch(there).copies)] == ["", ""]


@pytest.mark.parametrize("lineage", [b"[", b'{"family":"f","turns":[["AAA=","forked"]]}', b'{"family":""}'])
def test_an_archive_with_a_bad_lineage_is_imported_without_it(add, stores, new_hub, tmp_path, lineage):
    archives.export(stores, add("One"), path := tmp_path / "a.h2go")
    with zipfile.ZipFile(path, "a") as zip:
        zip.writestr("lineage.json", lineage)
    there = new_hub()
    assert [archives.import_archive(there, path).action for _ in "12"] == ["created", "reused"]


def test_a_moved_session_is_restored_once_at_its_new_place(add, old, stores, sandbox, tmp_path):
    add("One", directory=old)
    old.rmdir()
    stores.move(str(old), ".")
    back_up(stores, tmp_path)
    lose(stores, *stores.sessions().sessions)
    for expected in (["created", "reused"], ["reused", "reused"]):
        assert [done.action for done in restored(stores, tmp_path).values()] == expected
        assert [summary.directory for summary in stores.sessions().sessions] == [str(sandbox.project)]


@pytest.mark.parametrize("harness", writable())
def test_a_session_is_restored_before_its_folder_exists(add, old, stores, new_hub, tmp_path, harness):
    add("One", harness=harness, directory=old)
    back_up(stores, tmp_path)
    old.rmdir()
    (done,) = restored(there := new_hub(), tmp_path).values()
    assert any("does not exist" in str(notice) for notice in done.notices) and not old.exists()
    assert [again.id for again in restored(there, tmp_path).values()] == [done.id]
    old.mkdir()
    assert [summary.id for summary in there.sessions(under=str(old)).sessions] == [done.id]


def damage(path):
    """As a failing disk would, which leaves the file's size and time as they were."""
    with zipfile.ZipFile(path) as zip:
        member = next(member for member in zip.infolist() if member.filename.startswith("native/"))
    before = path.stat()
    with open(path, "r+b") as file:
        file.seek(member.header_offset + 80 + len(member.filename))
        file.write(b"\xde\xad\xbe\xef")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_damaged_backup_is_written_anew_and_a_sound_one_is_not_unpacked(add, stores, new_hub, tmp_path, monkeypatch):
    add("One")
    damage(Path(back_up(stores, tmp_path)[0].path))
    (done,) = back_up(stores, tmp_path)
    assert done.action == "updated" and "damaged" in str(done.notices[0])
    assert [copy.action for copy in restored(new_hub(), tmp_path).values()] == ["created"]
    monkeypatch.delattr(zipfile.ZipFile, "testzip")
    assert back_up(stores, tmp_path)[0].action == "unchanged"


def test_a_damaged_backup_of_a_deleted_session_is_reported(add, stores, sandbox, tmp_path):
    original = add("One")
    damage(path := Path(back_up(stores, tmp_path)[0].path))
    lose(stores, original)
    done = sandbox.run("h2go", "export", "--all", "-o", tmp_path, check=False)
    assert (done.returncode, f"{path} is damaged" in done.stderr) == (1, True)


def test_strict_refuses_a_way_back_without_the_signed_thinking(signed, add, stores, sandbox):
    originals = [signed(sandbox.project), add("Nothing signed")]
    away, plain = (stores.find(stores.convert(original, "codex").id) for original in originals)
    lose(stores, *originals)
    assert stores.convert(plain, "claude", strict=True).action == "created"
    for action in ("created", "reused"):
        with pytest.raises(RefusedError, match="signed thinking"):
            stores.convert(away, "claude", strict=True)
        assert stores.convert(away, "claude").action == action


def test_a_parts_title_keeps_its_range_when_it_is_cut(stores, sandbox):
    session = make.session(
        *(make.turn("word " * 18, "Yes") for _ in "123"), title="word " * 18, directory=sandbox.project
    )
    title = stores.find(stores.convert(session, "claude", turns=":2").id).title
    for cut, room in ((label(title), 60), (layout.clip_title(title, 30), 30)):
        assert cut.endswith("… (turns 1 to 2)") and len(cut) <= room


@pytest.mark.parametrize("turns", [None, "2:"])
@pytest.mark.parametrize(("secret", "start"), [(TOKEN, 73), ("https://me:ZqRtYwXs4Kd9@example.com", 64)])
def test_a_redacted_title_keeps_no_start_of_a_credential(stores, sandbox, tmp_path, secret, start, turns):
    prompts = [f"{'x' * (start - 1)} {secret}", "Thanks"]
    session = make.session(*(make.turn(prompt, "Yes") for prompt in prompts), title="", directory=sandbox.project)
    original = stores.find(stores.harness("claude").install(session)[0].id)
    session = replace(stores.load(original), title=f"{prompts[0][:79]}…")
    done = stores.convert(session, "codex", redact=True, turns=turns)
    assert stores.convert(session, "codex", redact=True, turns=turns).id == done.id
    archives.export(stores, session, path := tmp_path / "a.h2go", turns, redact=True)
    assert "Zq" in session.title
    assert "Zq" not in done.title + stores.find(done.id).title + stores.read(path).title


def test_an_export_replaces_no_other_file_and_no_archive_with_more_in_it(add, stores, tmp_path):
    summary, notes, path = add("One"), tmp_path / "notes.txt", tmp_path / "a.h2go"
    notes.write_text("Mine")
    path.touch()
    archives.export(stores, summary, path)
    for target, redact in ((notes, False), (path, True)):
        before = target.read_bytes()
        with pytest.raises(RefusedError, match="would be lost"):
            archives.export(stores, summary, target, redact=redact)
        assert target.read_bytes() == before


def test_a_second_windows_turn_is_not_dropped_in_silence(add, old, stores, new_hub, tmp_path):
    summary = add("One", "In the first window", directory=old)
    rows = [row for row in map(json.loads, Path(summary.entry.path).read_text().splitlines()) if "message" in row]
    prompt = rows[2] | {"uuid": "b1", "message": {"role": "user", "content": "In the second window"}}
    reply = rows[3] | {"uuid": "b2", "parentUuid": "b1", "message": rows[3]["message"] | {"id": "msg_b"}}
    Path(summary.entry.path).write_text("".join(json.dumps(row) + "\n" for row in (*rows, prompt, reply)))
    archives.export(stores, summary, tmp_path / "a.h2go")
    imported = archives.import_archive(new_hub(), tmp_path / "a.h2go")
    shutil.rmtree(old)
    ((_, moved),) = stores.move(str(old), ".").sessions
    for done in (imported, moved):
        assert any("second window" in str(notice) for notice in done.notices)
