"""Reading only the end of a long session gives what reading all of it gives."""

import json
import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from click.testing import CliRunner

from h2go_cli.main import h2go
from h2go_core.catalog import endings
from h2go_core.live import Switchboard
from h2go_core.search import passages, search
from h2go_testkit.conversations import call, session, turn

AT = {"timestamp": "2026-03-02T09:00:00Z"}


@pytest.fixture(params=["claude", "codex", "copilot", "gemini", "opencode", "pi", "qwen", "vscode"])
def long(request, stores, sandbox, monkeypatch):
    """A session, the number of times that it was read whole, and a way to add to it."""
    monkeypatch.setattr(endings, "MIN_SIZE", 20_000)
    monkeypatch.setattr(endings, "WINDOW", 8_000)
    monkeypatch.setattr(passages, "_PIECE", 200)
    monkeypatch.setattr("h2go_opencode.store.MESSAGE", 400)
    kind = next(kind for kind in Long.__subclasses__() if kind.__name__.lower() == request.param)
    return kind(stores, request.param, sandbox, monkeypatch)


class Long:
    """A subclass for each format writes `add`, and `rewind`, which goes back to the end of turn 10."""

    def __init__(self, hub, name, sandbox, monkeypatch):
        self.hub, self.wholes = hub, 0
        shell = [call("shell", {"command": "ls"}, f"output{n}x " * 20, id=f"c{n}") for n in range(40)]
        turns = [turn(f"prompt{n}x", shell[n], f"answer{n}x", minute=n) for n in range(40)]
        self.entry, _ = hub.harness(name).install(session(*turns, directory=sandbox.project))
        self.path = Path(self.entry.path)
        kind = type(hub.harness(name).store)
        load = kind.load

        def counted(*arguments):
            self.wholes += 1
            return load(*arguments)

        monkeypatch.setattr(kind, "load", counted)

    def last(self, key, word=""):
        """The value in the last line that has the key and the word."""
        lines = (line for line in reversed(self.path.read_text().splitlines()) if word in line)
        return next(row[key] for row in map(json.loads, lines) if key in row)

    def append(self, *rows):
        with open(self.path, "a") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)

    def edit(self, old, new):
        self.path.write_bytes(self.path.read_bytes().replace(old.encode(), new.encode()))

    def look(self):
        shown = CliRunner().invoke(h2go, ["show", self.entry.id, "--last", "1", "--full"], catch_exceptions=False)
        page = Switchboard(self.hub).read(None, self.entry.id, 2)
        queries = ("prompt3x answer39x", "answer20x", "output39x", "heron", "egret19")
        hits = [[hit.snippet for hit in search(self.hub, query, tools=True).hits] for query in queries]
        return shown.stdout, page.messages, page.total, hits

    def check(self):
        """Returns how many whole readings it took."""
        before, seen = self.wholes, self.look()
        taken = self.wholes - before
        shutil.rmtree(self.hub.folder("cache"))
        assert seen == self.look()
        return taken


class Claude(Long):
    def add(self, word):
        parent = self.last("leafUuid") if self.last("type") == "last-prompt" else self.last("uuid")
        self.append(
            {"type": "user", "uuid": f"u{word}", "parentUuid": parent, "message": {"content": word}},
            {"type": "assistant", "uuid": f"a{word}", "parentUuid": f"u{word}", "message": {"content": word}, **AT},
            {"type": "last-prompt", "leafUuid": f"a{word}"},
        )

    def rewind(self):
        self.append({"type": "last-prompt", "leafUuid": self.last("uuid", "answer9x"), "explicit": True})


class Codex(Long):
    def add(self, word):
        said = ({"role": role, "content": [{"text": word}]} for role in ("user", "assistant"))
        start = {"type": "event_msg", "payload": {"type": "task_started", "turn_id": word}}
        self.append(start, *({"type": "response_item", "payload": {"type": "message", **s}} for s in said))

    def rewind(self):
        self.append({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 30}})


class Copilot(Long):
    def add(self, word):
        self.append(*({"type": f"{role}.message", "data": {"content": word}, **AT} for role in ("user", "assistant")))

    def rewind(self):
        data = self.path.read_bytes()
        self.path.write_bytes(data[: data.rindex(b"\n", 0, data.index(b"prompt10x")) + 1])


class Gemini(Long):
    def add(self, word):
        self.append(*({"id": kind + word, "type": kind, "content": word, **AT} for kind in ("user", "gemini")))

    def rewind(self):
        self.append({"$rewindTo": self.last("id", "prompt10x")})


class Pi(Long):
    def add(self, word):
        for role in ("user", "assistant"):
            message = {"role": role, "content": word}
            self.append({"type": "message", "id": role + word, "parentId": self.last("id"), "message": message, **AT})

    def rewind(self):
        self.append({"type": "label", "id": "back", "parentId": self.last("id", "answer9x")})


class Qwen(Long):
    def add(self, word):
        for kind in ("user", "assistant"):
            message = {"parts": [{"text": word}]}
            self.append({"type": kind, "uuid": kind + word, "parentUuid": self.last("uuid"), "message": message, **AT})

    def rewind(self):
        self.append({"type": "system", "subtype": "rewind", "uuid": "r", "parentUuid": self.last("uuid", "answer9x")})


class VSCode(Long):
    requests = 40

    def add(self, word):
        self.append(
            {"kind": 2, "k": ["requests"], "v": [{"message": word, "timestamp": 1_772_442_000_000}]},
            {"kind": 1, "k": ["inputState", "inputText"], "v": ""},
            {"kind": 2, "k": ["requests", self.requests, "response"], "v": [{"value": word}]},
        )
        self.requests += 1

    def rewind(self):
        self.requests = 10
        self.append({"kind": 2, "k": ["requests"], "i": 10})


