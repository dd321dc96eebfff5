"""From `h2go to` until the target's model is asked, which is what a user waits for."""

import json
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import TimeoutExpired

from benchmarks.corpus import Author
from benchmarks.lab import ROOT, Lab, row, table
from benchmarks.programs import real
from h2go_core import Hub
from h2go_testkit import drivers

SIZES = (20, 100)
_UUID = r"[0-9a-f]{8}-[0-9a-f-]{27}"


def _until_asked(driver: drivers.Driver, session: str) -> float:
    prompt, start = f"SAY({time.monotonic_ns()})", time.monotonic()
    driver.ask(prompt, session)
    return driver.model.asked(prompt).time - start


def _timed(lab: Lab, driver: drivers.Driver, *arguments: str) -> tuple[float, float]:
    """Seconds in all, and of those h2go's."""
    start = time.monotonic()
    driver.sandbox.run(lab.h2go, *arguments)
    own = time.monotonic() - start
    copy = max(Hub().harness(driver.harness).store.scan(), key=lambda entry: entry.written)
    return own + _until_asked(driver, copy.id), own


def _hand_off(lab: Lab, driver: drivers.Driver, command: tuple[str, ...], mb: int) -> tuple[float, float]:
    _, (made,) = lab.corpus("claude", mb)
    Hub().ledger.path.unlink(missing_ok=True)
    return _timed(lab, driver, *command, driver.harness, made["path"], "--dir", ".")


def _way_back(lab: Lab, driver: drivers.Driver, command: tuple[str, ...], mb: int) -> tuple[float, float]:
    """Into Codex, of a long thread of its own that has had one more turn in Claude Code."""
    hub = Hub()
    away = hub.convert(hub.find(_long_thread(driver, mb)), "claude")
    _, (turn,) = lab.corpus("claude", 1e-6)
    last = next(
        record["uuid"]
        for record in map(json.loads, reversed(Path(away.path).read_bytes().splitlines()))
        if "uuid" in record
    )
    more = Path(turn["path"]).read_text().replace('"parentUuid":null', f'"parentUuid":"{last}"')
    with open(away.path, "a") as file:
        file.write(more.replace(turn["id"], away.id).replace(turn["cwd"], str(driver.sandbox.project)))
    return _timed(lab, driver, *command, "codex", away.id)


def _long_thread(driver: drivers.Driver, mb: int) -> str:
    """The real Codex works one turn, which is then repeated under new ids. Codex has opened the result once."""
    author = Author("native")
    (driver.sandbox.project / "code").write_text(author.code[:4000])
    thread = driver.ask("Hello. SAY(hello)")
    entry = Hub().find(thread).entry
    start = Path(entry.path).stat().st_size
    driver.ask("RUN(cat code) SAY(that is the code)", thread)
    with open(entry.path, "r+b") as file:
        file.seek(start)
        turn = file.read().decode()
        ids = set(re.findall(rf"{_UUID}|(?:call|msg|rs|fc)_\w{{20,}}", turn)) - {thread}
        lines = turn.count("\n")
        while file.tell() < mb * 1e6:
            turn = re.sub(r'(?<=Z","ordinal":)\d+', lambda found: str(int(found[0]) + lines), turn)
            fresh = turn
            for id in sorted(ids):
                fresh = fresh.replace(id, id[:-12] + author.token("", 6))
            file.write(fresh.encode())
    with driver.server() as call:  # type: ignore[attr-defined]
        call("thread/resume", threadId=thread)
    return thread


def _cell(lab: Lab, once: Callable[[], tuple[float, float]]) -> str:
    try:
        runs = sorted(once() for _ in range(lab.runs))
    except (AssertionError, TimeoutExpired):
        return "no answer"
    return "{:.2f} ({:.2f})".format(*runs[len(runs) // 2])


def run(lab: Lab) -> None:
    table("Until the model is asked, wall s (of which h2go)", "A short chat", *(f"{mb} MB" for mb in SIZES))
    for name in sorted(drivers.discover(ROOT), key=lambda name: name == "cline"):  # That one is slow.
        with real(lab, name) as driver:
            short = driver.ask("Hello. SAY(hello)")
            alone = median(_until_asked(driver, short) for _ in range(lab.runs))
            cases = {"": partial(_hand_off, lab, driver, ("to",))}
            if name == "codex":  # Only `to` fills its cache.
                cases[", after `convert`"] = partial(_hand_off, lab, driver, ("convert", "--to"))
                cases[", the way back"] = partial(_way_back, lab, driver, ("to",))
                cases[", the way back by `convert`"] = partial(_way_back, lab, driver, ("convert", "--to"))
            for label, case in cases.items():
                row(driver.package + label, f"{alone:.2f}", *(_cell(lab, partial(case, mb)) for mb in SIZES))
