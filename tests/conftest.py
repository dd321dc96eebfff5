import json
import os
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from h2go_core import Environment, Hub, Notices, clock
from h2go_core.config.apply import copying
from h2go_core.config.plan import Planner
from h2go_core.store import Base, Entry
from h2go_testkit import conversations as make
from h2go_testkit import drivers
from h2go_testkit.config import write_files
from h2go_testkit.terminal import Terminal


@pytest.fixture
def new_hub(sandbox, pytestconfig):
    """Makes a hub in another empty home, for tests that run many examples."""

    def make():
        home = tempfile.mkdtemp(dir=sandbox.root)
        environment = Environment({**os.environ, "HOME": home, "USERPROFILE": home, "APPDATA": home})
        return drivers.prepare_homes(pytestconfig.rootpath, Hub(environment=environment))

    return make


@pytest.fixture
def convert(sandbox):
    """Runs `h2go convert --json` as a process, and returns its report."""
    return lambda *arguments: json.loads(sandbox.run("h2go", "convert", "--json", *arguments).stdout)


@pytest.fixture
def snapshot():
    """The content of every file below a folder, but for SQLite's transient ones."""
    return lambda folder: {
        path: path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and not path.name.endswith(("-shm", "-wal"))
    }


@pytest.fixture
def signed(hub, pytestconfig):
    """Puts a session that Claude Code recorded, with signed thinking, into a folder."""

    def install(directory):
        path = next((pytestconfig.rootpath / "packages/h2go-claude/tests/fixtures").rglob("c1a0de00-*1.jsonl"))
        claude = hub.harness("claude")
        session = replace(claude.read(path), directory=str(directory))
        prepared = claude.prepare(session, Notices(), native_turns=len(session.turns))
        base = Base(Entry.of_file(path.stem, path), len(session.turns))
        return hub.find(claude.store.install(prepared, Notices(), base).id)

    return install


@pytest.fixture
def grow(hub):
    """Adds a turn to a session that is a single file, in place, as its harness would."""

    def add(id, prompt):
        summary = hub.find(id)
        harness, session = hub.harness(summary.harness), hub.load(summary)
        kept = len(session.turns)
        session.turns.append(replace(make.turn(prompt, "Done."), time=clock.now()))
        prepared = harness.prepare(session, Notices(), native_turns=kept)
        longer = harness.store.install(prepared, Notices(), Base(summary.entry, kept))
        Path(summary.entry.path).write_bytes(Path(longer.path).read_bytes().replace(longer.id.encode(), id.encode()))
        harness.store.remove(longer)
        return hub.find(id)

    return add


@pytest.fixture
def shell(sandbox, starts):
    """A terminal whose prompt shows the last exit status."""
    with Terminal(sandbox, ["PS1=[$?]$ ", "bash", "--norc", "--noediting", "-i"]) as terminal:
        terminal.wait_for("[0]$")
        yield terminal


@pytest.fixture
def starts(sandbox):
    """Installs the pretend agent under two names. Call it for each start so far."""
    for name in ("claude", "codex"):
        sandbox.add_program(name, Path(__file__).with_name("pretend_agent.py").read_text("utf-8"))
    log = sandbox.home / "starts"
    return lambda: [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


@pytest.fixture
def copy(hub, sandbox):
    """Writes files into the project, copies what is new, and returns the steps by name."""

    def copy(source, target, files=None, **options):
        write_files(sandbox.project, files or {})
        steps = Planner(hub.harness(source), hub.harness(target), sandbox.project, **options).plan()
        with copying(hub) as copier:
            for step in steps:
                if step.status == "new":
                    copier.apply(step)
        return {step.item.name: step for step in steps}

    return copy
