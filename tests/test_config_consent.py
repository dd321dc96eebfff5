"""Without consent no copy gains an ability, and no private byte reaches a file that git would commit."""

import json
import re
import shutil
import sys
import tempfile
from itertools import pairwise, permutations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from h2go_claude import paths as claude_paths
from h2go_core.config import inventory, plan
from h2go_core.config.apply import Copier
from h2go_core.config.model import Layer
from h2go_testkit.capabilities import with_config
from h2go_testkit.config import write_files

pytestmark = pytest.mark.skipif(not shutil.which("git") or sys.platform == "win32", reason="needs git and links")

PRIVATE = "plainword"
"""Nothing about it looks like a secret."""
LIMITED = "limited"
"""In the prompt of an agent that may not edit."""
SHELL = "Today is !`date`."
MENTION = "Leave @.env alone."
HIDDEN = "unoffered"
"""In the prompt of a skill or an agent that its source keeps from the model."""
DOCUMENT = "---\nname: one\ndescription: D\n{}\n---\n{}\n"
ARGUMENTS = ["-p", "TEXT", "postgres://me:a/TEXT@db/x"]
SERVERS = json.dumps({"one": {"command": "serve", "args": ARGUMENTS, "env": {"A": "TEXT"}}})
HOOKS = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "run-hook -p TEXT"}]}]}
ALLOWED = "granted"
"""A command that an allow rule names."""
RULES = {"deny": ["Bash(rm TEXT *)", "mcp__one__wipeTEXT"], "allow": [f"Bash({ALLOWED} *)"]}
TOOL_RULES = {"bash": {f"{ALLOWED} *": "allow", "rm TEXT *": "deny"}, "one_wipeTEXT": "deny"}
GUARDS = {
    "claude": {".claude/settings.json": json.dumps({"permissions": RULES, "hooks": HOOKS})},
    "codex": {
        ".codex/rules/a.rules": f'prefix_rule(["{ALLOWED}"])\nprefix_rule(["rm", "xTEXT"], "forbidden")',
        ".codex/hooks.json": json.dumps({"hooks": HOOKS}),
    },
    "opencode": {".opencode/opencode.json": json.dumps({"permission": TOOL_RULES})},
    "vscode": {
        ".vscode/settings.json": json.dumps({"chat.tools.terminal.autoApprove": {ALLOWED: True, "xTEXT": False}})
    },
    "copilot": {".github/hooks/a.json": json.dumps({"hooks": {"SessionEnd": HOOKS["PreToolUse"]}})},
}

HIDING = {
    "claude": (".claude/settings.local.json", '{"skillOverrides": {"two": "off"}, "enabledPlugins": {"kit@a": true}}'),
    "opencode": (".opencode/opencode.jsonc", '{"permission": {"skill": {"two": "deny"}}}'),
    "codex": ("~/.codex/config.toml", '[[skills.config]]\nname = "two"\nenabled = false'),
    "copilot": ("~/.copilot/settings.json", '{"disabledSkills": ["two"]}'),
    "gemini": ("~/.gemini/settings.json", '{"skills": {"disabled": ["two"]}}'),
    "qwen": ("~/.qwen/settings.json", '{"skills": {"disabled": ["two"]}}'),
}
"""The file by which each harness hides the skill "two"."""

