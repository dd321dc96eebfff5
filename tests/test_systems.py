"""What differs on Windows and macOS, as far as it can be shown anywhere."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path, PureWindowsPath

import pytest

from h2go_core import Environment, Hub, files, sqlite
from h2go_core.live import processes
from h2go_core.processes import batch_files, pids, programs
from h2go_testkit.conversations import session, turn
from h2go_testkit.live import until

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


@pytest.fixture
def arrow(hub, sandbox):
    made = session(turn("a → b", "größe 設"), directory=sandbox.project, title="a → b")
    return hub.harness("claude").install(made)[0].id


def test_a_pipe_gets_utf8_under_any_code_page(sandbox, arrow):
    sandbox.set(PYTHONIOENCODING="cp1252")
    assert "a → b" in sandbox.run("h2go", "list").stdout
    assert "größe 設" in sandbox.run("h2go", "show", arrow).stdout
    assert "a → b" in sandbox.run("h2go", "convert", arrow, "--to", "codex").stderr


@posix
@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&-", ">/dev/full", "| true"])
@pytest.mark.parametrize("command", ["list", "show", "show --format json", "convert --to codex --json", "--help"])
def test_a_closed_stream_gives_no_traceback(sandbox, arrow, command, redirection):
    done = sandbox.run("sh", "-c", f"h2go {command} {redirection}", check=False)
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    assert done.returncode == (redirection == ">/dev/full")


@posix
@pytest.mark.parametrize("redirection", [">/dev/null", ">&-", ">>saved && h2go import saved"])
def test_an_archive_can_be_written_where_seeking_does_nothing(sandbox, arrow, redirection):
    assert "Exported 1 turn" in sandbox.run("sh", "-c", f"h2go export -o - {redirection}").stderr


def test_a_lack_of_memory_is_said_plainly(sandbox, arrow):
    program = """
from h2go_cli.launch import main
from h2go_core.catalog import Catalog
Catalog.load = lambda *arguments: bytearray(2**60)
main()"""
    done = sandbox.run(sys.executable, "-c", program, "convert", arrow, "--to", "codex", check=False)
    assert (done.returncode, done.stderr.strip()) == (1, "Error: There is not enough memory for this session.")


def program(path):
    path.parent.mkdir(exist_ok=True)
    path.touch(0o755)
    return str(path)


@pytest.mark.parametrize(("platform", "ending"), [("win32", ".cmd"), (sys.platform, ".exe" * (os.name == "nt"))])
def test_a_program_is_never_taken_from_the_project(sandbox, platform, ending):
    program(sandbox.project / f"codex{ending}")
    environment = Environment({"PATH": os.pathsep.join(["", ".", str(sandbox.root / "bin")])}, platform)
    assert environment.which("codex") is None
    installed = program(sandbox.root / "bin" / f"codex{ending}")
    assert environment.which("codex") == installed


def test_a_rename_waits_for_a_scanner(sandbox, monkeypatch):
    refusals, replace = [PermissionError()] * 2, os.replace

    def scanned(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    with monkeypatch.context() as windows:
        windows.setattr(os, "replace", scanned)
        windows.setattr(sys, "platform", "win32")
        with files.publish(sandbox.root / "copy") as file:
            file.write(b"whole")
    assert (sandbox.root / "copy").read_bytes() == b"whole"


def test_a_missing_drive_is_an_error(monkeypatch):
    def missing(*arguments, **options):
        raise FileNotFoundError

    with monkeypatch.context() as there, pytest.raises(FileNotFoundError):
        there.setattr(Path, "is_dir", lambda path: False)
        there.setattr(Path, "mkdir", missing)
        files.make_folder(Path("/data/h2go"))


@posix
def test_a_database_on_a_network_share_opens(sandbox):
    class Shared(PureWindowsPath):
        """Its server and share are the first two folders of a path here."""

        def absolute(self):
            return self

    with sqlite.connect(Shared(f"/{sandbox.root}/a b.db"), "rwc") as db:
        db.execute("CREATE TABLE t (a)")
    assert (sandbox.root / "a b.db").stat().st_size


def test_a_process_that_is_younger_than_its_marker_is_another(sandbox):
    (marker := sandbox.root / "lock").touch()
    assert pids.started_before(os.getpid(), marker)
    os.utime(marker, (time.time() - 10**6,) * 2)
    assert not pids.started_before(os.getpid(), marker)
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    marker.touch()
    assert not pids.started_before(ended.pid, marker)


def test_the_binary_setting_names_the_program(sandbox, arrow):
    sandbox.set(H2GO_CODEX_BINARY=sandbox.add_program("codex-nightly", ""))
    assert "codex-nightly" in sandbox.run("h2go", "to", "codex").stdout
    assert json.loads(sandbox.run("h2go", "list", "--json", "--harness", "codex").stdout)["title"] == "a → b"
    sandbox.set(H2GO_CODEX_BINARY="~/gone")
    assert "H2GO_CODEX_BINARY names" in sandbox.run("h2go", "to", "codex", check=False).stderr


def test_the_binary_setting_may_start_at_home_wherever_it_is_read(sandbox, arrow):
    chosen = f"~/../bin/{sandbox.add_program('nightly', 'print(1.5)').name}"
    sandbox.set(H2GO_CODEX_BINARY=chosen, H2GO_VSCODE_BINARY=chosen)
    codex, vscode = map(Hub().harness, ("codex", "vscode"))
    assert codex.messenger().program() == vscode.find_program() == codex.find_program()
    assert '"1.5"' in sandbox.run("h2go", "doctor", "--json", check=False).stdout


WORDS = ["a&b", "x | y > made", '"&echo made>made&"', "!PATH! ^ (a)", "", "dir\\", 'a\\"b', "é → 設"]
NPM_SHIM = r"""@ECHO off
CALL :find_dp0
IF EXIST "%dp0%\node.exe" (
  SET "_prog=%dp0%\node.exe"
) ELSE (
  SET "_prog=node"
)

endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%" --no-warnings "%dp0%\node_modules\@o\c\a.js" %*
"""


@pytest.mark.parametrize("shim", ["npm's", "another"])
def test_an_argument_stays_text_through_a_batch_file(sandbox, shim):
    """Wine's cmd.exe, unlike Windows', expands a variable in a batch file's arguments, however it is quoted."""
    echo = sandbox.add_program("words", "import json, sys\nprint(json.dumps(sys.argv[1:]))")
    words = [*WORDS, "%PATH%", "5% of\n9%"] if shim == "npm's" else WORDS
    if shim == "another" and sys.platform == "win32":
        echo.write_text('@python "%~dp0words" %*\n')
    assert json.loads(programs.run([echo, *words], os.environ).output) == words
    processes.detach([str(echo), *words], os.environ, log := sandbox.project / "log")
    until(lambda: log.read_bytes().endswith(b"\n"))
    assert (json.loads(log.read_bytes()), os.listdir(sandbox.project)) == (words, ["log"])


def test_npms_batch_file_is_passed_by_so_that_node_is_never_the_projects(sandbox):
    program(sandbox.project / "node.exe")
    node, shim = program(sandbox.root / "bin" / "node.exe"), sandbox.root / "a.cmd"
    variables = {"PATH": os.pathsep.join([".", os.path.dirname(node)])}
    shim.write_text(NPM_SHIM, newline="\r\n")
    script = sandbox.root / "node_modules/@o/c/a.js"
    assert batch_files.behind_npm_shim(str(shim), variables) == [node, "--no-warnings", str(script)]
    shim.write_text('CALL :find_dp0\n"%dp0%\\node_modules\\b.exe"   %*\n')
    assert batch_files.behind_npm_shim(str(shim), variables) == [str(sandbox.root / "node_modules/b.exe")]


def test_cmd_gets_no_variable_to_expand_and_nothing_that_it_would_get_wrong(sandbox):
    sandbox.set(SYSTEMROOT=os.environ.get("SYSTEMROOT", "C:"))
    assert batch_files.through_cmd(["a.cmd", "%X%"], "").endswith('/c "a.cmd "%%cd:~,%X%%cd:~,%""')
    for word, directory, cause in (("a\nb", "", "several lines"), ("a", r"\\nas\code", "drive letter")):
        with pytest.raises(OSError, match=cause):
            batch_files.through_cmd(["a.cmd", word], directory)
