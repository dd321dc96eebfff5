import json
import os
import shutil
from pathlib import Path

import pytest

from h2go_core import Compaction, Context, Hub, Notices, Text, jsonl
from h2go_core.errors import RefusedError
from h2go_core.store import Base, Entry
from h2go_qwen import Qwen, read
from h2go_testkit import conversations as make
from h2go_testkit.config import write_files

FIXTURES = Path(__file__).parent / "fixtures" / "0.24.4"


def user(text, **fields):
    return {"type": "user", "message": {"role": "user", "parts": [{"text": text}]}, **fields}


def said(text, **fields):
    return {"type": "assistant", "message": {"role": "model", "parts": [{"text": text}]}, **fields}


def system(subtype, **payload):
    return {"type": "system", "subtype": subtype, "systemPayload": payload}


def called(name, args, output):
    asked = [{"functionCall": {"id": name, "name": name, "args": args}}]
    answered = [{"functionResponse": {"id": name, "name": name, "response": {"output": output}}}]
    return [{"type": "assistant", "message": {"parts": asked}}, {"type": "tool_result", "message": {"parts": answered}}]


@pytest.fixture
def chain(tmp_path):
    """Each line's uuid is its number, from 1."""

    def write(*lines):
        links = ({"uuid": str(at + 1), "parentUuid": str(at) if at else None} for at in range(len(lines)))
        path = tmp_path / "session.jsonl"
        path.write_text("".join(json.dumps(link | line) + "\n" for link, line in zip(links, lines, strict=True)))
        return path

    return write


def test_the_recorded_terminal_session():
    session = read(next(FIXTURES.glob("chats/7*")))
    assert [(turn.request.partition(" ")[0], turn.stop) for turn in session.turns] == [
        ("What", ""), ("Count", ""), ("/ship", ""), ("Then", ""), ("Slow", "interrupted"), ("Go", "limit"),
    ]  # fmt: skip
    assert session.turns[2].prompt[1] == Context("Ship now SAY(shipped)")
    assert session.turns[2].steps[-1].summary == "<state_snapshot>The cart was tidied.</state_snapshot>"
    assert (session.title, session.is_named) == ("Cart work", True)


def test_a_turn_that_a_second_window_lost_is_reported_and_keeps_undo_away(chain):
    notices = Notices()
    path = chain(user("One"), said("1"), user("Lost"), said("2"), user("Three", parentUuid="2"))
    assert [turn.request for turn in read(path, notices).turns] == ["One", "Three"]
    assert ["second window" in notice.message for notice in notices] == [True]
    assert Qwen().store.has_rewound_turns(Entry.of_file("s", path))


def test_an_unknown_record_costs_no_history_and_stays_out_of_a_fork(chain, sandbox):
    notices, qwen = Notices(), Qwen()
    path = chain(user("One"), {"type": "novel"}, said("1"))
    session = read(path, notices)
    assert ([turn.answer for turn in session.turns], [notice.kind for notice in notices]) == (["1"], ["unknown"])
    session.directory = str(sandbox.project)
    session.turns.append(make.turn("More", "Done"))
    fork = qwen.store.install(qwen.prepare(session, notices, None, 1), notices, Base(Entry.of_file("s", path), 1))
    lines = [json.loads(line) for line in Path(fork.path).read_text("utf-8").splitlines()]
    assert "novel" not in [line["type"] for line in lines]
    assert [line["parentUuid"] for line in lines] == [None, *(line["uuid"] for line in lines[:-1])]
    assert {(line["sessionId"], line["cwd"]) for line in lines} == {(fork.id, str(sandbox.project))}


def test_a_failed_side_request_does_not_end_the_turn(chain):
    def failed(prompt_id):
        event = {"event.name": "qwen-code.api_error", "prompt_id": prompt_id, "status_code": 429, "error_message": "No"}
        return system("ui_telemetry", uiEvent=event)

    path = chain(user("One"), said("1"), failed("s########1"), user("Two"), failed("side-query:title"))
    assert [turn.stop for turn in read(path).turns] == ["", ""]


def test_a_message_typed_during_a_turn_starts_one(chain):
    typed = user(
        "[User message received]: Stop", subtype="mid_turn_user_message", systemPayload={"displayText": "Stop"}
    )
    assert read(chain(user("One"), said("1"), typed)).turns[1].prompt == [Text("Stop")]


def test_a_compaction_that_keeps_replies_hides_nothing(chain):
    history = [line["message"] for line in (user("Summary"), said("Got it."), user("One"), said("1"))]
    (turn,) = read(chain(user("One"), said("1"), system("chat_compression", compressedHistory=history))).turns
    assert Compaction not in map(type, turn.steps)


def test_the_calls_tell_the_mode_the_plan_and_the_jobs(chain):
    planning = [user("Plan"), *called("enter_plan_mode", {}, "ok")]
    leaving = called("exit_plan_mode", {"plan": "The plan"}, "User approved.")
    waiting = read(chain(*planning, leaving[0])).status
    assert (waiting.mode, waiting.proposal) == ("plan", "The plan")
    job = called("run_shell_command", {"command": "serve"}, "Background shell started.\nid: bg_1\n")
    working = read(chain(*planning, *leaving, *job)).status
    assert (working.mode, working.plan, working.jobs) == ("", "The plan", ("serve",))
    assert not read(chain(*planning, *job, user("<task-id>bg_1</task-id>", subtype="notification"))).status.jobs


def test_sessions_are_found_where_the_settings_put_them(sandbox):
    write_files(sandbox.home, {".qwen/settings.json": '// Mine\n{"advanced": {"runtimeOutputDir": "~/run"}}'})
    shutil.copytree(FIXTURES, sandbox.home / "run" / "projects" / "-srv-demo-shop-qwen")
    found = Hub([Qwen()]).sessions(under="/srv/demo").sessions
    assert sorted(summary.title for summary in found) == ["Cart work", "Tidy the cart SAY(tools)"]


def test_an_open_session_is_not_removed(sandbox):
    store, (entry, _) = Qwen().store, Qwen().install(make.showcase(sandbox.project))
    record = {"pid": os.getpid(), "sessionId": entry.id, "procStart": None}
    write_files(sandbox.home, {".qwen/sessions/1.json": json.dumps(record)})
    with pytest.raises(RefusedError, match="is open in Qwen Code"):
        store.remove(entry)
    write_files(sandbox.home, {".qwen/sessions/1.json": json.dumps(record | {"pid": 2**30})})
    store.remove(entry)
    assert not [path for path in (sandbox.home / ".qwen" / "projects").rglob("*") if path.is_file()]


def test_a_small_window_gets_less_history(sandbox):
    models = {"openai": [{"id": "local", "generationConfig": {"contextWindowSize": 64_000}}]}
    write_files(
        sandbox.home, {".qwen/settings.json": json.dumps({"model": {"name": "local"}, "modelProviders": models})}
    )
    assert Qwen().budget(str(sandbox.project)) == 32_000


def test_a_first_prompt_with_a_large_file_still_gives_a_title(sandbox):
    prompt = user("Look at @café.md", cwd="/srv/app")
    prompt["message"]["parts"].append({"text": "x" * 100_000})
    write_files(sandbox.home, {".qwen/projects/-srv-app/chats/abcd1234.jsonl": jsonl.encode_lines([prompt]).decode()})
    assert Hub([Qwen()]).find("abcd1234").title == "Look at @café.md"