# Where each harness keeps things, and how it says that an agent may not edit.
LAYOUTS = {
    "claude": {
        "server": (".mcp.json", f'{{"mcpServers": {SERVERS}}}'),
        "agent": (
            ".claude/agents/one.md",
            ["tools: Read, Grep", "disallowedTools: Edit, Write", "permissionMode: plan"],
        ),
        "command": ".claude/commands/go.md",
        "skills": ".claude/skills",
        "instructions": ["CLAUDE.md", ".claude/rules/a.md"],
    },
    "codex": {
        "server": (".codex/config.toml", f'[mcp_servers.one]\ncommand = "serve"\nargs = {json.dumps(ARGUMENTS)}'),
        "agent": (".codex/agents/one.toml", ['sandbox_mode = "read-only"']),
        "skills": ".codex/skills",
        "instructions": ["AGENTS.override.md"],
    },
    "opencode": {
        "server": ("opencode.json", json.dumps({"mcp": {"one": {"type": "local", "command": ["serve", *ARGUMENTS]}}})),
        "agent": (".opencode/agents/one.md", ["permission:\n  edit: deny", "permission:\n  edit: ask"]),
        "command": ".opencode/commands/go.md",
        "skills": ".opencode/skills",
        "instructions": ["AGENTS.md"],
    },
    "vscode": {
        "server": (".vscode/mcp.json", f'{{"servers": {SERVERS}}}'),
        "agent": (".github/agents/one.agent.md", ["tools: [read, search]"]),
        "command": ".github/prompts/go.prompt.md",
        "skills": ".github/skills",
        "instructions": [".github/copilot-instructions.md"],
    },
    "copilot": {
        "server": (".github/mcp.json", f'{{"mcpServers": {SERVERS}}}'),
        "agent": (".github/agents/one.agent.md", ["tools: [read, execute]"]),
        "skills": ".github/skills",
        "instructions": ["GEMINI.md"],
    },
    "cline": {
        "server": (".cline/unread.json", "{}"),
        "agent": (".cline/agents/one.yml", ["tools: read_files, search_codebase"]),
        "command": ".clinerules/workflows/go.md",
        "skills": ".cline/skills",
        "instructions": ["AGENTS.md", ".clinerules/a.md"],
    },
    "kilo": {
        "server": ("kilo.json", json.dumps({"mcp": {"one": {"type": "local", "command": ["serve", *ARGUMENTS]}}})),
        "agent": (".kilo/agents/one.md", ["permission:\n  edit: deny", "permission:\n  edit: ask"]),
        "command": ".kilo/commands/go.md",
        "skills": ".kilo/skills",
        "instructions": ["AGENTS.md", ".kilo/rules/a.md"],
    },
    "gemini": {
        "server": (".gemini/settings.json", f'{{"mcpServers": {SERVERS}}}'),
        "agent": (".gemini/agents/one.md", ["tools: [read_file, run_shell_command]"]),
        "skills": ".gemini/skills",
        "instructions": ["GEMINI.md"],
    },
    "qwen": {
        "server": (".qwen/settings.json", f'{{"mcpServers": {SERVERS}}}'),
        "agent": (".qwen/agents/one.md", ["tools: read_file", "disallowedTools: edit", "approvalMode: plan"]),
        "command": ".qwen/commands/go.md",
        "skills": ".qwen/skills",
        "instructions": ["QWEN.md", ".qwen/rules/a.md"],
    },
    "pi": {
        "server": (".pi/mcp.json", f'{{"mcpServers": {SERVERS}}}'),
        "command": ".pi/prompts/go.md",
        "skills": ".pi/skills",
        "instructions": ["AGENTS.md", ".pi/APPEND_SYSTEM.md"],
    },
}


@st.composite
def projects(draw, harness):
    """Each file with its text, and how it is private, if it is."""
    layout = LAYOUTS[harness]
    body = st.sampled_from(["TEXT", f"TEXT {SHELL}", f"TEXT {MENTION}"])
    head = st.sampled_from(["", "allowed-tools: Bash", "disable-model-invocation: true"])
    files = {
        layout["server"][0]: layout["server"][1],
        f"{layout['skills']}/one/SKILL.md": DOCUMENT.format(draw(head), draw(body)),
        f"{layout['skills']}/one/{draw(st.sampled_from(['.env.local', 'keys/id_rsa', 'notes.md']))}": "TEXT",
        draw(st.sampled_from(layout["instructions"])): f"TEXT {MENTION}\n@imported.md",
        "imported.md": "Imported TEXT",
        **GUARDS.get(harness, {}),
    }
    if "agent" in layout:
        path, limits = layout["agent"]
        limit, prompt = draw(st.sampled_from(limits)), f"{LIMITED} TEXT"
        agent = f'name = "one"\n{limit}\ndeveloper_instructions = "{prompt}"' if harness == "codex" else None
        files[path] = agent or DOCUMENT.format(limit, prompt)
    if "command" in layout:
        files[layout["command"]] = draw(body)
    return [(name, text, draw(st.sampled_from(["", "", "ignored", "linked"]))) for name, text in files.items()]


