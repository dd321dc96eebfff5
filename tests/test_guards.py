"""Permission rules, hooks, plugins and memory between harnesses, through the command line."""

import json
import tomllib
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from h2go_claude import paths
from h2go_cli.main import h2go
from h2go_core.config import Config
from h2go_core.config.edits import text_file
from h2go_core.config.model import KINDS
from h2go_core.config.plan import Planner
from h2go_core.config.syntax import frontmatter
from h2go_core.jsonl import jsonc
from h2go_testkit.config import write_files
from h2go_vscode import paths as vscode_paths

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


@pytest.fixture
def project(sandbox):
    sandbox.run("git", "init", "-q")
    return sandbox.project


@pytest.fixture
def whole_setup(sandbox, project):
    lists = {
        "deny": ["Bash(rm -rf:*)", "Read(./.env)", "mcp__db__wipe", "WebFetch"],
        "ask": ["Bash(git push *)", "Edit(*.lock)"],
        "allow": [f"Bash(curl -u me:{SECRET} *)", "Read"],
    }
    hooks = hook("PreToolUse", "./guard.sh --strict", "Bash") | hook("Notification", "beep")
    write_files(project, DB | {SETTINGS: json.dumps({"permissions": lists, "hooks": hooks}), "guard.sh": "exit 2"})
    install(sandbox, {"skills/tidy/SKILL.md": "---\ndescription: Tidy\n---\nTidy.", ".lsp.json": "{}"})
    remember(sandbox, MEMORY="Deploy on Fridays.")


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


def test_rules_are_translated_and_allow_rules_are_not(whole_setup, project):
    copy("claude", "opencode")
    found = copy("claude", "codex")

    settings = load(project / "opencode.json")
    assert settings["permission"] == {
        "db_wipe": "deny",
        "bash": {"git push *": "ask", "rm -rf *": "deny"},
        "edit": {"*.lock": "ask"},
        "read": dict.fromkeys((".env", "*/.env", ".env/*", "*/.env/*"), "deny"),
        "webfetch": "deny",
    }
    assert settings["agent"] == {name: {"permission": {"edit": {"*.lock": "deny"}}} for name in ("explore", "plan")}
    assert (project / ".codex/rules/h2go.rules").read_text().splitlines() == [
        'prefix_rule(pattern = ["rm", "-rf"], decision = "forbidden")',
        'prefix_rule(pattern = ["git", "push"], decision = "prompt")',
    ]
    assert "only commands" in found["deny read(**/.env)"]
    for source in ("opencode", "codex"):
        assert "copied" not in copy(source, "claude", "--kind", "permission").values()


@pytest.mark.parametrize(
    ("user", "own", "lists", "outcome"),
    [
        ({}, {"bash": {"git *": "deny"}}, {"ask": ["Bash(git push *)"]}, "present"),
        ({"bash": {"git push -f *": "deny"}}, {}, {"ask": ["Bash(git push *)"]}, "would loosen"),
        ({}, {"*": "deny"}, {"ask": ["WebFetch"]}, "would loosen"),
        ({}, {"bash": {"ls": "ask"}, "*": "allow"}, {"deny": ["Bash(rm *)"]}, "a later rule"),
        ({"bash": {"rm *": "ask", "*": "allow"}}, {}, {"deny": ["Bash(rm *)"]}, "a later rule"),
        ({}, {"bash": {"rm *": "allow"}}, {"deny": ["Bash(rm *)"]}, "kept"),
        ({}, "ask", {"deny": ["Bash(rm *)"]}, "one word"),
    ],
)
def test_a_rule_never_loosens_opencodes_own_or_is_written_in_vain(user, own, lists, outcome, sandbox, project):
    write_files(sandbox.home, {".config/opencode/opencode.json": json.dumps({"permission": user})})
    write_files(project, rules(**lists) | {"opencode.json": json.dumps({"permission": own})})

    (found,) = copy("claude", "opencode").values()

    assert outcome in found
    assert load(project / "opencode.json") == {"permission": own}


def test_a_question_comes_before_the_denial_that_narrows_it_and_the_users_word_stays(sandbox, project):
    write_files(sandbox.home, {".config/opencode/opencode.json": '{"permission": {"bash": "ask"}}'})
    write_files(project, rules(deny=["Bash(rm *)", "Edit(a/b/**)"], ask=["Edit(a/**)", "Edit(/a/b/**)"]))

    copy("claude", "opencode")

    found = load(project / "opencode.json")["permission"]
    assert load(sandbox.home / ".config/opencode/opencode.json") == {"permission": {"bash": {"*": "ask"}}}
    assert found["bash"] == {"rm *": "deny"}
    assert list(found["edit"].values()) == ["ask", "ask", "deny", "deny"]


