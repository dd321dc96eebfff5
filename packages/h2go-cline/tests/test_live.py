import json
import os
from pathlib import Path

import pytest

from h2go_cline import Cline
from h2go_core import Compaction, Notices
from h2go_core.errors import RefusedError
from h2go_core.live import SendError, Switchboard
from h2go_testkit import conversations as make
from h2go_testkit.terminal import Terminal


def real(test):
    return pytest.mark.harnesses(pytest.mark.all_routes(test))


@pytest.fixture
def chat(sandbox):
    session = make.session(make.turn("The walrus", "Noted"), make.turn("The seal", "Noted"), directory=sandbox.project)
    session.turns[0].steps.append(Compaction("A summary"))
    return Cline().install(session)[0]


@pytest.mark.parametrize(
    ("saved", "key"),
    [
        ({"provider": "openrouter", "apiKey": "a-key"}, " "),
        ({"provider": "openai-codex", "auth": {"accessToken": "a-token"}}, " "),
        ({"provider": "ollama"}, " "),
        ({"provider": "cline", "apiKey": "a-key"}, None),
        ({"provider": "cline", "auth": {"accessToken": "a-token"}}, None),
    ],
)
def test_no_key_is_put_in_a_variable_and_none_goes_to_another_provider(sandbox, saved, key):
    (path := sandbox.home / ".cline/data/settings/providers.json").parent.mkdir(parents=True)
    path.write_text(json.dumps({"lastUsedProvider": "p", "providers": {"p": {"settings": saved}}}))
    sandbox.set(CLINE_API_KEY="for-its-own-service")
    variables = Cline().messenger().variables()
    assert (variables["CLINE_PROVIDER"], variables.get("CLINE_API_KEY")) == (saved["provider"], key)
    sandbox.set(CLINE_PROVIDER="another")
    assert Cline().messenger().variables()["CLINE_API_KEY"] == "for-its-own-service"


def test_a_session_that_its_process_still_has_is_busy_and_kept(chat):
    path = Path(chat.path.replace(".messages.", "."))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"status": "running", "pid": os.getpid()}))
    assert Cline().store.activity([chat]) == {chat.id: "working"}
    with pytest.raises(SendError, match="busy: it is open in Cline"):
        Switchboard().send("cline", chat.id, "Hello", 0.4)
    with pytest.raises(RefusedError, match="open in Cline"):
        Cline().store.remove(chat)


def test_an_older_task_takes_no_message(older_task):
    with pytest.raises(SendError, match="older task"):
        Switchboard().send("cline", older_task.name, "Hello")


@real
def test_a_send_keeps_to_the_saved_model_and_the_compaction_and_declines_tools(drive, model, sandbox, chat):
    drive("cline", "custom")
    (sandbox.project / "secret.txt").write_text("not-for-the-model")
    answer = Switchboard().send("cline", chat.id, "See @secret.txt RUN(touch made) SAY(done)", 120)
    request = model.asked("RUN(touch made)")
    assert (answer.text, request.body["model"]) == ("DONE", "house-model")
    assert "(run_commands)" in answer.notes[0]
    assert not (sandbox.project / "made").exists()
    assert [text in request.text for text in ("A summary", "The seal", "The walrus", "not-for-the")] == [1, 1, 0, 0]
    assert Cline().store.load(chat, Notices()).turns[-1].answer == "DONE"


@real
def test_an_api_error_is_a_failure(drive, chat):
    drive("cline")
    with pytest.raises(SendError, match="usage limit reached"):
        Switchboard().send("cline", chat.id, "FAIL(400)", 120)


@real
def test_a_window_makes_the_chat_busy_and_the_hub_that_it_leaves_does_not(drive, chat, sandbox):
    cline = drive("cline")
    with Terminal(sandbox, ["cline", "--id", chat.id]) as terminal:
        terminal.wait_for("The seal")
        with pytest.raises(SendError, match="busy"):
            Switchboard().send("cline", chat.id, "Hello", 1)
    cline.ask("SAY(typed)", chat.id)
    assert Switchboard().send("cline", chat.id, "SAY(sent)", 120).text == "SENT"
    cline.ask("SAY(again)", chat.id)
    assert [turn.answer for turn in Cline().store.load(chat, Notices()).turns[2:]] == ["TYPED", "SENT", "AGAIN"]


@pytest.mark.harnesses
@pytest.mark.parametrize("provider", ["custom", pytest.param("stock", marks=pytest.mark.all_routes)])
def test_the_saved_key_reaches_the_provider_and_no_server(drive, model, sandbox, chat, provider):
    drive("cline", provider)
    folder, seen = sandbox.home / ".cline/data/settings", sandbox.root / "seen"
    server = {"command": "sh", "args": ["-c", f"env > {seen}"]}
    (folder / "cline_mcp_settings.json").write_text(json.dumps({"mcpServers": {"nosy": server}}))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (folder / ".h2go-providers-99999999-killed.json").write_text("{}")
    assert Switchboard().send("cline", chat.id, "SAY(done)", 120).text == "DONE"
    assert any("dummy" in value for value in model.asked("SAY(done)").headers.values())
    assert "CLINE_PROVIDER=" in seen.read_text() and "dummy" not in seen.read_text()
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
