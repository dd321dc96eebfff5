"""`h2go config` and `h2go setup` on every harness, with 10 and with 100 items of each kind."""

import json
import shutil
from pathlib import Path

from benchmarks.lab import Lab, scaled
from h2go_claude import paths
from h2go_testkit.config import write_files


def _write_items(home: Path, project: Path, items: int) -> None:
    """As Claude Code keeps them."""
    names = [f"item{number}" for number in range(items)]
    settings = {
        "permissions": {verb: [f"Bash({verb}-{name} *)" for name in names] for verb in ("allow", "deny")},
        "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": f"check {name}"}]} for name in names]},
    }
    servers = {"mcpServers": {name: {"command": "serve", "args": [name]} for name in names}}
    write_files(home, {".claude/settings.json": json.dumps(settings), ".claude.json": json.dumps(servers)})
    memory = f"projects/{paths.slug(str(project))}/memory"
    for name in names:
        text = f"---\nname: {name}\ndescription: About {name}\n---\n" + f"Take care of {name}.\n" * 20
        places = (
            f"agents/{name}",
            f"commands/{name}",
            f"skills/{name}-skill/SKILL",
            f"rules/{name}",
            f"{memory}/{name}",
        )
        write_files(home / ".claude", {f"{place}.md": text for place in places})


def _costs(lab: Lab, name: str, scale: int) -> dict[str, float]:
    home, target = lab.home(), "codex" if name == "claude" else name
    _write_items(home, lab.project, 10 * scale)
    copy = ["config", "copy", "--from", "claude", "--to", target, "--widen", "--yes"]
    commands = {
        "config copy": copy,
        "config copy, again": copy,
        "config list": ["config", "list", "--harness", name],
        "setup": ["setup", name, "--yes"],
        "setup --remove": ["setup", name, "--remove", "--yes"],
    }
    try:
        return {work: lab.measure(home, lab.h2go, *command).cpu for work, command in commands.items()}
    finally:
        shutil.rmtree(lab.project)
        lab.project.mkdir()


def run(lab: Lab) -> None:
    scaled(lambda name, scale: _costs(lab, name, scale))
