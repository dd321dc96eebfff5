"""h2go against every peer that can do the same work, each with its default settings."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.corpus import RARE_WORD, Row
from benchmarks.lab import ROOT, Cost, Lab, markers, row, table, written

PEERS = {
    "harness2go": "harness2go==0.1.0",
    "harness-convert": "harness-convert==0.6.0",
    "session-migrate": "session-migrate==0.12.0",
    "ai-sessions": "ai-sessions==3.7.4",
    "unisessions": "unisessions==0.5.0",
    "seshport": "seshport==0.3.0",
}
ROUTES = [("claude", "codex"), ("codex", "claude"), ("claude", "vscode"), ("claude", "opencode")]
Commands = dict[str, list[object]]


def converters(lab: Lab, source: str, target: str, session: Row) -> Commands:
    id = session["id"]
    scripts = {peer: lab.install(requirement) for peer, requirement in PEERS.items()}
    commands: Commands = {"h2go": [lab.h2go, "convert", id, "--from", source, "--to", target]}
    if target in ("vscode", "opencode"):
        where = ["--vscode-user-dir", lab.folder / "home/.config/Code/User"] if target == "vscode" else []
        commands["harness2go"] = [scripts["harness2go"] / f"{source}2{target}", "convert", id, *where]
    else:  # For OpenCode these leave the work of installing to `opencode import`, which alone takes over a second.
        route = ["--from", source, "--to", target]
        commands["harness-convert"] = [scripts["harness-convert"] / "hc", *route, id, "-y"]
        commands["session-migrate"] = [scripts["session-migrate"] / "session-migrate", "transfer", id, *route]
        commands["ai-sessions"] = [scripts["ai-sessions"] / "sessions", "--resume", id, "--launch-tool", target]
        python = scripts["unisessions"] / "python"
        commands["unisessions"] = [python, "-m", "unisessions", f"{source}-to-{target}", id, "--write"]
        commands["seshport"] = [scripts["seshport"] / "seshport", session["path"], target]
    return commands


def race(lab: Lab, work: str, seed: Path, commands: Commands, kept: Callable[[Path], float]) -> None:
    """Run them in turn, each time in a new home. `kept` is the share of the content that a run delivered."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    shares = {}
    for run in range(3 * lab.runs):
        if run >= lab.runs and costs["h2go"][0].cpu > 0.7:  # Short runs are noisier, and get more.
            break
        for name in list(costs):
            home = lab.home(seed)
            cost = (lab.measure if name == "h2go" else lab.attempt)(home, *commands[name])
            if not run:
                shares[name] = kept(home) if cost else 0
            if cost and shares[name]:
                costs[name].append(cost)
            else:  # It cannot do this work.
                print(f"{work}: {name} failed: {lab.output[-200:]!r}", file=sys.stderr)
                del costs[name]
        # A peer that is far behind the fastest need not run again.
        best = min(runs[0].cpu for name, runs in costs.items() if name != "h2go")
        costs = {name: runs for name, runs in costs.items() if name == "h2go" or runs[0].cpu < 2 * best}
    assert shares["h2go"] == 1, f"{work}: h2go left content out"
    ours = Cost.median(costs.pop("h2go"))
    peer, theirs = min(((name, Cost.median(runs)) for name, runs in costs.items()), key=lambda pair: pair[1].cpu)
    _row(work, ours, f"{peer} ({shares[peer]:.0%})", theirs)


def _row(work: str, ours: Cost, peer: str, theirs: Cost) -> None:
    ratios = (f"**{theirs.cpu / ours.cpu:.1f}x**", f"{theirs.wall / ours.wall:.1f}x")
    row(work, f"{ours.cpu:.3f}", peer, f"{theirs.cpu:.3f}", *ratios, f"{ours.peak:.0f} / {theirs.peak:.0f}")


def conversions(lab: Lab, sizes: list[int]) -> None:
    for source, target in ROUTES:
        for mb in sizes:
            seed, (session,) = lab.corpus(source, mb)
            total = sum(session["marks"].values())
            commands = converters(lab, source, target, session)
            race(
                lab,
                f"{source} → {target}, {mb} MB",
                seed,
                commands,
                lambda home, s=seed, n=total: len(markers(written(home, s))) / n,
            )


def lists(lab: Lab) -> None:
    seed, sessions = lab.corpus("claude", 1000, 2000, 50)
    hc = lab.install(PEERS["harness-convert"]) / "hc"

    def listed(wanted: list[dict]) -> Callable[[Path], float]:
        return lambda _: sum(session["id"][:8] in lab.output for session in wanted) / len(wanted)

    everything: Commands = {
        "h2go": [lab.h2go, "list", "--all", "--limit", 0],
        "harness2go": [lab.install(PEERS["harness2go"]) / "claude2opencode", "list"],
        "ai-sessions": [lab.install(PEERS["ai-sessions"]) / "sessions", "--json"],
    }
    race(lab, "List 2,000 sessions (1 GB), no cache", seed, everything, listed(sessions))
    project: Commands = {
        "h2go": [lab.h2go, "list", "--harness", "claude", "--limit", 50],
        "harness-convert": [hc, "list", "--from", "claude", "--cwd", lab.project, "-n", 50],
    }
    race(lab, "List one project of 40", seed, project, listed(sessions[::50]))


def batch(lab: Lab) -> None:
    seed, sessions = lab.corpus("claude", 100, 200)
    hc = lab.install(PEERS["harness-convert"]) / "hc"
    each = " && ".join(f"{hc} --from claude --to codex {session['id']} -y" for session in sessions)
    commands: Commands = {
        "h2go": [lab.h2go, "convert", "--all", "--from", "claude", "--to", "codex"],
        "harness-convert": ["sh", "-c", each],
    }
    race(
        lab,
        "`convert --all`, 200 sessions (100 MB)",
        seed,
        commands,
        lambda home: len([*home.rglob("rollout-*")]) / 200,
    )


def _duel(lab: Lab, work: str, home: Path, ours: list[object], peer: str, theirs: list[object]) -> None:
    """For quick work that leaves its home as it was."""
    pairs = [(lab.measure(home, *ours), lab.measure(home, *theirs)) for _ in range(3 * lab.runs)]
    _row(work, Cost.median([pair[0] for pair in pairs]), peer, Cost.median([pair[1] for pair in pairs]))


def search(lab: Lab) -> None:
    home = lab.home(lab.corpus("claude", 1000, 2000, 50)[0])
    ours = [lab.h2go, "search", "--all", RARE_WORD]
    lab.measure(home, *ours)
    assert RARE_WORD in lab.output
    theirs = [shutil.which("rg"), "-lFi", RARE_WORD, home / ".claude"]
    _duel(lab, "Warm search of 2,000 sessions for a rare word", home, ours, "`rg -lFi`", theirs)


def start(lab: Lab) -> None:
    python = lab.install(str(ROOT)) / "python"
    _duel(lab, "`h2go --help`", lab.home(), [lab.h2go, "--help"], "`import click`", [python, "-c", "import click"])


def run(lab: Lab, sizes: list[int]) -> None:
    table("Work", "h2go, CPU s", "Fastest peer (content kept)", "Its CPU s", "CPU", "Wall", "Peak MiB, h2go / peer")
    conversions(lab, sizes)
    lists(lab)
    batch(lab)
    search(lab)
    start(lab)
