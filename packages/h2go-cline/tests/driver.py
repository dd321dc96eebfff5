"""The real Cline CLI, with the stand-in model as its provider."""

import json
import socket
from contextlib import suppress
from pathlib import Path

from h2go_cline.store import HUB
from h2go_core.processes import folders
from h2go_testkit.drivers import Driver
from h2go_testkit.live import until
from h2go_testkit.terminal import Terminal


class ClineDriver(Driver):
    """Cline's own provider needs an account, so "stock" is the Anthropic one and "custom" an OpenAI-like one."""

    name = harness = "cline"
    package = "cline@3.0.76"
    is_slow = True

    def configure(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:  # Its hub's usual port may be somebody's real one.
            self.sandbox.set(CLINE_HUB_PORT=str(free.getsockname()[1]))
        self.sandbox.set(CLINE_NO_AUTO_UPDATE="1", CLINE_SESSION_BACKEND_MODE="local")
        # It would fetch lists of models. The stand-in refuses to be a proxy, and so nothing leaves the machine.
        self.sandbox.set(HTTPS_PROXY=self.model.url)
        settings = {"provider": self._provider_id, "apiKey": "dummy", "model": self.model_name}
        provider = {
            "settings": {**settings, "baseUrl": f"{self.model.url}/v1"},
            "updatedAt": "2027-01-01T00:00:00.000Z",
        }
        folder = self.sandbox.home / ".cline" / "data" / "settings"
        folder.mkdir(parents=True, exist_ok=True)
        saved = {"version": 1, "lastUsedProvider": self._provider_id, "providers": {self._provider_id: provider}}
        (folder / "providers.json").write_text(json.dumps(saved))
        (folder / "global-settings.json").write_text(json.dumps({"autoUpdateEnabled": False, "telemetryOptOut": True}))

    @property
    def _provider_id(self) -> str:
        return "anthropic" if self.provider == "stock" else "openai-compatible"

    @property
    def model_name(self) -> str:
        return "claude-sonnet-5-5" if self.provider == "stock" else "house-model"

    def ask(self, prompt: str, session: str | None = None) -> str:
        """Only a terminal resumes a session on the saved provider and model."""
        if session is None:
            before = set(self._sessions.glob("*"))
            self.sandbox.run("cline", "--act", "--json", prompt, check=False)
            (new,) = set(self._sessions.glob("*")) - before
            return new.name
        with Terminal(self.sandbox, ["cline", "--id", session], size=(400, 50)) as terminal:
            terminal.wait_for("Ask anything")
            terminal.type(prompt)
            terminal.wait_for(f"❯ {prompt}")
            terminal.press("Enter")
            until(lambda: self._has_ended(session, prompt), 90)
        until(lambda: not folders.running_in(str(self.sandbox.project), "cline", ignoring=HUB), 30)
        return session

    @property
    def _sessions(self) -> Path:
        return self.sandbox.home / ".cline" / "data" / "sessions"

    def _has_ended(self, session: str, prompt: str) -> bool:
        """Whether the turn is saved. Cline writes its files in place."""
        with suppress(ValueError), open(self._sessions / session / f"{session}.json", "rb") as manifest:
            is_asked = any(prompt in request.text for request in self.model.requests[-1:])
            return is_asked and json.load(manifest)["status"] in ("idle", "failed")
        return False

    def lists(self, session: str, title: str) -> bool:
        found = json.loads(self.sandbox.run("cline", "history", "--json").stdout)
        return any(row["sessionId"] == session and title in row["metadata"]["title"] for row in found)

    def shows(self, command: list[str], *texts: str) -> str:
        with Terminal(self.sandbox, command, size=(160, 200)) as terminal:
            return terminal.wait_for(*texts)


DRIVERS = [ClineDriver]
