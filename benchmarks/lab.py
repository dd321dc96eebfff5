"""Throwaway environments and homes, and the measuring of one process in them."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import corpus
from h2go_core import Environment, Hub
from h2go_testkit import capabilities, drivers

ROOT = Path(__file__).parent.parent
# All that is on PATH. The first three serve the peers that start a harness, or ask whether one is running.
PROGRAMS = {"codex": "true", "claude": "true", "pgrep": "false", "git": "git", "sh": "sh"}
# A child's peak memory starts at its parent's, so a small process stands between this one and the measured one.
STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
peak = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
print("\\n", status, usage.ru_utime + usage.ru_stime, time.perf_counter() - start, peak, file=sys.stderr)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak: float
    """MiB."""

    @classmethod
    def median(cls, costs: list["Cost"]) -> "Cost":
        return cls(*map(median, zip(*costs, strict=True)))


class Lab:
    def __init__(self, folder: Path, runs: int) -> None:
        self.folder, self.runs, self.project = folder, runs, folder / "shop"
        self.project.mkdir()
        self.install = cache(self._install)
        self.corpus = cache(self._corpus)
        self.output = ""
        """What the last process printed."""

    def _install(self, requirement: str) -> Path:
        """Into an environment of its own, on this same Python, with bytecode compiled. Returns its scripts."""
        venv = Path(tempfile.mkdtemp(dir=self.folder))
        environment = drivers.installer_environment(ROOT / ".cache" / "programs" / "home")
        install = ["pip", "install", "--compile-bytecode", "--refresh-package", "h2go", "-p", venv, requirement]
        for command in (["venv", "-p", sys.executable, venv], install):
            subprocess.run(["uv", "-q", "--no-config", *command], env=environment, check=True)
        return venv / "bin"

    @property
    def h2go(self) -> Path:
        return self.install(str(ROOT)) / "h2go"

    def _corpus(self, harness: str, mb: float, sessions: int = 1, projects: int = 1) -> tuple[Path, list[corpus.Row]]:
        home = Path(tempfile.mkdtemp(dir=self.folder))
        return home, corpus.generate(home, self.project, harness, mb, sessions, projects)

    def home(self, seed: Path | None = None) -> Path:
        """A new home, in place of the last, with the seed's sessions and every store ready to take more."""
        home = self.folder / "home"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        if seed:
            shutil.copytree(seed, home, copy_function=os.link, dirs_exist_ok=True)
        drivers.prepare_homes(ROOT, self.hub(home))
        return home

    def hub(self, home: Path) -> Hub:
        return Hub(environment=Environment(self.variables(home)))

    def variables(self, home: Path) -> dict[str, str]:
        programs = self.folder / "programs"
        if not programs.exists():
            programs.mkdir()
            for name, program in PROGRAMS.items():
                (programs / name).symlink_to(shutil.which(program) or program)
        away_from_machine = {"H2GO_PROBE": "0", "H2GO_CLAUDE_POLICY": str(home / "policy")}
        return {"HOME": str(home), "PATH": str(programs), "LANG": "C.UTF-8", **away_from_machine}

    def measure(self, home: Path, *command: object, variables: dict[str, str] | None = None) -> Cost:
        cost = self.attempt(home, *command, variables=variables)
        assert cost, f"{command} failed: {self.output}"
        return cost

    def attempt(self, home: Path, *command: object, variables: dict[str, str] | None = None) -> Cost | None:
        done = subprocess.run(
            [sys.executable, "-S", "-c", STOPWATCH, *map(str, command)],
            env=variables or self.variables(home),
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        said, _, figures = done.stderr.rstrip().rpartition("\n")
        status, *cost = figures.split()
        self.output = done.stdout if status == "0" else said
        return Cost(*map(float, cost)) if status == "0" else None

    def report(self) -> dict:
        return json.loads(self.output)


def markers(data: bytes) -> set[bytes]:
    return set(re.findall(rb"mk[UATIO]\d+x", data))


def written(home: Path, seed: Path) -> bytes:
    """All that the files of a home hold, but for those of its seed."""
    pieces = []
    for path in home.rglob("*"):
        if path.is_file() and not (seed / path.relative_to(home)).exists():
            if path.suffix == ".db":  # A value may straddle pages.
                with closing(sqlite3.connect(path)) as db:
                    pieces.append("".join(db.iterdump()).encode())
            else:
                pieces.append(path.read_bytes())
    return b"".join(pieces)


def scaled(costs: Callable[[str, int], dict[str, float]]) -> None:
    """A table with a column for each harness. `costs` takes its name and 1 or 10, and gives seconds by kind of work."""
    found = {name: [costs(name, scale) for scale in (1, 10)] for name in capabilities.writable()}
    table("CPU ms at 1x / 10x", *found)
    for work in dict.fromkeys(work for pair in found.values() for work in pair[0]):
        cells = (" / ".join(f"{each[work] * 1000:.0f}" for each in pair if work in each) for pair in found.values())
        command, comma, remark = work.partition(",")
        row(f"`{command}`{comma}{remark}", *cells)


def table(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
