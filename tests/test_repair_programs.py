"""Each kind of broken session: the real harness is refused before `h2go repair`, and accepted after."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from h2go_core import Hub, Notices, jsonl
from h2go_core.store import Base
from h2go_testkit import conversations as make
from h2go_testkit.model.rules import SEAL

pytestmark = pytest.mark.harnesses
slow = pytest.mark.all_routes


@pytest.fixture
def started(drive):
    """A real session of two turns, each with signed reasoning and a call."""

    def start(name):
        driver = drive(name, "custom" if name == "codex" else "stock")
        id = driver.ask("RUN(echo earlier) SAY(first)")
        return driver, Hub().find(driver.ask("RUN(echo later) SAY(second)", id))

    return start


@pytest.fixture
def repaired(sandbox, model):
    """Repairs the session, goes on in the copy, and returns what was found and the request that was accepted."""

    def repair(driver, id, *options, holds="echo earlier"):
        done = json.loads(sandbox.run("h2go", "repair", id, "--json", *options).stdout)
        model.requests.clear()
        assert driver.ask("SAY(mended)", done["id"]) == done["id"]
        request = model.asked("SAY(mended)")
        assert Hub().load(Hub().find(done["id"])).turns[-1].answer == "MENDED"
        assert holds in request.text
        return {fault["kind"] for fault in done["faults"]}, request

    return repair


def edit(summary, pattern, new, last_only=True):
    """Change the stored records, as a crash, a proxy or another provider would have left them."""
    path = Path(summary.entry.path)
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as db, db:
            db.create_function("edit", 1, lambda data: re.sub(pattern, new, data))
            assert db.execute("UPDATE part SET data = edit(data) WHERE data != edit(data)").rowcount
        return
    text = path.read_text("utf-8")
    start = text.rindex("\n", 0, text.index("RUN(echo later)")) if last_only else 0
    changed, count = re.subn(pattern, new, text[start:])
    assert count
    path.write_text(text[:start] + changed, "utf-8")


def extended(summary, *turns):
    """A session with these turns added as they are, with nothing mended."""
    store = Hub().harness(summary.harness).store
    session = store.load(summary.entry, Notices())
    session.turns += turns
    return Hub().find(store.install(session, Notices(), Base(summary.entry, 2)).id)


def assert_refused(driver, model, summary, cause):
    """Also after whatever the harness itself tries."""
    model.requests.clear()
    driver.ask("SAY(again)", summary.id)
    assert cause in model.requests[-1].faults[0]
    assert not Hub().load(Hub().find(summary.id)).turns[-1].answer


def test_a_call_with_two_results(started, model, repaired):
    driver, summary = started("codex")
    edit(summary, r'(?m)^.*"type":"function_call_output".*\n', lambda m: m[0] + m[0].replace('"id":"', '"id":"x'))
    assert_refused(driver, model, summary, "do not pair up")
    kinds, request = repaired(driver, summary.id)
    assert kinds == {"calls"} and request.text.count(SEAL) == 1


@slow
def test_a_call_id_that_another_provider_made(started, model, repaired):
    driver, summary = started("claude")
    edit(summary, "toolu_", "functions.Bash:")
    assert_refused(driver, model, summary, "malformed")
    kinds, request = repaired(driver, summary.id)
    assert kinds == {"calls"} and request.text.count(SEAL) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("codex", "invalid_encrypted_content"),
        pytest.param("copilot", "invalid signature", marks=slow),
        pytest.param("opencode", "invalid signature", marks=slow),
    ],
)
def test_a_foreign_signature_or_ciphertext(started, model, repaired, name, cause):
    driver, summary = started(name)
    edit(summary, f"{SEAL}[0-9a-f]*", "Zm9yZWlnbg==", last_only=False)
    assert_refused(driver, model, summary, cause)
    assert repaired(driver, summary.id)[0] == {"signature"}


def test_an_empty_block(started, model, repaired):
    driver, summary = started("claude")
    edit(summary, '"content":"later","is_error":false', '"content":"","is_error":true')
    assert_refused(driver, model, summary, "must have text")
    kinds, request = repaired(driver, summary.id)
    assert kinds == {"empty"} and request.text.count(SEAL) == 1


@pytest.mark.parametrize("name", ["copilot", pytest.param("opencode", marks=slow)])
def test_an_oversized_image(started, model, repaired, name):
    """Claude Code and Codex get past one by themselves."""
    driver, summary = started(name)
    turn = make.turn("Look", "A wide one.")
    turn.prompt.append(make.picture(9000, 8))
    summary = extended(summary, turn)
    assert_refused(driver, model, summary, "image dimensions")
    kinds, request = repaired(driver, summary.id)
    assert kinds == {"image"} and request.text.count(SEAL) == 2 and "A wide one." in request.text


@pytest.mark.parametrize("name", ["claude", pytest.param("codex", marks=slow)])
def test_a_history_that_is_too_long_to_compact(started, model, repaired, name):
    driver, summary = started(name)
    summary = extended(summary, make.turn("Print the log", "log line\n" * 70_000))
    assert_refused(driver, model, summary, "prompt is too long")
    assert repaired(driver, summary.id, "--budget", "20000", holds="SAY(again)")[0] == {"length"}


def test_a_broken_parent_chain(started, model, repaired):
    driver, summary = started("claude")
    rows = [json.loads(line) for line in Path(summary.entry.path).read_text("utf-8").splitlines()]
    at = next(at for at, row in enumerate(rows) if "SECOND" in str(row.get("message")))
    rows[at]["parentUuid"] = "00000000-0000-4000-8000-000000000000"
    for row in (row for row in rows[:at] if "timestamp" in row):  # Claude Code bridges a gap of moments by itself.
        row["timestamp"] = "2025" + row["timestamp"][4:]
    Path(summary.entry.path).write_bytes(jsonl.encode_lines(rows))
    assert_refused(driver, model, summary, "must be the user's")
    kinds, request = repaired(driver, summary.id)
    assert kinds == {"chain"} and request.text.count(SEAL) == 1


def test_a_codex_thread_whose_provider_is_gone(started, drive, sandbox, repaired):
    _, summary = started("codex")
    driver = drive("codex", "stock")
    with driver.server() as call, pytest.raises(AssertionError, match="house"):
        call("thread/resume", threadId=summary.id)
    kinds, request = repaired(driver, summary.id)
    assert kinds == {"provider"} and request.body["model"] == driver.model_name
