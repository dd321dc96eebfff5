"""`copied` and `shared` mean that the target loads it, whole and with its text unchanged."""

import json
import os
import re
import sys
import tomllib

import pytest

from h2go_core.config import inventory, plan
from h2go_core.config.model import Layer
from h2go_core.config.syntax import frontmatter
from h2go_testkit.config import write_files

posix = pytest.mark.skipif(sys.platform == "win32", reason="links")
AUDIT = "Flag orders over $500, $1.50 or $7 for $0 and $ARGUMENTS[1], and run `awk '{print \\$2}' orders.txt`.\n"


def document(body="Text.\n", **fields):
    return "---\n" + "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in fields.items()) + "---\n" + body


def statuses(steps):
    return {name: step.status for name, step in steps.items()}


def text(step):
    return step.edits[0].path.read_text("utf-8")


def test_names_stay_valid_and_apart(copy):
    names = {"qa": "QA - Smoke", "csharp": "C# Helper", "cpp": "C++ Helper"}
    files = {f".github/agents/{stem}.agent.md": document(name=name, description="D") for stem, name in names.items()}
    files |= {f".github/prompts/{name}.prompt.md": name for name in ("db/reset", "db-reset")}
    steps = copy("vscode", "claude", files)
    assert [re.search("name: (.*)", text(steps[name]))[1] for name in names.values()] == ["QA-Smoke", "csharp", "cpp"]
    assert len({step.edits[0].path for step in steps.values()}) == 5
    assert set(statuses(copy("vscode", "claude")).values()) == {"present", "shared"}


def test_long_skill_names_are_shortened_and_still_matched(copy):
    files = {f".claude/skills/{'x' * 70}{end}/SKILL.md": document(name="x" * 71, description=end) for end in "ab"}
    steps = copy("claude", "codex", files).values()
    names = {frontmatter.strict(text(step))["name"] for step in steps}
    assert [len(name) for name in names] == [64, 64]
    assert set(statuses(copy("codex", "claude")).values()) == {"present"}


@pytest.mark.parametrize("target", ["codex", "opencode", "vscode", "copilot"])
def test_imports_reach_the_target_once(copy, hub, sandbox, target):
    files = {
        "CLAUDE.md": "@docs/style.md\nSee @docs/tax.md, not `@docs/code.md`, and ask @nobody.\n",
        "docs/style.md": "Whole cents.\n@deep.md\n",
        "docs/deep.md": "Round half up.\n@../CLAUDE.md\n",
        "docs/tax.md": "Tax is 19.",
        "docs/code.md": "Never loaded.",
    }
    steps = copy("claude", target, files)
    assert list(steps) == ["CLAUDE.md", "docs/style.md", "docs/deep.md", "docs/tax.md"]
    loaded = inventory.items(hub.harness(target).config(), Layer("project", sandbox.project))
    sent = "".join(item.text for item in loaded)
    assert [sent.count(words) for words in ("Whole cents.", "Round half up.", "Tax is 19.", "Never")] == [1, 1, 1, 0]
    assert set(statuses(copy("claude", target)).values()) <= {"present", "shared"}


def test_a_file_that_only_imports_the_targets_own_adds_nothing(copy, sandbox):
    steps = copy("claude", "codex", {".claude/CLAUDE.md": "@../AGENTS.md\n", "AGENTS.md": "Whole cents.\n"})
    assert statuses(steps) == {"AGENTS.md": "shared"}
    assert (sandbox.project / "AGENTS.md").read_text() == "Whole cents.\n"


@posix
def test_no_import_is_followed_out_of_the_project(copy, sandbox):
    write_files(sandbox.home, {f"{name}.md": "OUTSIDE" for name in "abcd"})
    (sandbox.project / "link.md").symlink_to(sandbox.home / "d.md")
    files = {"CLAUDE.md": f"Ours.\n@~/a.md\n@../home/b.md\n@{sandbox.home}/c.md\n@link.md\n@in.md", "in.md": "Inside."}
    steps = copy("claude", "codex", files)
    assert [step.status for step in steps.values()] == ["new", *["skipped"] * 4, "new"]
    assert "OUTSIDE" not in (sandbox.project / "AGENTS.md").read_text()


