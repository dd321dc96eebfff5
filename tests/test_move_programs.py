"""The real programs judge a move, a branch and a redacted part."""

import os
from pathlib import Path

import pytest

from h2go_claude import paths
from h2go_core import Hub
from h2go_testkit import conversations as make
from h2go_testkit import drivers
from h2go_testkit.model import rules

pytestmark = pytest.mark.harnesses

DRIVERS = drivers.discover(Path(__file__).parent.parent)
TOKEN = "ghp_" + "a1B2" * 9


def programs(*usual):
    return [pytest.param(name, marks=() if name in usual else pytest.mark.all_routes) for name in DRIVERS]


@pytest.fixture
def rename(sandbox):
    def rename(driver):
        old = sandbox.project
        sandbox.project = old.rename(old.with_name("renamed"))
        os.chdir(sandbox.project)
        driver.configure()
        return old

    return rename


@pytest.mark.parametrize("name", programs("claude", "codex", "copilot"))
def test_a_moved_session_goes_on_in_the_new_folder_with_its_own_records(name, drive, model, rename, hub, sandbox):
    driver, git = drive(name), ["git", "-c", "user.name=A", "-c", "user.email=a@example.com"]
    sandbox.run(*git, "init")
    sandbox.run(*git, "commit", "--allow-empty", "-m", "Start")
    original = driver.ask("Look around. RUN(printf 'tool-%s' output) SAY(first answer)")
    driver.ask("And then. SAY(second answer)", original)
    driver.ask("Once more. SAY(third answer)", original)
    signatures, is_scripted = model.asked("Once more.").text.count(rules.SEAL), hub.find(original).is_scripted
    old = rename(driver)
    if name in ("claude", "codex", "copilot", "opencode"):  # These record which repository they worked in.
        assert f"There are sessions of {old}," in sandbox.run("h2go", "list").stderr

    sandbox.run("h2go", "move", old)
    (copy,) = hub.sessions(under=str(sandbox.project)).sessions
    assert copy.title == hub.find(original).title
    if name in ("claude", "codex"):  # Their pickers hide what scripts ran.
        assert copy.is_scripted == is_scripted
    assert driver.ask("Carry on. RUN(pwd | sed 's,.*/,in-,') SAY(moved)", copy.id) == copy.id
    request = model.asked("Carry on.")
    assert [request.text.count(text) for text in ("tool-output", "FIRST ANSWER", "THIRD ANSWER")] == [1] * 3
    assert request.text.count(rules.SEAL) >= signatures
    assert any("in-renamed" in each.text for each in model.requests)


@pytest.mark.parametrize("name", programs())
def test_the_programs_own_list_has_a_moved_chat_until_it_is_undone(name, drive, rename, sandbox):
    driver, hub = drive(name), Hub()  # The hub must see the program on PATH.
    hub.harness(driver.harness).install(make.showcase(sandbox.project))
    ((_, done),) = hub.move(str(rename(driver)), ".").sessions
    assert driver.lists(done.id, done.title)
    sandbox.close()
    sandbox.run("h2go", "undo", "--yes")
    assert not hub.sessions(under=str(sandbox.project)).sessions


def test_claude_code_loads_the_memory_that_moved(drive, model, rename, hub, sandbox):
    driver, memory = drive("claude"), paths.projects(hub.environment) / paths.slug(str(sandbox.project)) / "memory"
    memory.mkdir(parents=True)
    (memory / "MEMORY.md").write_text("We ship on quince days.")
    sandbox.run("h2go", "move", rename(driver))
    driver.ask("When? SAY(soon)")
    assert "We ship on quince days." in model.asked("When?").text


def test_claude_code_finds_its_task_list_after_a_move(drive, model, rename, hub, sandbox):
    driver, command = drive("claude"), ["claude", "-p", "--tools", "TaskCreate,TaskList"]
    sandbox.run(*command, input='Plan. CALL<TaskCreate {"subject": "Peel quinces", "description": "All"}> SAY(planned)')
    ((_, done),) = hub.move(str(rename(driver)), ".").sessions
    sandbox.run(*command, "--resume", done.id, input="What is open? CALL<TaskList {}> SAY(listed)")
    assert "Peel quinces" in list(hub.load(hub.find(done.id)).calls())[-1].result.output


@pytest.mark.parametrize("name", programs("claude"))
def test_a_branch_goes_on_without_the_wrong_turn(name, drive, model, convert):
    driver = drive(name)
    original = driver.ask("Look around. RUN(printf 'tool-%s' output) SAY(first answer)")
    driver.ask("A wrong turn. SAY(wrong answer)", original)
    signatures = model.asked("A wrong turn.").text.count(rules.SEAL)
    branch = convert(original, "--to", driver.harness, "--turns", ":-2")
    assert driver.ask("A better way. SAY(better)", branch["id"]) == branch["id"] != original
    sent = model.asked("A better way.").text
    assert ("FIRST ANSWER" in sent, "WRONG ANSWER" in sent, sent.count(rules.SEAL)) == (True, False, signatures)


@pytest.mark.parametrize("name", programs("codex"))
def test_the_next_provider_gets_only_the_end_and_no_credential(name, drive, model, convert, hub, sandbox):
    driver, env = drive(name), make.call("shell", {"command": "env"}, f"GITHUB_TOKEN={TOKEN}")
    session = make.session(
        make.turn("The beginning", "Yes"), make.turn("Deploy", env, "Done."), directory=sandbox.project
    )
    entry, _ = hub.harness("claude").install(session)
    copy = convert(entry.id, "--to", driver.harness, "--turns", "-1:", "--redact")
    driver.ask("Carry on. SAY(fine)", copy["id"])
    sent = model.asked("Carry on. SAY(fine)").text
    assert all(text in sent for text in ("GITHUB_TOKEN=[masked]", "only part of a conversation: turn 2 of 2"))
    assert not any(TOKEN in each.text or "The beginning" in each.text for each in model.requests)
