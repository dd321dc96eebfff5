"""A message through a live server, against starting the real harness for it."""

import os

from benchmarks.interfaces import server, wall
from benchmarks.lab import Lab, row, table
from benchmarks.programs import real
from h2go_testkit import drivers
from h2go_testkit.live import serve_opencode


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
    for name in ("codex", "opencode", "opencode2"):
        with real(lab, name) as driver:
            _race(lab, driver)
