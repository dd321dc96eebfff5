"""`show --turns`, and who wrote each turn."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from h2go_cli.main import h2go
from h2go_core import Hub, portable
from h2go_testkit import conversations as make

FORMATS = ["text", "markdown", "html"]


def run(*arguments):
    return CliRunner().invoke(h2go, arguments)


@pytest.fixture
def original(sandbox):
    turns = [make.turn(f"prompt-{n}", f"answer-{n}", minute=n) for n in range(1, 6)]
    entry, _ = Hub().harness("claude").install(make.session(*turns, directory=sandbox.project))
    return entry.id


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ("2:4", "234"),
        ("4:", "45"),
        (":2", "12"),
        ("3", "3"),
        ("-1", "5"),
        ("-2:", "45"),
        ("2:-3", "23"),
        ("4:99", "45"),
    ],
)
def test_a_range_keeps_the_real_numbers(original, turns, expected):
    shown = run("show", original, "--turns", turns).stdout
    assert re.findall(r"── (\d) · ", shown) == re.findall(r"answer-(\d)", shown) == list(expected)
    assert f"{expected[-1]} of 5\n" in shown


@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        *[(text, "not a range of turns") for text in ("", "two", "1-3", "1:2:3", "9" * 5000)],
        ("0:2", "no turn 0"),
        ("4:2", "Write 2:4"),
        *[(text, "the session has 5 turns") for text in ("6", "6:", "-6", "4:-4")],
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_range_is_explained(original, turns, cause):
    done = run("show", original, "--turns", turns)
    assert (done.exit_code != 0, done.stdout) == (True, "")
    assert cause in f"{done.stderr}{done.exception}"


def test_turns_and_last_exclude_each_other(original):
    assert "not both" in run("show", original, "--turns", "1", "--last", "1").stderr


def test_an_exported_part_is_not_taken_for_the_whole(original):
    whole = json.loads(run("convert", original, "--to", "codex", "--json").stdout)
    run("show", original, "--turns", ":2", "-o", "part.json")
    assert json.loads(Path("part.json").read_bytes())["part"] == {"first": 1, "last": 2, "of": 5}
    part = json.loads(run("convert", "part.json", "--to", "codex", "--json").stdout)
    assert (part["action"], part["id"] != whole["id"], part["moved"]["turns"]) == ("created", True, 2)
    assert part["title"].endswith("(turns 1 to 2)")
    assert run("show", original, "--turns", ":", "-f", "json").stdout == run("show", original, "-f", "json").stdout


@pytest.mark.parametrize("form", FORMATS)
def test_each_turn_names_its_agent(original, form):
    copy = json.loads(run("convert", original, "--to", "codex", "--json").stdout)["id"]
    hub = Hub()
    session = hub.load(hub.find(copy))
    session.turns.append(make.turn("prompt-6", "answer-6"))
    Path("grown.json").write_bytes(portable.dumps(session))
    shown = run("show", "grown.json", "--turns", "5:", "-f", form).stdout
    assert re.findall(r"(\d) · (Claude Code|Codex)", shown) == [("5", "Claude Code"), ("6", "Codex")]
    assert "turns 5 to 6 of 6" in shown


def test_a_session_that_the_ledger_lacks_is_its_own_and_a_ruined_ledger_stops_nothing(original):
    assert run("show", original).stdout.count(" · Claude Code · ") == 5
    path = Hub().ledger.path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"ruin" * 1000)
    done = run("show", original)
    assert (done.exit_code, done.stdout.count("answer-"), "Claude Code" in done.stdout) == (0, 5, False)
