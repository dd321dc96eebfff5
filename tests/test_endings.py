"""Reading only the end of a long session gives what reading all of it gives."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from h2go_cli.main import h2go
from h2go_core.catalog import endings
from h2go_core.live import Switchboard
from h2go_core.search import passages, search
from h2go_testkit.conversations import call, session, turn

AT = {"timestamp": "2026-03-02T09:00:00Z"}


@pytest.fixture(params=["claude", "codex"])
def long(request, stores, sandbox, monkeypatch):
    """A session, the number of times that it was read whole, and a way to add to it."""
    monkeypatch.setattr(endings, "MIN_SIZE", 20_000)
    monkeypatch.setattr(endings, "WINDOW", 8_000)
    monkeypatch.setattr(passages, "_PIECE", 200)
    return Long(stores, request.param, sandbox, monkeypatch)


class Long:
    def __init__(self, hub, name, sandbox, monkeypatch):
        self.hub, self.name, self.wholes = hub, name, 0
        shell = [call("shell", {"command": "ls"}, f"output{n}x " * 20, id=f"c{n}") for n in range(40)]
        turns = [turn(f"prompt{n}x", shell[n], f"answer{n}x", minute=n) for n in range(40)]
        self.entry, _ = hub.harness(name).install(session(*turns, directory=sandbox.project))
        kind = type(hub.harness(name).store)
        load = kind.load

        def counted(*arguments):
            self.wholes += 1
            return load(*arguments)

        monkeypatch.setattr(kind, "load", counted)

    def rows(self):
        return [json.loads(line) for line in Path(self.entry.path).read_bytes().splitlines()]

    def append(self, *rows):
        with open(self.entry.path, "a") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)

    def add(self, word, parent=None):
        if self.name == "codex":
            said = ({"role": role, "content": [{"text": word}]} for role in ("user", "assistant"))
            start = {"type": "event_msg", "payload": {"type": "task_started", "turn_id": word}}
            return self.append(start, *({"type": "response_item", "payload": {"type": "message", **s}} for s in said))
        parent = parent or [row["uuid"] for row in self.rows() if "uuid" in row][-1]
        self.append(
            {"type": "user", "uuid": f"u{word}", "parentUuid": parent, "message": {"content": word}},
            {"type": "assistant", "uuid": f"a{word}", "parentUuid": f"u{word}", "message": {"content": word}, **AT},
            {"type": "last-prompt", "leafUuid": f"a{word}"},
        )

    def rewind(self):
        """To the end of turn 10."""
        if self.name == "codex":
            return self.append({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 30}})
        leaf = next(row["uuid"] for row in self.rows() if "answer9x" in json.dumps(row))
        self.append({"type": "last-prompt", "leafUuid": leaf, "explicit": True})
        return leaf

    def look(self):
        shown = CliRunner().invoke(h2go, ["show", self.entry.id, "--last", "1", "--full"], catch_exceptions=False)
        page = Switchboard(self.hub).read(None, self.entry.id, 2)
        queries = ("prompt3x answer39x", "answer20x", "output39x", "heron", "egret199")
        hits = [[hit.snippet for hit in search(self.hub, query, tools=True).hits] for query in queries]
        return shown.stdout, page.messages, page.total, hits

    def check(self):
        """Returns how many whole readings it took."""
        before, seen = self.wholes, self.look()
        taken = self.wholes - before
        shutil.rmtree(self.hub.folder("cache"))
        assert seen == self.look()
        return taken


def test_a_second_look_and_a_new_turn_cost_only_the_end(long):
    assert "turn 40 of 40" in long.look()[0]
    assert long.check() == 0
    long.add("heron")
    assert long.check() == 0
    assert [snippet.turn for found in long.look()[3][1:4] for snippet in found] == [21, 40, 41]


def test_the_bookmark_moves_on(long):
    long.look()
    for number in range(200):
        long.add(f"egret{number}")
        if number % 40 == 0:
            long.look()
    assert long.wholes == 3
    assert long.check() == 0


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_rewind_past_the_bookmark_is_seen(long, goes_on):
    long.look()
    leaf = long.rewind()
    if goes_on:
        long.add("heron", leaf)
    assert f"of {10 + goes_on}" in long.look()[0]
    assert not search(long.hub, "answer20x").hits
    long.check()


@pytest.mark.parametrize("new", ["answer77x", "a longer answer"])
def test_an_edit_further_up_is_seen(long, new):
    long.look()
    path = Path(long.entry.path)
    path.write_bytes(path.read_bytes().replace(b"answer20x", new.encode()))
    assert not search(long.hub, "answer20x", tools=True).hits


def test_earlier_turns_and_messages_are_still_there(long):
    long.look()
    assert "answer4x" in CliRunner().invoke(h2go, ["show", long.entry.id, "--turns", "5"]).stdout
    board = Switchboard(long.hub)
    assert board.read(None, long.entry.id, 1).messages[0].text == "answer39x"
    assert board.read(None, long.entry.id, 1, turn=5).messages[0].text == "prompt4x"
    assert board.read(None, long.entry.id, 1, before=2).messages[0].text == "prompt0x"
