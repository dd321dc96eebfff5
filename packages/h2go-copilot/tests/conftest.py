import json
from pathlib import Path

import pytest

from h2go_copilot import Copilot
from h2go_core import Notices, Session
from h2go_core.store import Base


class Log:
    """A session in the throwaway Copilot home, built one event at a time."""

    def __init__(self, id: str) -> None:
        self.id, self.folder = id, Copilot().store.root / id
        self.folder.mkdir(parents=True)
        self.path = self.folder / "events.jsonl"
        self.notices = Notices()
        self.add("session.start", sessionId=id, context={"cwd": "/srv/demo/shop"})

    def add(self, type, /, agent=None, **data):
        event = {"type": type, "data": data, "id": "e", "timestamp": "2026-03-01T09:00:00.000Z", "parentId": None}
        with self.path.open("a", encoding="utf-8") as file:
            print(json.dumps({**event, "agentId": agent} if agent else event), file=file)
        return self

    def user(self, content, **data):
        return self.add("user.message", content=content, **data)

    def say(self, content, **data):
        return self.add("assistant.message", content=content, **data)

    def call(self, id, name, arguments, **data):
        return self.say("", toolRequests=[{"toolCallId": id, "name": name, "arguments": arguments}], **data)

    def result(self, id, content="ok", **data):
        return self.add("tool.execution_complete", toolCallId=id, success=True, result={"content": content}, **data)

    def read(self):
        return Copilot().read(self.path, self.notices)


@pytest.fixture
def log(sandbox):
    return Log("recorded")


@pytest.fixture
def recorded():
    return Path(__file__).parent / "fixtures" / "1.0.102"


@pytest.fixture
def fork(sandbox):
    """`fork(id, kept, *turns)` installs the first turns of a stored session, followed by foreign ones."""

    def install(id, kept, *turns):
        harness = Copilot()
        entry = harness.store.get(id)
        base = harness.store.load(entry, Notices())
        joined = Session([*base.turns[:kept], *turns], base.title, base.directory, harness="elsewhere")
        return harness.store.install(
            harness.prepare(joined, Notices(), native_turns=kept), Notices(), Base(entry, kept)
        )

    return install
