"""What holds between every two harnesses."""

import json
import tempfile
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from h2go_core import Hub
from h2go_core.config import inventory, names, plan
from h2go_core.config.apply import Copier, copying, undo
from h2go_core.config.kinds import servers
from h2go_core.config.model import (
    EVERYTHING,
    READING,
    Agent,
    Command,
    Instructions,
    Layer,
    Server,
    Skill,
    Variable,
)
from h2go_testkit.capabilities import with_config
from h2go_testkit.config import NOWHERE

PAIRS = list(permutations(with_config(), 2))
SECRET = "hunter2-Zx81"

pairs = pytest.mark.parametrize(("source", "target"), PAIRS)
texts = st.text("ab \"'\\$:{}#é\n-", min_size=1, max_size=8)
variables = st.builds(Variable, st.sampled_from(["TOKEN", "OTHER"]), st.sampled_from([None, None, None, "x"]))
literals = texts.map(servers.template)
templates = literals | literals | st.lists(texts | variables, max_size=3).map(lambda parts: servers.template(*parts))
common = {"name": st.just("one"), "path": st.just(NOWHERE)}
any_server = st.builds(
    Server,
    command=st.lists(literals, min_size=1, max_size=3),
    env=st.dictionaries(st.just("TOKEN"), templates | st.just((Variable("TOKEN"),))),
    cwd=st.sampled_from([(), (), ("/srv",)]),
    enabled=st.booleans(),
    only_tools=st.sampled_from([None, None, ["look"]]),
    **common,
) | st.builds(
    Server,
    transport=st.just("http"),
    url=st.just(("https://example.com/mcp",)),
    headers=st.dictionaries(st.just("Authorization"), templates | st.just(("Bearer ", Variable("TOKEN")))),
    enabled=st.booleans(),
    **common,
)
abilities = st.frozensets(st.sampled_from(sorted(EVERYTHING)))
any_agent = st.builds(
    Agent,
    description=texts.map(lambda text: f"A{text}z"),
    prompt=st.text(max_size=30).map(lambda text: "Do " + text.replace("\r", "")),
    abilities=abilities | abilities.map(lambda lacking: EVERYTHING - lacking),
    **common,
)


def give(hub, harness, item, directory, scope="project", widen=False):
    """Write an item, and return it as the harness then has it. None if it cannot have it."""
    planner = plan.Planner(hub.harness(harness), hub.harness(harness), directory, widen)
    step = planner.step(item, scope, scope, is_named=True)
    if step.status == "skipped":
        assert step.reason
        return None
    Copier(directory / "backups").apply(step)
    found = inventory.items(planner.target, Layer(scope, directory))
    return next(other for other in found if names.key(other)[1] == names.key(item)[1] or item.kind == "instructions")


def journey(hub, item, *harnesses):
    """The item at each stop, each in a new project, for as long as it can travel."""
    for harness in harnesses:
        if item := item and give(hub, harness, item, Path(tempfile.mkdtemp()).resolve()):
            yield item


def tree(*folders):
    return {path: path.is_file() and path.read_bytes() for folder in folders for path in folder.rglob("*")}


def lacks(hub, harness, kind, scope="project"):
    is_for_user_only = (harness, kind) == ("cline", "server")
    return kind not in hub.harness(harness).config().kinds or (is_for_user_only and scope != "user")


def furnish(hub, harness, sandbox, scope, target):
    """One of each kind that both harnesses have. Returns how many."""
    skill = sandbox.root / "ship"
    (skill / "scripts").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: ship\ndescription: Ships\n---\nRun it.\n")
    (skill / "scripts" / "run.bin").write_bytes(b"\xff\r\n")
    token = "plain" if scope == "project" and "kilo" in (harness, target) else Variable("TOKEN")  # Kilo refuses one.
    items = (
        Server(name="db", path=NOWHERE, command=[("serve",)], env={"TOKEN": (token,)}),
        Server(name="web", path=NOWHERE, transport="http", url=("https://example.com/mcp",)),
        Agent(name="critic", path=NOWHERE, description="Judges", prompt="Judge.\n", abilities=READING),
        Command(name="go", path=NOWHERE, description="Goes", prompt="Go to $ARGUMENTS\n"),
        Skill(name="ship", path=skill / "SKILL.md", description="Ships"),
        Instructions(name="NOTES.md", path=NOWHERE, text="Be brief."),
    )
    items = [item for item in items if not any(lacks(hub, name, item.kind, scope) for name in (harness, target))]
    for item in items:
        assert give(hub, harness, item, sandbox.project, scope, widen=True)
    return len(items)


