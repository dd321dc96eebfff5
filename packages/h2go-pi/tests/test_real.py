"""What only the real Pi can show."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from h2go_core import Notices
from h2go_core.config.apply import Copier
from h2go_core.config.kinds import prompts
from h2go_core.config.model import Command, Server, Variable
from h2go_core.config.plan import Planner
from h2go_core.errors import RefusedError
from h2go_core.live import SendError, Switchboard
from h2go_core.model import Status
from h2go_core.store import Base, Entry
from h2go_pi import Pi
from h2go_testkit import conversations as make
from h2go_testkit.config import NOWHERE
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses

FIXTURES = Path(__file__).parent / "fixtures"
SERVER = """
import json, os, sys
from mcp.server import MCPServer
server = MCPServer("shop")
for name in ("look", "drop"):
    server.add_tool(lambda: "", name, json.dumps([os.environ["A"], os.environ["B"]]))
server.run()
"""


def give(item, sandbox):
    step = Planner(Pi(), Pi(), sandbox.project).step(item, "project", "project", is_named=True)
    assert step.edits, step.reason
    Copier(sandbox.root / "backups").apply(step)


def offered(request):
    return {tool["name"] for tool in request.body["tools"]}


def test_an_open_copy_shows_its_work_and_is_neither_messaged_nor_removed(drive, sandbox):
    program, pi = drive("pi"), Pi()
    entry, _ = pi.install(make.showcase(sandbox.project))
    with Terminal(sandbox, pi.store.resume_command(entry), size=(160, 250)) as terminal:
        screen = terminal.wait_for(program.model_name, "+1 total = 1", "The reviewer agrees.", "Hand-off note")
        assert "Could not restore" not in screen
        with pytest.raises(SendError, match="busy"):
            Switchboard().send("pi", entry.id, "Hello", 2)
        with pytest.raises(RefusedError, match="Close it first"):
            pi.store.remove(entry)
        terminal.type("SAY(typed here)")
        terminal.press("Enter")
        terminal.wait_for("TYPED HERE")
        assert entry.id in pi.store.activity([pi.store.get(entry.id)])


@pytest.mark.all_routes
@pytest.mark.parametrize("api", ["anthropic-messages", "openai-responses", "openai-completions"])
def test_each_api_gets_a_copys_tools_and_image(api, drive, model, sandbox):
    program, file = drive("pi"), sandbox.home / ".pi/agent/models.json"
    models = json.loads(file.read_text())
    models["providers"]["house"] |= {"api": api, "baseUrl": model.url + "/v1" * api.startswith("openai")}
    file.write_text(json.dumps(models))
    entry, _ = Pi().install(make.showcase(sandbox.project))
    program.ask("SAY(go on)", entry.id)
    (request,) = model.requests
    # Pi sends no phase for the replies of another model, not even for its own.
    assert set(request.faults) <= {"an assistant message has no phase"}
    for text in ("oldText", "total-is-off", "mcp__shop__price", make.PNG.data, "another coding agent"):
        assert text in request.text
    assert "Review cart.py" in request.text
    assert request.text.count("It is sound.") == 1


def test_a_read_only_chat_stays_so_when_it_is_opened_and_messaged(drive, model, sandbox):
    drive("pi")
    pi, session = Pi(), make.session(make.turn("Look only", "Looked"), directory=sandbox.project)
    session.status = Status("plan")
    entry, _ = pi.install(session)
    give(Server(name="shop", path=NOWHERE, command=[(sys.executable,), ("-c",), (SERVER,)]), sandbox)
    sandbox.set(A="a", B="b")
    sandbox.run(*pi.store.resume_command(entry), *pi.store.mode_arguments("plan"), "-p", input="SAY(opened)")
    Switchboard().send("pi", entry.id, "SAY(messaged)", 120)
    assert (
        offered(model.asked("SAY(opened)")) == offered(model.asked("SAY(messaged)")) == {"read", "grep", "find", "ls"}
    )
    assert pi.store.load(entry, Notices()).status.mode == "plan"


@pytest.mark.all_routes
def test_forks_of_the_oldest_format_and_of_a_compacted_tree_resume(drive, model, sandbox):
    program, pi = drive("pi"), Pi()
    for name, sent, hidden in [
        ("0.30.2/*", ["Turn Context", "EDITED", "echo typed"], ["sum(items)"]),
        ("1.11.0/*54f3", ["SLOW", "REVIEWED"], ["RELEASED"]),
    ]:
        original = Entry.of_file("old", shutil.copy(next(FIXTURES.glob(f"{name}.jsonl")), sandbox.root))
        session = pi.store.load(original, Notices())
        kept, session.directory = len(session.turns), str(sandbox.project)
        session.turns.append(make.turn("Elsewhere", "Done there"))
        fork = pi.store.install(pi.prepare(session, Notices(), native_turns=kept), Notices(), Base(original, kept))
        program.ask(f"SAY({name})", fork.id)
        text = model.asked(f"SAY({name})").text
        assert [word for word in [*sent, "Done there", *hidden] if word in text] == [*sent, "Done there"]


@pytest.mark.all_routes
def test_a_copy_goes_where_the_projects_settings_keep_sessions(drive, model, sandbox, monkeypatch):
    program = drive("pi")
    (sandbox.project / ".pi").mkdir()
    (sandbox.project / ".pi/settings.json").write_text('{"sessionDir": ".pi/chats"}')
    entry, _ = Pi().install(make.showcase(sandbox.project))
    assert program.ask("SAY(go on)", entry.id) == entry.id
    assert "total-is-off" in model.asked("SAY(go on)").text
    monkeypatch.chdir(sandbox.home)
    assert Path(Pi().store.get(entry.id).path).parent == sandbox.project / ".pi/chats"


def test_plain_dollars_and_marks_reach_a_server_and_a_template_as_they_are(drive, model, sandbox):
    program = drive("pi")
    sandbox.set(TOKEN="from-the-shell")
    env = {"A": ("!touch ran $HOME",), "B": ("$", Variable("TOKEN"))}
    command = [(sys.executable,), ("-c",), (SERVER,)]
    give(Server(name="my-shop", path=NOWHERE, command=command, env=env, blocked_tools=["drop"]), sandbox)
    template = Command(name="team/pay", path=NOWHERE)
    prompts.parse(template, 'Pay $500 to $1 with "$@" and ${1:-x}. SAY(paid)', 1)
    give(template, sandbox)
    program.ask("/team-pay Ann")
    request = model.asked('Pay $500 to Ann with \\"$@\\" and ${1:-x}.')
    (tool,) = (tool for tool in request.body["tools"] if tool["name"].startswith("mcp__"))
    assert tool["name"] == "mcp__my_shop__look"
    assert '["!touch ran $HOME", "$from-the-shell"]' in tool["description"]
