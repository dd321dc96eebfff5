"""What h2go itself costs around each harness's agent, at 1x and 10x: messages, the MCP tools and `h2go run`."""

import json
import os
import pty
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.growth import growing
from benchmarks.interfaces import server
from benchmarks.lab import Lab, scaled
from h2go_core import Harness

PAUSE = 0.7
"""Seconds after a new turn in which a watching h2go reads it. In Qwen Code it waits longer, and so only glances."""


def _variables(lab: Lab, home: Path, harness: Harness) -> dict[str, str]:
    """With a stand-in for the harness's program, and for the two that a session is swapped to."""
    (folder := home / "bin").mkdir()
    for name in {harness.program, "claude", "pi"}:
        (folder / name).write_text(f"#!{sys.executable} -S\n{Path(__file__).with_name('stand_in.py').read_text()}")
        (folder / name).chmod(0o700)
    usual = lab.variables(home)
    return usual | {"PATH": f"{folder}:{usual['PATH']}", "H2GO_CODEX_AUTOSTART": "0"}


def _spent(process: psutil.Process, work: Callable[[], object]) -> float:
    """The processor time that a running process, and the children that it waited for, took meanwhile."""

    def used() -> float:  # The usual count is in hundredths of a second.
        threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9 + sum(process.cpu_times()[2:4])

    before = used()
    work()
    return used() - before


def _tools(
    lab: Lab, variables: dict[str, str], harness: Harness, id: str, grow: Callable[[], None]
) -> dict[str, float]:
    name, costs = harness.name, {}
    with server(lab, Path(variables["HOME"]), variables) as tool:
        (process,) = psutil.Process().children()

        def measure(tool_name: str, **arguments: object) -> str:
            answers = []
            costs[tool_name] = _spent(process, lambda: answers.append(tool(tool_name, **arguments)))
            return answers[0]

        for _ in range(2):  # The first round pays for imports, the index and the bookmarks.
            grow()
            measure("harness_status")
            measure("list_chats")
            assert id in measure("search_chats", query="heron0")
            measure("read_chat", harness=name, chatId=id)
            if harness.messenger():
                measure("start_chat", harness=name, message="Hello")
        if harness.messenger():
            sent = json.loads(measure("start_chat_async", harness=name, message="Hello"))
            assert "completed" in measure("check_reply", dispatchId=sent["dispatchId"], waitSeconds=30)
        measure("transfer_chat", harness=name, chatId=id, to="claude" if name == "codex" else "codex")
    return costs


def _run(
    lab: Lab, variables: dict[str, str], name: str, id: str, grow: Callable[[], None], is_long: bool
) -> dict[str, float]:
    keys, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    command = [lab.h2go, "run", name, "--session", id]

    def wait_for_program() -> None:
        screen = b""
        while b"<ready>" not in screen:
            screen += (more := os.read(keys, 1 << 16))
            assert more, screen

    def work() -> None:
        grow()
        time.sleep(PAUSE)

    def swap() -> None:
        os.write(keys, f"{lab.h2go} to {'pi' if name == 'claude' else 'claude'}\n".encode())
        wait_for_program()

    with subprocess.Popen(command, env=variables, cwd=lab.project, start_new_session=True, **streams) as started:
        os.close(terminal)
        try:
            wait_for_program()
            work()  # The first reading is of the whole session, and h2go then rests for up to a second.
            time.sleep(PAUSE if is_long else 0)
            process = psutil.Process(started.pid)
            costs = {
                "run, a turn": _spent(process, work),
                "run, a swap": _spent(process, swap),
            }
            os.write(keys, b"\n")
            started.wait(30)
        finally:
            started.terminate()
            os.close(keys)
    return costs


def _costs(lab: Lab, name: str, scale: int) -> dict[str, float]:
    hub = lab.hub(home := lab.home())
    harness = hub.harness(name)
    with harness.store.batch():
        for made in lab.corpus("claude", scale, 20 * scale)[1]:
            harness.install(hub.read(made["path"]))
    id, grow = growing.install(lab, hub, name, 2 * scale)
    variables = _variables(lab, home, harness)
    costs = {"doctor": lab.measure(home, lab.h2go, "doctor", variables=variables).cpu}
    if harness.messenger():
        costs["send --new"] = lab.measure(home, lab.h2go, "send", "--new", name, "Hello", variables=variables).cpu
    costs |= _tools(lab, variables, harness, id, grow)
    return costs | (_run(lab, variables, name, id, grow, scale > 1) if harness.launcher() else {})


def run(lab: Lab) -> None:
    scaled(lambda name, scale: _costs(lab, name, scale))
