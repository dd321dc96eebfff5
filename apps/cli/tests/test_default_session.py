"""Which session a command takes when none is named."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_core import Context, Turn, clock
from h2go_core.config import setup
from h2go_core.model import Reasoning, Reply, Result, Text, ToolCall
from h2go_core.transcript.attempts import without_attempt
from h2go_testkit import conversations as make
from h2go_testkit.terminal import Terminal


@pytest.fixture(autouse=True)
def repository(sandbox):
    sandbox.run("git", "init", "-q")
    sandbox.run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-qm", "Start")


@pytest.fixture
def add(hub, sandbox):
    def add(title, harness="claude", directory=sandbox.project, minutes_ago=60):
        Path(directory).mkdir(exist_ok=True)
        turn = make.turn(title, "Done.")
        turn.time = turn.steps[0].time = clock.now() - timedelta(minutes=minutes_ago)
        return hub.harness(harness).install(make.session(turn, title=title, directory=directory))[0]

    return add


@pytest.fixture
def convert(sandbox):
    return lambda *arguments, **options: json.loads(
        sandbox.run("h2go", "convert", "--json", "--to", *arguments, **options).stdout
    )


def test_the_whole_repository_counts_from_any_of_its_folders_and_work_trees(add, convert, sandbox):
    sandbox.run("git", "worktree", "add", "-q", tree := sandbox.root / "feature")
    add("At the top", minutes_ago=90), add("Another project", directory=sandbox.root / "other", minutes_ago=20)
    add("Below", directory=(below := sandbox.project / "src"), minutes_ago=80)
    assert convert("codex", "--dry-run")["title"] == convert("codex", "--dry-run", cwd=tree)["title"] == "Below"
    add("In a work tree", directory=tree, minutes_ago=70)
    assert convert("codex", "--dry-run", cwd=below)["title"] == "In a work tree"
    for command in (["list"], ["search", "done"]):
        lines = sandbox.run("h2go", *command, "--json", cwd=below).stdout.splitlines()
        assert {json.loads(line)["title"] for line in lines} == {"At the top", "Below", "In a work tree"}


def test_a_home_that_is_a_repository_is_no_project(add, convert, sandbox):
    sandbox.run("git", "init", "-q", sandbox.home)
    add("Notes", directory=sandbox.home / "notes"), add("Taxes", directory=sandbox.home / "taxes", minutes_ago=20)
    assert convert("codex", "--dry-run", cwd=sandbox.home / "notes")["title"] == "Notes"


def test_changing_ones_mind_leads_straight_back(add, convert):
    add("Last week", "codex", minutes_ago=9000)
    today = add("Today")
    convert("codex")
    assert (convert("claude")["id"], convert("copilot")["source"]) == (today.id, f"claude:{today.id}")


def test_a_hand_off_of_an_old_conversation_makes_it_the_latest_but_a_batch_does_not(add, convert, sandbox):
    old = add("Old", minutes_ago=9000)
    for number in range(15):
        add(f"Newer {number}", "copilot", minutes_ago=100 - number)
    sandbox.run("h2go", "convert", "--all", "--from", "claude", "--to", "codex")
    assert convert("vscode", "--dry-run")["title"] == "Newer 14"
    convert("vscode", old.id)
    assert convert("claude")["id"] == old.id


def test_an_untouched_copy_is_taken_if_its_source_is_gone(add, convert):
    source = add("Today")
    copy = convert("codex")
    Path(source.path).unlink()
    assert convert("claude")["source"] == f"codex:{copy['id']}"


def test_inside_an_agent_it_is_that_agents_own_session(add, convert, sandbox):
    own = add("Mine", directory=sandbox.root / "elsewhere", minutes_ago=900)
    add("Another window", minutes_ago=1), add("In Codex", "codex")
    sandbox.set(CLAUDE_CODE_SESSION_ID=own.id)
    assert convert("copilot")["title"] == "Mine"
    assert "Mine" in sandbox.run("h2go", "show").stdout
    assert convert("copilot", "--from", "codex")["title"] == "In Codex"
    sandbox.set(CLAUDE_CODE_SESSION_ID="a-chat-without-messages")
    assert "no messages yet" in sandbox.run("h2go", "show", check=False).stderr


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_a_terminal_asks_only_where_another_conversation_was_just_worked_on(add, sandbox):
    add("An hour ago"), add("Just now", minutes_ago=1)
    command = ["h2go", "convert", "--to", "codex", "--dry-run"]
    with Terminal(sandbox, command) as terminal:
        terminal.wait_for('Session "Just now"')
    add("A moment before", minutes_ago=2)
    with Terminal(sandbox, command) as terminal:
        screen = terminal.wait_for("Which one do you mean?", "A moment before")
        assert "An hour ago" not in screen
        assert "Just now" in next(line for line in screen.splitlines() if "▸" in line)
        terminal.press("Down", "Enter")
        terminal.wait_for('Session "A moment before"')


def shell(command):
    return make.call("shell", {"command": command})


def tool(name, result=None, **input):
    return make.call("mcp", {"server": "crossharness", "tool": name, "input": input}, result)


HANDOFF = [Text("/handoff codex"), Context(setup.COMMANDS[0].prompt)]
LOOK_UP = ToolCall("t", "ToolSearch", {"query": "select:mcp__crossharness__transfer_chat"}, result=Result("Found"))
SCRIPT = ToolCall("s", "execute", {"code": 'return await tools.crossharness.transfer_chat({to: "codex"})'})
RAN = (
    "I ran the following shell command:\n```sh\nh2go to pi\n```\n",
    "The user ran a command (exit code 0):\n$ h2go to pi\n",
    "The user ran this command:\nh2go to pi\n\nOutput:\n",
)
SWAPPING = "Codex takes over in this terminal as soon as this turn has ended."
SWAP = make.call("shell", {"command": "h2go to codex"}, SWAPPING)
REFUSED = replace(SWAP, result=Result("Codex is not installed", is_error=True))
WORK = make.turn("Fix it", shell("make"), "Fixed.")
ESCAPE = "<user_shell_command>\n<command>\n{}\n</command>\n<result>Copied</result></user_shell_command>"
TYPED_SWAP = Context(ESCAPE.format("h2go to codex") + SWAPPING)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([WORK, make.turn("!h2go to codex", "Done.")], [WORK]),
        ([WORK, make.turn("!h2go to codex"), make.turn("! uvx h2go convert --to codex 2>&1")], [WORK]),
        ([Turn(WORK.prompt, [*WORK.steps, Context(ESCAPE.format("h2go to claude"))], WORK.time)], [WORK]),
        ([make.turn("Fix it", shell("make"), "Fixed.", shell("h2go to codex"), "Run that command.")], [WORK]),
        ([make.turn("Go", SWAP, "Mind the tax.")], [make.turn("Go", "Mind the tax.")]),
        ([make.turn("Go", REFUSED, "Mind the tax.")], [make.turn("Go", "Mind the tax.")]),
        (
            [Turn([], [TYPED_SWAP, *WORK.steps[-1:]])],
            [Turn([], WORK.steps[-1:])],
        ),
        *(([Turn(WORK.prompt, [*WORK.steps, Context(ran)], WORK.time)], [WORK]) for ran in RAN),
        ([WORK, Turn(HANDOFF, [])], [WORK]),
        ([WORK, Turn(HANDOFF, [Reply([LOOK_UP]), Reply([tool("list_chats", "[]"), tool("transfer_chat")])])], [WORK]),
        ([WORK, make.turn("$handoff claude", tool("transfer_chat", "Copied", to="claude"), "Run this.")], [WORK]),
        ([Turn(WORK.prompt, [*WORK.steps, Reply([LOOK_UP]), Reply([Reasoning("So"), SCRIPT])], WORK.time)], [WORK]),
        ([WORK, make.turn("/handoff", "Here is a note for the next shift.")], None),
        ([WORK, Turn(HANDOFF, [Reply([shell("make")])])], None),
        ([WORK, make.turn("Copy that chat", tool("transfer_chat", "Copied", chatId="other"), "Done.")], None),
        ([WORK, make.turn("!h2go to codex && make")], None),
        ([WORK, make.turn("!h2go list")], None),
        ([WORK, make.turn("What does h2go to codex do?", "It converts.")], None),
        ([make.turn("Go", shell("h2go to codex"), shell("make"), "Made.")], None),
        ([Turn(WORK.prompt, [*WORK.steps, Context(ESCAPE.format("h2go to x; make"))])], None),
    ],
)
def test_only_a_closing_hand_off_is_not_work(turns, expected):
    assert without_attempt(turns) == (expected or turns)
