"""`list`, `search`, the picker and completion, on sessions in real stores."""

import json
import shutil
import sys
from datetime import timedelta

import pytest
from click.testing import CliRunner

from h2go_cli import layout
from h2go_cli.main import h2go
from h2go_cli.picker import rank
from h2go_core import clock
from h2go_core.search import search
from h2go_testkit.conversations import START, call, session, turn
from h2go_testkit.terminal import Terminal

TOKEN = "ghp_" + "a1B2" * 9
in_terminal = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")


def run(*arguments, code=0, **options):
    done = CliRunner().invoke(h2go, arguments, catch_exceptions=False, prog_name="h2go", **options)
    assert done.exit_code == code, done.output
    return done


def records(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


@pytest.fixture
def add(hub, sandbox):
    def add(harness, title, *parts, hours=1, directory=sandbox.project):
        minute = (clock.now() - timedelta(hours=hours) - START) // timedelta(minutes=1)
        made = session(turn(title, *(parts or ["Done."]), minute=minute), title=title, directory=directory)
        return hub.harness(harness).install(made)[0].id

    return add


@pytest.fixture
def three(add, sandbox):
    (sandbox.root / "other").mkdir()
    return [
        add("claude", "Fix the cart", call("shell", {"command": "make"}, "ENOSPC"), "The total began at zero."),
        add("codex", "Speed up the build", "The connection pool was too small.", hours=50),
        add("claude", "Write the cart docs", hours=100, directory=sandbox.root / "other"),
    ]


def test_list_filters(three, sandbox):
    def listed(*arguments):
        return [three.index(record["id"]) for record in records("list", *arguments)]

    assert listed() == [0, 1]
    assert listed("--all") == listed("--all", "--limit", "0") == listed("--dir", "..") == [0, 1, 2]
    assert listed("--dir", "../other") == [2]
    assert listed("--all", "--harness", "claude") == [0, 2]
    assert listed("--since", "2d") == listed("--limit", "1") == listed("--since", "yesterday") == [0]
    assert listed("--since", "2020-01-31") == [0, 1]
    assert "--limit 0" in run("list", "--limit", "1").stderr


@pytest.mark.parametrize("arguments", [["--since", "soon"], ["--since", "9" * 30 + "d"], ["--all", "--dir", "."]])
def test_list_refuses_wrong_usage(arguments):
    assert arguments[0] in run("list", *arguments, code=2).stderr


def test_list_in_a_pipe_is_one_safe_line_a_session(add, sandbox):
    id = add("claude", f"Use \x1b[31m{TOKEN}\tnow")
    harness, listed, time, title, folder = run("list").stdout.removesuffix("\n").split("\t")
    assert (harness, listed, title, folder) == ("claude", id, "Use [masked] now", str(sandbox.project))
    assert clock.parse(time)


def test_an_empty_list_says_where_it_looked(add, sandbox):
    done = run("list")
    assert done.stdout == ""
    assert all(text in done.stderr for text in (str(sandbox.project), ".claude", ".codex", "h2go doctor"))
    add("claude", "Elsewhere", directory=sandbox.root)
    assert run("list").stderr == f"No sessions in {sandbox.project} or below. Add --all for every folder.\n"


@in_terminal
def test_the_table_has_a_row_a_conversation_and_tells_the_folders_below(three, sandbox):
    run("convert", three[0], "--to", "codex")
    with Terminal(sandbox, ["h2go", "list", "--dir", ".."]) as terminal:
        screen = terminal.wait_for("FOLDER", "Write the cart docs")
    assert (screen.count("claude → codex"), screen.count("  Fix")) == (1, 1)


def test_list_imports_nothing_that_draws(three, sandbox):
    imports = sandbox.run(sys.executable, "-X", "importtime", "-c", "from h2go_cli.launch import main; main()", "list")
    assert "h2go_cli.layout" in imports.stderr
    assert not any(name in imports.stderr for name in (" rich", "prompt_toolkit", "pygments", "markdown_it"))


def test_copies_are_marked_in_a_list_and_folded_in_a_search(three):
    (copy,) = records("convert", three[0], "--to", "codex")
    marks = {record["id"]: (record["copies"], record["newest"]) for record in records("list")}
    assert marks[three[0]] == ([f"codex:{copy['id']}"], False)
    assert marks[copy["id"]] == ([f"claude:{three[0]}"], True)
    assert marks[three[1]] == ([], True)
    assert [record["newest"] for record in records("list", "--harness", "claude")] == [False]
    assert [(hit["id"], hit["copies"]) for hit in records("search", "zero")] == [(copy["id"], [f"claude:{three[0]}"])]


def test_search(three):
    def hits(*arguments):
        return sorted(three.index(record["id"]) for record in records("search", *arguments))

    assert (hits("CART"), hits("cart", "--all"), hits("cart", "--harness", "codex")) == ([0], [0, 2], [])
    assert (hits("pool", "connection"), hits("connection pool"), hits("pool connection")) == ([1], [1], [])
    assert (hits("enospc"), hits("enospc", "--tools")) == ([], [0])
    assert "--tools" in run("search", "enospc").stderr


def test_search_names_a_command_that_works(three):
    done = run("search", "pool")
    assert done.stdout.endswith("\tThe connection pool was too small.\n")
    command = done.stderr.splitlines()[0].partition("h2go ")[2]
    assert "Speed up the build" in run(*command.split()).stdout


def test_a_large_first_build_is_shared_between_processes(add, hub):
    added = {add("claude", f"Cart number {number}") for number in range(200)}
    assert {hit.summary.id for hit in search(hub, "cart", limit=None, processes=2).hits} == added


def test_search_masks_unless_told_not_to(add):
    add("claude", f"Log in with {TOKEN}")
    assert TOKEN not in run("search", "log").output + run("search", "log", "--json").output
    assert TOKEN in run("search", "log", "--no-mask").stdout


def complete(line):
    variables = {"_H2GO_COMPLETE": "zsh_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    lines = run(env=variables).stdout.splitlines()
    return dict(zip(lines[1::3], lines[2::3], strict=True))


def test_completion(three):
    assert list(complete("h2go sh")) == ["show"]
    assert list(complete("h2go to cla")) == list(complete("h2go list --harness cla")) == ["claude"]
    assert list(complete("h2go show ")) == three[:2]
    assert list(complete("h2go show --from codex ")) == [three[1]]
    assert complete(f"h2go show {three[2][:6]}") == {three[2]: "claude, 4d: Write the cart docs"}
    assert list(complete("h2go show nowhere:x")) == ["nowhere:x"]


def test_fuzzy_matches_come_tightest_first():
    texts = ["fix the cart", "c a r t", "speed up the build", "cart docs"]
    assert (rank("cart", texts), rank("bld spd", texts), rank("", texts)) == ([0, 3, 1], [2], [0, 1, 2, 3])


def test_picking_needs_a_terminal(three):
    assert "needs a terminal" in run("show", "--pick", code=2).stderr


@in_terminal
@pytest.mark.parametrize("columns", [50, 100])
def test_the_table_fits_the_terminal(three, add, sandbox, columns):
    add("claude", "设置超时 " * 12 + "\x1b[2Jend", hours=200)
    with Terminal(sandbox, ["h2go", "list", "--all"], size=(columns, 20)) as terminal:
        lines = terminal.wait_for("设置").splitlines()[:5]
    assert lines[0].split() == ["HARNESS", "ID", "AGE", "TITLE", "FOLDER"]
    assert lines[1].split()[2:4] == ["1h", "Fix"]
    assert three[0].startswith(lines[1].split()[1])
    assert all(layout.width(line.rstrip()) <= columns for line in lines)


@in_terminal
def test_search_in_a_terminal(three, sandbox):
    with Terminal(sandbox, ["h2go", "search", "pool"], size=(80, 20)) as terminal:
        assert "answer  The connection pool was too small." in terminal.wait_for("Carry on:  h2go to codex")


@in_terminal
def test_the_picker_filters_previews_and_chooses_while_output_is_redirected(three, sandbox):
    with Terminal(sandbox, ["sh", "-c", "h2go show --pick > picked; echo status $?"], size=(90, 24)) as terminal:
        terminal.wait_for("2 of 2", "The total began at zero.")
        terminal.press("Down")
        terminal.wait_for("The connection pool was too small.")
        terminal.type("qqqq")
        terminal.wait_for("No session matches")
        terminal.press("Enter", "C-u")
        terminal.type("spdbld")
        terminal.wait_for("1 of 2", "▸ codex")
        terminal.press("Enter")
        terminal.wait_for("status 0")
    assert (sandbox.project / "picked").read_text("utf-8").startswith("Speed up the build\n")


@in_terminal
@pytest.mark.parametrize("key", ["Escape", "C-c"])
def test_cancelling_the_picker_converts_nothing(three, sandbox, key):
    with Terminal(sandbox, ["sh", "-c", "h2go convert --to codex --pick; echo status $?"]) as terminal:
        terminal.wait_for("Fix the cart")
        terminal.press(key)
        terminal.wait_for("status 1")
    assert len(records("list")) == 2
