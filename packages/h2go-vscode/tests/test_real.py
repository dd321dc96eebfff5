"""Chats that the real VS Code recorded go on in the other real programs."""

import pytest
from msgspec.structs import replace

from h2go_core import Hub
from h2go_vscode import read

pytestmark = pytest.mark.harnesses

SAID = {
    "tools.jsonl": ["Change the greeting", "from-terminal", "missing.py", "Subagent saw some files.", "echo ping"],
    "snapshot.json": ["Show me hello.py", "def greet", "It returns hi."],
}


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_recorded_chat_resumes(name, drive, model, sandbox, fixtures):
    driver = drive(name)
    for file, texts in SAID.items():
        session = replace(read(fixtures / "1.151" / file), directory=str(sandbox.project))
        entry, _ = Hub().harness(driver.harness).install(session)
        assert driver.lists(entry.id, session.title)
        driver.ask(f"SAY(after {file})", entry.id)
        sent = model.asked(f"SAY(after {file})").text
        assert [text for text in texts if text not in sent] == []
