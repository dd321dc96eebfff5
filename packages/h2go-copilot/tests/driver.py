"""The real Copilot CLI, offline, with the stand-in model as its provider."""

import json
import os
from pathlib import Path
from subprocess import PIPE, Popen

from h2go_core import ids
from h2go_testkit.drivers import Driver
from h2go_testkit.terminal import Terminal


class CopilotDriver(Driver):
    """GitHub's own provider needs an account, so "stock" is the Anthropic one and "custom" an OpenAI-like one."""

    name = harness = "copilot"
    package = "@github/copilot@1.0.102"

    def install(self, cache: Path) -> None:
        super().install(cache)
        # It would otherwise unpack 200 MB into every throwaway home.
        self.sandbox.set(COPILOT_PKG_CACHE_HOME=cache / "copilot-unpacked", COPILOT_AUTO_UPDATE="false")

    def configure(self) -> None:
        is_stock = self.provider == "stock"
        self.sandbox.set(
            COPILOT_OFFLINE="true",
            COPILOT_PROVIDER_TYPE="anthropic" if is_stock else "openai",
            COPILOT_PROVIDER_BASE_URL=self.model.url if is_stock else f"{self.model.url}/v1",
            COPILOT_PROVIDER_API_KEY="dummy",
            COPILOT_MODEL=self.model_name,
        )
        if not is_stock:
            self.sandbox.set(COPILOT_PROVIDER_WIRE_API="responses", COPILOT_PROVIDER_MAX_PROMPT_TOKENS="200000")
        home = self.sandbox.home / ".copilot"
        home.mkdir(exist_ok=True)
        (home / "config.json").write_text(json.dumps({"trustedFolders": [os.fspath(self.sandbox.project)]}))

    @property
    def model_name(self) -> str:
        return "claude-sonnet-4.5" if self.provider == "stock" else "house-model"

    def ask(self, prompt: str, session: str | None = None) -> str:
        which = f"--resume={session}" if session else f"--session-id={ids.uuid()}"
        done = self.sandbox.run(
            "copilot", which, "--allow-all-tools", "--output-format=json", input=prompt, check=False
        )
        ends = [event for event in map(json.loads, done.stdout.split("\n")[:-1]) if event["type"] == "result"]
        assert ends, f"copilot exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return ends[0]["sessionId"]

    def lists(self, session: str, title: str) -> bool:
        """By the Agent Client Protocol, which gives the picker's list with ids and whole titles."""
        asked = [("initialize", {"protocolVersion": 1}), ("session/list", {"cwd": os.fspath(self.sandbox.project)})]
        with Popen(["copilot", "--acp"], stdin=PIPE, stdout=PIPE, encoding="utf-8") as server:
            for number, (method, params) in enumerate(asked):
                request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
                print(json.dumps(request), file=server.stdin, flush=True)
                answer = next(line for line in map(json.loads, server.stdout) if line.get("id") == number)
        return any(found["sessionId"] == session and title in found["title"] for found in answer["result"]["sessions"])

    def shows(self, command: list[str], *texts: str) -> str:
        with Terminal(self.sandbox, command, size=(160, 200)) as terminal:
            terminal.wait_for("/ commands")
            terminal.press("C-o")  # Unfolds tool output.
            return terminal.wait_for(*texts)


DRIVERS = [CopilotDriver]
