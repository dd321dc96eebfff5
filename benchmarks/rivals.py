"""Every tool that takes a Claude Code session to Codex: its cost, what it keeps, and whether its copy resumes."""

import json
import sys
from pathlib import Path

from benchmarks import corpus, peers
from benchmarks.lab import ROOT, Cost, Lab, markers, row, table, written
from benchmarks.programs import real
from h2go_testkit import drivers

IMPORTER, BARE = "Codex's own importer", "Only decoding and writing, in Python"


def _commands(lab: Lab, session: corpus.Row) -> peers.Commands:
    scripts = drivers.npm_install(drivers.discover(ROOT)["codex"].package, ROOT / ".cache" / "programs")
    native = next(path for path in scripts.parent.rglob("codex") if path.is_file() and "vendor" in path.parts)
    importer = [sys.executable, "-S", ROOT / "benchmarks/codex_importer.py", native, session["path"], session["cwd"]]
    bare = [lab.h2go.with_name("python"), "-P", ROOT / "benchmarks/bare.py", session["path"], lab.folder / "home/bare"]
    return {**peers.converters(lab, "claude", "codex", session), IMPORTER: importer, BARE: bare}


def _cost(lab: Lab, name: str, mb: int) -> tuple[str, float]:
    """The table's cell, and the share of the content that the copy holds."""
    seed, (session,) = lab.corpus("claude", mb)
    costs: list[Cost] = []
    while len(costs) < lab.runs and sum(cost.cpu for cost in costs) < 15:
        home = lab.home(seed)
        here = {**session, "path": home / Path(session["path"]).relative_to(seed)}
        if not (cost := lab.attempt(home, *_commands(lab, here)[name])):
            return "fails", 0
        costs.append(cost)
    middle = Cost.median(costs)
    return f"{middle.cpu:.2f} / {middle.peak:.0f}", len(markers(written(home, seed))) / sum(session["marks"].values())


def _resumes(lab: Lab, name: str, provider: drivers.Provider) -> bool:
    """Whether the real Codex sends the last answer. The stand-in's rules, which may be too strict, do not count."""
    with real(lab, "codex", provider) as codex:
        sandbox = codex.sandbox
        codex.ask("SAY(hello)")
        before = set(codex.home.glob("sessions/**/rollout-*.jsonl"))
        (session,) = corpus.generate(sandbox.home, sandbox.project, "claude", 0.1)
        sandbox.run(*_commands(lab, session)[name], check=False)
        for path in set(codex.home.glob("sessions/**/rollout-*.jsonl")) - before:
            id = json.loads(path.read_bytes().partition(b"\n")[0])["payload"]["id"]
            sandbox.run("codex", "exec", "resume", "--skip-git-repo-check", id, "SAY(go on)", check=False)
        sent = [request for request in codex.model.requests if "SAY(go on)" in request.text]
        return any(f"mkA{session['marks']['A']}x" in request.text for request in sent)


def run(lab: Lab, sizes: list[int]) -> None:
    table(
        "Claude Code → Codex, CPU s / peak MiB",
        *(f"{mb} MB" for mb in sizes),
        "Content kept",
        "Resumes on OpenAI / on another provider",
    )
    for name in _commands(lab, lab.corpus("claude", sizes[0])[1][0]):
        cells, shares = zip(*(_cost(lab, name, mb) for mb in sizes), strict=True)
        kept = next((share for share in reversed(shares) if share), 0)
        resumes = ("yes" if _resumes(lab, name, provider) else "no" for provider in ("stock", "custom"))
        row(name, *cells, *(("", "") if name == BARE else (f"{kept:.0%}", " / ".join(resumes))))
