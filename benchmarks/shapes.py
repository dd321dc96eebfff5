"""Sessions of unusual shapes, each at two sizes: nothing may grow faster than its input."""

from pathlib import Path

from benchmarks.lab import Cost, Lab, row, table
from h2go_core import Compaction, Media, Result, Turn, portable
from h2go_testkit import capabilities
from h2go_testkit import conversations as make


def tiny_turns(size: int) -> list[Turn]:
    return [make.turn(f"q{n}", f"a{n}") for n in range(5000 * size)]


def huge_outputs(size: int) -> list[Turn]:
    output = "a line of the build's output\n" * 70_000 * size
    return [make.turn(f"Build {n}", make.call("shell", {"command": "make"}, output), "Built.") for n in range(4)]


def images(size: int) -> list[Turn]:
    result = Result("A picture", media=[Media("image/png", make.PNG.data[:40] + "A" * 500_000)])
    return [make.turn("Look", make.call("read", {"path": "a.png"}, result=result), "Seen.") for _ in range(20 * size)]


def compactions(size: int) -> list[Turn]:
    turns = [make.turn(f"Step {n}", "Done. " * 100) for n in range(1000 * size)]
    for turn in turns:
        turn.steps.append(Compaction("So far, so good. " * 100))
    return turns


def subagents(size: int) -> list[Turn]:
    child = make.session(make.turn("Review", make.call("shell", {"command": "ls"}, "cart.py\n" * 200), "Sound."))
    task = make.call("task", {"prompt": "Review", "description": "Review"}, "Sound.", child=child)
    return [make.turn(f"Step {n}", task, "Reviewed.") for n in range(200 * size)]


def _there_and_out(lab: Lab, file: Path, name: str) -> float:
    """CPU seconds to install the file in a harness, and to read it from there again."""
    home = lab.home()
    cost = lab.measure(home, lab.h2go, "convert", file, "--to", name, "--json", "--dir", lab.project)
    copy = lab.report()
    return cost.cpu + lab.measure(home, lab.h2go, "show", f"{name}:{copy['id']}", "--format", "json").cpu


def run(lab: Lab, samples: Path | None) -> None:
    names, file = capabilities.writable(), lab.folder / "shape.json"
    table("Write, then read: CPU s at 1x / 10x the size", *names)
    for shape in (tiny_turns, huge_outputs, images, compactions, subagents):
        seconds = []
        for size in (1, 10):
            file.write_bytes(portable.dumps(make.session(*shape(size))))
            seconds.append([_there_and_out(lab, file, name) for name in names])
        work = f"{shape.__name__.replace('_', ' ').capitalize()}, {file.stat().st_size / 1e6:.0f} MB at 10x"
        row(work, *(f"{small:.2f} / {large:.2f}" for small, large in zip(*seconds, strict=True)))
    if samples:
        _samples(lab, samples, names)


def _samples(lab: Lab, folder: Path, names: list[str]) -> None:
    costs: dict[str, list[Cost]] = {name: [] for name in names}
    home = lab.home()
    for file in sorted(folder.rglob("*.json*")):
        for name in names:
            if cost := lab.attempt(home, lab.h2go, "convert", file, "--to", name, "--dir", lab.project):
                costs[name].append(cost)
    cells = (f"{Cost.median(found).cpu:.2f} / {max(found).cpu:.2f}" for found in costs.values())
    row(f"Convert {len(costs[names[0]])} real sessions: median / slowest", *cells)
