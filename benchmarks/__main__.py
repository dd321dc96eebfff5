import tempfile
from pathlib import Path

import click

from benchmarks import giants, interfaces, opening, peers, relaying, rivals, sending, shapes
from benchmarks.growth import agents, commands, configuring, ends
from benchmarks.lab import Lab

PARTS = (
    "peers", "rivals", "opening", "ends", "commands", "agents", "config", "interfaces", "shapes", "giants",
    "sending", "relaying",
)  # fmt: skip


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--runs", default=5, show_default=True, help="Runs of which the median is taken.")
@click.option(
    "--mb", "sizes", multiple=True, default=[1, 20, 200], show_default=True, help="Sizes to race the peers on."
)
@click.option(
    "--samples", type=click.Path(exists=True, path_type=Path), help="A folder of real session files to time too."
)
def main(parts: tuple[str, ...], runs: int, sizes: list[int], samples: Path | None) -> None:
    """Build a seeded corpus, install h2go and its peers into throwaway environments, and print Markdown tables.

    Needs Linux or macOS, uv, Node, ripgrep, and 6 GB of temporary space.
    """
    with tempfile.TemporaryDirectory(prefix="h2go-bench-") as folder:
        lab = Lab(Path(folder).resolve(), runs)
        runners = {
            "peers": lambda: peers.run(lab, sizes),
            "rivals": lambda: rivals.run(lab, sizes),
            "opening": lambda: opening.run(lab),
            "ends": lambda: ends.run(lab),
            "commands": lambda: commands.run(lab),
            "agents": lambda: agents.run(lab),
            "config": lambda: configuring.run(lab),
            "interfaces": lambda: interfaces.run(lab),
            "shapes": lambda: shapes.run(lab, samples),
            "giants": lambda: giants.run(lab),
            "sending": lambda: sending.run(lab),
            "relaying": lambda: relaying.run(lab),
        }
        for part in parts or PARTS:
            runners[part]()


main()
