"""Models get a tool's arguments wrong. Such a call is read, written and shown like any other."""

from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from h2go_cli.render import blocks, html, markdown, terminal, text
from h2go_core import Notices, Result, ToolCall
from h2go_core.tools import NEUTRAL
from h2go_testkit import conversations as make

HARNESSES = ["claude", "codex", "copilot", "opencode", "vscode"]
FIELDS = ["content", "status", "step", "title", "question", "header", "options", "label", "description", "multiple"]
OPTIONAL = ["description", "directory", "timeout", "background", "offset", "limit", "path", "agent", "model", "edits"]
RIGHT = {str: "x", list: [], dict: {}}


def anything(random, depth=2):
    match random.randrange(3 if depth else 1):
        case 1:
            return [anything(random, depth - 1) for _ in range(random.randrange(3))]
        case 2:
            return {name: anything(random, depth - 1) for name in FIELDS if random.random() < 0.7}
    return random.choice([None, True, -1, 2.5, "", "x", "pending"])


def arguments(tool, random):
    """Each argument is right, of any other type, or missing."""
    drawn = {name: anything(random) for name in OPTIONAL if random.random() < 0.5}
    for name, type in NEUTRAL[tool.kind][1].items():
        if random.random() < 0.85:
            items = [anything(random, 3) for _ in range(2)]
            drawn[name] = random.choice([RIGHT[type], items if type is list else RIGHT[type], anything(random)])
    return {tool.renames.get(name, name): value for name, value in drawn.items()}


def show(session):
    session.todos()
    for render in (text.render, markdown.render, html.render, lambda page: terminal.render(page, 80)):
        assert "Done" in "".join(render(blocks.page(session)))


@pytest.mark.parametrize("name", HARNESSES)
def test_a_call_with_wrong_arguments_survives(name, hub, tmp_path_factory):
    source = hub.harness(name)
    vocabulary = source.dialect.tools
    rows = [tool for tools in vocabulary._by_name.values() for tool, _ in tools]

    @settings(max_examples=settings().max_examples // 20, phases=[Phase.generate])
    @given(st.integers().map(Random))  # One seed, since shrinking hundreds of drawn values takes minutes.
    def check(random):
        calls = []
        for number, tool in enumerate(rows):
            input = arguments(tool, random)
            # As a reader makes it, and as a program that uses the library may.
            for call in (
                vocabulary.call(f"a{number}", tool.name, input),
                ToolCall(f"b{number}", tool.name, input, tool.kind, input),
            ):
                call.result = Result("ok")
                calls.append(call)
        session = make.session(make.turn("Go", *calls, "Done"))
        session.harness = name
        show(session)
        for target in map(hub.harness, HARNESSES):
            path, notices = tmp_path_factory.mktemp("copy") / "session.jsonl", Notices()
            target.write(session, path)
            copy = target.read(path, notices)
            assert len(list(copy.calls())) >= len(calls)
            assert not list(notices)
            copy.todos()
            assert "Done" in "".join(text.render(blocks.page(copy)))

    check()


@pytest.mark.parametrize("name", HARNESSES)
@pytest.mark.parametrize("tool", ["TodoWrite", "TaskCreate"])
def test_a_to_do_call_without_its_list_survives_fitting(name, tool, hub, tmp_path):
    calls = [ToolCall("a", tool, {}, "todo", {}, Result("ok")), make.call("other", {}, "long output\n" * 900)]
    session = make.session(*[make.turn("Go", *calls, "Done")] * 9)
    session.harness, target = name, hub.harness(name)
    target.encode(target.prepare(session, Notices(), 300), tmp_path / "copy.jsonl", Notices())
    show(target.read(tmp_path / "copy.jsonl"))
