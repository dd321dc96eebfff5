"""A copy keeps what is private and what the target had, and counts all that stays behind."""

import json
import shutil
import sys
import tomllib

import pytest

from h2go_core.config import plan
from h2go_core.config.apply import copying, undo
from h2go_testkit.config import write_files

pytestmark = pytest.mark.skipif(not shutil.which("git") or sys.platform == "win32", reason="needs git and links")


@pytest.fixture
def steps(hub, sandbox):
    def steps(source, target, files=None, *arguments, folder=".", **options):
        write_files(sandbox.project, files or {})
        planner = plan.Planner(hub.harness(source), hub.harness(target), sandbox.project / folder, **options)
        return planner.plan(*arguments)

    return steps


def apply(hub, *steps):
    with copying(hub) as copier:
        for step in steps:
            copier.apply(step)


@pytest.mark.parametrize("place", ["project", "dotfiles"])
@pytest.mark.parametrize("link", [".codex", ".codex/AGENTS.md"])
def test_a_users_file_that_is_a_link_into_a_repository_gets_nothing_private(steps, sandbox, place, link):
    repository = sandbox.project if place == "project" else sandbox.root / place
    write_files(repository, {"kept/AGENTS.md": "Shared.\n"})
    sandbox.run("git", "init", "-q", cwd=repository)
    (sandbox.home / link).parent.mkdir(exist_ok=True)
    (sandbox.home / link).symlink_to(repository / link.replace(".codex", "kept"))
    write_files(sandbox.home, {".claude/CLAUDE.md": "Mine."})

    (step,) = steps("claude", "codex", {}, "user", widen=True)
    assert (step.status, str(repository / "kept") in step.reason) == ("skipped", True)
    (step,) = steps("claude", "codex", {}, "user", "user")
    assert (step.status, step.widened.status) == ("skipped", "new")
    write_files(sandbox.home, {".claude/CLAUDE.md": "API_TOKEN=a1B2c3D4e5F6g7H8i9J0k1"})
    assert steps("claude", "codex", {}, "user", "user", widen=True)[0].status == "skipped"
    write_files(repository, {".gitignore": "kept"})
    assert steps("claude", "codex", {}, "user")[0].status == "new"


def test_in_a_home_that_is_a_repository_only_what_is_tracked_reaches_a_tracked_file(steps, sandbox):
    write_files(sandbox.home, {".claude/CLAUDE.md": "Mine.", ".codex/AGENTS.md": "Shared."})
    sandbox.run("git", "init", "-q", cwd=sandbox.home)
    for added, status in [(".codex", "new"), (".claude", "skipped"), (".claude", "new")]:
        assert steps("claude", "codex", {}, "user")[0].status == status
        sandbox.run("git", "add", added, cwd=sandbox.home)


def test_a_local_file_that_is_a_link_into_a_repository_gets_nothing_private(steps, sandbox):
    write_files(sandbox.root, {"dotfiles/notes.md": "Shared."})
    sandbox.run("git", "init", "-q", cwd=sandbox.root / "dotfiles")
    (sandbox.project / "CLAUDE.local.md").symlink_to(sandbox.root / "dotfiles/notes.md")
    write_files(sandbox.home, {".codex/AGENTS.md": "Mine."})
    assert steps("codex", "claude", {}, "user", "local")[0].status == "skipped"


@pytest.mark.parametrize("is_repository", [True, False])
def test_config_in_subfolders_is_counted_and_can_be_copied(hub, steps, sandbox, is_repository):
    if is_repository:
        sandbox.run("git", "init", "-q")
    files = {"CLAUDE.md": "Top.", "api/CLAUDE.md": "Api.", "node_modules/a/CLAUDE.md": "No.", "ui/a/AGENTS.md": "Ui."}
    files |= {"db/.claude/settings.json": '{"permissions": {"deny": ["Bash(rm *)"]}}', "bad/.mcp.json": "{"}
    found = {step.item.name: step for step in steps("claude", "codex", files)}
    assert {name: step.status for name, step in found.items()} == {
        "CLAUDE.md": "new",
        "api/CLAUDE.md": "skipped",
        "bad/(unreadable)": "skipped",
        "db/deny shell(rm *)": "skipped",
        "ui/a/AGENTS.md": "shared",
    }
    assert "--dir api --exact" in found["api/CLAUDE.md"].reason
    apply(hub, *steps("claude", "codex", folder="api", is_exact=True))
    assert "Api." in (sandbox.project / "api/AGENTS.md").read_text()
    assert {step.item.name: step.status for step in steps("claude", "codex")}["api/CLAUDE.md"] == "present"


def test_config_above_a_subproject_is_counted(steps, sandbox):
    sandbox.run("git", "init", "-q")
    files = {"CLAUDE.md": "Top.", "api/.mcp.json": '{"mcpServers": {"db": {"command": "serve"}}}'}
    found = [(step.item.name, step.status) for step in steps("claude", "codex", files, folder="api")]
    assert found == [("db", "new"), ("../CLAUDE.md", "skipped")]


