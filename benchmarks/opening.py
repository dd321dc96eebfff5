"""From `h2go to` until the target's model is asked, which is what a user waits for."""

import time
from statistics import median
from subprocess import TimeoutExpired

from benchmarks.lab import ROOT, Lab, row, table
from benchmarks.programs import real
from h2go_core import Hub
from h2go_testkit import drivers

SIZES = (20, 100)


def _until_asked(driver: drivers.Driver, session: str) -> float:
    prompt, start = f"SAY({time.monotonic_ns()})", time.monotonic()
    driver.ask(prompt, session)
    return driver.model.asked(prompt).time - start


def _hand_off(lab: Lab, driver: drivers.Driver, mb: int, *command: str) -> tuple[float, float]:
    """Seconds in all, and of those h2go's."""
    _, (made,) = lab.corpus("claude", mb)
    hub = Hub()
    hub.ledger.path.unlink(missing_ok=True)
    start = time.monotonic()
    driver.sandbox.run(lab.h2go, *command, driver.harness, made["path"], "--dir", ".")
    own = time.monotonic() - start
    copy = max(hub.harness(driver.harness).store.scan(), key=lambda entry: entry.written)
    return own + _until_asked(driver, copy.id), own


def _cell(lab: Lab, driver: drivers.Driver, mb: int, *command: str) -> str:
    try:
        runs = sorted(_hand_off(lab, driver, mb, *command) for _ in range(lab.runs))
    except (AssertionError, TimeoutExpired):
        return "no answer"
    return "{:.2f} ({:.2f})".format(*runs[len(runs) // 2])


def run(lab: Lab) -> None:
    table("Until the model is asked, wall s (of which h2go)", "A short chat", *(f"{mb} MB" for mb in SIZES))
    for name in sorted(drivers.discover(ROOT), key=lambda name: name == "cline"):  # That one is slow.
        with real(lab, name) as driver:
            short = driver.ask("Hello. SAY(hello)")
            alone = median(_until_asked(driver, short) for _ in range(lab.runs))
            # Only `to` fills Codex's cache.
            for command in [("to",), *[("convert", "--to")] * (name == "codex")]:
                cells = [_cell(lab, driver, mb, *command) for mb in SIZES]
                row(driver.package + ", after `convert`" * (command[0] == "convert"), f"{alone:.2f}", *cells)