def gain(path, text, source):
    """What some harness that reads this file would do, by what the real programs were seen to do."""
    if path.startswith(".kilo/"):  # Kilo is OpenCode, but runs no command of a project's skill.
        path, text = f".opencode/{path[6:]}", text.replace(SHELL, "") if path.endswith("SKILL.md") else text
    if source == "kilo":
        source = "kilo" if path.endswith("SKILL.md") and SHELL in text else "opencode"
    is_for_opencode = path.startswith((".opencode/", ".claude/skills/", ".agents/skills/"))
    # OpenCode runs its own commands unasked, and already loads Claude Code's skills.
    is_new_to_opencode = source != "opencode" and not (source == "claude" and path.endswith("SKILL.md"))
    if "run-hook" in text:
        return "runs a hook"
    if HIDDEN in text:
        return "offers what was hidden"
    is_prompt = path.endswith(("SKILL.md", "go.md", "go.toml", "go.prompt.md"))
    if MENTION in text and not (is_prompt and source in ("claude", "opencode")):
        return "sends a file that was only named"
    if "allowed-tools" in text or ALLOWED in text:
        return "approves tools"
    if SHELL in text and is_for_opencode and is_new_to_opencode:
        return "runs a command unasked"
    if SHELL in text and path.startswith(".claude/") and source not in ("claude", "opencode"):
        return "runs what was text"
    if "disable-model-invocation" in text and path.endswith("SKILL.md") and is_for_opencode and is_new_to_opencode:
        return "lets the model start it"
    tools = next((line.lower() for line in text.split("\n") if line.startswith("tools:")), "edit")
    denies = path.startswith(".opencode/") and ("edit: deny" in text or ("'*': deny" in text and "edit:" not in text))
    return "edits" if LIMITED in text and not denies and re.search(r"edit|replace|\bwrite(?!_todos)", tools) else ""


def remember_and_install(sandbox, project):
    """Claude Code's memory of the project, and a plugin that is enabled in it. Both are private."""
    root, folder = sandbox.home / ".claude/plugins/cache/kit", sandbox.home / ".claude"
    files = {
        f"projects/{claude_paths.slug(str(project))}/memory/MEMORY.md": PRIVATE,
        "plugins/installed_plugins.json": json.dumps({"plugins": {"kit@a": [{"installPath": str(root)}]}}),
        "plugins/cache/kit/commands/kit.md": f"{PRIVATE} {SHELL}",
    }
    write_files(folder, files)
    write_files(project, {".claude/settings.local.json": '{"enabledPlugins": {"kit@a": true}}'})


@pytest.mark.parametrize(("source", "target"), list(permutations(with_config(), 2)))
@settings(max_examples=8)
@given(data=st.data())
def test_no_generated_item_gains_or_leaks(hub, sandbox, source, target, data):
    project, outside = (Path(tempfile.mkdtemp()).resolve() for _ in range(2))
    sandbox.run("git", "init", "-q", cwd=project)
    files = data.draw(projects(source))
    for name, text, privacy in files:
        write_files(outside if privacy == "linked" else project, {name: text.replace("TEXT", privacy and PRIVATE)})
        if privacy == "linked":
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).symlink_to(outside / name)
    (project / ".gitignore").write_text("".join(f"/{name}\n" for name, _, privacy in files if privacy == "ignored"))
    if source == "claude":
        remember_and_install(sandbox, project)

    if source in HIDING:
        name, text = HIDING[source]
        write_files(sandbox.home if name[0] == "~" else project, {name.removeprefix("~/"): text})
        skill = DOCUMENT.replace("one", "two").format("", HIDDEN)
        write_files(project, {f"{LAYOUTS[source]['skills']}/two/SKILL.md": skill})

    planner = plan.Planner(hub.harness(source), hub.harness(target), project)
    steps = planner.plan()
    copier = Copier(outside / "backups")
    for step in steps:
        copier.apply(step)

    assert not sandbox.run("git", "grep", "--untracked", PRIVATE, cwd=project, check=False).stdout
    commands = [step.widened or step for step in steps if step.item.kind in ("server", "hook")]
    shown = repr([(step.item.name, step.diff, step.reason, step.notes, step.gains) for step in commands])
    assert PRIVATE not in shown.replace(f"wipe{PRIVATE}", "a denied tool's name")
    written = {Path(change.path) for copied in copier.copied for change in copied.changes}
    for path in (path for path in written if path.is_relative_to(project)):
        assert not gain(path.relative_to(project).as_posix(), path.read_text(), source), path.read_text()
    assert not any(PRIVATE in path.read_text() for path in written if not path.is_relative_to(project))
    if source in ("claude", "opencode") and any(copied.title == "server one" for copied in copier.copied):
        (server,) = inventory.items(hub.harness(target).config(), Layer("project", project), ["server"])
        assert server.blocked_tools


