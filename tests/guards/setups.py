"""Claude Code's rules, hooks, plugins and memory in a few words, and the command that copies them."""

import json
import tomllib

from click.testing import CliRunner

from h2go_claude import paths
from h2go_cli.main import h2go
from h2go_core.jsonl import jsonc
from h2go_testkit.config import write_files

SECRET = "hunter2-Zx81"
DB = {".mcp.json": json.dumps({"mcpServers": {"db": {"command": "serve"}}})}
SETTINGS = ".claude/settings.json"


def run(*arguments, code=0):
    result = CliRunner().invoke(h2go, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert SECRET not in result.output
    return result


def copy(source, target, *options, code=0):
    """Each item's action, or the reason why it stayed behind."""
    result = run("config", "copy", "--from", source, "--to", target, "--yes", "--json", *options, code=code)
    return {row["name"]: row["reason"] or row["action"] for row in map(json.loads, result.stdout.splitlines())}


def load(path):
    text = path.read_text("utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else jsonc.loads(text)


def rules(**lists):
    return {SETTINGS: json.dumps({"permissions": lists})}


def hook(event, command, matcher="", **fields):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **fields}]}]}


def remember(sandbox, **notes):
    folder = sandbox.home / ".claude/projects" / paths.slug(str(sandbox.project)) / "memory"
    write_files(folder, {f"{name}.md": text for name, text in notes.items()})
    return folder


def install(sandbox, files, enabled=True, **settings):
    root = sandbox.home / ".claude/plugins/cache/shop/kit/1"
    write_files(root, files)
    record = {"version": 2, "plugins": {"kit@shop": [{"scope": "user", "installPath": str(root)}]}}
    own = {"enabledPlugins": {"kit@shop": enabled}, **settings}
    write_files(sandbox.home, {".claude/plugins/installed_plugins.json": json.dumps(record), SETTINGS: json.dumps(own)})
    return root