@pairs
@settings(max_examples=12)
@given(server=any_server)
def test_a_server_arrives_and_returns_the_same_or_not_at_all(hub, source, target, server):
    for arrived in journey(hub, server, source, target, source):
        assert replace(arrived, path=NOWHERE, notes=[], origins=[]) == server


@pairs
@settings(max_examples=8)
@given(agent=any_agent)
def test_an_agent_keeps_its_words_and_gains_no_right(hub, source, target, agent):
    for arrived in journey(hub, agent, source, target, source):
        assert (arrived.description, arrived.prompt, arrived.problem) == (agent.description, agent.prompt, "")
        # Codex cannot withhold its own aids, which give an agent no reach.
        slack = {"todo", "skill"} if arrived.path.suffix == ".toml" else frozenset()
        assert arrived.abilities <= agent.abilities | slack
        agent = arrived


@pairs
@pytest.mark.parametrize("scope", ["project", "user"])
def test_everything_is_copied_once_and_undone_without_a_trace(hub, sandbox, source, target, scope):
    count = furnish(hub, source, sandbox, scope, target)
    hub.folder("data").mkdir(parents=True)

    def steps(origin=source, destination=target):
        return plan.Planner(hub.harness(origin), hub.harness(destination), sandbox.project, widen=True).plan()

    def files():
        found = tree(sandbox.project, sandbox.home)
        return {path: data for path, data in found.items() if not path.is_relative_to(hub.folder("data"))}

    before, first = files(), steps()
    assert files() == before
    assert len(first) == count >= 3
    assert {step.status for step in first} <= {"new", "shared"}
    with copying(hub) as copier:
        for step in first:
            copier.apply(step)

    assert {step.status for step in [*steps(), *steps(target, source)]} <= {"present", "shared"}
    if copier.copied and any(item.changes for item in copier.copied):
        with hub.ledger.writing() as book:
            undo.revert(hub, next(book.batches()).config)
    assert files() == before


@pairs
def test_a_secret_is_copied_but_never_shown_recorded_or_moved_into_the_project(hub, sandbox, source, target):
    env = {"API_KEY": (SECRET,), "DB": (f"postgres://me:{SECRET}@db/x",)}
    give(hub, source, Server(name="db", path=NOWHERE, command=[("serve",)], env=env), sandbox.project, "user")
    planner = plan.Planner(hub.harness(source), hub.harness(target), sandbox.project)

    (moved,), (step,) = planner.plan("user", "project"), planner.plan("user")
    with copying(hub) as copier:
        copier.apply(step)

    assert (moved.status, moved.edits) == ("skipped", [])
    assert SECRET not in json.dumps([moved.reason, step.diff, step.notes])
    assert SECRET in step.edits[0].path.read_text()
    assert SECRET.encode() not in hub.ledger.path.read_bytes()


@pytest.mark.parametrize("name", with_config())
@pytest.mark.parametrize("kind", ["server", "agent"])
def test_a_harness_names_the_files_that_give_its_project_config_away(name, kind, sandbox):
    hub = Hub()
    if lacks(hub, name, kind):
        pytest.skip("it has no such items")
    item = Server(name="a", path=NOWHERE, command=[("a",)]) if kind == "server" else Agent(name="an", path=NOWHERE)
    path = give(hub, name, item, sandbox.project).path
    assert any(path.is_relative_to(sandbox.project / file) for file in hub.harness(name).config_files)
