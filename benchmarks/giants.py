"""Gigabyte inputs, each under a cap on memory."""

import json
from pathlib import Path

from benchmarks.lab import Lab, markers, row, table

CAP = 1_000_000
"""Kilobytes of address space."""


def _convert(lab: Lab, work: str, home: Path, made: dict, target: str) -> None:
    capped = ("sh", "-c", f'ulimit -v {CAP} && exec "$0" "$@"', lab.h2go)
    cost = lab.measure(home, *capped, "convert", made["id"], "--to", target, "--json")
    lab.measure(home, lab.h2go, "show", lab.report()["id"], "--format", "json")
    assert len(markers(lab.output.encode())) == sum(made["marks"].values()), f"{work}: content was left out"
    listing = lab.measure(home, *capped, "list")
    row(work, f"{cost.cpu:.2f}", f"{cost.wall:.2f}", f"{cost.peak:.0f}", f"{listing.cpu:.2f}")


def _padded(lab: Lab, harness: str, padding: dict) -> tuple[Path, dict]:
    """A 20 MB session with 2 GB of records between its own that hold nothing to keep."""
    seed, (made,) = lab.corpus(harness, 20)
    home = lab.home(seed)
    path = home / Path(made["path"]).relative_to(seed)
    lines, filler = path.read_bytes().splitlines(keepends=True), json.dumps(padding).encode() + b"\n"
    path.unlink()
    with path.open("wb") as file:
        for at, line in enumerate(lines, 1):
            file.write(line + (filler if at % (len(lines) // 100) == 0 else b""))
    return home, made


def run(lab: Lab) -> None:
    table("Under a 1 GB memory cap", "CPU s", "Wall s", "Peak MiB", "`list`, CPU s")
    for source, target in (("claude", "codex"), ("codex", "claude")):
        seed, (made,) = lab.corpus(source, 200)
        _convert(lab, f"{source} → {target}, 200 MB", lab.home(seed), made, target)
    picture = {"type": "input_image", "image_url": "data:image/png;base64," + "A" * 2_000_000}
    history = [{"type": "message", "role": "user", "content": [picture]}] * 10
    compacted = {"type": "compacted", "payload": {"message": "", "replacement_history": history}}
    _convert(lab, "codex → claude, 2 GB of 20 MB compaction lines", *_padded(lab, "codex", compacted), "claude")
    snapshot = {"type": "api-request-blob", "blob": "x" * 20_000_000}
    _convert(lab, "claude → codex, 2 GB of 20 MB request snapshots", *_padded(lab, "claude", snapshot), "codex")

    seed, (made,) = lab.corpus("claude", 20)
    home = lab.home(seed)
    hub = lab.hub(home)
    other = hub.read(made["path"])
    while Path(hub.harness("opencode").install(other)[0].path).stat().st_size < 2e9:
        pass
    _convert(lab, "claude → opencode, 20 MB into a 2 GB database", home, made, "opencode")