@pytest.mark.parametrize("target", ["codex", "opencode"])
def test_a_rule_for_certain_files_goes_under_a_line_that_states_its_scope(copy, target):
    step = copy("claude", target, {".claude/rules/py.md": document("Type it.\n", paths='["**/*.py", "bin/*"]')})["py"]
    assert "only to files that match: `**/*.py`, `bin/*`\n\nType it.\n" in text(step)
    assert statuses(copy("claude", target)) == {"py": "present"}
    assert statuses(copy(target, "claude"))["py"] in ("present", "shared")


@pytest.mark.parametrize("target", ["codex", "opencode"])
def test_rules_that_would_always_be_sent_have_a_limit(copy, hub, sandbox, target):
    files = {f".claude/rules/{name}.md": document(f"{name} rule.\n" * 7000, paths="src/**") for name in "abc"}
    write_files(sandbox.project, files)
    chosen = plan.Planner(hub.harness("claude"), hub.harness(target), sandbox.project).plan(first=["c"])
    assert [step.status for step in chosen] == ["new", "skipped", "new"]
    assert list(statuses(copy("claude", target)).values()) == ["new", "new", "skipped"]
    assert list(statuses(copy("claude", target)).values()) == ["present", "present", "skipped"]


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("claude", {f".claude/rules/{name}.md": f"{name} is short.\n" * 1500 for name in "ab"}),
        ("opencode", {"AGENTS.md": "Keep it short.\n" * 2500}),
    ],
)
def test_codex_is_given_room_for_all_its_instructions(copy, sandbox, source, files):
    steps = copy(source, "codex", files | {".codex/config.toml": "# Mine\n[agents]\nmax_threads = 2\n"})
    settings = tomllib.loads((sandbox.project / ".codex" / "config.toml").read_text())
    assert settings.pop("project_doc_max_bytes") > (sandbox.project / "AGENTS.md").stat().st_size > 32 * 1024
    assert settings == {"agents": {"max_threads": 2}}
    assert all("32 KiB" in step.notes[-1] for step in steps.values())
    assert set(statuses(copy(source, "codex")).values()) <= {"present", "shared"}


@pytest.mark.parametrize(
    ("target", "words"),
    [("codex", "$0 and $1"), ("vscode", "$0 and $1"), ("copilot", "$0 and $1"), ("opencode", "$1 and $2")],
)
def test_amounts_in_a_command_are_no_arguments(copy, target, words):
    copied = text(copy("claude", target, {".claude/commands/shop/audit.md": AUDIT})["shop/audit"])
    expected = f"Flag orders over $500, $1.50 or $7 for {words}, and run `awk '{{print $2}}' orders.txt`.\n"
    assert copied.replace("$!`true`", "$").endswith(expected)
    assert copied.count("$!`true`") == 4 * (target == "opencode")
    assert statuses(copy("claude", target)) == {"shop/audit": "present"}


@pytest.mark.parametrize("body", ["!`awk '{print \\$2}' a`", "Go!`touch a; $500"])
def test_protecting_an_amount_changes_no_command_and_makes_none(copy, body):
    step = copy("claude", "opencode", {".claude/commands/a.md": body}, widen=True)["a"]
    assert (step.status, "plain dollar sign" in step.reason) == ("skipped", True)


def test_claude_is_kept_from_filling_in_what_was_plain_text(copy):
    step = copy("vscode", "claude", {".github/prompts/a.prompt.md": "${input:x} ${input:y} cost $1 or $150,000"})["a"]
    assert text(step).endswith("$0 $1 cost \\$1 or $150,000")


@pytest.mark.parametrize("body", ["---\n\n# Release\n\nTag it.\n", "---\nTag it.\n\n---\nThen push.\n"])
def test_a_command_may_open_with_a_rule(copy, body):
    assert text(copy("claude", "opencode", {".claude/commands/release.md": body})["release"]).endswith(body)


def test_vs_codes_tool_names_count_in_a_copilot_agent(copy):
    tools = "['search/codebase', 'edit/editFiles', 'execute/runInTerminal', 'read/readFile']"
    step = copy("copilot", "claude", {".github/agents/fix.agent.md": document(description="D", tools=tools)})["fix"]
    assert "tools: Read, Grep, Glob, Edit, Write, NotebookEdit, Bash\n" in text(step)


