"""Telling that a program runs in a folder."""

import subprocess
import sys

import pytest

from h2go_core.errors import RefusedError
from h2go_core.processes import folders


def start(script, folder, *arguments):
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text("print(flush=True); input()")
    child = subprocess.Popen([sys.executable, "-I", script, *arguments], cwd=folder, stdin=-1, stdout=-1)
    child.stdout.readline()
    return child


@pytest.mark.parametrize("script", ["bin/agent", "node_modules/@maker/agent-cli/dist/cli.js"])
def test_a_program_is_found_in_its_folder_while_it_runs(script, sandbox):
    def pids(folder):
        return [found.pid for found in folders.running_in(str(folder), "agent", "@maker/agent-cli")]

    child = start(sandbox.root / script, sandbox.project)
    assert (pids(sandbox.project), pids(sandbox.root), pids("")) == ([child.pid], [], [])
    with pytest.raises(RefusedError, match=f"process {child.pid}"):
        folders.check_closed(str(sandbox.project), "Agent", "agent", "@maker/agent-cli")
    child.communicate(b"\n")
    assert not pids(sandbox.project)


def test_a_program_that_only_names_it_is_not_taken_for_it(sandbox):
    start(sandbox.root / "pager", sandbox.project, "agent")
    assert not folders.running_in(str(sandbox.project), "agent")


def test_the_program_that_runs_this_one_is_marked(sandbox):
    ask = "from h2go_core.processes.folders import *; print([p.is_caller for p in running_in(os.getcwd(), 'agent')])"
    (script := sandbox.root / "agent").write_text(
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {ask!r}])"
    )
    assert sandbox.run(sys.executable, script).stdout.strip() == "[True]"