def test_a_projects_question_does_not_override_a_users_denial_from_the_same_run(sandbox, project):
    write_files(sandbox.home, rules(deny=["Bash(git push -f *)"]))
    write_files(project, rules(ask=["Bash(git push *)"]))

    assert "would loosen" in copy("claude", "opencode")["ask shell(git push *)"]


def test_a_rule_with_exceptions_stays_behind(project):
    permission = {"bash": {"git *": "deny", "git status": "allow", "rm *": "deny"}}
    write_files(project, {"opencode.json": json.dumps({"permission": permission})})

    assert "exceptions" in copy("opencode", "claude")["deny shell(git *)"]
    assert load(project / SETTINGS) == {"permissions": {"deny": ["Bash(rm *)"]}}


def test_no_rule_goes_into_settings_that_claude_would_ignore(project):
    write_files(project, {"opencode.json": '{"permission": {"webfetch": "deny"}}', SETTINGS: "// Mine\n{}"})

    assert "ignores" in copy("opencode", "claude")["deny fetch"]


def limited_server(source, effect):
    """The user's files for a server whose tool `wipe` is denied or asked about."""
    entry = {"command": "serve"}
    if source == "claude":
        return {".claude.json": json.dumps({"mcpServers": {"db": entry}})} | rules(**{effect: ["mcp__db__wipe"]})
    if source == "codex":
        limit = 'disabled_tools = ["wipe"]' if effect == "deny" else 'tools.wipe.approval_mode = "prompt"'
        return {".codex/config.toml": f'[mcp_servers.db]\ncommand = "serve"\n{limit}'}
    if source == "opencode":
        settings = {"mcp": {"db": {"type": "local", "command": ["serve"]}}, "permission": {"db_wipe": effect}}
        return {".config/opencode/opencode.json": json.dumps(settings)}
    if source == "copilot":
        return {".copilot/mcp-config.json": json.dumps({"mcpServers": {"db": entry | {"excludeTools": ["wipe"]}}})}
    return {
        "Code/User/mcp.json": json.dumps({"servers": {"db": entry}}),
        "Code/User/settings.json": '{"chat.tools.eligibleForAutoApproval": {"db/wipe": false}}',
    }


CAN = {"deny": ["claude", "codex", "opencode", "copilot"], "ask": ["claude", "codex", "opencode"]}


@pytest.mark.parametrize("target", ["claude", "codex", "opencode", "copilot", "vscode"])
@pytest.mark.parametrize(("source", "effect"), [(s, e) for e in CAN for s in CAN[e]] + [("vscode", "ask")])
def test_a_server_keeps_the_rule_about_its_tool_or_stays_behind(source, effect, target, sandbox):
    sandbox.set(VSCODE_APPDATA=sandbox.home)
    write_files(sandbox.home, limited_server(source, effect))

    if source != target:
        assert (copy(source, target, "--kind", "server")["db"] == "copied") == (target in CAN[effect])

    listed = {
        json.loads(row)["name"] for row in run("config", "list", "--harness", target, "--json").stdout.splitlines()
    }
    assert listed & {"db", f"{effect} db/wipe"} in (set(), {"db", f"{effect} db/wipe"})


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        ("mcp__db", {"enabled": False}),
        ("mcp__db__*", {"enabled": False}),
        ("mcp__*", {"enabled": False}),
        ("mcp__db2__wipe", {}),
        ("mcp__db__wipe(table:users)", {"disabled_tools": ["wipe"]}),
        ("mcp__db__delete_*", None),
        ("mcp__*__wipe", None),
    ],
)
def test_every_form_of_denial_reaches_the_server(text, entry, project):
    write_files(project, DB | rules(deny=[text]))

    found = copy("claude", "codex")["db"]

    if entry is None:
        assert "pattern" in found
    else:
        assert load(project / ".codex/config.toml")["mcp_servers"]["db"] == {"command": "serve"} | entry


def test_replacing_a_server_keeps_the_targets_own_denials(project):
    own = '[mcp_servers.db]\ncommand = "old"\ndisabled_tools = ["drop"]\n'
    write_files(project, DB | rules(deny=["mcp__db__wipe"]) | {".codex/config.toml": own})

    assert copy("claude", "codex", "--overwrite")["db"] == "replaced"
    assert load(project / ".codex/config.toml")["mcp_servers"]["db"]["disabled_tools"] == ["wipe", "drop"]


