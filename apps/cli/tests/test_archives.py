"""`export`, `import` and the warning of `doctor`, as whole processes."""

import json
import os
import sys
import time

import pytest

from h2go_testkit import conversations as make


@pytest.fixture
def add(hub, sandbox):
    def add(title="Fix the cart"):
        session = make.session(make.turn(title, "Done."), title=title, directory=sandbox.project)
        return hub.harness("claude").install(session)[0]

    return add


@pytest.mark.skipif(sys.platform == "win32", reason="uses a shell's pipe")
def test_an_archive_goes_through_a_pipe_to_another_home(add, sandbox):
    add()
    (there := sandbox.root / "there").mkdir()
    done = sandbox.run("sh", "-c", f"h2go export -o - | HOME={there} h2go import - --dir {there}")
    assert "Exported 1 turn, as Claude Code wrote" in done.stderr and "Claude Code's own, unchanged" in done.stderr
    (copy,) = there.glob(".claude/projects/*/*.jsonl")
    assert done.stdout.strip().endswith(f"claude --resume {copy.stem}")
    assert "Fix the cart" in sandbox.run("sh", "-c", "h2go export -o - | h2go show -").stdout
    assert not list((sandbox.root / "tmp").iterdir())


def test_a_file_is_read_by_show_and_is_not_overwritten_by_it(add, sandbox):
    report = json.loads(sandbox.run("h2go", "export", add().id, "-o", "cart.h2go", "--json").stdout)
    assert (report["path"], report["is_exact"]) == (str(sandbox.project / "cart.h2go"), True)
    assert "Done." in sandbox.run("h2go", "show", "cart.h2go").stdout
    assert "Copied to Codex" in sandbox.run("h2go", "convert", "cart.h2go", "--to", "codex").stderr
    assert "would be lost" in sandbox.run("h2go", "show", "-o", "cart.h2go", check=False).stderr
    assert "already has it" in sandbox.run("h2go", "import", "cart.h2go").stderr


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (["export", "--all", "--redact", "-o", "x"], 2, "whole sessions"),
        (["export", "-o", "."], 1, "not a regular file"),
        (["import", "missing.h2go"], 1, "Cannot read missing.h2go"),
        (["import", "-"], 1, "is not an archive"),
        (["import", "."], 1, "holds no archives"),
    ],
)
def test_wrong_use_is_explained(add, sandbox, arguments, code, told):
    add()
    done = sandbox.run("h2go", *arguments, check=False)
    assert (done.returncode, told in done.stderr, done.stdout) == (code, True, "")


def test_doctor_warns_of_deletions_and_its_command_saves_them(add, hub, sandbox):
    old, _ = add("Old"), add("New")
    os.utime(old.path, (time.time() - 24 * 86_400,) * 2)
    told = sandbox.run("h2go", "doctor").stdout
    assert "Claude Code will delete 1 session within a week" in told
    command = next(line for line in told.splitlines() if "h2go export" in line).replace("~", str(sandbox.home)).split()
    assert "2 written" in sandbox.run(*command).stderr
    assert "2 unchanged" in sandbox.run(*command).stderr
    (sandbox.home / ".claude" / "settings.json").write_text('{"cleanupPeriodDays": 365}')
    assert "WARNING" not in sandbox.run("h2go", "doctor").stdout
    os.unlink(old.path)
    assert "Nothing was written" in sandbox.run("h2go", "import", command[-1], "--dry-run").stderr
    assert len(hub.sessions().sessions) == 1
    done = sandbox.run("h2go", "import", command[-1])
    assert done.stdout.startswith(f'restored claude:{old.id} "Old"') and "1 present" in done.stderr
    assert "2 sessions in the backup: " in done.stderr