def test_a_mapping_that_opencode_ignores_is_a_note(copy):
    files = {".opencode/agent/a.md": document(description="D", permissions='\n  bash:\n    "sudo *": deny')}
    step = copy("opencode", "claude", files)["a"]
    assert (step.status, "OpenCode ignores" in step.notes[0]) == ("new", True)


def test_skills_in_deeper_folders_count_where_they_are_loaded(hub, sandbox):
    folders = {"codex": ".codex", "opencode": ".opencode", "copilot": ".github", "claude": ".claude"}
    for name, folder in folders.items():
        write_files(sandbox.project, {f"{folder}/skills/team/{name}/SKILL.md": document(name=name, description="D")})
    write_files(sandbox.project, {f".codex/skills/{team}/ship/SKILL.md": document(description="D") for team in "ab"})
    rows, _ = inventory.inventory(hub.harnesses(folders), sandbox.project, "project", ["skill"])
    found = {name: {row.name for row in rows if row.harness == name} for name in folders}
    assert found["codex"] == {"codex", "a-ship", "b-ship"}
    assert (found["opencode"], found["copilot"]) == ({"opencode", "claude"}, {"copilot", "claude"})
    assert not found["claude"]


def test_a_file_that_both_read_and_the_target_refuses_is_not_overwritten(copy):
    step = copy("vscode", "copilot", {".github/agents/a.agent.md": document(description="Use when: x")})["a"]
    assert (step.status, "not valid YAML" in step.reason) == ("skipped", True)


def test_what_the_target_reads_and_does_not_use_is_not_shared(copy, sandbox):
    write_files(sandbox.home, {".copilot/settings.json": '{"disabledSkills": ["a"]}', "far.md": "Far."})
    files = {".claude/skills/a/SKILL.md": document(name="a", description="D"), "CLAUDE.md": "@~/far.md"}
    assert set(statuses(copy("claude", "copilot", files)).values()) == {"skipped"}
    rule = copy("copilot", "vscode", {".github/instructions/b.instructions.md": "Always."})["b"]
    assert (rule.status, "only when attached" in rule.reason) == ("skipped", True)


def test_claudes_own_variables_are_filled_in_or_named(copy):
    body = "Run ${CLAUDE_SKILL_DIR}/go.sh in ${CLAUDE_PROJECT_DIR}/src as ${CLAUDE_SESSION_ID}.\n"
    shared = copy("claude", "copilot", {".claude/skills/go/SKILL.md": document(body, name="go", description="D")})["go"]
    step = copy("claude", "codex")["go"]
    assert text(step).endswith("Run .agents/skills/go/go.sh in ./src as ${CLAUDE_SESSION_ID}.\n")
    assert step.notes == ["the target does not fill in ${CLAUDE_SESSION_ID}, which stays as text"]
    assert "${CLAUDE_SKILL_DIR}" in shared.notes[0]


@posix
def test_what_cannot_be_read_is_an_error_for_its_item_alone(sandbox):
    claude = sandbox.project / ".claude"
    names = ["skills/a/data/x", "skills/b/x", "skills/c/x", "agents/team/x.md", "commands/closed.md"]
    write_files(claude, dict.fromkeys([*names, *(f"skills/{name}/SKILL.md" for name in "abcde")], "Text."))
    write_files(sandbox.project, {"CLAUDE.md": "Ours. @closed.md", "closed.md": "Text."})
    (claude / "skills" / "d" / "gone").symlink_to("nowhere")
    (claude / "commands" / "dead.md").symlink_to("nowhere")
    for name in ("skills/a/data", "skills/b/x", "skills/c", "agents/team", "commands/closed.md", "../closed.md"):
        (claude / name).chmod(0)
    # Root may read everything unless it gives that up.
    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    done = sandbox.run(*plain, "h2go", "config", "copy", "--from=claude", "--to=codex", "--yes", "--json", check=False)
    rows = {row["name"]: row for row in map(json.loads, done.stdout.splitlines())}
    assert {name for name, row in rows.items() if row["action"] == "copied"} == {"e", "CLAUDE.md"}, done.stderr
    broken = {name for name, row in rows.items() if row["action"] == "broken" and "Cannot read" in row["reason"]}
    assert (broken, done.returncode) == ({"a", "b", "c", "d", "team", "closed", "dead", "closed.md"}, 1)
    assert os.listdir(sandbox.project / ".agents" / "skills") == ["e"]


