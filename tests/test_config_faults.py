"""A config copy that is killed, or whose disk fills up, leaves no half item and nothing that `undo` does not know."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from itertools import count

import pytest
from click.testing import CliRunner

from h2go_cli.main import h2go
from h2go_core.config.apply import digest, writing
from h2go_core.errors import NotFoundError
from h2go_testkit.config import write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")

# One process imports h2go and forks for each run, which spares a start-up for each of many kills.
KILLER = """
import os, sqlite3, sys
import h2go_cli.config.review, h2go_cli.commands.config, h2go_core.convert.lineage.ledger, yaml
from h2go_cli.main import h2go
from h2go_core import Hub
[harness.config() for harness in Hub().harnesses()]
def step(*_):
    global left
    if (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
def audit(event, details):
    if event in ("os.rename", "os.mkdir", "os.rmdir") or (event == "open" and details[2] & os.O_CREAT):
        step()
def connect(*args, connect=sqlite3.connect, **options):
    db = connect(*args, **options)
    db.set_trace_callback(lambda sql: sql.startswith("COMMIT") and step())
    return db
for line in sys.stdin:
    left = int(line)
    if not (child := os.fork()):
        os.dup2(2, 1)
        sqlite3.connect = connect
        sys.addaudithook(audit)
        h2go(sys.argv[1:], standalone_mode=False)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""
FULL_AT_BYTE = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
from h2go_cli.launch import main; main()
"""
COPY = ["config", "copy", "--from", "claude", "--to", "codex", "--yes", "--overwrite"]
SKILL = {"SKILL.md": "---\nname: ship\ndescription: Ships\n---\nShip.\n", "a.txt": "New", "data/b.txt": "More"}
SOURCE = {f".claude/skills/ship/{name}": text for name, text in SKILL.items()} | {
    ".mcp.json": json.dumps({"mcpServers": {"db": {"command": "serve"}}})
}
EARLIER = {
    ".agents/skills/ship/SKILL.md": "---\nname: ship\ndescription: Old\n---\nWait.\n",
    ".agents/skills/ship/a.txt": "Old",
    ".agents/skills/ship/mine.txt": "Mine",
    ".codex/config.toml": '[mcp_servers.db]\ncommand = "old"\n',
}


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_text() for path in folder.rglob("*")}


def run(*arguments):
    assert CliRunner().invoke(h2go, arguments, catch_exceptions=False).exit_code == 0


def undo_everything():
    with suppress(NotFoundError):
        while True:
            run("undo", "--yes")


@pytest.mark.parametrize("earlier", [{}, EARLIER], ids=["new", "replacing"])
@pytest.mark.parametrize("is_repeated", [False, True], ids=["undone", "repeated"])
def test_a_kill_at_any_point(sandbox, monkeypatch, earlier, is_repeated):
    monkeypatch.setattr(writing, "STALE", 0)
    project, skill = sandbox.project, sandbox.project / ".agents" / "skills" / "ship"
    write_files(project, SOURCE | earlier)
    before, old = tree(project), tree(skill)
    run(*COPY)
    after, new = tree(project), tree(skill)
    undo_everything()

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-B", "-c", KILLER, *COPY], **pipes) as killer:
        for steps in count():
            print(steps, file=killer.stdin, flush=True)
            code = int(killer.stdout.readline())
            assert code in (0, -9)
            # Not even a draft may be a skill that lacks some of its files.
            homes = [path.parent for path in (project / ".agents").rglob("SKILL.md")]
            assert all(tree(home) in (old, new) for home in [*homes, *filter(os.path.exists, [skill])]), steps
            if is_repeated:
                run(*COPY)
                assert after.items() <= tree(project).items(), steps
            undo_everything()
            assert tree(project) == before, steps
            if not code:
                break
    assert steps > 15


def test_a_full_disk(sandbox):
    write_files(sandbox.project, SOURCE | {".claude/skills/ship/data/large.txt": "x" * 300_000})
    before = tree(sandbox.project)

    done = sandbox.run(sys.executable, "-B", "-c", FULL_AT_BYTE, *COPY, check=False)

    assert (done.returncode, "Cannot write" in done.stderr, "Copied 1 item" in done.stderr) == (1, True, True)
    assert "Nothing was" not in done.stderr
    assert tree(sandbox.project).keys() - before.keys() == {".codex", ".codex/config.toml"}
    assert "ship" not in sandbox.run("h2go", "undo", "--yes").stdout
    assert tree(sandbox.project) == before


def test_a_copy_that_the_first_release_recorded_is_undone(sandbox, hub):
    skill = sandbox.project / ".agents" / "skills" / "ship"
    write_files(skill, SKILL)
    folders = {"SKILL.md": [skill, skill.parent, skill.parent.parent], "a.txt": [], "data/b.txt": [skill / "data"]}
    changes = [
        {"path": str(skill / name), "slot": {"type": "file"}, "digest": digest(text.encode()), "backup": ""}
        | {"replaced": False, "new_file": True, "new_containers": [], "new_folders": list(map(str, folders[name]))}
        for name, text in SKILL.items()
    ]
    hub.ledger.remember_config(json.dumps([{"title": "skill ship", "changes": changes}]))

    run("undo", "--yes")

    assert tree(sandbox.project) == {}
