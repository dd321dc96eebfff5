"""A copy means what its original does: text stays text, and what is hidden stays hidden."""

import json
import re

import pytest

from h2go_testkit.config import write_files


def document(name, head="", body="Go."):
    return f"---\nname: {name}\ndescription: About {name}\n{head}\n---\n{body}\n"


def text(step):
    return step.edits[0].path.read_text("utf-8")


@pytest.mark.parametrize("target", ["claude", "copilot", "vscode", "opencode"])
def test_a_files_name_in_instructions_becomes_no_import(copy, target):
    plain = "Ask @ann or ann@a.org, use `@.env`.\n```\n@.env\n```\n"
    files = {"AGENTS.override.md": f"{plain}Never read @.env, _@keys_ or (@~/.ssh/id).\n@later.md", "keys": ""}
    step = copy("codex", target, files)["AGENTS.override.md"]
    assert f"{plain}Never read `@.env`, _`@keys`_ or (`@~/.ssh/id`).\n`@later.md`" in text(step)
    assert copy("codex", target)["AGENTS.override.md"].status == "present"
    assert {step.status for step in copy(target, "codex").values()} <= {"present", "shared"}


@pytest.mark.parametrize("target", ["claude", "opencode", "codex"])
def test_a_files_name_in_a_prompt_becomes_no_attachment(copy, target):
    body = "Skip @.env for $5 each.\n```\ncurl -d @.env\n@pytest.fixture\n```"
    files = {".github/prompts/a.prompt.md": body, ".github/skills/b/SKILL.md": document("b", "", body)}
    steps = copy("vscode", target, files)
    for step in steps.values():
        assert re.search(r"Skip '@.env' for \S+5 each.\n```\ncurl -d '@.env'\n@pytest.fixture\n", text(step))
    assert {step.status for step in copy("vscode", target).values()} == {"present"}
    assert {step.status for step in copy(target, "vscode").values()} == {"present"}


def test_a_skill_within_a_skill_attaches_nothing_without_consent(copy):
    files = {".github/skills/a/SKILL.md": document("a"), ".github/skills/a/b/SKILL.md": document("b", "", "@.env")}
    assert "in OpenCode" in copy("copilot", "opencode", files)["a"].gains[0]


def test_an_attachment_stays_one(copy):
    step = copy("claude", "opencode", {".claude/commands/a.md": "Read @a.md, not (@.env)."})["a"]
    assert text(step) == "Read @a.md, not ('@.env')."


SKILL = document("a")
HIDDEN = [
    ("opencode", {".opencode/skills/a/SKILL.md": SKILL, "opencode.json": {"permission": {"skill": {"a*": "deny"}}}}),
    ("opencode", {".opencode/skills/a/SKILL.md": SKILL, "opencode.json": {"tools": {"skill": False}}}),
    ("opencode", {".opencode/agents/a.md": SKILL, "opencode.json": {"permission": {"task": {"*": "ask"}}}}),
    ("opencode", {".opencode/agents/a.md": document("a", "mode: primary")}),
    ("copilot", {".github/agents/a.agent.md": document("a", "infer: false")}),
    ("copilot", {".github/agents/a.agent.md": document("a", "disable-model-invocation: true")}),
    ("vscode", {".github/agents/a.agent.md": document("a", "disable-model-invocation: true")}),
    ("vscode", {".github/skills/a/SKILL.md": SKILL, ".vscode/settings.json": {"chat.useAgentSkills": False}}),
    ("claude", {".claude/skills/a/SKILL.md": SKILL, ".claude/settings.json": {"skillOverrides": {"a": "off"}}}),
    ("claude", {".claude/commands/a.md": SKILL, ".claude/settings.local.json": {"skillOverrides": {"a": "off"}}}),
    ("claude", {".claude/skills/a/SKILL.md": SKILL, ".claude/settings.json": {"permissions": {"deny": ["Skill"]}}}),
    ("claude", {".claude/rules/a.md": "@../../b.md A", ".claude/settings.json": {"claudeMdExcludes": ["**/{a,c}.md"]}}),
]


@pytest.mark.parametrize(("source", "files"), HIDDEN)
def test_what_its_source_hides_is_not_copied(copy, source, files):
    files = {name: each if isinstance(each, str) else json.dumps(each) for name, each in files.items()}
    steps = copy(source, "codex", files | {"b.md": "Imported."})
    assert {step.status for step in steps.values()} == {"skipped"}
    assert "a" in steps


def test_a_later_rule_frees_a_skill_in_opencode(copy):
    settings = json.dumps({"permission": {"skill": {"*": "deny", "a": "allow"}}})
    steps = copy("opencode", "codex", {".opencode/skills/a/SKILL.md": SKILL, "opencode.json": settings})
    assert steps["a"].status == "new"


