"""What the next model is told besides the history: the project's rules, and the briefing."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from h2go_core import Compaction, Notices, jsonl, portable
from h2go_core.config.standing import missing_rules
from h2go_core.model import Status
from h2go_core.prepare.briefing import Handoff, briefing
from h2go_core.transcript import markers
from h2go_testkit import conversations as make
from h2go_testkit.live import until
from h2go_testkit.terminal import Terminal

QUESTION = {"question": "Which database?", "options": [{"label": "Postgres"}, {"label": "SQLite"}]}
TODOS = [{"content": "Add the column", "status": "completed"}, {"content": "Backfill it", "status": "in_progress"}]


def stopped_session(directory):
    calls = [
        make.call("todo", {"todos": TODOS}),
        make.call("shell", {"command": "make migrate"}, result=None),
        make.call("question", {"questions": [QUESTION]}, result=None),
    ]
    session = make.session(make.turn("Migrate the shop", *calls), directory=directory)
    session.harness, session.status = "claude", Status("plan", plan="First add, then backfill.", jobs=("npm run dev",))
    session.turns[0].error, session.turns[0].stop = "You have hit your limit", "limit"
    return session


def write_rules(project):
    (project / "CLAUDE.md").write_text("Never push to main.\n@docs/style.md\n@../secret.md\n")
    (project / "docs").mkdir()
    (project / "docs" / "style.md").write_text("Prices are whole cents.\n")
    (project.parent / "secret.md").write_text("The vault code is 1234.\n")


def test_a_finished_chat_gets_two_sentences(hub):
    prepared = hub.harness("codex").prepare(make.session(make.turn("Hello", "Hi")), Notices())
    assert markers.briefing_in(prepared.turns[-1].steps[-1].text).count(". ") == 1
    assert [reply.parts[0].text for reply in prepared.turns[-1].replies] == ["Hi"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_rules_come_once_and_only_where_the_target_lacks_them(stores, sandbox):
    write_rules(sandbox.project)
    before = sorted(sandbox.project.rglob("*"))
    source, _ = stores.harness("claude").install(make.showcase(sandbox.project))
    copy = stores.convert(stores.find(source.id), "codex")
    text = Path(copy.path).read_text()
    assert [text.count(rule) for rule in ("Never push", "whole cents", "vault code")] == [1, 1, 0]
    assert "Never push" not in jsonl.encode(stores.load(stores.find(copy.id))).decode()
    assert "Never push" not in Path(stores.convert(stores.find(source.id), "copilot").path).read_text()
    assert sorted(sandbox.project.rglob("*")) == before

    assert stores.convert(stores.find(source.id), "codex").id == copy.id
    (sandbox.project / "CLAUDE.md").write_text("Push only on Fridays.\n")
    newer = stores.convert(stores.find(source.id), "codex")
    assert (newer.action, "Fridays" in Path(newer.path).read_text()) == ("updated", True)
    (sandbox.project / "AGENTS.md").symlink_to("CLAUDE.md")
    assert "Fridays" not in Path(stores.convert(stores.find(source.id), "codex").path).read_text()


def test_rules_that_are_too_long_are_named(stores, sandbox):
    (sandbox.project / "CLAUDE.md").write_text("Never push to main.\n" * 1000)
    source, _ = stores.harness("claude").install(make.showcase(sandbox.project))
    text = Path(stores.convert(stores.find(source.id), "codex", budget=5000).path).read_text()
    assert ("Never push" in text, "CLAUDE.md" in text) == (False, True)


@pytest.mark.harnesses
def test_the_model_gets_the_rules_once_over_hops_and_after_a_digest(drive, model, convert, sandbox):
    write_rules(sandbox.project)
    claude, codex = drive("claude"), drive("codex")
    session = claude.ask(f"Hop 0. SAY(answer) {'filler ' * 3000}")
    for hop, here in enumerate([codex, claude, codex, claude], 1):
        session = here.ask(f"Hop {hop}. SAY(answer)", convert(session, "--to", here.harness)["id"])
        assert model.asked(f"Hop {hop}.").text.count("Prices are whole cents.") == 1
    codex.ask("Last hop. SAY(answer)", convert(session, "--to", "codex", "--budget", "3000")["id"])
    text = model.asked("Last hop.").text
    assert [text.count(words) for words in ("Digest of", "whole cents", "vault code")] == [1, 1, 0]


@pytest.mark.harnesses
def test_the_briefing_is_the_last_thing_before_the_prompt(drive, model, convert, sandbox):
    codex = drive("codex")
    (file := sandbox.root / "session.json").write_bytes(portable.dumps(stopped_session("/old/place")))
    told = sandbox.run("h2go", "convert", file, "--to", "codex", "--dir", ".").stderr
    assert "Claude Code stopped at its usage limit" in told
    codex.ask("Postgres. SAY(fine)", convert(file, "--to", "codex", "--dir", ".")["id"])
    history = model.asked("Postgres. SAY").history
    at = next(at for at, item in enumerate(history) if "Hand-off note" in json.dumps(item))
    assert history[at]["role"] != "assistant"
    assert all(item.get("role") in ("user", "developer") for item in history[at:])
    note = json.dumps(history[at], ensure_ascii=False)
    expected = [
        "Claude Code stopped at its usage limit, in the middle of the task", "/old/place", str(sandbox.project),
        "plan mode", "make migrate", "npm run dev", "First add, then backfill.", "Backfill it (in progress)",
        "Which database? (Options: Postgres; SQLite)",
    ]  # fmt: skip
    assert [words for words in expected if words not in note] == []
    assert "Add the column" not in note


@pytest.mark.harnesses
def test_a_hand_off_from_inside_takes_its_own_session_and_is_not_new_work(drive, convert, hub, sandbox):
    claude, _ = drive("claude"), drive("codex")
    with Terminal(sandbox, ["claude"]) as terminal:
        terminal.wait_for("for shortcuts")
        terminal.type("The real work. SAY(worked)")
        terminal.wait_for("SAY(worked)")
        terminal.press("Enter")
        terminal.wait_for("WORKED")
        (own,) = until(lambda: hub.sessions(["claude"]).sessions)
        claude.ask("A script ran meanwhile. SAY(scripted)")
        assert convert("--to", "codex", "--dry-run")["source"] == f"claude:{own.id}"
        terminal.type("!")
        terminal.type("h2go to codex")
        terminal.wait_for("h2go to codex")
        terminal.press("Enter")
        terminal.wait_for("Copied to Codex: 1 turn")
        until(lambda: len(hub.load(hub.find(own.id)).turns) == 2)
    sandbox.close()
    (copy,) = hub.sessions(["codex"]).sessions
    assert f"codex resume {copy.id}" in sandbox.run("h2go", "to", "codex").stdout


@pytest.mark.parametrize("imports", ["@docs/style.md", "@../secret.md\n@docs/style.md", "@../gone.md"])
def test_a_file_that_two_harnesses_read_differently_is_one_file(stores, sandbox, imports):
    write_rules(sandbox.project)
    (sandbox.project / "CLAUDE.md").write_text(f"Never push to main.\n{imports}\nUse tabs.\n")
    claude, codex, opencode, copilot = map(stores.harness, ("claude", "codex", "opencode", "copilot"))
    carried = [
        missing_rules([claude, opencode], target, str(sandbox.project), 9000, Notices()).count("Never push")
        for target in (codex, claude, opencode, copilot)
    ]
    assert carried == [1, 0, 0, 0]


@pytest.mark.parametrize(("source", "is_sent"), [("codex", True), ("copilot", True), ("opencode", False)])
def test_the_prompts_that_a_compaction_kept_reach_the_next_model(stores, sandbox, source, is_sent):
    session = make.session(make.turn("Never touch billing", "Fine."), make.turn("Next"), directory=sandbox.project)
    session.turns[0].steps.append(Compaction("We agreed on something."))
    id = stores.harness(source).install(session)[0].id
    for target in ("claude", "vscode"):
        copy = stores.convert(stores.find(id), target)
        id, written = copy.id, Path(copy.path).read_text()
        assert ("before this summary, oldest first:\\n\\nNever touch billing" in written) == is_sent
    assert "before this summary" not in jsonl.encode(stores.load(stores.find(id))).decode()


def test_the_digest_of_a_file_says_how_to_read_that_file(stores, sandbox, convert):
    turns = [make.turn(f"Prompt {number}", "word " * 500) for number in range(30)]
    (file := sandbox.project / "my chat.json").write_bytes(portable.dumps(make.session(*turns)))
    written = Path(convert(file, "--to", "claude", "--dir", ".", "--budget", "4000")["path"]).read_text("utf-8")
    command = json.loads('"{}"'.format(re.search("run: (h2go show .*? --turns) A:B", written)[1]))
    assert "Prompt 2" in sandbox.run(*shlex.split(command), "3").stdout


@pytest.mark.parametrize("mode", ["", "plan"])
def test_a_ban_on_editing_that_no_longer_holds_is_withdrawn(mode):
    session = make.session(make.turn("Plan it", "A plan."))
    session.status = Status(mode)
    assert ("no longer in plan mode" in briefing(session, Handoff(was_restricted=True), is_foreign=True)) != bool(mode)
