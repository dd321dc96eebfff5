"""A throwaway home and a scrubbed environment, so that no test can reach a real agent's files or keys."""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import pytest

from h2go_core.catalog import registry
from h2go_core.environment import Environment
from h2go_core.files import entries

OUTSIDE = dict(os.environ)
"""The environment that the tests were started in. For installers only."""
_SHIM = '@ECHO off\nSET dp0=%~dp0\nSET "_prog=python"\n"%_prog%" -Xutf8 "%dp0%\\{name}" %*\n'


def system_programs(folder: Path) -> str:
    """A PATH with this Python's scripts and the system's programs, but none of this machine's own agents."""
    scripts = str(Path(sys.executable).parent)
    if sys.platform == "win32":
        git = [os.path.dirname(found)] if (found := Environment(OUTSIDE).which("git")) else []
        return os.pathsep.join([scripts, os.path.join(OUTSIDE["SYSTEMROOT"], "System32"), *git])
    agents = {"codium", *registry.names(), *(registry.load(name).program for name in registry.names())}
    is_agent = re.compile(rf"(?:{'|'.join(map(re.escape, agents))})(?![a-z])").match  # `opencode2`, but not `pidof`.
    node = [place for place in OUTSIDE["PATH"].split(os.pathsep) if os.path.exists(os.path.join(place, "node"))]
    for place in (*node[:1], "/usr/bin", "/bin", "/usr/sbin"):
        for program in entries(place):
            if not is_agent(program.name):
                with suppress(FileExistsError):
                    (folder / program.name).symlink_to(program.path)
    if sys.platform == "linux":
        # PR_SET_CHILD_SUBREAPER: a daemon that a test starts stays our descendant, so it can be found and ended.
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
    return os.pathsep.join([scripts, str(folder)])


class Sandbox:
    """Replaces this process's environment and working folder until the test ends."""

    def __init__(self, root: Path, path: str, monkeypatch: pytest.MonkeyPatch) -> None:
        self.root, self.home, self.project = root, root / "home", root / "my café app"
        self._monkeypatch = monkeypatch
        self._older = set(psutil.Process().children(recursive=True))
        for folder in (self.home, self.project, root / "tmp"):
            folder.mkdir()
        for name in set(os.environ) - {"SYSTEMROOT", "PATHEXT", "PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        self.set(HOME=self.home, TMPDIR=root / "tmp", PATH=path, LANG="C.UTF-8", TERM="xterm-256color")
        if sys.platform == "win32":
            self.set(USERPROFILE=self.home, APPDATA=self.home / "Roaming", TEMP=root / "tmp")
        monkeypatch.setattr(tempfile, "tempdir", str(root / "tmp"))  # It has read the variables already.
        self.set(H2GO_PROBE="0")  # A default port may be somebody's real server.
        self.set(H2GO_CLAUDE_POLICY=root / "policy")  # Its usual place is outside the home.
        monkeypatch.chdir(self.project)

    def set(self, **variables: str | Path) -> None:
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))

    def add_to_path(self, folder: Path) -> None:
        self.set(PATH=f"{folder}{os.pathsep}{os.environ['PATH']}")

    def add_program(self, name: str, source: str) -> Path:
        """Put a Python program on PATH. On Windows it gets a batch file like those that npm makes."""
        (folder := self.root / "bin").mkdir(exist_ok=True)
        (path := folder / name).write_text(f"#!{sys.executable}\n{source}", "utf-8")
        path.chmod(0o755)
        self.add_to_path(folder)
        if sys.platform == "win32":
            (path := folder / f"{name}.cmd").write_text(_SHIM.format(name=name), "utf-8")
        return path

    def run(
        self, *command: str | Path, input: str = "", check: bool = True, timeout: float = 180, **options: Any
    ) -> "subprocess.CompletedProcess[str]":
        """Run a program to its end, in the project folder unless `cwd` says otherwise."""
        if sys.platform == "win32" and command[0] == "git" and not Environment().which("git"):
            pytest.skip("needs git")
        done = subprocess.run(command, input=input, capture_output=True, encoding="utf-8", timeout=timeout, **options)
        assert not (check and done.returncode), f"{command} exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return done

    def close(self) -> None:
        """End whatever the test started and left running."""
        started = set(psutil.Process().children(recursive=True)) - self._older
        for process in started:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(started, timeout=5)