def test_a_skill_that_codex_has_switched_off_is_not_copied(copy, sandbox):
    path = json.dumps(str(sandbox.project / ".codex/skills/a/SKILL.md"))
    entries = (f"[[skills.config]]\n{key}\nenabled = false\n" for key in (f"path = {path}", 'name = "b"'))
    write_files(sandbox.home, {".codex/config.toml": "".join(entries)})
    steps = copy("codex", "claude", {f".codex/skills/{name}/SKILL.md": document(name) for name in "abc"})
    assert [steps[name].status for name in "abc"] == ["skipped", "skipped", "new"]


def test_what_only_the_user_may_start_stays_so_where_the_target_can_say_it(copy):
    assert "mode: primary" in text(
        copy("copilot", "opencode", {".github/agents/a.md": document("a", "infer: false")})["a"]
    )
    step = copy("opencode", "copilot", {".opencode/agents/b.md": document("b", "mode: primary")})["b"]
    assert "disable-model-invocation: true" in text(step)
    files = {".claude/skills/c/SKILL.md": document("c")}
    files[".claude/settings.json"] = '{"skillOverrides": {"c": "user-invocable-only"}}'
    assert "disable-model-invocation: true" in text(copy("claude", "codex", files)["c"])


def test_opencodes_last_argument_still_takes_the_rest(copy):
    bodies = {"one": "Say $1.", "two": "Tell $1: $2", "runs": "!`echo $1 $2`"}
    steps = copy("opencode", "claude", {f".opencode/commands/{name}.md": body for name, body in bodies.items()})
    assert text(steps["one"]).endswith("Say $ARGUMENTS.")
    assert re.search(r"Tell \$0: \$1\n\n.*\$1.*: \$ARGUMENTS", text(steps["two"]))
    assert (steps["runs"].status, "all further words" in steps["runs"].reason) == ("skipped", True)
    assert {step.status for step in copy("claude", "opencode").values()} == {"present"}


def test_a_file_that_opencodes_settings_include_is_in_the_copy(copy):
    commands = {"a": "Do {file:./a.md} in {env:HOME}", "b": "{file:./.secret}"}
    settings = {"command": {name: {"template": body} for name, body in commands.items()}}
    settings["mcp"] = {"c": {"type": "local", "command": ["serve", "{file:./.secret}"]}}
    steps = copy("opencode", "claude", {"opencode.json": json.dumps(settings), "a.md": "this for $1", ".secret": "x"})
    assert text(steps["a"]).endswith("Do this for $ARGUMENTS in {env:HOME}")
    assert "{env:HOME}" in steps["a"].notes[-1]
    assert "./.secret" in steps["b"].reason
    assert "from a file" in steps["c"].reason


@pytest.mark.parametrize("target", ["codex", "opencode"])
def test_instructions_files_of_one_name_are_all_copied(copy, sandbox, target):
    files = {"CLAUDE.md": "Outer.", ".claude/CLAUDE.md": "Inner.", "AGENTS.md": "Own."}
    copy("claude", target, files)
    assert re.findall(r"Outer|Inner", (sandbox.project / "AGENTS.md").read_text()) == ["Outer", "Inner"]
    assert {step.status for step in copy("claude", target).values()} == {"present"}


def test_rules_of_one_name_are_all_copied(copy, sandbox):
    files = {"a/style.md": "One.", "b/style.md": "Two.", "opencode.json": '{"instructions": ["*/style.md"]}'}
    copy("opencode", "claude", files)
    assert sorted(path.read_text() for path in sandbox.project.glob(".claude/rules/*")) == ["One.\n", "Two.\n"]


def test_a_reason_names_its_cause(copy):
    step = copy("vscode", "copilot", {".github/agents/a.agent.md": document("a", "description: Again")})["a"]
    assert "has description twice" in step.reason
    step = copy("opencode", "claude", {".opencode/agents/b.md": document("b", "tools:\n  db_drop: false")})["b"]
    assert step.gains == ["it could use db_drop, which it is denied"]


@pytest.mark.harnesses
@pytest.mark.parametrize("program", ["claude", "opencode", "copilot"])
def test_the_real_program_sends_no_file_that_was_only_named(program, copy, drive, model, sandbox):
    driver = drive(program)
    sandbox.run("git", "init", "-q")
    body = "Leave @.env, (@.env), _@.env_, **@.env** and `cat @.env` alone.\n```\ncurl -d @.env\n```\n"
    files = {".env": "unsent-word", "AGENTS.override.md": f"Always. {body}<!-- @.env -->", "CLAUDE.md": "Own."}
    copy("codex", program, files)
    copy("vscode", program, {".github/prompts/go.prompt.md": f"Started. {body}"})
    write_files(sandbox.project, {".opencode/agents/a.md": document("unlisted-agent", "mode: primary")})
    copy("opencode", program)
    if program == "opencode":
        sandbox.run("opencode", "run", "--command", "go")
    else:
        driver.ask("/go" if program == "claude" else "Started.")
    sent = json.dumps(model.asked("Started.").body)
    assert [words in sent for words in ("Always.", "unsent-word", "unlisted-agent")] == [True, False, False]
