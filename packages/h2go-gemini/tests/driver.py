"""The real Gemini CLI, with the stand-in model as its Gemini API."""

import json
import os
from hashlib import sha256

from h2go_core import ids
from h2go_testkit.config import write_files
from h2go_testkit.drivers import Driver
from h2go_testkit.terminal import Terminal


class GeminiDriver(Driver):
    """It speaks one API only, so the two providers differ in their model."""

    name = harness = "gemini"
    package = "@google/gemini-cli@0.72.0"

    def install(self, cache):
        super().install(cache)
        # Both halve the time that it takes to start.
        self.sandbox.set(GEMINI_CLI_NO_RELAUNCH="true", NODE_COMPILE_CACHE=cache / "node-compiled")

    def configure(self):
        self.sandbox.set(GEMINI_API_KEY="dummy", GOOGLE_GEMINI_BASE_URL=self.model.url)
        home = self.sandbox.home / ".gemini"
        home.mkdir(exist_ok=True)
        self.sandbox.set(GEMINI_CLI_SYSTEM_SETTINGS_PATH=home / "none", GEMINI_CLI_SYSTEM_DEFAULTS_PATH=home / "none")
        path = home / "settings.json"
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": self.model_name},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        path.write_text(json.dumps(settings | (json.loads(path.read_text()) if path.exists() else {})))
        (home / "trustedFolders.json").write_text(json.dumps({os.fspath(self.sandbox.project): "TRUST_FOLDER"}))

    @property
    def model_name(self):
        return "gemini-3-flash-preview" if self.provider == "stock" else "gemini-2.5-pro"

    def ask(self, prompt, session=None):
        self._acknowledge_agents()
        id = session or ids.uuid()
        which = "--resume" if session else "--session-id"
        done = self.sandbox.run("gemini", which, id, "--yolo", "-o", "json", input=prompt, check=False)
        assert id in done.stdout + done.stderr, f"gemini exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
        assert not done.returncode or "FAIL(" in prompt, done.stderr
        return id

    def _acknowledge_agents(self):
        """As a user does in the terminal interface, the first time that it finds them."""
        paths = self.sandbox.project.glob(".gemini/agents/*.md")
        agents = {os.fspath(self.sandbox.project): {path.stem: sha256(path.read_bytes()).hexdigest() for path in paths}}
        write_files(self.sandbox.home / ".gemini", {"acknowledgments/agents.json": json.dumps(agents)})

    def lists(self, session, title):
        done = self.sandbox.run("gemini", "--list-sessions")
        return any(session in line and title[:60] in line for line in (done.stdout + done.stderr).splitlines())

    def shows(self, command, *texts):
        with Terminal(self.sandbox, command, size=(160, 200)) as terminal:
            return terminal.wait_for(*texts)


DRIVERS = [GeminiDriver]