HEADS = {
    "plain": "description: D",
    "colon": "description: Audits. Example: the user asks",
    "wordy": f"description: {'Checks invoices. ' * 70}",
    "hint": "description: D\nargument-hint: [version]",
    "hints": "description: D\nargument-hint: [a] [b]",
    "twice": "description: D\ndescription: E",
    "quoted": "description: D\nuser-invocable: 'true'",
    "listed": "description: [D]",
    "café": "description: D",
    "x" * 70: "description: D",
}


def untidy_project():
    """Claude Code's files as people write them. The name of each item starts with a word that no other has."""
    texts = {name: f"---\nname: NAME\n{head}\n---\nGo.\n" for name, head in HEADS.items()}
    texts |= {"bom": "\ufeff" + texts["plain"], "blank": "\n" + texts["plain"], "bare": "Go.\n", "rule": "---\n\nGo.\n"}
    files = {"CLAUDE.md": "@docs/a.md\n**@docs/b.md**\n" + "Keep it short.\n" * 2500 + "The end."}
    files |= {"docs/a.md": "First import.", "docs/b.md": "Second import.", ".claude/commands/shop/audit.md": AUDIT}
    files[".claude/rules/py.md"] = document("Type it.\n", paths="'**/*.py'")
    files[".claude/agents/z.md"] = document(name="careful", description="D", disallowedTools="Bash, Edit, Write")
    for number, (label, content) in enumerate(texts.items()):
        for letter, path in (("s", "skills/%s/SKILL.md"), ("a", "agents/%s.md"), ("c", "commands/%s.md")):
            name = f"{letter}{number:02}q-{label}"
            files[f".claude/{path % name}"] = content.replace("NAME", name)
    return files


@pytest.mark.harnesses
@pytest.mark.parametrize("program", ["codex", "opencode", "opencode2", "copilot"])
def test_the_real_program_has_all_that_was_called_copied_or_shared(program, drive, model, sandbox):
    driver = drive(program)
    write_files(sandbox.project, untidy_project())
    done = sandbox.run("h2go", "config", "copy", "--from=claude", f"--to={driver.harness}", "--yes", "--json")
    rows = [row for row in map(json.loads, done.stdout.splitlines()) if "action" in row]
    assert [row["name"] for row in rows if row["action"] not in ("copied", "shared")] == ["careful"] * (
        program == "codex"
    )

    driver.ask("hello there")

    sent = listed = json.dumps(model.asked("hello there").body)
    assert [words for words in ("First import.", "Second import.", "The end.", "**/*.py") if words not in sent] == []
    # The model is not told of commands, which only the user starts.
    if program == "copilot":
        listed += sandbox.run("copilot", "skill", "list", check=False).stdout.partition("failed to load")[0]
        sandbox.run("copilot", "--agent=careful", input="SAY(as agent)")
        assert not {tool["name"] for tool in model.asked("SAY(as agent)").body["tools"]} & {"bash", "edit", "create"}
    elif program == "codex":
        with driver.server() as call:
            listed += json.dumps(
                [entry["skills"] for entry in call("skills/list", cwds=[str(sandbox.project)])["data"]]
            )
    elif program == "opencode":
        listed += " ".join(json.loads(sandbox.run("opencode", "debug", "config").stdout)["command"])
        sandbox.run("opencode", "run", "--command", "shop/audit", "one", "two")
        assert "over $500, $1.50 or $7 for one and two, and run `awk '{print $2}'" in model.asked("Flag orders").text
    kinds = ("skill", "agent") if program == "opencode2" else ("skill", "agent", "command")
    named = [row["name"] for row in rows if row["kind"] in kinds and row["name"][3:5] == "q-"]
    assert [name for name in named if name[:5] not in listed] == []
