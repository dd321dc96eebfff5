"""`convert`, `to`, `undo` and harness2go's spelling, as whole processes."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from h2go_core import Media, Notices, portable
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.terminal import Terminal

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses a shell script or POSIX modes")


@pytest.fixture
def h2go(sandbox):
    def run(*arguments, code=0, program="h2go", **options):
        done = sandbox.run(program, *arguments, check=False, **options)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        done.records = [json.loads(line) for line in done.stdout.splitlines()] if "--json" in arguments else None
        return done

    return run


@pytest.fixture
def add(hub, sandbox):
    def add(title="Fix the cart", harness="claude", directory=sandbox.project, minute=0):
        turns = [make.turn(f"{title} {n}", "Done.", minute=minute + n) for n in range(2)]
        return hub.harness(harness).install(make.session(*turns, title=title, directory=directory))[0]

    return add


@pytest.fixture
def grow(hub):
    """Adds a turn in place, as the harness would."""

    def grow(id, request, minute=30):
        summary = hub.find(id)
        harness, session = hub.harness(summary.harness), hub.load(summary)
        kept = len(session.turns)
        session.turns.append(make.turn(request, "Done too.", minute=minute))
        fork = harness.store.install(
            harness.prepare(session, Notices(), native_turns=kept), Notices(), Base(summary.entry, kept)
        )
        data = Path(fork.path).read_bytes()
        harness.store.remove(fork)
        Path(summary.entry.path).write_bytes(data.replace(fork.id.encode(), id.encode()))

    return grow


def files(sandbox):
    return {path: path.read_bytes() for path in sandbox.home.rglob("*") if path.is_file()}


def test_convert_sums_up_and_prints_only_the_command_to_paste(h2go, hub, sandbox):
    hub.harness("claude").install(make.showcase(sandbox.project))
    done = h2go("convert", "--to", "codex")
    (copy,) = hub.sessions(["codex"]).sessions
    assert done.stdout.endswith(f"codex resume {copy.id}\n")
    assert str(sandbox.project) in done.stdout
    assert 'Session "Fix the cart" from Claude Code' in done.stderr
    assert "Copied to Codex: 2 turns, 9 tool calls, 1 reasoning step, 1 image, 1 subagent." in done.stderr


def test_a_repeat_and_a_dry_run_write_nothing(h2go, add, sandbox):
    add()
    before = files(sandbox)
    assert "Would copy" in h2go("convert", "--to", "codex", "--dry-run").stderr
    assert files(sandbox) == before
    (first,) = h2go("convert", "--to", "codex", "--json").records
    before = files(sandbox)
    (second,) = h2go("convert", "--to", "codex", "--json").records
    assert (first["action"], second["action"], second["resume"]) == ("created", "reused", first["resume"])
    assert files(sandbox) == before


def test_the_user_is_told_which_turns_are_where(h2go, add, grow):
    source = add()
    (copy,) = h2go("convert", source.id, "--to", "codex", "--json").records
    grow(copy["id"], "Only in the copy")
    assert f"codex:{copy['id']} is ahead: it has turn 3" in h2go("convert", source.id, "--to", "codex").stderr
    grow(source.id, "Only in the source")
    (new,) = h2go("convert", source.id, "--to", "codex", "--json").records
    assert (new["action"], new["id"] != copy["id"]) == ("diverged", True)
    assert f"codex:{copy['id']} keeps turn 3 of its own" in new["notices"][0]["message"]


def test_another_folder_or_budget_gets_another_copy(h2go, add, sandbox):
    add()
    settings = [(), ("--budget", "5000"), ("--dir", str(sandbox.root))]
    copies = [h2go("convert", "--to", "codex", "--json", *more).records[0] for more in settings]
    assert [copy["action"] for copy in copies] == ["created"] * 3
    assert copies[2]["directory"] == str(sandbox.root)


def test_a_chat_without_a_folder_gets_this_one_and_comes_back_exactly(h2go, add, grow, sandbox):
    chat = add(harness="vscode", directory="")
    (copy,) = h2go("convert", chat.id, "--to", "claude", "--json").records
    assert copy["directory"] == str(sandbox.project)
    assert "had no folder" in copy["notices"][0]["message"]
    grow(copy["id"], "More")
    (back,) = h2go("convert", "--to", "vscode", "--json").records
    assert (back["action"], back["directory"], back["moved"]["native_turns"]) == ("updated", copy["directory"], 2)
    assert h2go("convert", "--to", "vscode", "--json").records[0]["id"] == back["id"]


def test_all_goes_on_past_a_bad_session_and_is_undone_as_one(h2go, add, hub, sandbox):
    (gone := sandbox.root / "gone").mkdir()
    add("One"), add("Lost", directory=gone), add("Two")
    gone.rmdir()
    for action in ("created", "reused"):
        done = h2go("convert", "--all", "--from", "claude", "--to", "codex", "--json", code=1)
        assert [record["action"] for record in done.records] == [action] * 2
        assert "--dir" in done.stderr
    assert "--yes" in h2go("undo", code=1).stderr
    assert len(hub.sessions(["codex"]).sessions) == 2
    removed = h2go("undo", "--yes", "--json").records
    assert [(record["title"], record["refusal"]) for record in removed] == [("One", ""), ("Two", "")]
    assert not hub.sessions(["codex"]).sessions
    assert "nothing to undo" in h2go("undo", "--yes", code=1).stderr


def test_strict_writes_nothing_if_anything_is_lost(h2go, add, sandbox):
    path = Path(add().path)
    path.write_bytes(path.read_bytes() + b"{broken\n")
    before = files(sandbox)
    assert f"{path.name}:" in h2go("convert", "--to", "codex", "--strict", code=1).stderr
    assert files(sandbox) == before
    assert "skipped a damaged record" in h2go("convert", "--to", "codex").stderr
    assert "skipped a damaged record" in h2go("doctor", code=1).stdout


def test_output_touches_no_store_and_never_a_session(h2go, add, hub, sandbox):
    source = add()
    before = files(sandbox)
    h2go("convert", "--to", "codex", "--output", "copy.jsonl")
    assert hub.read("copy.jsonl").title == "Fix the cart"
    h2go("convert", "--to", "codex", "--output", source.path, code=1)
    h2go("convert", "copy.jsonl", "--to", "claude", "--output", "copy.jsonl", code=1)
    assert files(sandbox) == before


def test_convert_and_show_guard_their_output_alike(h2go, add):
    add("Older", minute=0)
    h2go("show", "-o", "older.json"), h2go("convert", "--to", "copilot", "-o", "older.jsonl")
    add("Newer", minute=10)
    h2go("show", "-o", "newer.json"), h2go("show", "-o", "newer.json")
    h2go("convert", "--to", "codex", "-o", "codex.jsonl")
    Path("damaged.jsonl").write_bytes(Path("codex.jsonl").read_bytes()[40:])
    before = {name: Path(name).read_bytes() for name in ("older.json", "older.jsonl", "newer.json", "damaged.jsonl")}
    for name in before:
        assert "would be lost" in h2go("convert", "--to", "codex", "-o", name, code=1).stderr
        assert "would be lost" in h2go("show", "--last", "1", "-o", name, code=1).stderr
    assert {name: Path(name).read_bytes() for name in before} == before


@pytest.mark.parametrize("ruin", [b"\x00\xff not a session", b"{broken\n" * 3, b'{"type":"user","text":"Cut sh'])
@pytest.mark.parametrize("harness", ["claude", "codex", "copilot", "vscode"])
def test_a_session_that_cannot_be_read_fails_all_and_doctor(h2go, add, harness, ruin):
    add("Sound", harness)
    Path((ruined := add("Ruined", harness)).path).write_bytes(ruin)
    target = "codex" if harness == "claude" else "claude"
    told = h2go("convert", "--all", "--from", harness, "--to", target, "--strict", code=1).stderr
    assert all(text in told for text in (ruined.id, "1 created", "1 failed"))
    assert ruined.id in h2go("doctor", code=1).stdout


def test_a_credential_in_a_title_is_masked_in_every_message(h2go, add):
    token = "ghp_" + "a1B2" * 9
    add(f"Use {token}")
    runs = [h2go("convert", "--to", "codex"), h2go("show", "nonsense", code=1), h2go("undo", "--yes")]
    runs.append(h2go("convert", "--all", "--from", "claude", "--to", "codex"))
    for done in runs:
        assert "Use [masked]" in done.stdout + done.stderr


def test_json_moves_a_session_to_another_machine(h2go, hub, sandbox):
    session = make.showcase("/on/the/first/machine")
    entry, _ = hub.harness("claude").install(session)
    text = h2go("show", entry.id, "--format", "json").stdout
    assert "--dir" in h2go("convert", "-", "--to", "claude", input=text, code=1).stderr
    (copy,) = h2go("convert", "-", "--to", "claude", "--dir", ".", "--json", input=text).records
    assert make.essence(hub.load(hub.find(copy["id"]))) == make.essence(hub.load(hub.find(entry.id)))
    assert copy["directory"] == str(sandbox.project)


def test_a_wrong_id_names_the_candidates(h2go, add, stores):
    ids = [add(harness="opencode").id, add(harness="opencode").id]
    assert all(id in h2go("convert", "nonsense", "--to", "claude", code=1).stderr for id in ids)
    told = h2go("convert", "ses_", "--to", "claude", code=1).stderr
    assert "matches 2 sessions" in told
    assert all(id in told for id in ids)


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (["convert", "--to", "codex"], 1, "There is no session for"),
        (["convert", "--to", "nothing"], 2, "Choose from: claude, "),
        (["convert", "--all", "--to", "codex"], 2, "--all needs --from"),
        (["convert", "missing.jsonl", "--to", "codex"], 1, "There is no file"),
        (["convert", "empty.jsonl", "--to", "codex"], 1, "is empty"),
        (["convert", "notes.txt", "--to", "codex"], 1, "is not a session of"),
        (["covert"], 2, "Did you mean 'convert'?"),
        (["claude2nothing", "list"], 2, "No such command"),
        (["claude2codx", "list"], 2, "Did you mean 'claude2codex'?"),
        (["codex"], 2, "Did you mean 'h2go to codex'?"),
        (["help"], 2, "Did you mean 'h2go --help'?"),
        (["to"], 2, "Choose from: claude, "),
        (["to", "codex", "--model", "x"], 2, "h2go to HARNESS -- --model"),
        (["convert", "claude", "--to", "codex"], 1, "Use `--from claude`"),
        (["show", "flaky"], 1, "h2go search flaky"),
        (["send", "Which files?", "3f2a"], 1, "The session comes first"),
    ],
)
def test_the_usual_mistakes_get_plain_words(h2go, arguments, code, told):
    Path("empty.jsonl").touch()
    Path("notes.txt").write_text("Buy milk")
    assert told in h2go(*arguments, code=code).stderr


def test_without_any_harness_package_that_is_what_is_said(h2go):
    script = "from h2go_core.catalog import registry; registry.names = list; from h2go_cli.launch import main; main()"
    assert "No harness package is installed" in h2go("-c", script, "list", program=sys.executable, code=1).stderr


@posix
def test_a_title_or_folder_stays_text(h2go, hub, sandbox):
    (folder := sandbox.root / "it's $(touch pwned)").mkdir()
    session = make.session(make.turn("Go", "Gone"), title="\x1b]0;x\x07../../up", directory=folder)
    session.turns[0].prompt.append(Media("a\x1b[2J/b", "AAAA"))
    (sandbox.root / "s.json").write_bytes(portable.dumps(session))
    done = h2go("convert", sandbox.root / "s.json", "--to", "claude")
    assert "\x1b" not in done.stdout + done.stderr
    assert sandbox.run("bash", "-c", f"claude() {{ pwd; }}; {done.stdout}").stdout == f"{folder}\n"


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_to_starts_the_target_in_a_terminal_and_else_prints_the_command(h2go, add, hub, sandbox):
    source = add()
    before = files(sandbox)
    assert "Codex is not installed" in h2go("to", "codex", code=1).stderr
    assert files(sandbox) == before
    (program := sandbox.root / "codex").write_text('#!/bin/sh\necho "$PWD" "$@" ended')
    program.chmod(0o755)
    sandbox.add_to_path(sandbox.root)
    done = h2go("to", "codex", "--", "--model", "x")
    (copy,) = hub.sessions(["codex"]).sessions
    assert done.stdout.endswith(f"&& codex resume {copy.id} --model x\n")
    assert '"Fix the cart"' in done.stderr
    with Terminal(sandbox, ["h2go", "to", "codex", source.id, "--", "--model", "x"], sandbox.root) as terminal:
        terminal.wait_for(f"{sandbox.project} resume {copy.id} --model x ended")


@pytest.mark.parametrize("cause", ["new turns", "last one left", "did not write"])
def test_undo_refuses_to_lose_anything(h2go, add, grow, hub, sandbox, cause):
    source = add()
    (copy,) = h2go("convert", "--to", "codex", "--json").records
    if cause == "new turns":
        grow(copy["id"], "More")
    elif cause == "last one left":
        os.remove(source.path)
    before = files(sandbox)
    assert cause in h2go("undo", source.id if cause == "did not write" else copy["id"], "--yes", code=1).stderr
    assert files(sandbox) == before


def test_a_copy_in_use_does_not_bar_the_way_to_earlier_config(h2go, add, grow):
    Path(".mcp.json").write_text('{"mcpServers": {"db": {"command": "serve"}}}')
    h2go("config", "copy", "--from", "claude", "--to", "codex", "--yes")
    add()
    grow(h2go("convert", "--to", "codex", "--json").records[0]["id"], "More")
    assert "--config" in h2go("undo", "--yes", code=1).stderr
    assert "Removed server db" in h2go("undo", "--config", "--yes").stdout
    assert not Path(".codex").exists()
    assert "no config copy" in h2go("undo", "--config", code=1).stderr


@posix
def test_the_ledger_is_private_holds_no_text_and_can_be_lost(h2go, add, hub):
    add("Confidential")
    h2go("convert", "--from", "claude", "--to", "codex")
    ledger = hub.ledger.path
    assert ledger.stat().st_mode & 0o077 == 0
    assert b"Confidential" not in ledger.read_bytes()
    with closing(sqlite3.connect(ledger)) as db:
        db.execute("PRAGMA user_version = 99")
    newer = ledger.read_bytes()
    assert "newer h2go" in h2go("convert", "--from", "claude", "--to", "codex").stderr
    assert ledger.read_bytes() == newer
    ledger.write_bytes(b"ruin" * 100)
    assert "not in the ledger" in h2go("convert", "--from", "claude", "--to", "codex").stderr
    assert str(ledger) in h2go("doctor", code=1).stdout
    ledger.unlink()
    assert h2go("convert", "--from", "claude", "--to", "codex", "--json").records[0]["action"] == "created"
    assert len(hub.sessions().sessions) == 5


def test_harness2gos_commands_take_its_flags(h2go, add, stores, sandbox):
    source = add(directory=sandbox.root)
    projects = Path(source.path).parent.parent.rename(sandbox.root / "projects")
    (database,) = (Path(place) for place in stores.harness("opencode").store.locations() if place.endswith(".db"))
    database = database.rename(sandbox.root / "moved.db")
    assert "Fix the cart" in h2go("list", "--claude-projects", projects, program="claude2opencode").stdout
    h2go("convert", source.id, "--claude-projects", projects, "--opencode-db", database, program="claude2opencode")
    (copy,) = h2go("--db", database, "list", "--json", program="opencode2claude").records
    flags = ["--db", database, "--vscode-user-dir", sandbox.root / "User", "--directory", ".", "--json"]
    (chat,) = h2go("opencode2vscode", "convert", "--all", *flags).records
    assert (chat["source"], chat["directory"]) == (f"opencode:{copy['id']}", str(sandbox.project))
    assert chat["path"].startswith(str(sandbox.root / "User"))
    h2go("undo", "--yes")
    assert not os.path.exists(chat["path"])
