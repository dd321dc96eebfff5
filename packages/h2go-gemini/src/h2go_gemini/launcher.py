"""Running Gemini CLI under `h2go run`."""

from contextlib import suppress

from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.harness.settings import table
from h2go_core.jsonl import ends
from h2go_core.model import Json
from h2go_core.relay import Launch, Launcher
from h2go_gemini import paths, settings
from h2go_gemini.codec.reader import LIMIT
from h2go_gemini.following import Window


class GeminiLauncher(Launcher):
    unattended = ("--output-format=stream-json",)
    prompt_option = "--prompt-interactive"
    id_option = "--session-id"
    tells_late = True
    _window: Window | None = None

    def can_prompt(self, is_unattended: bool) -> bool:
        """In a terminal it would send the prompt before it has loaded the history, and then lose that turn."""
        return is_unattended

    def command(self, launch: Launch) -> list[str]:
        command, environment = super().command(launch), self.harness.environment
        if launch.is_unattended:
            command += settings.unattended_policies(environment, paths.home(environment), launch.directory)
        return command

    def session(self, launch: Launch) -> str | None:
        if launch.is_unattended or not launch.id:
            return super().session(launch)
        if self._window is None:
            self._window = Window(launch.id, launch.directory, launch.started, lambda: self.candidates(launch))
        return self._window.chat()

    def limit(self, launch: Launch) -> str:
        """Only the terminal interface stores an API error."""
        with suppress(OSError), launch.output.open("rb") as file:
            lines = ends.last_lines(file, launch.output.stat().st_size, b'"type":"result"', [1 << 14])
            for event in jsonl.decodable(Decoder(Json), lines):
                message = str(table(event, "error").get("message", ""))
                return message if LIMIT.search(message) else ""
        return ""
