"""The real Qwen Code, with the stand-in model as its provider."""

import json

from h2go_core import ids
from h2go_testkit.drivers import Driver
from h2go_testkit.terminal import Terminal


class QwenDriver(Driver):
    """Its users bring a provider: "stock" is Anthropic, and "custom" an OpenAI-like one, as Qwen's own is."""

    name = harness = "qwen"
    package = "@qwen-code/qwen-code@0.24.4"
    needs_new_node = True

    def install(self, cache):
        super().install(cache)
        # Both halve the time that it takes to start.
        self.sandbox.set(QWEN_CODE_NO_RELAUNCH="true", NODE_COMPILE_CACHE=cache / "node-compiled")

    def configure(self):
        kind, url = ("openai", f"{self.model.url}/v1") if self.provider == "custom" else ("anthropic", self.model.url)
        self.sandbox.set(HOUSE_API_KEY="dummy")
        model = {"id": self.model_name, "envKey": "HOUSE_API_KEY", "baseUrl": url}
        settings = {
            "security": {"auth": {"selectedType": kind}},
            "modelProviders": {kind: [model | {"generationConfig": {"maxRetries": 0}}]},
            "model": {"name": self.model_name},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
            "ui": {"enableFollowupSuggestions": False},
            "agents": {"crossSessionMessaging": False},
            "$version": 4,
        }
        path = self.sandbox.home / ".qwen" / "settings.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(settings | (json.loads(path.read_text()) if path.exists() else {})))

    @property
    def model_name(self):
        return "qwen3.5-plus" if self.provider == "custom" else "claude-sonnet-4-5"

    def ask(self, prompt, session=None):
        which = ["--resume", session] if session else ["--session-id", ids.uuid()]
        done = self.sandbox.run("qwen", *which, "--yolo", "-o", "json", input=prompt, check=False)
        assert done.stdout.startswith("["), f"qwen exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return json.loads(done.stdout)[-1]["session_id"]

    def lists(self, session, title):
        listed = map(json.loads, self.sandbox.run("qwen", "sessions", "list", "--json").stdout.splitlines())
        return any(found["sessionId"] == session and title in (found["customTitle"] or "") for found in listed)

    def shows(self, command, *texts):
        with Terminal(self.sandbox, command, size=(160, 200)) as terminal:
            return terminal.wait_for(*texts)


DRIVERS = [QwenDriver]
