"""What only the real Gemini CLI can show."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from h2go_core import Result, clock
from h2go_core.model import Status
from h2go_testkit import conversations as make

pytestmark = pytest.mark.harnesses


def test_a_copy_hides_no_old_session_and_none_is_deleted(drive, hub, sandbox):
    gemini = drive("gemini")
    old = sandbox.home / ".gemini" / "tmp" / sha256(str(sandbox.project).encode()).hexdigest()
    (path,) = shutil.copytree(Path(__file__).parent / "fixtures" / "0.28.2", old).glob("chats/*")
    mine = json.loads(path.read_text()) | {"lastUpdated": clock.iso(None)}
    path.write_text(json.dumps(mine, indent=2))
    entry, _ = hub.harness("gemini").install(make.showcase(sandbox.project))
    assert gemini.lists(mine["sessionId"], "RUN(echo hi)")
    assert gemini.lists(entry.id, "Fix the cart")
    assert len(hub.sessions(["gemini"]).sessions) == 2


def test_the_model_gets_native_tools_images_and_a_prompt_that_starts_with_a_slash(drive, hub, model, sandbox):
    gemini, session = drive("gemini", "stock"), make.showcase(sandbox.project)
    picture = make.call("read", {"path": "a.png"}, result=Result("A picture", media=[make.picture(2, 2)]))
    session.turns.append(make.turn("/srv/logo is wrong", picture))
    entry, _ = hub.harness("gemini").install(session)
    gemini.ask("SAY(go on)", entry.id)
    request = model.asked("SAY(go on)")
    for text in ("/srv/logo is wrong", make.PNG.data, make.picture(2, 2).data, "Hand-off note"):
        assert request.text.count(text) == 1, text
    offered = {tool["name"] for tool in request.body["tools"][0]["functionDeclarations"]}
    called = {
        part["functionCall"]["name"] for item in request.history for part in item["parts"] if "functionCall" in part
    }
    assert called - offered == {"write_todos", "mcp_shop_price", "Frobnicate"}
    assert "The tests will tell." not in request.text
    assert make.essence(hub.load(hub.find(entry.id)))[:-1] == make.essence(hub.harness("gemini").prepare(session, _))


def test_a_chat_in_plan_mode_opens_in_it_and_shows_its_briefing(drive, hub, sandbox):
    gemini, session = drive("gemini"), make.showcase(sandbox.project)
    session.status = Status("plan")
    store, (entry, _) = hub.harness("gemini").store, hub.harness("gemini").install(session)
    command = [*store.resume_command(entry), *store.mode_arguments("plan")]
    screen = gemini.shows(command, "total = 1", "another coding agent", "plan Shift+Tab")
    assert "injected-context" not in screen
