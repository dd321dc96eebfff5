"""What only the real Qwen Code can show."""

import pytest

from h2go_core import Result
from h2go_core.errors import RefusedError
from h2go_core.model import Status
from h2go_testkit import conversations as make
from h2go_testkit.live import until
from h2go_testkit.terminal import Terminal

pytestmark = pytest.mark.harnesses


@pytest.mark.parametrize("provider", ["stock", "custom"])
def test_the_model_gets_native_tools_and_images_but_no_foreign_reasoning(provider, drive, hub, model, sandbox):
    qwen, session = drive("qwen", provider), make.showcase(sandbox.project)
    picture = make.call("read", {"path": "a.png"}, result=Result("A picture", media=[make.picture(2, 2)]))
    session.turns.append(make.turn("/srv/logo is wrong", picture))
    entry, _ = hub.harness("qwen").install(session)
    qwen.ask("SAY(go on)", entry.id)
    request = model.asked("SAY(go on)")
    for text in ("/srv/logo is wrong", make.PNG.data, make.picture(2, 2).data, "Hand-off note", '"run_shell_command"'):
        assert request.text.count(text) == 1, text
    assert "The tests will tell." not in request.text


def test_a_chat_in_plan_mode_opens_in_it_shows_its_briefing_and_counts_as_open(drive, hub, model, sandbox):
    drive("qwen")
    session = make.showcase(sandbox.project)
    session.status = Status("plan")
    store, (entry, _) = hub.harness("qwen").store, hub.harness("qwen").install(session)
    with Terminal(sandbox, [*store.resume_command(entry), *store.mode_arguments("plan")], size=(160, 200)) as terminal:
        terminal.wait_for("total = 1", "another coding agent", "plan mode (")
        terminal.type("SAY(go on)")
        terminal.wait_for("SAY(go on)")
        terminal.press("Enter")
        assert "injected-context" not in terminal.wait_for("GO ON")
        until(lambda: hub.load(hub.find(entry.id)).turns[-1].answer == "GO ON")
        with pytest.raises(RefusedError, match="is open in Qwen Code"):
            store.check_removable(entry)
    assert "Hand-off note" in model.asked("SAY(go on)").text
