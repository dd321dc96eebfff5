import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from h2go_testkit.config import write_files

PROGRAM = str(Path(sys.executable).with_name("crossharness-mcp" + ".exe" * (sys.platform == "win32")))
HARNESSES = ("claude", "codex", "opencode", "copilot", "vscode")
CODEX = """\ufeff#:schema mine.json\r
model = "x"\r
\r
[mcp_servers.team]\r
command = "uvx"\r
args = ["--from", "h2go", "crossharness-mcp"]\r
env_vars = ["MINE"]\r
env = { OPENCODE_SERVER_PASSWORD = "hunter2" }\r
default_tools_approval_mode = "approve"\r
disabled_tools = ["restart_live_server"]\r
tool_timeout_sec = 5000\r
"""


@pytest.fixture
def files(sandbox, hub):
    """What the harnesses have in the home."""
    return lambda: {
        path: path.read_bytes()
        for path in sandbox.home.rglob("*")
        if path.is_file() and not path.is_relative_to(hub.folder("data"))
    }


def actions(sandbox, *arguments, **options):
    lines = sandbox.run("h2go", "setup", "--json", *arguments, **options).stdout.splitlines()
    return {(row["harness"], row["name"]): row["action"] for row in map(json.loads, lines)}


def test_it_previews_changes_once_and_is_taken_back_both_ways(sandbox, files):
    refused = sandbox.run("h2go", "setup", *HARNESSES, check=False)
    assert refused.returncode == 1 and "--yes" in refused.stderr and json.dumps(PROGRAM) in refused.stderr
    assert set(actions(sandbox, *HARNESSES, "--dry-run").values()) == {"would be added"}
    assert not list(sandbox.home.iterdir())

    added = actions(sandbox, *HARNESSES, "--yes")
    assert len(added) == 3 * len(HARNESSES) and ("copilot", "ask-agent") in added
    made = files()
    assert not any(word in data for data in made.values() for word in (b"approv", b"allowed-tools", b"permission"))
    assert set(actions(sandbox, *HARNESSES).values()) == {"present"}

    assert actions(sandbox, "--remove", "--yes") == dict.fromkeys(added, "removed")
    assert not any(b"crossharness" in data or b"grace" in data for data in files().values())
    assert not list(sandbox.home.glob(".*/skills/*"))
    sandbox.run("h2go", "undo", "--yes")
    assert files().keys() == made.keys() and set(actions(sandbox, *HARNESSES).values()) == {"present"}
    sandbox.run("h2go", "undo", "--yes")
    assert not files()


def test_only_installed_harnesses_and_only_names_of_variables(sandbox, files):
    assert "No harness was found" in sandbox.run("h2go", "setup", "--yes", check=False).stderr
    write_files(sandbox.root, {"bin/codex": "", "bin/codex.exe": ""})
    (sandbox.root / "bin" / "codex").chmod(0o755)
    sandbox.add_to_path(sandbox.root / "bin")
    sandbox.set(MISTRAL_API_KEY="hunter2", DATABASE_PASSWORD="hunter2", CLAUDE_CODE_SESSION_ID="mine")
    assert {harness for harness, _ in actions(sandbox, "--yes")} == {"codex"}
    entry = tomllib.loads((sandbox.home / ".codex" / "config.toml").read_text())["mcp_servers"]["crossharness"]
    assert {"MISTRAL_API_KEY", "ANTHROPIC_API_KEY", "CODEX_HOME"} <= set(entry["env_vars"])
    assert not {"DATABASE_PASSWORD", "CLAUDE_CODE_SESSION_ID"} & set(entry["env_vars"])
    assert not any(b"hunter2" in data for data in files().values())


def test_an_entry_made_by_hand_keeps_what_its_user_gave_it(sandbox):
    write_files(sandbox.home, {".codex/config.toml": CODEX})
    path = sandbox.home / ".codex" / "config.toml"
    assert "hunter2" not in sandbox.run("h2go", "setup", "codex", "--yes").stderr
    text = path.read_bytes().decode("utf-8-sig")
    ((name, entry),) = tomllib.loads(text)["mcp_servers"].items()
    assert text.startswith("#:schema mine.json\r\n") and (name, entry["command"], entry.get("args")) == (
        "team",
        PROGRAM,
        None,
    )
    assert (entry["default_tools_approval_mode"], entry["tool_timeout_sec"]) == ("approve", 5000)
    assert (entry["disabled_tools"], entry["env"]) == (["restart_live_server"], {"OPENCODE_SERVER_PASSWORD": "hunter2"})
    assert {"MINE", "CODEX_HOME"} <= set(entry["env_vars"])
    assert set(actions(sandbox, "codex").values()) == {"present"}
    sandbox.run("h2go", "undo", "--yes")
    assert tomllib.loads(path.read_bytes().decode("utf-8-sig")) == tomllib.loads(CODEX[1:])


