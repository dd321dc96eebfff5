"""The real Claude Code, for tests."""

import json
import re
import time

from h2go_testkit.drivers import Driver
from h2go_testkit.terminal import Terminal

KEY = "sk-ant-dummy"


class ClaudeDriver(Driver):
    name = harness = "claude"
    package = "@anthropic-ai/claude-code@2.1.358"

    def configure(self):
        home, project = self.sandbox.home, str(self.sandbox.project)
        self.sandbox.set(
            ANTHROPIC_BASE_URL=self.model.url,
            ANTHROPIC_API_KEY=KEY,
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            CLAUDE_CODE_MAX_RETRIES="0",
            DISABLE_AUTOUPDATER="1",
        )
        state = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [KEY], "rejected": []},
            "projects": {project: {"hasTrustDialogAccepted": True}},
        }
        settings = {"model": self.model_name, "permissions": {"allow": ["Bash"], "disableAutoMode": "disable"}}
        (home / ".claude").mkdir(exist_ok=True)
        (home / ".claude.json").write_text(json.dumps(state))
        (home / ".claude" / "settings.json").write_text(json.dumps(settings))

    def subscribe(self):
        """Sign in to a plan in place of a key. A plan's limit has another message, and opens a menu."""
        self.sandbox.set(ANTHROPIC_API_KEY="", CLAUDE_CODE_OAUTH_TOKEN="dummy")

    @property
    def model_name(self):
        return "claude-sonnet-5-6" if self.provider == "stock" else "my-own-model"

    def ask(self, prompt, session=None):
        resume = ["--resume", session] if session else []
        done = self.sandbox.run("claude", "-p", "--output-format", "json", *resume, input=prompt, check=False)
        assert done.stdout.startswith("{"), f"claude exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return json.loads(done.stdout)["session_id"]

    def lists(self, session, title):
        """The picker shows titles, not ids. It leaves out sessions that `claude -p` began, but not their forks."""
        with Terminal(self.sandbox, ["claude", "--resume"]) as terminal:
            deadline = time.monotonic() + 90
            while not re.search(r"· [\d.]+ ?(bytes|[KMG]B)|No sessions", screen := terminal.screen()):
                assert time.monotonic() < deadline, f"the picker did not open:\n{screen.rstrip()}"
                time.sleep(0.1)
            return title[:60] in screen

    def shows(self, command, *texts):
        with Terminal(self.sandbox, command, size=(160, 300)) as terminal:
            terminal.wait_for("for shortcuts")
            terminal.press("C-o")
            return terminal.wait_for("detailed transcript", *texts)


DRIVERS = [ClaudeDriver]
