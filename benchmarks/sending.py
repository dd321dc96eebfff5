"""A message through a live server, against starting the real harness for it."""

import os
import tempfile
from pathlib import Path

from pytest import MonkeyPatch

from benchmarks.interfaces import server, wall
from benchmarks.lab import ROOT, Lab, row, table
from h2go_testkit import drivers
from h2go_testkit.live import serve_opencode
from h2go_testkit.model import Model
from h2go_testkit.sandbox import Sandbox, system_programs


def _race(lab: Lab, driver: drivers.Driver) -> None:
    live, spawned = driver.ask("SAY(one)"), driver.ask("SAY(two)")
    if driver.harness == "opencode":
        serve_opencode(driver.sandbox)
    with server(lab, driver.sandbox.home, dict(os.environ)) as tool:

        def send() -> None:
            reply = tool("send_message", harness=driver.harness, chatId=live, message="SAY(pong)")
            assert "PONG" in reply and "transport: a" in reply, reply  # `app-server` or `attach`.

        send()
        row(driver.package, wall(lab, send), wall(lab, lambda: driver.ask("SAY(pong)", spawned)))


def run(lab: Lab) -> None:
    table("One message and its reply, wall ms", "`send_message` through a live server", "Starting the harness")
    lab.install(str(ROOT))  # While uv is still on PATH.
    path = system_programs(Path(tempfile.mkdtemp(dir=lab.folder)))
    for name in ("codex", "opencode", "opencode2"):
        with MonkeyPatch.context() as patch, Model() as model:
            sandbox = Sandbox(Path(tempfile.mkdtemp(dir=lab.folder)), path, patch)
            try:
                driver = drivers.discover(ROOT)[name](sandbox, model, "custom")
                driver.install(ROOT / ".cache" / "programs")
                driver.configure()
                _race(lab, driver)
            finally:
                sandbox.close()
                model.shutdown()
