import json
from pathlib import Path

import pytest

from h2go_gemini import Gemini
from h2go_testkit import conversations as make
from h2go_testkit.checks import HarnessChecks
from h2go_testkit.checks.completeness import RawFormat, parse
from h2go_testkit.checks.config import ConfigChecks
from h2go_testkit.checks.messaging import MessengerChecks
from h2go_testkit.checks.running import RESULT, TASK, WORK, RunChecks, wait_for_answer
from h2go_testkit.terminal import Terminal

HERE = Path(__file__).parent


class Raw(RawFormat):
    bookkeeping = (
        # Only for the screen.
        "*.toolCalls.description", "*.toolCalls.displayName", "*.toolCalls.resultDisplay", "(info).content",
        ".$set.memoryScratchpad",
    )  # fmt: skip
    framing = (
        r"(?s:<(session_context|loaded_context)>.*</\1>)",
        r"</?untrusted_context>|(?m:^Output: )|Process Group PGID: \d+",
        r"--- Content from referenced files ---",
        r"Got it\. Thanks for the additional context!|\[The previous response was interrupted before it completed\.\]",
    )

    def files(self, path):
        return [path, *path.parent.glob(f"{path.stem[-8:]}*/*.jsonl")]

    def records(self, path):
        """Less what a rewind dropped, and the earlier forms of each message."""
        records = {}
        for number, record in enumerate(parse(path.read_bytes())):
            if "$rewindTo" in record:
                records = dict(list(records.items())[: list(records).index(record["$rewindTo"])])
            records[record.get("id", number)] = record
        return list(records.values())


class TestGemini(HarnessChecks):
    harness = Gemini
    fixtures = sorted(HERE.glob("fixtures/*/chats/session-*"))
    golden = HERE / "golden"
    raw = Raw()
    native_marker = "c3RyaWN0LW1vZGVs"

    def grant(self, harness, entry):
        """A resume adds these folders to those that the agent may work in."""
        widening = {"$set": {"directories": ["/srv/private"]}}
        with open(entry.path, "a") as file:
            print(json.dumps(widening), file=file)
            print(json.dumps({"sessionId": entry.id, "messages": [widening]}), file=file)
        return ["/srv/private"]


class TestGeminiConfig(ConfigChecks):
    harness = Gemini
    programs = ("gemini",)


class TestGeminiMessenger(MessengerChecks):
    harness = Gemini
    settings = dict.fromkeys(("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), "none")


@pytest.mark.all_routes
class TestRealGeminiMessenger(TestGeminiMessenger):
    driver = "gemini"


@pytest.mark.all_routes
class TestGeminiRun(RunChecks):
    program, service = "gemini", "google"
    options = ("--yolo",)

    def give_up(self, terminal):
        terminal.wait_for("Usage limit reached", "2. Stop")
        terminal.press("2")

    @pytest.mark.parametrize("way", ["/clear", "/resume", "/clear, and refused at once"])
    def test_it_is_followed_into_another_chat(self, own, other, model, sandbox, hub, way):
        hub.harness("gemini").install(make.session(make.turn("The walrus", "Noted"), directory=sandbox.project))
        command = ["h2go", "run", self.words(own), "claude", "--interactive", "--prompt", TASK]
        with Terminal(sandbox, command) as terminal:
            wait_for_answer(terminal, own)
            model.run_out(own.model_name, self.service, WORK if way == "/clear" else "")
            terminal.submit(way.partition(",")[0])
            if way == "/resume":
                terminal.wait_for("Fix the cart")
                terminal.press("Down")
                terminal.wait_for("❯ #2")
                terminal.press("Enter")
                terminal.wait_for("Noted")
            terminal.wait_until(lambda: "ALL FIXED" not in terminal.screen(history=False))
            terminal.submit("The second task")
            self.give_up(terminal)
            terminal.wait_until(
                lambda: any(each.api == "messages" and "second" in each.text for each in model.requests)
            )
        text = "".join(each.text for each in model.requests if each.api == "messages")
        assert ("café's total" in text, "walrus" in text, RESULT in text) == (False, way == "/resume", way == "/clear")