def test_the_users_own_items_and_a_broken_file_stay_and_stop_nothing_else(sandbox, files):
    mine = {
        ".claude/commands/handoff.md": "Write a hand-off note.",
        ".claude/skills/ask/SKILL.md": "---\ndescription: Asks\n---\nAsk me.",
        ".copilot/mcp-config.json": '{"mcpServers": {"crossharness": {"command": "another"}}}',
        ".codex/config.toml": "model = ",
    }
    write_files(sandbox.home, mine)
    done = sandbox.run("h2go", "setup", "codex", "copilot", "claude", "--yes", check=False)
    assert done.returncode == 1 and "config.toml" in done.stderr
    assert "Rename or remove it" in done.stderr and "mcp-config.json" in done.stderr
    assert done.stdout.count("skipped") == 2 and "Claude Code, server crossharness: added" in done.stdout
    assert actions(sandbox, "--remove", "--yes", check=False) == {("claude", "crossharness"): "removed"}
    assert all((sandbox.home / name).read_text() == text for name, text in mine.items())


def test_doctor_says_where_the_server_is_and_whether_it_starts(sandbox):
    sandbox.set(H2GO_CLAUDE_BINARY=sys.executable)
    state = sandbox.home / ".claude.json"
    assert "not registered" in sandbox.run("h2go", "doctor").stdout
    state.write_text(json.dumps({"mcpServers": {"crossharness": {"command": "/gone/crossharness-mcp"}}}))
    done = sandbox.run("h2go", "doctor", check=False)
    assert done.returncode == 1 and "does not start" in done.stdout and "/gone/" in done.stdout
    assert actions(sandbox, "claude", "--yes")["claude", "crossharness"] == "updated"
    assert f"registered in {state}, and starts" in sandbox.run("h2go", "doctor").stdout


def test_a_server_in_a_cache_is_not_registered(sandbox, files):
    cache = sandbox.root / "cache"
    write_files(cache, {"CACHEDIR.TAG": "", "env/bin/h2go": "from h2go_cli.launch import main; main()"})
    shutil.copy(shutil.which("crossharness-mcp"), cache / "env" / "bin")
    done = sandbox.run(sys.executable, cache / "env" / "bin" / "h2go", "setup", "claude", "--yes", check=False)
    assert "is in a cache" in done.stderr and not files()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["node", "/opt/crossharness-mcp/dist/index.js"], [PROGRAM]),
        (["env", "A=0", "npx", "tsx", "C:\\crossharness\\src\\index.ts"], ["env", "A=0", PROGRAM]),
        (["env", "-u", "B", "A_KEY=hunter2", "crossharness-mcp"], ["env", "-u", "B", "A_KEY=hunter2", PROGRAM]),
        (["docker", "exec", "-i", "box", "crossharness-mcp"], None),
        (["sh", "-c", "A=0 crossharness-mcp"], None),
    ],
)
def test_only_what_starts_the_server_is_replaced(sandbox, before, after):
    entry = {"command": before[0], "args": before[1:]}
    write_files(sandbox.home, {".claude.json": json.dumps({"mcpServers": {"crossharness": entry}})})
    assert "hunter2" not in sandbox.run("h2go", "setup", "claude", "--yes").stderr
    entry = json.loads((sandbox.home / ".claude.json").read_text())["mcpServers"]["crossharness"]
    assert [entry["command"], *entry.get("args", [])] == (after or before)


def test_a_short_time_limit_stays_and_a_removal_shows_all_that_goes(sandbox):
    write_files(sandbox.home, {".codex/config.toml": CODEX.replace("5000", "30")})
    path = sandbox.home / ".codex" / "config.toml"
    assert "tool_timeout_sec" in sandbox.run("h2go", "setup", "codex", "--yes").stdout
    before = tomllib.loads(path.read_text("utf-8-sig"))
    assert before["mcp_servers"]["team"]["tool_timeout_sec"] == 30
    assert not any("$ARGUMENTS" in skill.read_text() for skill in sandbox.home.rglob("SKILL.md"))
    shown = sandbox.run("h2go", "setup", "codex", "--remove", "--yes").stderr
    assert all(key in shown for key in ("OPENCODE_SERVER_PASSWORD", "-disabled_tools", "-tool_timeout_sec"))
    assert "hunter2" not in shown and "team" not in path.read_text("utf-8-sig")
    sandbox.run("h2go", "undo", "--yes")
    assert tomllib.loads(path.read_text("utf-8-sig")) == before


def test_removing_leaves_no_empty_table_in_a_file_of_settings(sandbox):
    mine = {".config/kilo/kilo.json": '{\n  "model": "x"\n}\n', ".qwen/settings.json": '{"mcpServers": {/* Mine */}}'}
    write_files(sandbox.home, mine)
    for options in ([], ["--remove"]):
        sandbox.run("h2go", "setup", "kilo", "qwen", "copilot", "--yes", *options)
    kilo, qwen = ((sandbox.home / name).read_text() for name in mine)
    assert kilo == mine[".config/kilo/kilo.json"] and "Mine" in qwen
    assert json.loads((sandbox.home / ".copilot/mcp-config.json").read_text()) == {"mcpServers": {}}
    sandbox.run("h2go", "undo", "--yes")
    assert "crossharness" in (sandbox.home / ".config/kilo/kilo.json").read_text()
