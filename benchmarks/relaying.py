"""`h2go run` between the real programs: how soon the next one starts, and what waiting costs."""

import time
from contextlib import suppress
from statistics import median

import psutil

from benchmarks import corpus
from benchmarks.lab import Lab, row, table
from benchmarks.programs import several
from h2go_testkit import drivers
from h2go_testkit.terminal import Terminal

SERVICES = {
    "claude": "anthropic",
    "codex": "openai",
    "opencode": "opencode",
    "opencode2": "opencode",
    "copilot": "github",
}
ROUTES = [
    ("claude", "codex", 0), ("codex", "opencode", 0), ("opencode", "copilot", 0), ("copilot", "claude", 0),
    ("opencode2", "claude", 0), ("claude", "codex", 2), ("claude", "codex", 20),
]  # fmt: skip
"""The first driver, the next, and the megabytes of the session that the run starts on."""
IDLE = 20
"""Seconds."""


def _resumed(h2go: psutil.Process) -> set[int]:
    """Its children that were started on a session."""
    found = set()
    for child in h2go.children():
        with suppress(psutil.Error):
            if any(word.startswith(("resume", "--resume", "--session")) for word in child.cmdline()):
                found.add(child.pid)
    return found


def _relay(first: drivers.Driver, second: drivers.Driver, mb: int, waits: bool) -> tuple[float, float]:
    sandbox, model = first.sandbox, first.model
    second.ask("SAY(hello)")  # As on a machine where it has been used.
    session = ["--session", corpus.generate(sandbox.home, sandbox.project, "codex", mb)[0]["id"]] if mb else []
    model.run_out(first.model_name, SERVICES[first.name])
    command = ["h2go", "run", first.harness, second.harness, *session, "--interactive", "--prompt", "SAY(done)"]
    with Terminal(sandbox, command) as terminal:
        h2go = psutil.Process(int(terminal.state("pane_pid")))
        terminal.wait_until(lambda: model.ran_out)
        before = _resumed(h2go)
        while not _resumed(h2go) - before:
            assert time.time() - model.ran_out[first.model_name] < 60, terminal.screen()
            time.sleep(0.03)
        delay = time.time() - model.ran_out[first.model_name]
        if not waits:
            return delay, 0
        terminal.wait_until(lambda: any("from h2go" in request.text for request in model.requests))
        time.sleep(3)
        used = sum(h2go.cpu_times()[:4])
        time.sleep(IDLE)
        return delay, (sum(h2go.cpu_times()[:4]) - used) / IDLE


def _measure(lab: Lab, names: tuple[str, str], mb: int, waits: bool) -> tuple[float, float]:
    with several(lab, names) as (first, second):
        return _relay(first, second, mb, waits)


def run(lab: Lab) -> None:
    table("`h2go run`", "From the limit to the next start, wall s", "Waiting on the next, % of a core")
    for first, second, mb in ROUTES:
        runs = [_measure(lab, (first, second), mb, waits=not number) for number in range(lab.runs)]
        name = f"{first} → {second}" + (f", {mb} MB" if mb else "")
        row(name, f"{median(delay for delay, _ in runs):.2f}", f"{runs[0][1] * 100:.2f}")
