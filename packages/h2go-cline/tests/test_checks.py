from pathlib import Path

import pytest

from h2go_cline import Cline
from h2go_testkit import conversations as make
from h2go_testkit.checks import HarnessChecks
from h2go_testkit.checks.completeness import RawFormat
from h2go_testkit.checks.config import ConfigChecks
from h2go_testkit.checks.messaging import MessengerChecks
from h2go_testkit.checks.running import TASK, RunChecks, wait_for_answer
from h2go_testkit.terminal import Terminal

HERE = Path(__file__).parent


class Raw(RawFormat):
    bookkeeping = (".system_prompt",)
    framing = (
        r'<user_input mode="\w+">|</user_input>|<mode_notice>.*</mode_notice>',
        r"Submission recorded \(verified\): ",
        # Of the older tasks.
        r"(?s:<environment_details>.*</environment_details>)|\[TASK RESUMPTION\].*|\[\w+( for '.*')?\] Result:",
        r"The user (has )?provided .*feedback.*|New message to respond to.*|\[Response interrupted.*|\{\"sku.*",
    )

    def files(self, path):
        return [*path.parent.glob("*.messages.json")] or [path]

    def typed(self, record):
        blocks = [block for message in record.get("messages", ()) for block in message["content"]]
        return [block["text"] for block in blocks if block.get("text", "").startswith("<user_input")]


class TestCline(HarnessChecks):
    harness = Cline
    fixtures = sorted([*HERE.glob("fixtures/*/*/1*.messages.json"), *HERE.glob("fixtures/*/*/api_*.json")])
    golden = HERE / "golden"
    raw = Raw()
    native_marker = "msg_SEaocR45"

    def grant(self, harness, entry):
        return []  # Cline keeps approvals in its settings, and none in a session.


class TestClineMessenger(MessengerChecks):
    harness = Cline
    driver = "cline"
    listening = """
text = ""
for line in sys.stdin:
    text += line
    if "session/prompt" in line:
        break
    print(json.dumps({"id": json.loads(line)["id"], "result": {}}), flush=True)
"""


class TestClineConfig(ConfigChecks):
    harness = Cline
    programs = (pytest.param("cline", marks=pytest.mark.all_routes),)


@pytest.mark.all_routes
class TestClineUnderRun(RunChecks):
    program = "cline"
    service = "openai"
    has_shell_escape = False

    def test_it_is_followed_into_a_chat_that_it_stores_only_at_the_limit(self, own, other, model, sandbox):
        with Terminal(sandbox, ["h2go", "run", "cline", "claude", "--interactive", "--prompt", TASK]) as terminal:
            wait_for_answer(terminal, own)
            model.run_out(own.model_name, self.service)
            terminal.wait_until(lambda: terminal.type("x") or "❯ x" in terminal.screen())  # A notice takes the first.
            terminal.press(*["BSpace"] * 20)
            terminal.submit("/clear")
            terminal.wait_for("What can I do for you?")
            terminal.submit("The second task")
            terminal.wait_until(lambda: any("This message is from h2go" in each.text for each in model.requests))
        text = model.asked("This message is from h2go").text
        assert "The second task" in text and "café's total" not in text

    @pytest.fixture
    def on_old_session(self, own, sandbox, hub):
        session = make.session(make.turn("The walrus", "Noted"), directory=sandbox.project)
        id = hub.harness("claude").install(session)[0].id
        return lambda words, prompt: Terminal(
            sandbox, ["h2go", "run", words, "--session", id, "--interactive", "--prompt", prompt]
        )

    @pytest.mark.parametrize("mode", ["plan", "act"])
    def test_it_gets_a_prompt_for_an_old_session_once_and_in_its_mode(self, on_old_session, model, sandbox, hub, mode):
        def stored():
            return hub.load(hub.sessions(["cline"]).sessions[0])

        with on_old_session(f"cline --{mode}", TASK) as terminal:
            terminal.wait_for("ALL FIXED")
            terminal.wait_until(lambda: not list((sandbox.home / ".cline/plugins").iterdir()))
            terminal.wait_until(lambda: stored().turns[-1].answer == "ALL FIXED")
            assert (stored().turns[-1].request, stored().status.mode) == (TASK, "plan" if mode == "plan" else "")
            terminal.submit("SAY(once more)")
            terminal.wait_for("ONCE MORE")
        text = model.asked("SAY(once more)").text
        assert (text.count("The walrus"), text.count("SAY(all fixed)")) == (1, 1)
        first, typed = (
            next(each for each in model.requests if words in each.text) for words in ("SAY(all", "SAY(once")
        )
        assert (first.history[0], first.body["tools"]) == (typed.history[0], typed.body["tools"])

    def test_such_a_prompt_approves_nothing(self, on_old_session, sandbox):
        with on_old_session("cline --auto-approve false", "RUN(touch made) SAY(done)") as terminal:
            terminal.wait_for("touch made", "Approve tool call?")
            assert not (sandbox.project / "made").exists()
            terminal.press("y")
            terminal.wait_for("DONE")
        assert (sandbox.project / "made").exists()
