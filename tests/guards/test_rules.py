"""Permission rules between harnesses, and the limits that they put on servers, agents and skills."""

import json

import pytest

from h2go_core.config.syntax import frontmatter
from h2go_testkit.config import write_files

from .setups import DB, SETTINGS, copy, hook, install, load, rules, run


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