class OpenCode(Long):
    clock = count(2_000_000_000_000)

    def execute(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute(statement, values)

    def add(self, word):
        for role in ("user", "assistant"):
            now, part = next(self.clock), json.dumps({"type": "text", "text": word})
            row = (role + word, self.entry.id, now, now)
            self.execute(
                "INSERT INTO message VALUES (?, ?, ?, ?, ?)",
                *row,
                json.dumps({"role": role, "time": {"created": 1_772_442_000_000}}),
            )
            self.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", row[0], *row, part)

    def rewind(self):
        first = "(SELECT message_id FROM part WHERE instr(data, 'prompt10x'))"
        self.execute(f"DELETE FROM message WHERE id >= {first}")

    def edit(self, old, new):
        self.execute("UPDATE part SET data = replace(data, ?, ?)", old, new)
        self.execute("UPDATE session SET time_updated = ?", next(self.clock))


def test_a_second_look_and_a_new_turn_cost_only_the_end(long):
    assert "turn 40 of 40" in long.look()[0]
    assert long.check() == 0
    long.add("heron")
    assert long.check() == 0
    assert [snippet.turn for found in long.look()[3][1:4] for snippet in found] == [21, 40, 41]


@pytest.mark.parametrize("long", ["codex", "opencode", "vscode"], indirect=True)
def test_the_bookmark_moves_on(long):
    long.look()
    for number in range(20):
        long.add(f"egret{number}" + " " * 500)
        if number % 7 == 0:
            long.look()
    assert long.wholes == 3
    assert long.check() == 0


def test_a_rewind_past_the_bookmark_is_seen(long):
    """One reader looks at once, and the others after the session has gone on."""
    long.look()
    long.rewind()
    assert not search(long.hub, "answer20x", tools=True).hits
    long.add("heron")
    assert "turn 11 of 11" in long.look()[0]


def test_an_edit_further_up_is_seen(long):
    for old, new, more in (("answer20x", "answer77x", ""), ("answer21x", "answer78x", "a"), ("answer22x", "less", "b")):
        assert search(long.hub, old).hits
        long.edit(old, new)
        if more:
            long.add(more)
        assert not search(long.hub, old).hits


def reaching_back(long):
    """Lines that change a turn before the bookmark, and leave the last turns as they are."""
    yield "copilot", lambda: {"type": "tool.execution_start", "data": {"toolCallId": "c3", "toolName": "bash"}}
    yield "gemini", lambda: {"id": long.last("id", "answer20x"), "type": "gemini", "timestamp": "2026-03-01T09:20:00Z"}
    yield "vscode", lambda: {"kind": 1, "k": ["requests", 20, "shouldBeRemovedOnSend"], "v": {}}
    yield "vscode", lambda: {"kind": 1, "k": ["requests", 20], "v": {"message": "heron"}}
    for kind, key in (("compaction", "firstKeptEntryId"), ("context_edit", "targetId")):
        yield "pi", lambda kind=kind, key=key: {"type": kind, key: long.last("id", "answer20x"), "summary": "Short"}


@pytest.mark.parametrize("long", ["copilot", "gemini", "pi", "vscode"], indirect=True)
def test_a_line_that_reaches_back_past_the_bookmark_is_seen(long):
    for name, line in reaching_back(long):
        if name == type(long).__name__.lower():
            long.look()
            long.append(line())
            assert long.check() == 3


@pytest.mark.parametrize("long", ["opencode"], indirect=True)
def test_an_undo_that_only_marks_its_message_is_seen(long):
    long.look()
    mark = "(SELECT json_object('messageID', message_id) FROM part WHERE instr(data, 'prompt10x'))"
    long.execute(f"UPDATE session SET revert = {mark}, time_updated = ?", next(long.clock))
    assert "of 10" in long.look()[0]


@pytest.mark.parametrize("long", ["claude", "opencode"], indirect=True)
def test_earlier_turns_and_messages_are_still_there(long):
    long.look()
    assert "answer4x" in CliRunner().invoke(h2go, ["show", long.entry.id, "--turns", "5"]).stdout
    board = Switchboard(long.hub)
    assert board.read(None, long.entry.id, 1).messages[0].text == "answer39x"
    assert board.read(None, long.entry.id, 1, turn=5).messages[0].text == "prompt4x"
    assert board.read(None, long.entry.id, 1, before=2).messages[0].text == "prompt0x"


@pytest.mark.parametrize("name", ["claude", "cline", "gemini", "qwen"])
def test_a_search_follows_an_edit_of_a_subagents_file_alone(stores, sandbox, monkeypatch, name):
    monkeypatch.setattr(endings, "MIN_SIZE", 5_000)
    monkeypatch.setattr(endings, "WINDOW", 2_000)
    task = call("task", {"prompt": "Look", "description": "Look"}, "Done", child=session(turn("Look", "A heron")))
    turns = [turn("Go", task, "Gone"), *(turn(f"prompt{n}", f"answer{n}", minute=n + 1) for n in range(40))]
    entry, _ = stores.harness(name).install(session(*turns, directory=sandbox.project))
    assert search(stores, "heron", tools=True).hits
    (file,) = (file for file in Path(entry.path).parents[1].rglob("*.json*") if b"A heron" in file.read_bytes())
    file.write_bytes(file.read_bytes().replace(b"A heron", b"A crane"))
    assert [len(search(stores, word, tools=True).hits) for word in ("heron", "crane")] == [0, 1]
