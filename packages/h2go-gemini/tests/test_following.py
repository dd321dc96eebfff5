"""Which chat a window is in, with other windows in the same folder."""

import json
from pathlib import Path

import pytest

from h2go_core import clock, jsonl
from h2go_core.relay import Launch
from h2go_gemini import Gemini
from h2go_testkit import conversations as make


@pytest.fixture
def says(sandbox):
    """Logs a line under a window's first session, and stores it in a chat of its own."""
    lines = []

    def say(window, text, is_stored=True):
        time = clock.now()
        lines.append({"sessionId": window, "type": "user", "message": text, "timestamp": clock.iso(time)})
        entry, _ = Gemini().install(make.session(make.turn("Earlier", "Done"), directory=sandbox.project))
        prompt = {"id": "1", "timestamp": clock.iso(time), "type": "user", "content": [{"text": text}]}
        with open(entry.path, "ab") as file:
            file.write(jsonl.encode_lines([prompt] * is_stored))
        (Path(entry.path).parents[1] / "logs.json").write_text(json.dumps(lines))
        return entry.id

    return say


@pytest.fixture
def followed(sandbox):
    launcher = Gemini().launcher()
    launch = Launch(str(sandbox.project), sandbox.root, id="ours", started=clock.now().timestamp() - 1)
    return lambda: launcher.session(launch)


def test_a_window_is_in_the_chat_that_stored_its_last_prompt(says, followed):
    says("theirs", "Their task")
    assert followed() is None
    ours = says("ours", "Our task")
    says("theirs", "Their next task")
    assert followed() == ours
    says("ours", "/clear", is_stored=False)
    assert followed() is None
    assert says("ours", "Our next task") == followed()


def test_the_same_words_in_two_windows_tell_nothing(says, followed):
    says("ours", "Go on", is_stored=False)
    says("theirs", "Go on")
    assert followed() is None