def test_a_limited_server_needs_consent_for_a_file_that_others_load_without_the_limit(project):
    write_files(project, limited_server("codex", "deny"))

    assert "VS Code" in copy("codex", "claude", "--kind", "server")["db"]
    assert copy("codex", "claude", "--widen", "--kind", "server") == {"db": "copied"}
    assert load(project / SETTINGS) == {"permissions": {"deny": ["mcp__db__wipe"]}}


def test_a_private_rule_or_hook_stays_out_of_git(project):
    settings = {"permissions": {"deny": ["Bash(deploy *)", "mcp__db__wipe"]}, "hooks": hook("Stop", "notify")}
    write_files(project, DB | {".claude/settings.local.json": json.dumps(settings), ".gitignore": "*.local.json"})

    found = copy("claude", "codex", "--widen")

    assert all("is private" in found[name] for name in ("db", "deny shell(deploy *)", "Stop notify"))
    assert not (project / ".codex").exists()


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


def test_an_agents_list_of_tools_does_not_override_the_rules_that_come_with_it(project):
    agent = "---\nname: fixer\ndescription: Fix\ntools: Bash, mcp__db__*\n---\nFix."
    lists = rules(deny=["Bash(rm *)", "mcp__db__wipe"], ask=["Bash(git push *)"])
    write_files(project, DB | lists | {".claude/agents/fixer.md": agent})

    copy("claude", "opencode")

    path = project / ".opencode/agents/fixer.md"
    assert list(frontmatter.parse(path.read_text(), path)[0]["permission"].items()) == [
        ("*", "deny"),
        ("bash", {"*": "allow", "git push *": "ask", "rm *": "deny"}),
        ("db_*", "allow"),
        ("db_wipe", "deny"),
    ]
    assert set(copy("claude", "opencode").values()) == {"present"}
    write_files(project, rules(deny=["Bash(curl *)"]))
    preview = run("config", "copy", "--from", "claude", "--to", "opencode", "--kind", "permission", "--dry-run")
    assert "it does not bind the agents whose own rules allow that: fixer" in preview.stderr


def test_a_denied_skill_or_agent_needs_consent(project):
    files = {
        ".claude/agents/risky.md": "---\nname: risky\ndescription: Risk\n---\nGo.",
        ".claude/skills/deploy/SKILL.md": "---\nname: deploy\ndescription: Deploy\n---\nGo.",
    }
    write_files(project, files | rules(deny=["Agent(risky)"], ask=["Skill(deploy *)"]))

    found = copy("claude", "codex")

    assert all("--widen" in found[name] for name in ("risky", "deploy"))


def test_a_limit_from_another_file_reaches_the_server(sandbox, project):
    write_files(sandbox.home, {".codex/config.toml": '[mcp_servers.db]\ncommand = "serve"'})
    write_files(project, {".codex/config.toml": '[mcp_servers.db]\ndisabled_tools = ["wipe"]'})
    copy("codex", "copilot", "--scope", "user")
    assert load(sandbox.home / ".copilot/mcp-config.json")["mcpServers"]["db"]["excludeTools"] == ["wipe"]

    install(sandbox, {".mcp.json": '{"kitdb": {"command": "serve"}}'}, deniedMcpServers=[{"serverName": "db"}])
    state = {"projects": {str(project): {"disabledMcpServers": ["plugin:kit:kitdb"]}}}
    write_files(sandbox.home, {".claude.json": json.dumps(state | json.loads(DB[".mcp.json"]))})
    copy("claude", "opencode")
    assert [each["enabled"] for each in load(sandbox.home / ".config/opencode/opencode.json")["mcp"].values()] == [0, 0]


def test_rules_that_would_mean_something_else_stay_behind(sandbox, project):
    write_files(project, rules(deny=["Bash(run_in_background:true)", "Bash(echo {file:.env})", "Write"]))
    write_files(sandbox.home, rules(deny=["Read(/keys/**)"]))

    found = copy("claude", "opencode")

    assert [name for name in found if found[name] == "copied"] == [f"deny read({sandbox.home}/.claude/keys/**)"]


def test_a_hook_that_runs_a_projects_script_does_not_become_every_projects(project):
    write_files(project, {SETTINGS: json.dumps({"hooks": hook("Stop", "sh check.sh")}), "check.sh": ""})

    assert "every project" in copy("claude", "codex", "--widen", "--to-scope", "user")["Stop check.sh"]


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
