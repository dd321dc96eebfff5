"""The checks that every messenger must pass. Subclass `MessengerChecks` in a test module."""

import json
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any, ClassVar

import psutil
import pytest

from h2go_core import Harness, Hub
from h2go_core.errors import RefusedError
from h2go_core.live import Call, SendError, Switchboard
from h2go_testkit import conversations as make
from h2go_testkit.drivers import Driver
from h2go_testkit.live import until
from h2go_testkit.model import Model
from h2go_testkit.sandbox import Sandbox

AWKWARD = '/help -x --model y @secret.txt "it\'s" $(id) `id` é😀\nSAY(second)'
"""A message that a careless messenger would take for a command, an option, a file or shell syntax."""

_PROGRAM = """
import json, os, sys, time
if "--version" in sys.argv:
    print({version!r})
    sys.exit()
{listening}
run = dict(arguments=sys.argv[1:], input=text, folder=os.getcwd(), variables=dict(os.environ))
with open({log!r}, "a") as log:
    print(json.dumps(run | dict(pid=os.getpid())), file=log)
{ending}
"""


class MessengerChecks:
    """Most run a stand-in for the harness's program, which notes how it was started and then fails or hangs."""

    harness: ClassVar[type[Harness]]
    settings: ClassVar[dict[str, str]] = {}
    """Variables that make the messenger start the program, where it would otherwise use a server."""
    version: ClassVar[str] = "1.0.0"
    """What the stand-in program answers to `--version`."""
    listening: ClassVar[str] = "text = sys.stdin.read()"
    """The stand-in's Python code that takes its input, as `text`. Replace it for a program that has a handshake."""
    driver: ClassVar[str] = ""
    """The name of a `Driver`, to message the real program too."""

    def prepare_home(self, harness: Harness) -> None:
        """Override to make what a store needs before it takes a session, without the real program."""

    @pytest.fixture
    def send(self, sandbox: Sandbox) -> Callable[..., object]:
        """Sends to a stored chat whose folder is not the current one."""
        sandbox.set(**self.settings)
        self.prepare_home(harness := self.harness())
        (folder := sandbox.root / "chat").mkdir()
        self.chat, _ = harness.install(make.session(make.turn("Hello", "Hi"), directory=folder))
        return lambda text, timeout=60: Switchboard(Hub([self.harness()])).send(None, self.chat.id, text, timeout)

    def program(self, sandbox: Sandbox, ending: str = "sys.exit('it broke')") -> Callable[[], list[dict[str, Any]]]:
        """Put the stand-in on PATH. The result lists its runs."""
        (log := sandbox.root / "runs.jsonl").touch()
        source = _PROGRAM.format(version=self.version, listening=self.listening, log=str(log), ending=ending)
        sandbox.add_program(self.harness.program, source)
        return lambda: [json.loads(line) for line in log.read_text().splitlines()]

    def test_without_the_program_nothing_is_sent(self, send: Callable[..., object]) -> None:
        with pytest.raises(SendError, match=rf"(?s)Cannot find {self.harness.program}.*was not sent"):
            send("Hello")

    def test_a_chat_whose_folder_is_gone_is_not_run_elsewhere(
        self, send: Callable[..., object], sandbox: Sandbox
    ) -> None:
        runs = self.program(sandbox)
        (sandbox.root / "chat").rmdir()
        with pytest.raises(SendError, match=r"(?s)does not exist.*was not sent"):
            send("Hello")
        assert not runs()

    def test_the_text_goes_once_on_standard_input_in_the_chats_folder(
        self, send: Callable[..., object], sandbox: Sandbox
    ) -> None:
        runs = self.program(sandbox)
        with pytest.raises(SendError, match=r"(?s)it broke.*not retried"):
            send(AWKWARD)
        (run,) = runs()
        assert "$(id) `id`" in run["input"]
        assert "$(id)" not in " ".join(run["arguments"])
        assert any(self.chat.id in given for given in [*run["arguments"], run["input"]])
        assert Path(run["folder"]) == sandbox.root / "chat"

    def test_a_program_that_ends_without_a_reply_is_a_failure(
        self, send: Callable[..., object], sandbox: Sandbox
    ) -> None:
        self.program(sandbox, ending="")
        with pytest.raises(SendError, match="not retried"):
            send("Hello")

    def test_a_time_out_stops_the_program(self, send: Callable[..., object], sandbox: Sandbox) -> None:
        runs = self.program(sandbox, ending="time.sleep(600)")
        with pytest.raises(SendError, match="Timed out"):
            send("Hello", 2)
        until(lambda: not any(psutil.pid_exists(run["pid"]) for run in runs()), 10)

    def test_the_senders_identity_is_known_and_not_passed_on(
        self, send: Callable[..., object], sandbox: Sandbox
    ) -> None:
        runs, messenger = self.program(sandbox), self.harness().messenger()
        sandbox.set(**dict.fromkeys(messenger.session_variables, "another-chat"))
        if messenger.session_variables:
            assert self.harness().messenger().caller(Call(self.chat.id)) == "another-chat"
        with pytest.raises(SendError):
            send("Hello")
        assert "another-chat" not in runs()[0]["variables"].values()

    def test_an_agents_message_says_whose_it_is(self, send: Callable[..., object], sandbox: Sandbox) -> None:
        runs = self.program(sandbox)
        sandbox.set(H2GO_CHAT=f"{self.harness.name}:another-chat")
        with pytest.raises(SendError):
            send("Hello")
        assert f"{self.harness.name}:another-chat, not from the user" in runs()[0]["input"]

    @pytest.mark.usefixtures("send")
    def test_a_new_chat_that_cannot_start_leaves_nothing(self, sandbox: Sandbox) -> None:
        with pytest.raises(SendError, match=f"Cannot find {self.harness.program}"):
            Switchboard().start(self.harness.name, "Hello")
        runs, cancelled = self.program(sandbox), Event()
        cancelled.set()
        with pytest.raises(SendError, match=r"(?s)Cancelled.*was not sent"):
            Switchboard().start(self.harness.name, "Hello", cancelled=cancelled)
        assert not any("Hello" in run["input"] for run in runs())
        assert [entry.id for entry in self.harness().store.scan()] == [self.chat.id]

    @pytest.mark.harnesses
    def test_a_new_chat_is_listed_and_takes_a_follow_up(self, drive: Callable[..., Driver], model: Model) -> None:
        if not self.driver:
            pytest.skip("no driver is named")
        driver, board = drive(self.driver), Switchboard()
        first = board.start(self.harness.name, '-x "it\'s" é😀 Remember the walrus. SAY(first)', timeout=120)
        assert first.text == "FIRST"
        assert board.send(self.harness.name, first.chat, "SAY(second)", 120).text == "SECOND"
        request = model.asked("SAY(second)")
        assert "Remember the walrus" in request.text
        assert request.body.get("model", driver.model_name) == driver.model_name
        (chat,) = board.hub.sessions([self.harness.name]).sessions
        assert (chat.id, chat.directory) == (first.chat, str(Path.cwd()))
        assert driver.lists(chat.id, chat.title)
        assert "Remember the walrus" in board.read(self.harness.name, chat.id).messages[0].text

    @pytest.mark.harnesses
    def test_a_read_only_chat_changes_nothing_or_is_refused(
        self, drive: Callable[..., Driver], model: Model, sandbox: Sandbox
    ) -> None:
        if not self.driver:
            pytest.skip("no driver is named")
        drive(self.driver)
        board = Switchboard()
        if not self.harness().messenger().read_only_arguments:
            with pytest.raises(RefusedError, match="read-only"):
                board.start(self.harness.name, "Hello", read_only=True)
            return
        first = board.start(self.harness.name, "RUN(touch one) SAY(first)", timeout=120, read_only=True)
        assert board.send(self.harness.name, first.chat, "RUN(touch two) SAY(second)", 120).text == "SECOND"
        assert not {"one", "two"} & {path.name for path in sandbox.project.iterdir()}

    @pytest.mark.harnesses
    def test_the_real_agent_gets_the_text_once_and_answers(self, drive: Callable[..., Driver], model: Model) -> None:
        if not self.driver:
            pytest.skip("no driver is named")
        id = drive(self.driver).ask("Remember the walrus. SAY(first)")
        assert Switchboard().send(self.harness.name, id, AWKWARD, 120).text == "SECOND"
        request = model.asked("SAY(second)")
        assert "Remember the walrus" in request.text
        assert request.text.count(json.dumps(AWKWARD, ensure_ascii=False)[1:-1]) == 1
