"""The end of a long session on every harness, and undoing very many copies."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks import corpus
from benchmarks.growth import growing
from benchmarks.interfaces import server
from benchmarks.lab import Cost, Lab, row, table
from h2go_testkit import capabilities


def _cell(small: Cost, large: Cost) -> str:
    return f"{small.cpu:.2f} / {large.cpu:.2f} ({large.peak:.0f})"


def _own_copy(lab: Lab, harness: str, mb: int, sessions: int = 1) -> tuple[Path, list[corpus.Row]]:
    """A home whose sessions may be changed. Those of `Lab.home` are links to the corpus."""
    home = lab.home()
    return home, corpus.generate(home, lab.project, harness, mb, sessions)


def _read_chats(lab: Lab, home: Path, harness: str, ids: list[str]) -> Cost:
    """In a new server, all at once. The time leaves out the server's start."""
    with server(lab, home) as tool, ThreadPoolExecutor(len(ids)) as pool:
        (process,) = psutil.Process().children()
        before = sum(process.cpu_times()[:2])
        list(pool.map(lambda id: tool("read_chat", harness=harness, chatId=id), ids))
        status = Path(f"/proc/{process.pid}/status").read_text()
        return Cost(sum(process.cpu_times()[:2]) - before, 0, int(status.partition("VmHWM:")[2].split()[0]) / 1024)


def _ends(lab: Lab, harness: str, mb: int) -> dict[str, Cost]:
    """The session has the content of so many megabytes of Claude Code's."""
    home = lab.home()
    id, grow = growing.install(lab, lab.hub(home), harness, mb)
    costs = {}

    def measure(*arguments: object) -> Cost:
        return lab.measure(home, lab.h2go, *arguments)

    costs["`show --last 1`, first look"] = measure("show", "--last", 1)
    costs["`show --last 1`, second look"] = Cost.median([measure("show", "--last", 1) for _ in range(3)])
    costs["Six `read_chat` calls at once, first look"] = _read_chats(lab, home, harness, [id] * 6)
    costs["`read_chat` in a new server, second look"] = _read_chats(lab, home, harness, [id])
    for tools in ([], ["--tools"]):
        name, again = " ".join(["search", *tools]), []
        costs[f"`{name}`, first index"] = measure("search", *tools, corpus.RARE_WORD)
        for _ in range(3):
            grow()
            again.append(measure("search", *tools, "heron"))
            assert "heron" in lab.output
        costs[f"`{name}` after one more turn"] = Cost.median(again)
    return costs


def _undo(lab: Lab, sessions: int) -> Cost:
    home, _ = _own_copy(lab, "claude", sessions // 50, sessions)
    lab.measure(home, lab.h2go, "convert", "--all", "--from", "claude", "--to", "codex")
    return lab.measure(home, lab.h2go, "undo", "--yes")


def run(lab: Lab) -> None:
    found = {harness: (_ends(lab, harness, 2), _ends(lab, harness, 200)) for harness in capabilities.writable()}
    table("CPU s at 2 / 200 MB (peak MiB at 200)", *found)
    for work in next(iter(found.values()))[0]:
        row(work, *(_cell(small[work], large[work]) for small, large in found.values()))
    table("CPU s", "200 copies", "2,000 copies")
    row("`undo` in Codex", *(f"{_undo(lab, sessions).cpu:.2f}" for sessions in (200, 2000)))
