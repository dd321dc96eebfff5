"""From `h2go to` until the target's model is asked, which is what a user waits for."""

import time
from statistics import median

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


def run(lab: Lab) -> None:
    table("Until the model is asked, wall s (of which h2go)", "A short chat", *(f"{mb} MB" for mb in SIZES))
    for name in drivers.discover(ROOT):
        with real(lab, name) as driver:
            short = driver.ask("Hello. SAY(hello)")
            alone = median(_until_asked(driver, short) for _ in range(lab.runs))
            # Only `to` fills Codex's cache.
            for command in [("to",), *[("convert", "--to")] * (name == "codex")]:
                runs = [sorted(_hand_off(lab, driver, mb, *command) for _ in range(lab.runs)) for mb in SIZES]
                cells = ("{:.2f} ({:.2f})".format(*each[len(each) // 2]) for each in runs)
                row(driver.package + ", after `convert`" * (command[0] == "convert"), f"{alone:.2f}", *cells)
