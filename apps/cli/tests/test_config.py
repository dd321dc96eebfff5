import json
import shutil
import sys
from datetime import UTC, datetime

import click
import pytest
from click.testing import CliRunner

from h2go_cli.config import offer
from h2go_cli.main import h2go
from h2go_core.errors import FormatError, NotFoundError
from h2go_core.jsonl import jsonc
from h2go_core.model import Reply, Session, Text, ToolCall, Turn
from h2go_testkit.config import write_files
from h2go_testkit.terminal import Terminal

SECRET = "hunter2-Zx81"
SERVERS = {"db": {"command": "serve", "env": {"API_KEY": SECRET}}, "web": {"url": "https://example.com/mcp"}}
AGENT = "---\nname: critic\ndescription: Use when: bug #12, café\ntools: Read\n---\nJudge.\n"
COPY = ("config", "copy", "--from", "claude", "--to", "opencode")
posix = pytest.mark.skipif(sys.platform == "win32", reason="modes, links and tmux")


def run(*arguments, code=0):
    result = CliRunner().invoke(h2go, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert SECRET not in result.output
    return result


def actions(*arguments, code=0):
    rows = map(json.loads, run(*arguments, "--json", code=code).stdout.splitlines())
    return {row["name"]: row["action"] for row in rows}


def servers(project):
    return jsonc.loads((project / "opencode.json").read_text("utf-8"))["mcp"]


@pytest.fixture
def project(sandbox):
    write_files(sandbox.project, {".mcp.json": json.dumps({"mcpServers": SERVERS}), ".claude/agents/critic.md": AGENT})
    return sandbox.project


def test_list_shows_harnesses_side_by_side(project):
    lines = run("config", "list", "--harness", "claude", "--harness", "codex").stdout.splitlines()
    assert [line.split() for line in lines[:2]] == [
        ["KIND", "NAME", "CLAUDE", "CODEX"],
        ["server", "db", "project", "-"],
    ]
    row = json.loads(run("config", "list", "--harness", "claude", "--kind", "agent", "--json").stdout)
    assert (row["name"], row["path"]) == ("critic", str(project / ".claude" / "agents" / "critic.md"))


def test_list_names_a_broken_file_and_still_shows_the_rest(project):
    write_files(project, {"opencode.json": "{\n,,"})
    result = run("config", "list", code=1)
    assert "critic" in result.stdout
    assert "opencode.json" in result.stderr and "line 2" in result.stderr


@pytest.mark.parametrize(("flags", "code"), [(["--dry-run"], 0), (["--dry-run", "--yes"], 0), ([], 1)])
def test_nothing_is_written_in_a_dry_run_or_unasked(project, sandbox, flags, code):
    before = set(sandbox.root.rglob("*"))
    assert '"API_KEY": "[masked]"' in run(*COPY, *flags, code=code).stderr
    assert set(sandbox.root.rglob("*")) == before


def test_chosen_items_and_a_second_run(project):
    assert actions(*COPY, "db", "--yes") == {"db": "copied"}
    assert actions(*COPY, "--kind", "server", "--yes") == {"db": "present", "web": "copied"}
    assert servers(project)["db"]["environment"] == {"API_KEY": SECRET}
    with pytest.raises(NotFoundError, match="It has: critic, db, web"):
        run(*COPY, "nope")


def test_what_the_target_loads_itself_is_not_duplicated(project):
    assert set(actions("config", "copy", "--from", "claude", "--to", "vscode", "--yes").values()) == {"shared"}


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_from_a_subfolder_the_project_is_the_git_root(project, monkeypatch):
    write_files(project, {".git/HEAD": "", "src/a.py": ""})
    monkeypatch.chdir(project / "src")
    run(*COPY, "--yes")
    assert list(servers(project)) == ["db", "web"]


def test_an_entry_is_replaced_only_on_request_and_undo_puts_it_back(project):
    old = {"type": "local", "command": ["old", "--token", f"{SECRET}-old"]}
    write_files(project, {"opencode.json": json.dumps({"mcp": {"db": old}})})
    assert "kept" in run(*COPY, "db", "--yes").stdout
    assert servers(project)["db"] == old
    assert actions(*COPY, "db", "--yes", "--overwrite") == {"db": "replaced"}
    assert "Put back" in run("undo", "--yes").stdout
    assert servers(project)["db"] == old


def test_overwriting_never_enables_a_server(project):
    write_files(project, {"opencode.json": '{"mcp": {"db": {"type": "local", "command": ["a"], "enabled": false}}}'})
    assert actions(*COPY, "db", "--yes", "--overwrite") == {"db": "skipped"}


def test_undo_removes_only_what_is_unchanged(project):
    write_files(project, {"opencode.json": '{\n  // Mine\n  "model": "a"\n}\n'})
    run(*COPY, "--yes")
    path = project / "opencode.json"
    path.write_text(path.read_text().replace("example.com", "example.org").replace('"a"', '"b"'))

    said = run("undo", "--yes").stdout

    assert "Removed server db" in said and "Left server web" in said
    assert list(servers(project)) == ["web"]
    assert path.read_text().startswith('{\n  // Mine\n  "model": "b",')
    assert not (project / ".opencode").exists()


def test_a_target_that_cannot_be_parsed_stops_everything(project):
    write_files(project, {"opencode.json": '{\n"model": }'})
    with pytest.raises(FormatError, match="line 2"):
        run(*COPY, "--yes")
    assert not (project / ".opencode").exists()


def test_a_broken_agent_fails_the_run_but_not_the_others(project):
    write_files(project, {".claude/agents/bad.md": "---\ntools: [Read\n---\n"})
    done = actions(*COPY, "--yes", code=1)
    assert (done["bad"], done["critic"]) == ("broken", "copied")


def test_files_as_people_save_them(project):
    def copied():
        run(*COPY, "--yes")
        found = servers(project), (project / ".opencode" / "agents" / "critic.md").read_bytes()
        run("undo", "--yes")
        return found

    clean = copied()
    untidy = "// Ours\n" + json.dumps({"mcpServers": SERVERS}, indent=2).replace("\n}", ", /* end */\n}")
    files = {".mcp.json": untidy, ".claude/agents/critic.md": AGENT, "opencode.json": "// Empty\n"}
    write_files(project, {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()})
    assert copied() == clean
    write_files(project, {".claude/agents/critic.md": AGENT.replace("\n", "\r")})
    assert copied() == clean
    assert "Use when: bug #12, café" in clean[1].decode()


def test_the_local_scope_is_private(sandbox):
    state = {"projects": {sandbox.project.as_posix(): {"mcpServers": SERVERS}}}
    write_files(sandbox.home, {".claude.json": json.dumps(state)})
    write_files(sandbox.project, {"CLAUDE.local.md": "Only mine."})
    assert actions(*COPY, "--yes") == {"db": "skipped", "web": "skipped", "CLAUDE.local.md": "skipped"}
    named = actions(*COPY, "--yes", "--to-scope", "project")
    assert named == {"db": "skipped", "web": "copied", "CLAUDE.local.md": "copied"}
    assert actions(*COPY, "db", "--yes", "--to-scope", "user") == {"db": "copied"}


def test_copying_into_the_local_scope(project, sandbox):
    run(*COPY, "--yes")
    run("config", "copy", "db", "--from", "opencode", "--to", "claude", "--scope", "local", "--yes")
    state = json.loads((sandbox.home / ".claude.json").read_text("utf-8"))
    assert state["projects"][project.as_posix()]["mcpServers"]["db"]["env"] == {"API_KEY": SECRET}


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_file_that_git_ignores_is_private(project, sandbox):
    sandbox.run("git", "init", "-q")
    write_files(project, {".gitignore": ".mcp.json"})
    assert actions(*COPY, "--kind", "server", "--yes") == {"db": "skipped", "web": "skipped"}
    write_files(project, {".gitignore": ".mcp.json\nopencode.json"})
    assert actions(*COPY, "--kind", "server", "--yes") == {"db": "copied", "web": "copied"}


def test_a_name_cannot_leave_its_folder_or_reach_the_terminal(project):
    write_files(project, {".claude/agents/critic.md": AGENT.replace("critic", '"../../up\\e[2J"')})
    assert "\x1b" not in run(*COPY, "--kind", "agent", "--yes").output
    assert [path.name for path in (project / ".opencode" / "agents").iterdir()] == ["up-2J.md"]


@posix
def test_a_skill_keeps_its_scripts_and_brings_no_outside_file(sandbox):
    skills = sandbox.project / ".claude" / "skills"
    write_files(skills, {"a/SKILL.md": "Run it.", "a/run.sh": "true", "b/SKILL.md": "Read it."})
    (skills / "a" / "run.sh").chmod(0o755)
    (skills / "b" / "notes").symlink_to(skills / "a" / "run.sh")
    assert actions("config", "copy", "--from", "claude", "--to", "codex", "--yes") == {"a": "copied", "b": "skipped"}
    assert (sandbox.project / ".agents" / "skills" / "a" / "run.sh").stat().st_mode & 0o100


@posix
def test_import_global_copies_the_user_scope_into_a_private_file(project, sandbox):
    write_files(sandbox.home, {".claude.json": json.dumps({"mcpServers": SERVERS})})
    run("claude2codex", "import-global", "--yes")
    assert (sandbox.home / ".codex" / "config.toml").stat().st_mode & 0o777 == 0o600
    assert not (project / ".codex").exists()


@posix
def test_a_terminal_is_asked_item_by_item(project, sandbox):
    with Terminal(sandbox, ["h2go", *COPY, "--kind", "server"]) as terminal:
        for question, answer in (("Copy server db?", "n"), ("Copy server web?", "y")):
            terminal.wait_for(question)
            terminal.press(answer, "Enter")
        assert SECRET not in terminal.wait_for("Copied 1 item")
    assert list(servers(project)) == ["web"]


@posix
def test_breaking_off_says_what_was_copied_so_far(project, sandbox):
    with Terminal(sandbox, ["h2go", *COPY, "--kind", "server"]) as terminal:
        terminal.wait_for("Copy server db?")
        terminal.press("y", "Enter")
        terminal.wait_for("Copy server web?")
        terminal.press("C-d")
        terminal.wait_for("Copied 1 item", "h2go undo")


TO_CODEX = ("config", "copy", "critic", "--from", "claude", "--to", "codex")


def test_yes_is_no_consent_to_wider_rights(project):
    row = json.loads(run(*TO_CODEX, "--yes", "--overwrite", "--json").stdout)
    assert (row["action"], "--widen" in row["reason"]) == ("skipped", True)
    assert row["gains"][0].startswith("it could edit files, run commands")
    assert not (project / ".codex").exists()
    assert "it could edit files" in run(*TO_CODEX, "--yes", "--widen").stderr
    assert (project / ".codex" / "agents" / "critic.toml").exists()
    assert actions(*TO_CODEX, "--yes") == {"critic": "present"}


@posix
@pytest.mark.parametrize(("answer", "outcome"), [("Enter", "not copied"), ("y", "Copied 1 item")])
def test_a_terminal_is_told_what_an_item_would_gain(project, sandbox, answer, outcome):
    with Terminal(sandbox, ["h2go", *TO_CODEX]) as terminal:
        terminal.wait_for("it could edit files, run commands", "with these wider rights? [y/N]")
        terminal.press(answer, "Enter")
        terminal.wait_for(outcome)
    assert (project / ".codex").exists() == (answer == "y")


def test_the_wizard_asks_before_it_widens(project, hub):
    source, target = hub.harnesses(["claude", "codex"])
    command = click.command()(lambda: offer.offer(hub, source, target, Session([]), ".", "always"))
    for answer in ("n", "y"):
        asked = CliRunner().invoke(command, input=f"skip\nskip\nproject\n{answer}\n", catch_exceptions=False)
        assert "it could edit files" in asked.output
        assert (project / ".codex").exists() == (answer == "y")


def test_the_wizard_offers_the_user_scope_for_a_private_secret(sandbox, hub):
    state = {"projects": {sandbox.project.as_posix(): {"mcpServers": {"db": SERVERS["db"]}}}}
    write_files(sandbox.home, {".claude.json": json.dumps(state)})
    source, target = hub.harnesses(["claude", "opencode"])
    command = click.command()(lambda: offer.offer(hub, source, target, Session([]), ".", "always"))
    for answer, copied in (("project", False), ("user", True)):
        assert SECRET not in CliRunner().invoke(command, input=f"{answer}\n", catch_exceptions=False).output
        assert (sandbox.home / ".config/opencode/opencode.json").exists() == copied
    assert not list(sandbox.project.iterdir())


def test_a_conversion_mentions_what_the_target_lacks(project, hub, capsys):
    def said():
        offer.mention(hub.harness("claude"), hub.harness("opencode"), str(project))
        return capsys.readouterr().err

    assert said().startswith("OpenCode lacks this project's server db, server web, agent critic. Run: h2go config")
    run(*COPY, "--yes")
    assert said() == ""
    write_files(project, {".mcp.json": "{"})
    assert said() == ""


def test_a_project_without_config_loads_none_of_its_code(sandbox):
    script = """
import sys
from h2go_cli.config.offer import mention
from h2go_core import Hub
mention(*Hub().harnesses(["claude", "codex"]), ".")
assert "h2go_core.config" not in sys.modules
"""
    sandbox.run(sys.executable, "-c", script)


def test_the_wizard_asks_for_each_scope_and_stubs_the_agents_that_have_no_file(project, sandbox, hub):
    def answer(answers):
        calls = [
            ToolCall(str(number), "Task", {}, "task", {"prompt": "p", "agent": agent, "description": f"Job {number}"})
            for number, agent in enumerate(["oracle", "critic", "oracle", "Explore"])
        ]
        session = Session([Turn([Text("Go")], [Reply(calls)], datetime.now(UTC))])
        source, target = hub.harnesses(["claude", "opencode"])
        command = click.command()(lambda: offer.offer(hub, source, target, session, str(project), "always"))
        return CliRunner().invoke(command, input=answers, catch_exceptions=False)

    answer("user\nskip\nP\nproject\n")

    assert list(jsonc.loads((sandbox.home / ".config/opencode/opencode.json").read_text())["mcp"]) == ["db"]
    agents = {path.stem: path.read_text("utf-8") for path in (project / ".opencode" / "agents").iterdir()}
    assert sorted(agents) == ["critic", "oracle"]
    assert agents["critic"].endswith("Judge.\n")
    assert "is a stub" in agents["oracle"] and "- Uses: 2\n- Task: Job 0\n- Task: Job 2" in agents["oracle"]

    again = answer("")
    assert (again.exit_code, "server web" in again.output, "server db" in again.output) == (0, True, False)
    write_files(project, {".claude/agents/oracle.md": AGENT.replace("critic", "oracle")})
    assert actions(*COPY, "oracle", "--yes") == {"oracle": "copied"}
