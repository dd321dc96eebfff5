"""The commands that keep sessions, on every harness."""

import shutil

from benchmarks.lab import Cost, Lab, row, table
from h2go_testkit import capabilities


def _commands(lab: Lab, harness: str, sessions: int, mb: int) -> list[Cost]:
    """On many short sessions and one long one."""
    home, new, backup, file = lab.home(), lab.folder / "renamed", lab.folder / "backup", lab.folder / "one.h2go"
    hub = lab.hub(home)
    new.mkdir(exist_ok=True)
    shutil.rmtree(backup, ignore_errors=True)
    file.unlink(missing_ok=True)
    for made in lab.corpus("claude", sessions // 20, sessions)[1]:
        hub.harness(harness).install(hub.read(made["path"]))
    commands: list[list[object]] = [["export", "--all", "-o", backup], ["move", lab.project, new], ["undo", "--yes"]]
    costs = [lab.measure(home, lab.h2go, *command) for command in commands]
    id = hub.harness(harness).install(hub.read(lab.corpus("claude", mb)[1][0]["path"]))[0].id
    other = ["convert", id, "--to", "codex" if harness == "claude" else "claude"]
    commands = [["export", id, "-o", file], ["repair", id], [*other, "--redact"], [*other, "--turns", "-3:"]]
    costs += [lab.measure(home, lab.h2go, *command) for command in commands]
    return costs + [lab.measure(lab.home(), lab.h2go, "import", archive) for archive in (file, backup)]


def run(lab: Lab) -> None:
    names = ("export --all", "move", "undo", "export", "repair", "--redact", "--turns", "import", "import FOLDER")
    table("CPU s at 1x / 10x", *(f"`{name}`" for name in names))
    for harness in capabilities.writable():
        pairs = zip(_commands(lab, harness, 20, 2), _commands(lab, harness, 200, 20), strict=True)
        row(harness, *(f"{small.cpu:.2f} / {large.cpu:.2f}" for small, large in pairs))
