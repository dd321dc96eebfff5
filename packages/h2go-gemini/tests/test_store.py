import json
import shutil
import sys
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import pytest

from h2go_core import Hub, clock, jsonl
from h2go_core.model import Status
from h2go_gemini import Gemini
from h2go_testkit import conversations as make
from h2go_testkit.config import write_files

FIXTURES = Path(__file__).parent / "fixtures"


def install(directory, prompt="Go"):
    return Path(Gemini().install(make.session(make.turn(prompt, "Gone"), directory=directory))[0].path)


def old_folder(sandbox):
    folder = sandbox.home / ".gemini" / "tmp" / sha256(str(sandbox.project).encode()).hexdigest()
    return shutil.copytree(FIXTURES / "0.28.2", folder)


def test_recorded_sessions_are_listed_with_their_folders(sandbox):
    for version in ("0.47.0", "0.72.0"):
        shutil.copytree(FIXTURES / version, sandbox.home / ".gemini" / "tmp" / version)
    old_folder(sandbox)
    assert {found.id[:8]: (found.title, found.directory) for found in Hub([Gemini()]).sessions().sessions} == {
        "11111111": ("MIDWAY", "/srv/demo/shop-gemini"),
        "77777777": ("What is in @logo.png SAY(a logo)", "/srv/demo/shop-gemini"),
        "2053f4c3": ("RUN(echo hi) SAY(hello)", "/srv/demo/shop-gemini"),
        "338e0367": ("RUN(echo hi) SAY(hello)", str(sandbox.project)),
    }


@pytest.mark.skipif(sys.platform == "win32", reason="its paths are POSIX ones")
def test_a_project_gets_the_folder_that_gemini_would_give_it(sandbox):
    projects = {"/elsewhere/app": "app", "/b/app": "chosen"}
    write_files(sandbox.home / ".gemini", {"projects.json": json.dumps({"projects": projects})})
    write_files(sandbox.home / ".gemini", {"history/app-1/.project_root": "/other/app"})
    folders = [install(directory).parent.parent for directory in ("/a/App", "/b/app", "/a/App", "/c/设置")]
    assert [folder.name for folder in folders] == ["app-2", "chosen", "app-2", "project"]
    assert (folders[0] / ".project_root").read_text("utf-8") == "/a/App"


def test_a_copy_of_an_old_session_is_not_old(sandbox):
    header = json.loads(install(sandbox.project).read_text("utf-8").partition("\n")[0])
    assert clock.now() - clock.parse(header["lastUpdated"]) < timedelta(hours=1)


def test_a_copy_waits_in_a_folder_that_is_still_to_be_migrated_and_is_removed_from_both(sandbox):
    old, store = old_folder(sandbox), Gemini().store
    assert install(sandbox.project).parent.parent == old
    new = old.with_name("my-caf-app")
    assert [path.name for path in new.iterdir()] == [".project_root"]
    shutil.copytree(old, new, dirs_exist_ok=True)
    store.remove(next(entry for entry in store.scan() if entry.path.endswith(".jsonl")))
    assert [entry.id[:8] for entry in store.scan()] == ["338e0367"]
    assert install(sandbox.project).parent.parent == new


@pytest.mark.parametrize("prompt", ["/srv/x is gone", " ?why", "\u200b/", "<hook_context>"])
def test_a_prompt_that_gemini_would_drop_is_guarded_and_reads_the_same(sandbox, prompt):
    path = install(sandbox.project, prompt)
    assert json.loads(path.read_text("utf-8").split("\n")[1])["content"] == [{"text": "\u200b" + prompt}]
    assert Gemini().read(path).turns[0].request == prompt


def test_the_mode_and_the_kind_of_title_come_back(sandbox):
    gemini, session = Gemini(), make.showcase(sandbox.project)
    session.status, session.is_named = Status("read_only"), True
    copy = gemini.read(gemini.install(session)[0].path)
    assert (copy.status.mode, copy.is_named) == ("read_only", True)


@pytest.mark.parametrize(("chosen", "days"), [({}, 30), ({"maxAge": "2w"}, 14), ({"enabled": False}, None)])
def test_how_long_gemini_keeps_a_session(sandbox, chosen, days):
    write_files(sandbox.home, {".gemini/settings.json": json.dumps({"general": {"sessionRetention": chosen}})})
    assert Gemini().store.retention() == days


def test_a_first_prompt_with_a_large_file_still_gives_a_title(sandbox):
    prompt = {"id": "a", "type": "user", "content": [{"text": "Look at @café.md"}, {"text": "x" * 100_000}]}
    lines = jsonl.encode_lines([{"sessionId": "abcd1234", "projectHash": "x"}, prompt])
    write_files(sandbox.home, {".gemini/tmp/app/chats/session-1-abcd1234.jsonl": lines.decode()})
    assert Hub([Gemini()]).find("abcd1234").title == "Look at @café.md"
