"""The real Pi, offline, with the stand-in model as its provider."""

import json
import os

from h2go_testkit.drivers import Driver
from h2go_testkit.terminal import Terminal

LIST = """
const { SessionManager } = await import(process.argv[1]);
console.log(JSON.stringify(await SessionManager.list(process.cwd(), process.env.PI_CODING_AGENT_SESSION_DIR)));
"""


class PiDriver(Driver):
    """Its "stock" provider is its own for Anthropic, at another address."""

    name = harness = "pi"
    package = "@earendil-works/pi-coding-agent@1.11.0"
    needs_new_node = True

    def install(self, cache):
        super().install(cache)
        self.library = next(cache.glob("earendil-*@1.11.0")) / "node_modules" / self.package.rpartition("@")[0]
        self.sandbox.set(NODE_COMPILE_CACHE=cache / "node-compiled")

    def configure(self):
        self.sandbox.set(PI_OFFLINE="1")
        provider = {"baseUrl": self.model.url, "apiKey": "dummy"}
        if self.provider == "custom":
            model = {"id": self.model_name, "reasoning": True, "input": ["text", "image"], "contextWindow": 200_000}
            provider |= {"api": "anthropic-messages", "models": [model]}
        name = "anthropic" if self.provider == "stock" else "house"
        home = self.sandbox.home / ".pi" / "agent"
        home.mkdir(parents=True, exist_ok=True)
        for file, content in {
            "models.json": {"providers": {name: provider}},
            "settings.json": {"defaultProvider": name, "defaultModel": self.model_name, "retry": {"enabled": False}},
            "trust.json": {os.fspath(self.sandbox.project): True},
        }.items():
            (home / file).write_text(json.dumps(content))

    @property
    def model_name(self):
        return "claude-sonnet-4-6" if self.provider == "stock" else "house-model"

    def ask(self, prompt, session=None):
        done = self.sandbox.run("pi", "--mode", "json", *(["--session", session] if session else []), input=prompt)
        return json.loads(done.stdout.partition("\n")[0])["id"]

    def lists(self, session, title):
        """No command lists sessions, so this calls the function behind the picker."""
        module = self.library / "dist" / "core" / "session-manager.js"
        found = json.loads(self.sandbox.run("node", "--input-type=module", "-e", LIST, module).stdout)
        return any(each["id"] == session and title in each.get("name", each["firstMessage"]) for each in found)

    def shows(self, command, *texts):
        with Terminal(self.sandbox, command, size=(160, 250)) as terminal:
            terminal.wait_for(self.model_name)
            terminal.press("C-o")  # Unfolds tool output.
            return terminal.wait_for(*texts)


DRIVERS = [PiDriver]