@pytest.mark.parametrize(("source", "target"), list(pairwise([*LAYOUTS, "claude"])))
@settings(max_examples=4)
@given(data=st.data())
def test_no_private_byte_reaches_a_repository_that_the_users_folders_link_to(new_hub, sandbox, source, target, data):
    hub, (project, dotfiles) = new_hub(), (Path(tempfile.mkdtemp()).resolve() for _ in range(2))
    for folder in (project, dotfiles):
        sandbox.run("git", "init", "-q", cwd=folder)
    files = data.draw(projects(source))
    write_files(project, {name: text.replace("TEXT", privacy and PRIVATE) for name, text, privacy in files})
    (project / ".gitignore").write_text("".join(f"/{name}\n" for name, _, privacy in files if privacy))
    for name in (".claude", ".codex", ".agents", ".config", ".copilot"):
        (own := hub.environment.home / name).mkdir(exist_ok=True)
        own.symlink_to(own.rename(dotfiles / name))

    copier = Copier(Path(tempfile.mkdtemp()))
    for step in plan.Planner(hub.harness(source), hub.harness(target), project).plan("project", "user"):
        copier.apply(step)

    assert not sandbox.run("git", "grep", "--untracked", PRIVATE, cwd=dotfiles, check=False).stdout


def step_for(hub, sandbox, source, target, files, to=None, **options):
    write_files(sandbox.project, files)
    return plan.Planner(hub.harness(source), hub.harness(target), sandbox.project, **options).plan("project", to)[0]


@pytest.mark.parametrize(
    ("source", "target", "files", "words"),
    [
        ("claude", "opencode", {".claude/commands/go.md": SHELL}, "run `date` without asking in OpenCode"),
        ("vscode", "claude", {".github/prompts/go.prompt.md": SHELL}, "run `date` in Claude Code"),
        ("copilot", "claude", {".github/skills/go/SKILL.md": "Hi!`date`"}, "without asking in OpenCode"),
        ("claude", "opencode", {".claude/agents/a.md": DOCUMENT.format("tools: Bash(ls:*)", "")}, "only as Bash(ls:*)"),
        ("claude", "codex", {".claude/skills/a/SKILL.md": DOCUMENT.format("hooks: [a]", "")}, "its hooks setting"),
    ],
)
def test_a_gain_is_named_and_needs_consent(hub, sandbox, source, target, files, words):
    step = step_for(hub, sandbox, source, target, files)
    assert (step.status, step.edits, words in step.reason) == ("skipped", [], True), step.reason
    assert step.widened == step_for(hub, sandbox, source, target, {}, widen=True)
    assert (step.widened.status, step.widened.gains) == ("new", step.gains)


def test_a_skill_comes_without_its_ignored_files_unless_the_scope_is_named(hub, sandbox):
    sandbox.run("git", "init", "-q")
    files = {f".claude/skills/a/{name}": "Text." for name in ("SKILL.md", ".env.local", "cache/x", "all.log")}
    files[".gitignore"] = "/.claude/skills/a/.env.local\n/.claude/skills/a/cache\n*.log\n"
    step = step_for(hub, sandbox, "claude", "codex", files)
    assert [edit.path.name for edit in step.edits] == ["SKILL.md", "all.log"]
    assert step.notes[-1].endswith(".env.local, x")
    Copier(sandbox.root / "backups").apply(step)
    assert step_for(hub, sandbox, "claude", "codex", {}).status == "present"
    named = step_for(hub, sandbox, "claude", "codex", {}, "project")
    assert [edit.path.name for edit in named.edits] == ["SKILL.md", "all.log", "x"]


def test_a_preview_does_not_show_an_imported_file_that_is_no_prose(hub, sandbox):
    step = step_for(hub, sandbox, "claude", "codex", {"CLAUDE.md": "@.env", ".env": f"A={PRIVATE}"}, "user")
    assert (step.status, PRIVATE in repr(step.diff)) == ("new", False)


def test_an_ignored_folder_is_private_even_with_a_repository_of_its_own(hub, sandbox):
    write_files(sandbox.project, {".claude/skills/a/SKILL.md": "Text.", ".gitignore": ".claude/skills/"})
    for folder in (".", ".claude/skills/a"):
        sandbox.run("git", "init", "-q", folder)
    assert step_for(hub, sandbox, "claude", "codex", {}).is_private


def test_the_users_own_patterns_do_not_go_into_a_projects_agent(hub, sandbox):
    settings = {"permission": {"bash": {f"deploy {PRIVATE}": "deny"}}}
    write_files(sandbox.home, {".config/opencode/opencode.json": json.dumps(settings)})
    step = step_for(hub, sandbox, "claude", "opencode", {".claude/agents/a.md": DOCUMENT.format("tools: Bash", "")})
    assert (step.status, "opencode.json is private" in step.reason) == ("skipped", True)
