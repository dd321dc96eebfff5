"""Neither h2go nor a test leaves anything in the system's temporary folder."""

import tempfile
from pathlib import Path

from h2go_testkit import conversations as make


def test_a_tests_own_temporary_files_go_with_its_sandbox(sandbox):
    assert Path(tempfile.mkdtemp()).is_relative_to(sandbox.root)


def test_commands_leave_none_whether_they_work_or_fail(sandbox, hub, starts):
    entry, _ = hub.harness("claude").install(make.showcase(sandbox.project))
    archive, text = sandbox.root / "a.h2go", Path(entry.path).read_text("utf-8")
    sandbox.run("h2go", "export", entry.id, "--output", archive)
    sandbox.run("h2go", "convert", archive, "--to", "codex")
    sandbox.run("h2go", "convert", "-", "--to", "pi", input=text)
    assert sandbox.run("h2go", "convert", "-", "--to", "pi", input="No session", check=False).returncode == 1
    sandbox.run("h2go", "run", "claude '--do=say yes'", "--prompt", "Go")
    assert not list((sandbox.root / "tmp").iterdir())
