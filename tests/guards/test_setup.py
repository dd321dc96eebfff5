"""A whole setup with rules, hooks, plugins and memory, through the command line."""

import json
from types import SimpleNamespace

import pytest

from h2go_core.config import Config
from h2go_core.config.edits import text_file
from h2go_core.config.model import KINDS
from h2go_core.config.plan import Planner
from h2go_testkit.config import write_files
from h2go_vscode import paths as vscode_paths

from .setups import SETTINGS, copy, install, remember, rules, run


def test_list_shows_the_whole_setup(whole_setup):
    rows = map(json.loads, run("config", "list", "--harness", "claude", "--json").stdout.splitlines())

    assert {(row["kind"], row["name"], row["scope"], row["plugin"]) for row in rows} >= {
        ("permission", "deny shell(rm -rf *)", "project", ""),
        ("permission", "deny db/wipe", "project", ""),
        ("permission", "2 allow rules", "project", ""),
        ("hook", "PreToolUse(Bash) guard.sh", "project", ""),
        ("hook", "Notification beep", "project", ""),
        ("plugin", "kit", "user", ""),
        ("skill", "tidy", "user", "kit"),
        ("memory", "memory", "local", ""),
    }


@pytest.mark.parametrize("target", ["codex", "opencode", "copilot", "vscode"])
def test_a_copy_is_counted_changes_nothing_twice_and_is_undone(target, whole_setup, sandbox, snapshot):
    untidy = {
        "opencode.jsonc": '\ufeff// Mine\r\n{\r\n  "permission": {\r\n    "bash": "allow", // All\r\n  },\r\n}\r\n',
        ".codex/hooks.json": '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "own"}]}]}}',
        ".codex/rules/h2go.rules": "# Mine",
    }
    write_files(sandbox.project, untidy)

    def state():
        return {path: data for path, data in snapshot(sandbox.root).items() if "h2go" not in path.parent.parts[3:]}

    before = state()
    arguments = ("config", "copy", "--from", "claude", "--to", target, "--yes", "--widen")
    first = run(*arguments)
    after = state()

    skipped = first.stdout.count(": skipped: ")
    assert f"{skipped} of {len(first.stdout.splitlines())} items stayed behind:" in first.stderr
    assert "  1 permission rule: allow rules are never copied" in first.stderr
    assert "  1 plugin: h2go does not copy its language servers" in first.stderr
    assert b"// Mine" in after[sandbox.project / "opencode.jsonc"]
    assert ": copied" not in run(*arguments).stdout
    assert state() == after != before
    run("undo", "--yes")
    assert state() == before


def test_the_setup_of_the_others_is_listed(sandbox, project, hub):
    user = vscode_paths.user_folders(hub.environment)[0]
    window = {
        "workspace.json": json.dumps({"folder": vscode_paths.folder_uri(str(project))}),
        "GitHub.copilot-chat/memory-tool/memories/repo/build.md": "Use make.",
    }
    write_files(user / "workspaceStorage/1", window)
    write_files(sandbox.home, {".codex/memories/MEMORY.md": "Of all projects."})
    files = {
        ".vscode/settings.json": '{"chat.tools.terminal.autoApprove": {"rm": false, "ls": true}, }',
        ".github/hooks/a.json": '{"version": 1, "hooks": {"preToolUse": [{"bash": "./a.sh"}]}}',
        "opencode.json": '{"plugin": ["notifier"]}',
        ".opencode/plugins/guard.ts": "",
    }
    write_files(project, files)

    rows = {
        (row["harness"], row["name"]) for row in map(json.loads, run("config", "list", "--json").stdout.splitlines())
    }

    assert rows >= {("opencode", "notifier"), ("opencode", "guard"), ("copilot", "preToolUse a.sh")}
    assert copy("codex", "claude") == {"memory": "it mixes the notes of all projects"}
    found = copy("vscode", "claude", "--widen")
    assert [name for name in found if found[name] == "copied"] == ["ask shell(rm *)", "memory"]
    assert len(found) == 4


def test_what_cannot_be_read_is_an_error_for_its_item_alone(sandbox, project):
    folder = remember(sandbox, MEMORY="Fine.")
    (folder / "gone.md").symlink_to(folder / "nowhere")
    install(sandbox, {".mcp.json": "{"})
    write_files(project, {SETTINGS: '{"hooks": {"Stop": "beep"}, "permissions": {"deny": ["Bash(rm *)"]}}'})

    found = copy("claude", "codex", code=1)

    assert "gone.md" in found["memory"]
    assert ".mcp.json" in found["kit"]
    assert "must be a list" in found["(unreadable)"]
    assert found["deny shell(rm *)"] == "copied"


def test_one_bad_file_hides_no_other(project):
    good = 'prefix_rule(pattern = ["rm"], decision = "forbidden")'
    write_files(project, {".codex/rules/a.rules": "prefix_rule(", ".codex/rules/b.rules": good})

    found = copy("codex", "claude", code=1)

    assert "line 1" in found["a.rules"]
    assert found["deny shell(rm *)"] == "copied"


def test_a_config_that_knows_only_the_first_five_kinds_is_asked_about_no_other(whole_setup, hub, project):
    class Plain(Config):
        def read(self, kind, place):
            assert kind in KINDS[:5]
            return ()

        def write(self, item, place, notes):
            assert item.kind in KINDS[:5]
            return [text_file((self.environment.home if place.scope == "user" else place.directory) / item.name, "")]

    write_files(project, rules(ask=["mcp__db__wipe"]))
    target = SimpleNamespace(name="plain", title="Plain", config=Plain, check_writable=lambda: None)

    steps = Planner(hub.harness("claude"), target, project).plan()

    assert [step.item.name for step in steps if step.status != "skipped"] == ["tidy"]
    assert {"db", "ask db/wipe", "memory"} < {step.item.name for step in steps}


def test_untidy_files_give_the_same_copy(whole_setup, sandbox, project):
    def preview():
        return run("config", "copy", "--from", "claude", "--to", "codex", "--dry-run", "--widen").output

    write_files(sandbox.home, {".codex/rules/own.rules": 'prefix_rule(\n  ["rm"],\n  "forbidden",\n)\n'})
    tidy = preview()
    for path in (path for folder in (project, sandbox.home) for path in folder.glob(".c*/**/*.*")):
        text = path.read_text() + ("\n// Mine\n" if path.suffix == ".json" else "\n")
        path.write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())

    assert preview().replace("+\n", "") == tidy
