"""Windows' own Python under Wine, with the workspace's packages installed in it. This is `pytest --windows`."""

import select
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pytest

from h2go_testkit import drivers
from h2go_testkit.sandbox import OUTSIDE

VERSION = "3.11"
"""From 3.12 on, Python calls functions that Wine 8 lacks."""
_LINUX_ONLY = ("import-linter", "mypy", "playwright", "ruff")
_RANDOM_BYTES = "EXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
"""Modules written in Rust, such as pydantic's, need this function. Wine 8 has it only under its older name."""

# uv makes launchers only for the system that it runs on. These are the ones that pip would make.
_LAUNCHERS = """
import importlib.metadata, sys
from distlib.scripts import ScriptMaker
maker = ScriptMaker(None, sys.prefix)
maker.variants, maker.clobber = {""}, True
maker.make_multiple(f"{s.name} = {s.value}" for s in importlib.metadata.entry_points(group="console_scripts"))
"""


def run_pytest(root: Path, arguments: Sequence[str]) -> int:
    """Run pytest there, in the working folder, and pass on its output and its exit status."""
    for program in ("wine", "wineserver", "ld", "uv"):
        if not shutil.which(program):
            raise pytest.UsageError(f"--windows needs {program} on PATH.")
    cache = root / ".cache" / "windows"
    folder = _install(root, cache)
    with _throwaway_prefix() as variables:
        # Bytecode names its source by a Windows path, which must not end up beside that source.
        python = ["wine", str(folder / "python.exe"), "-X", f"pycache_prefix=Z:{cache / 'bytecode'}"]
        return _run([*python, "-c", _LAUNCHERS], variables) or _run([*python, "-m", "pytest", *arguments], variables)


def _install(root: Path, cache: Path) -> Path:
    """The folder of python.exe. The workspace's packages are editable there, as they are in `.venv`."""
    folder = drivers.conda_install(f"python={VERSION}", cache, "win-64").parent
    variables = drivers.installer_environment(cache / "home") | {"UV_LINK_MODE": "copy"}
    unwanted = (f"--prune={name}" for name in _LINUX_ONLY)
    export = ["uv", "export", "--quiet", "--frozen", "--no-hashes", "--no-emit-project", *unwanted]
    wanted = subprocess.run(export, cwd=root, env=variables, check=True, stdout=subprocess.PIPE).stdout
    install = [
        "uv", "pip", "install", "--quiet", "--python", sys.executable, f"--python-version={VERSION}",
        "--python-platform=windows", f"--target={folder / 'Lib' / 'site-packages'}", "--requirement=-", "distlib",
    ]  # fmt: skip
    subprocess.run(install, input=wanted, cwd=root, env=variables, check=True)
    (exports := cache / "random.def").write_text(_RANDOM_BYTES)
    link = ["ld", "-m", "i386pep", "--shared", "--entry=0", f"--output={folder / 'bcryptprimitives.dll'}", str(exports)]
    subprocess.run(link, check=True)
    return folder


@contextmanager
def _throwaway_prefix() -> Iterator[dict[str, str]]:
    """The environment of a new Windows, whose processes all end with it. Wine links its user's folders to HOME."""
    with tempfile.TemporaryDirectory(prefix="h2go-wine-") as home:
        variables = {
            "HOME": home,
            "TMPDIR": home,
            "PATH": OUTSIDE["PATH"],
            "LANG": "C.UTF-8",
            "WINEPREFIX": f"{home}/prefix",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",  # No offers to download, and no menu entries.
        }
        try:
            Path(variables["WINEPREFIX"]).mkdir()
            subprocess.run(["wineserver", "--persistent"], env=variables, check=True)
            # Wine's services inherit these streams, and would keep a pipe open.
            subprocess.run(["wine", "wineboot"], env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            yield variables
        finally:
            for ending in ("--kill", "--wait"):
                subprocess.run(["wineserver", ending], env=variables)


def _run(command: list[str], variables: dict[str, str]) -> int:
    """Through pipes, since Python cannot start under Wine with a plain file as one of its streams."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=variables, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, bufsize=0
    ) as child:
        assert child.stdin and child.stdout
        child.stdin.close()
        # A process that a test left behind may hold the pipe open, so its end is not waited for.
        while True:
            has_ended = child.poll() is not None
            if select.select([child.stdout], [], [], 0.2)[0] and (output := child.stdout.read(4096)):
                sys.stdout.buffer.write(output.replace(b"\r\n", b"\n"))
                sys.stdout.flush()
            elif has_ended:
                break
    return child.returncode
