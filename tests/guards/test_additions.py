"""Hooks, plugins and memory between harnesses."""

import json

import pytest

from h2go_testkit.config import write_files

from .setups import DB, SETTINGS, copy, hook, install, load, remember


def test_a_hook_needs_consent_and_is_not_trusted(sandbox, project):
    write_files(project, {SETTINGS: json.dumps({"hooks": hook("Stop", "$CLAUDE_PROJECT_DIR/a.sh", timeout=9)})})
    write_files(project, {"a.sh": "make test"})

    assert "it could run `$CLAUDE_PROJECT_DIR/a.sh` in Codex" in copy("claude", "codex")["Stop a.sh"]
    assert copy("claude", "codex", "--widen") == {"Stop a.sh": "copied"}
    assert load(project / ".codex/hooks.json")["hooks"]["Stop"][0]["hooks"][0]["timeout"] == 9
    assert not (sandbox.home / ".codex").exists()
    assert copy("codex", "claude") == {"Stop a.sh": "present"}


@pytest.mark.parametrize(
    ("hooks", "script", "target", "outcome"),
    [
        (hook("PreToolUse", "a.sh", "Edit|Write"), "", "codex", "other input"),
        (hook("PreToolUse", "a.sh"), "", "codex", "every tool"),
        (hook("PreToolUse", "sh a.sh", "Bash"), '{"permissionDecision": "ask"}', "codex", "takes for a yes"),
        (hook("PreToolUse", "sh a.sh", "Bash"), '{"decision": "block"}', "copilot", "ignores"),
        (hook("PreToolUse", "sh a.sh", "Bash"), "exit 2", "copilot", "shared"),
        (hook("PostToolUse", "sh a.sh", "Bash"), "jq .tool_response.stdout", "codex", "tool_response"),
        (hook("Stop", "a.sh"), "", "copilot", "reads it from the same file"),
        (hook("Stop", "a.sh", type="prompt"), "", "codex", "not a shell command"),
        (hook("Stop", "a.sh", **{"async": True}), "", "codex", "async"),
        (hook("Stop", "a.sh"), "", "opencode", "no hooks"),
        (hook("Stop", "a.sh"), "", "vscode", "cannot show"),
    ],
)
def test_a_hook_that_would_work_otherwise_stays_behind(hooks, script, target, outcome, project):
    write_files(project, {SETTINGS: json.dumps({"hooks": hooks}), "a.sh": script})

    (found,) = copy("claude", target, "--widen").values()

    assert outcome in found


def test_what_is_switched_off_stays_off(sandbox, project):
    install(sandbox, {"commands/go.md": "Go"}, False, disableAllHooks=True, autoMemoryEnabled=False)
    write_files(project, {SETTINGS: json.dumps({"hooks": hook("Stop", "beep")})})
    remember(sandbox, MEMORY="Old.")

    assert copy("claude", "codex", "--widen") == dict.fromkeys(("memory", "Stop beep", "kit"), "it is switched off")


def test_a_plugins_items_work_outside_it(sandbox, project):
    servers = {"db": {"command": "${CLAUDE_PLUGIN_ROOT}/serve"}, "web": {"url": "https://a.test/${user_config.key}"}}
    files = {
        ".claude-plugin/plugin.json": json.dumps({"commands": ["./more/go.md"], "mcpServers": servers}),
        "more/go.md": "Read ${CLAUDE_PLUGIN_ROOT}/guide.md",
        "more/unlisted.md": "No.",
        "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy\n---\nRun ${CLAUDE_PLUGIN_ROOT}/tidy.sh",
    }
    root = install(sandbox, files, permissions={"deny": ["mcp__plugin_kit_db__wipe"]})
    write_files(sandbox.home, {".claude/commands/go.md": "My own."})

    found = copy("claude", "opencode", "kit")

    folder = sandbox.home / ".config/opencode"
    assert "only its plugin" in found.pop("web")
    assert found == dict.fromkeys(("db", "kit-go", "tidy"), "copied")
    assert load(folder / "opencode.json")["mcp"]["db"]["command"] == [f"{root}/serve"]
    assert load(folder / "opencode.json")["permission"] == {"db_wipe": "deny"}
    assert f"Read {root}/guide.md" in (folder / "commands/kit-go.md").read_text()
    assert f"Run {root}/tidy.sh" in (folder / "skills/tidy/SKILL.md").read_text()


def test_a_plugin_cannot_name_files_outside_its_folder(sandbox):
    install(sandbox, {"plugin.json": '{"commands": "../../../../.."}'})

    assert copy("claude", "codex") == {"kit": "its commands are outside its folder"}


@pytest.mark.parametrize("target", ["codex", "opencode", "copilot"])
def test_memory_stays_out_of_git_and_of_other_projects(target, sandbox, project, snapshot):
    remember(sandbox, MEMORY="Deploy on Fridays.", long="x" * 30_000)

    assert "every project" in copy("claude", target, "--to-scope", "user")["memory"]
    assert copy("claude", target) == {"memory": "copied"}

    (path,) = [path for path, data in snapshot(project).items() if b"Fridays" in data]
    assert "long.md" in path.read_text()
    assert path.stat().st_size < 1000
    assert not sandbox.run("git", "status", "--porcelain").stdout
    assert copy(target, "claude") == {"memory": "present"}
    remember(sandbox, MEMORY="Deploy on Mondays.")
    assert copy("claude", target, "--overwrite") == {"memory": "replaced"}
    sandbox.run("git", "add", "--force", path)
    remember(sandbox, MEMORY="Never deploy.")
    assert "git tracks" in copy("claude", target, "--overwrite")["memory"]


def test_memory_gives_way_to_settings_that_are_meant_for_git(sandbox, project):
    remember(sandbox, MEMORY="Deploy on Fridays.")
    write_files(project, DB)

    for _ in range(2):
        assert "git would commit" in copy("claude", "codex")["memory"]
    write_files(project, {".gitignore": ".codex/"})
    assert copy("claude", "codex")["memory"] == "copied"
    assert list(load(project / ".codex/config.toml")) == ["developer_instructions", "mcp_servers"]


def test_a_hook_that_runs_a_projects_script_does_not_become_every_projects(project):
    write_files(project, {SETTINGS: json.dumps({"hooks": hook("Stop", "sh check.sh")}), "check.sh": ""})

    assert "every project" in copy("claude", "codex", "--widen", "--to-scope", "user")["Stop check.sh"]
