"""The work that no peer does, through the library, the command and the MCP server."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from statistics import median
from threading import Lock
from typing import Any

from benchmarks.corpus import RARE_WORD
from benchmarks.lab import Cost, Lab, markers, row, table
from h2go_core import Notices
from h2go_core.search import search
from h2go_core.store import Base
from h2go_testkit import capabilities
from h2go_testkit import conversations as make

Tool = Callable[..., str]


@contextmanager
def server(lab: Lab, home: Path, variables: dict[str, str] | None = None) -> Iterator[Tool]:
    """A running crossharness-mcp, as a function that calls its tools."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    program, environment = lab.h2go.with_name("crossharness-mcp"), variables or lab.variables(home)
    with subprocess.Popen([program], env=environment, cwd=lab.project, text=True, bufsize=1, **pipes) as process:
        numbers, lock, answers = count(1), Lock(), {}

        def request(method: str, **params: Any) -> Any:
            id = next(numbers)
            process.stdin.write(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}) + "\n")
            with lock:  # Several threads may be waiting, and the answers come in any order.
                while id not in answers:
                    answer = json.loads(process.stdout.readline())
                    answers[answer.get("id")] = answer
            return answers.pop(id)["result"]

        def call(name: str, **arguments: Any) -> str:
            result = request("tools/call", name=name, arguments=arguments)
            assert not result.get("isError"), result
            return result["content"][0]["text"]

        request(
            "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "h2go", "version": "1"}
        )
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=process.stdin)
        yield call


def wall(lab: Lab, work: Callable[[], object], before: Callable[[], object] = lambda: None) -> str:
    """Median milliseconds."""
    seconds = []
    for _ in range(lab.runs):
        before()
        start = time.perf_counter()
        outcome = work()
        seconds.append(outcome.wall if isinstance(outcome, Cost) else time.perf_counter() - start)
    return f"{median(seconds) * 1000:,.0f}"


def _route(lab: Lab, source: str, target: str, mb: int) -> str:
    _, (made,) = lab.corpus("claude", mb)
    hub = lab.hub(home := lab.home())
    entry, _ = hub.harness(source).install(hub.read(made["path"]))
    costs = []
    for _ in range(lab.runs):
        hub.ledger.path.unlink(missing_ok=True)
        costs.append(lab.measure(home, lab.h2go, "convert", f"{source}:{entry.id}", "--to", target, "--json"))
    lab.measure(home, lab.h2go, "show", lab.report()["id"], "--format", "json")
    assert len(markers(lab.output.encode())) == sum(made["marks"].values()), f"{source} → {target} left content out"
    return f"{Cost.median(costs).cpu:.2f}"


def routes(lab: Lab) -> None:
    table("Convert 1 / 20 MB, CPU s", "From Claude Code", "To Claude Code")
    for name in (name for name in capabilities.writable() if name != "claude"):
        ways = (("claude", name), (name, "claude"))
        row(name, *(" / ".join(_route(lab, *way, mb) for mb in (1, 20)) for way in ways))


def one_session(lab: Lab, mb: int) -> None:
    seed, (made,) = lab.corpus("claude", mb)
    home, id = lab.home(seed), made["id"]
    hub = lab.hub(home)

    def command(*arguments: object) -> Callable[[], object]:
        return lambda: lab.measure(home, lab.h2go, *arguments)

    def forget() -> None:
        hub.ledger.path.unlink(missing_ok=True)

    with server(lab, home) as tool:

        def convert(
            work: str, source: Callable[[], str], names: tuple[str, str], *before: Callable[[], object]
        ) -> None:
            ways = (
                lambda: hub.convert(hub.find(source(), names[0]), names[1]),
                lambda: command("convert", source(), "--from", names[0], "--to", names[1])(),
                lambda: tool("transfer_chat", harness=names[0], chatId=source(), to=names[1]),
            )
            row(f"{work}, {mb} MB", *(wall(lab, way, *before) for way in ways))

        convert("Convert to Codex", lambda: id, ("claude", "codex"), forget)
        hub.convert(hub.find(id), "codex")
        convert("Repeat it", lambda: id, ("claude", "codex"))

        copies: list[str] = []

        def work_in_codex() -> None:
            """Leaves a copy with one more turn, in the place of the one that the ledger knows."""
            forget()
            command("convert", id, "--to", "codex", "--json")()
            summary, codex = hub.find(lab.report()["id"]), hub.harness("codex")
            session = hub.load(summary)
            kept = len(session.turns)
            session.turns.append(make.turn("One more", "Done."))
            fork = codex.store.install(
                codex.prepare(session, Notices(), native_turns=kept), Notices(), Base(summary.entry, kept)
            )
            Path(summary.entry.path).write_bytes(
                Path(fork.path).read_bytes().replace(fork.id.encode(), summary.id.encode())
            )
            copies.append(summary.id)

        convert("Go back with one new turn", lambda: copies[-1], ("codex", "claude"), work_in_codex)
        read = lambda: tool("read_chat", harness="claude", chatId=id)  # noqa: E731
        read()
        row(
            f"Read (`show --format json`, warm `read_chat`), {mb} MB",
            wall(lab, lambda: hub.load(hub.find(id))),
            wall(lab, command("show", id, "--format", "json")),
            wall(lab, read),
        )
    for form in ("text", "markdown", "html"):
        row(f"`show --format {form}`, {mb} MB", "", wall(lab, command("show", id, "--format", form)), "")


def many_sessions(lab: Lab) -> None:
    home = lab.home(lab.corpus("claude", 1000, 2000, 50)[0])
    hub, word = lab.hub(home), RARE_WORD

    def command(*arguments: object) -> Callable[[], object]:
        return lambda: lab.measure(home, *arguments)

    find = command(lab.h2go, "search", "--all", word)
    row(
        "First search of 2,000 sessions (1 GB)",
        "",
        wall(lab, find, lambda: shutil.rmtree(hub.folder("cache"), ignore_errors=True)),
        "",
    )
    assert search(hub, word).hits
    with server(lab, home) as tool:
        ways = (lambda: search(hub, word), find, lambda: tool("search_chats", query=word))
        row("Warm search of them", *(wall(lab, way, way) for way in ways))
        ways = (
            lambda: hub.sessions(under=str(lab.project), limit=10),
            command(lab.h2go, "list", "--limit", 10),
            lambda: tool("list_chats"),
        )
        row("List a project's newest 10 of them", *(wall(lab, way, way) for way in ways))


def run(lab: Lab) -> None:
    routes(lab)
    table("Wall ms", "Library", "Command", "MCP server")
    for mb in (1, 20):
        one_session(lab, mb)
    many_sessions(lab)