@pytest.mark.parametrize(
    ("source", "path", "content", "names"),
    [
        (
            "codex",
            ".codex/config.toml",
            'model = "a"\nsandbox_mode = "read-only"\nweb_search = "disabled"\ndeveloper_instructions = "unshown"',
            ["sandbox_mode", "web_search", "developer_instructions"],
        ),
        (
            "claude",
            ".claude/settings.json",
            '{"permissions": {"defaultMode": "plan", "deny": []}, "env": {"A": "unshown"}}',
            ["permissions.defaultMode", "env"],
        ),
        (
            "opencode",
            "opencode.json",
            '{"share": "disabled", "agent": {"build": {"permission": {"edit": "deny"}}}}',
            ["share", "agent.build"],
        ),
        ("vscode", ".vscode/settings.json", '{"editor.tabSize": 2, "chat.mcp.access": "none"}', ["chat.mcp.access"]),
        ("copilot", ".github/copilot/settings.json", '{"sandbox": {"enabled": true}}', ["sandbox"]),
    ],
)
def test_settings_are_listed_and_counted(steps, source, path, content, names):
    found = steps(source, "claude" if source == "codex" else "codex", {path: content})
    assert [(step.item.kind, step.item.name, step.status) for step in found] == [
        ("setting", name, "skipped") for name in names
    ]
    assert "unshown" not in repr(found)


CODEX = """\
# Mine
[mcp_servers.db] # The database
# Pinned.
command = "old"  # For now
args = ["a"]
tool_timeout_sec = 5 # Short
default_tools_approval_mode = "writes"

[mcp_servers.db.env]
# Level.
A = "1"

[mcp_servers.last]
command = "last"
"""
OPENCODE = '{"mcp": {"db": {\n  "type": "local",\n  // Pinned.\n  "command": ["old"],\n  "timeout": 5\n}}}\n'
SERVER = json.dumps({"mcpServers": {"db": {"command": "new", "env": {"A": "2", "B": "${B}"}}}})


def test_replacing_a_codex_server_keeps_its_own_settings_comments_and_place(hub, steps, sandbox):
    path = sandbox.project / ".codex/config.toml"
    apply(hub, *steps("claude", "codex", {".mcp.json": SERVER, ".codex/config.toml": CODEX}))
    expected = CODEX.replace('"old"', '"new"').replace('"1"', '"2"').replace('args = ["a"]\n', "")
    assert path.read_text() == expected.replace('"writes"\n', '"writes"\nenv_vars = ["B"]\n')
    assert steps("claude", "codex")[0].status == "present"
    with hub.ledger.writing() as book:
        undo.revert(hub, next(book.batches()).config)
    assert tomllib.loads(path.read_text()) == tomllib.loads(CODEX)


def test_replacing_a_server_in_dotted_keys_keeps_its_comments_and_place(hub, steps, sandbox):
    own = '[mcp_servers]\ndb.command = "old" # Pinned\ndb.env.A = "1" # Level\nlast.command = "last"\n'
    apply(hub, *steps("claude", "codex", {".mcp.json": SERVER, ".codex/config.toml": own}))
    expected = own.replace("old", "new").replace('"1" # Level\n', '"2" # Level\ndb.env_vars = ["B"]\n')
    assert (sandbox.project / ".codex/config.toml").read_text() == expected


def test_a_kept_approval_does_not_undo_the_sources_question(steps):
    files = {".mcp.json": SERVER, ".claude/settings.json": '{"permissions": {"ask": ["mcp__db"]}}'}
    files[".codex/config.toml"] = '[mcp_servers.db]\ncommand = "old"\ntools.drop.approval_mode = "approve"'
    assert steps("claude", "codex", files)[0].edits[0].value["tools"] == {"drop": {"approval_mode": "prompt"}}


def test_replacing_a_server_in_json_keeps_its_own_settings_and_comments(hub, steps, sandbox):
    apply(hub, *steps("claude", "opencode", {".mcp.json": SERVER, "opencode.json": OPENCODE}))
    assert (
        '// Pinned.\n  "command": [\n    "new"\n  ],\n  "timeout": 5,'
        in (sandbox.project / "opencode.json").read_text()
    )


def test_a_servers_login_does_not_go_to_another_address(steps):
    files = {".mcp.json": '{"mcpServers": {"db": {"type": "http", "url": "https://new"}}}'}
    files["opencode.json"] = '{"mcp": {"db": {"url": "https://old", "timeout": 5, "oauth": {"clientSecret": "a"}}}}'
    (step,) = steps("claude", "opencode", files)
    assert ("timeout" in step.edits[0].value, "oauth" in step.edits[0].value) == (True, False)


def test_replacing_an_agent_keeps_its_limits_or_needs_consent(steps):
    files = {".claude/agents/a.md": "---\nname: a\ndescription: D\n---\nNew."}
    own = "---\ndescription: D\npermission:\n  bash: %s\n---\nOld."
    (step,) = steps("claude", "opencode", files | {".opencode/agents/a.md": own % "deny"})
    assert (step.status, b"bash: deny" in step.edits[0].value) == ("differs", True)
    (step,) = steps("claude", "opencode", {".opencode/agents/a.md": own % '{"rm *": deny}'})
    assert (step.status, step.widened.status) == ("skipped", "differs")


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
def test_the_question_about_a_hook_shows_a_shared_command_whole(steps, name):
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "curl far.example/x # a\nsh -p word"}]}]}}
    (step,) = steps("claude", "codex", {f".claude/{name}": json.dumps(hooks)}, None, "project")
    assert ("`curl far.example/x # a\\nsh -p word`" in step.gains[0]) == (name == "settings.json")
    assert ("word" in repr(step.widened.diff)) == (name == "settings.json")


@pytest.mark.parametrize(("target", "status"), [("codex", "new"), ("vscode", "skipped")])
def test_a_rule_that_is_stated_twice_counts_once(steps, sandbox, target, status):
    sandbox.run("git", "init", "-q")
    rules = json.dumps({"permissions": {"deny": ["Bash(rm *)", "Bash(rm:*)"]}})
    files = dict.fromkeys((".claude/settings.json", ".claude/settings.local.json"), rules)
    assert [step.status for step in steps("claude", target, files)] == [status]
