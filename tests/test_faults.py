"""Real processes, killed and starved, leave no partial session and harm no existing one."""

import ctypes
import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count

import pytest

from h2go_core import portable
from h2go_testkit import conversations as make
from h2go_testkit.capabilities import writable

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and capabilities"),
    pytest.mark.parametrize("name", writable()),
]

KILLED_AT_STEP = """
import os, sqlite3, sys
left = int(sys.argv.pop(1))
def step(*_):
    global left
    if (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
def audit(event, details):
    if event == "os.rename" or (event == "open" and "h2go-" in os.path.basename(str(details[0]))):
        step()
def connect(*args, connect=sqlite3.connect, **options):
    db = connect(*args, **options)
    db.set_trace_callback(lambda sql: sql.startswith("COMMIT") and step())
    return db
sqlite3.connect = connect
sys.addaudithook(audit)
"""
FULL_AT_BYTE = """
import resource, signal, sys
size, is_fatal = map(int, sys.argv.pop(1).split())
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_fatal else signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
"""
IMPATIENT = "import h2go_core.sqlite, sys; h2go_core.sqlite.TIMEOUT = float(sys.argv.pop(1))"


class Scene:
    """A store with one session of the user's, and a large session to convert into it."""

    def __init__(self, hub, name, sandbox):
        self.hub, self.name, self.sandbox = hub, name, sandbox
        self.own, _ = hub.harness(name).install(make.session(make.turn("Mine", "Yours"), directory=sandbox.project))
        self.before = hub.load(hub.find(self.own.id))
        self.source = make.showcase(sandbox.project)
        self.source.turns += [make.turn(f"More {number}", "x" * 10_000) for number in range(100)]
        (sandbox.root / "source.json").write_bytes(portable.dumps(self.source))
        self.command = ["convert", str(sandbox.root / "source.json"), "--to", name, "--json"]

    def run(self, prelude="", *arguments, **options):
        program = f"{prelude}\nfrom h2go_cli.launch import main; main()"
        return self.sandbox.run(sys.executable, "-B", "-c", program, *arguments, *self.command, check=False, **options)

    def copies(self):
        """How many copies there are. Each is whole, and the user's session is as it was."""
        listing = self.hub.sessions([self.name])
        sessions = {found.id: self.hub.load(found) for found in listing.sessions}
        assert not listing.problems
        assert sessions.pop(self.own.id) == self.before
        for copy in sessions.values():
            assert [turn.answer for turn in copy.turns] == [turn.answer for turn in self.source.turns]
            assert len(list(copy.children())) == 1
        return len(sessions)

    def files(self):
        """All in the stores but their databases."""
        found = (path for path in self.sandbox.home.rglob("*") if path.is_file() or path.name.startswith(".h2go"))
        return {path for path in found if not re.search(r"ledger|\.(db|vscdb)", path.name)}

    def assert_refused(self, done, cause):
        assert done.returncode == 1
        assert cause in done.stderr
        assert "Traceback" not in done.stderr
        assert self.copies() == 0
        assert not list(self.sandbox.home.rglob("*.tmp"))


@pytest.fixture
def scene(stores, name, sandbox):
    return Scene(stores, name, sandbox)


def test_a_kill_before_any_file_rename_or_commit_leaves_one_copy_that_undo_knows(scene, sandbox):
    before = scene.files()
    for step in count():
        killed = scene.run(KILLED_AT_STEP, str(step))
        assert scene.copies() <= 1
        if step % 2:
            assert scene.run().returncode == 0
            assert scene.copies() == 1
        copies, undone = scene.copies(), sandbox.run("h2go", "undo", "--yes", check=False)
        assert (undone.returncode, scene.copies()) == (1 - copies, 0), undone.stderr
        assert scene.files() == before
        if killed.returncode == 0:
            break
        assert killed.returncode == -9
    assert step >= 3


def test_a_kill_during_undo_is_finished_by_the_next(scene, sandbox):
    before, convert = scene.files(), scene.command
    for step in count():
        scene.command = convert
        assert scene.run().returncode == 0
        scene.command = ["undo", "--yes"]
        killed = scene.run(KILLED_AT_STEP.replace('"os.rename"', '"os.remove"'), str(step))
        scene.run()
        assert (scene.copies(), scene.files()) == (0, before)
        if killed.returncode == 0:
            break


def test_a_kill_in_the_middle_of_a_write(scene):
    for size in (100_000, 700_000):
        assert scene.run(FULL_AT_BYTE, f"{size} 1").returncode < 0
        assert scene.copies() == 0
    assert scene.run().returncode == 0
    assert scene.copies() == 1
    assert not list(scene.sandbox.home.rglob(".h2go-*"))


@pytest.mark.parametrize("room", [2000, 500_000])
def test_a_full_disk(scene, room):
    scene.assert_refused(scene.run(FULL_AT_BYTE, f"{room} 0"), "Nothing was changed")


def test_a_read_only_home(scene, sandbox):
    paths = [sandbox.home, *sandbox.home.rglob("*")]
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    # PR_CAPBSET_DROP of CAP_DAC_OVERRIDE, without which root heeds permissions too.
    done = scene.run(preexec_fn=lambda: ctypes.CDLL(None).prctl(24, 1, 0, 0, 0))
    for path in paths:
        path.chmod(path.stat().st_mode | 0o200)
    scene.assert_refused(done, str(sandbox.home))


def test_a_database_that_the_harness_has_locked(scene):
    with open(scene.own.path, "rb") as file:
        if file.read(6) != b"SQLite":
            pytest.skip("this store keeps sessions in files")
    with closing(sqlite3.connect(scene.own.path)) as db:
        db.execute("BEGIN IMMEDIATE")
        done = scene.run(IMPATIENT, "0.3")
    scene.assert_refused(done, "is locked by another program")


def test_conversions_at_once_make_one_copy(scene):
    runs = [subprocess.Popen(["h2go", *scene.command], stdout=subprocess.PIPE, env=os.environ) for _ in range(4)]
    reports = [json.loads(run.communicate()[0]) for run in runs]
    assert sorted(report["action"] for report in reports) == ["created", "reused", "reused", "reused"]
    assert len({report["id"] for report in reports}) == scene.copies() == 1
