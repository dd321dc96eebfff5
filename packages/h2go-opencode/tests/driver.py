"""The real OpenCode, in both major versions."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from h2go_testkit.drivers import Driver
from h2go_testkit.terminal import Terminal

FIXTURES = Path(__file__).parent / "fixtures"
STOCK_MODEL = "claude-sonnet-4-5"


def prepare_home(harness, dump=None):
    """Give the harness a database as OpenCode made it: by default an empty one of 1.x."""
    path, dump = harness.store.path, dump or f"{harness.product.releases[1]}/empty.sql"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.executescript((FIXTURES / dump).read_text("utf-8"))
        db.execute("PRAGMA journal_mode = WAL")


class OpenCodeDriver(Driver):
    name = "opencode"
    harness = "opencode"
    package = "opencode-ai@1.19.5"
    plugin = "@opencode-ai/plugin"
    own_server = ()

    @property
    def model_name(self):
        return STOCK_MODEL if self.provider == "stock" else "demo"

    @property
    def config_file(self):
        return self.sandbox.home / ".config" / self.harness / f"{self.harness}.json"

    def configure(self):
        switches = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        self.sandbox.set(**{f"{self.harness.upper()}_DISABLE_{switch}": "1" for switch in switches})
        self.sandbox.set(**{f"{self.harness.upper()}_PURE": "1"}, npm_config_offline="true")
        name = "anthropic" if self.provider == "stock" else "mock"
        provider = {"options": {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"}}
        if self.provider == "custom":
            modalities = {"input": ["text", "image", "pdf"], "output": ["text"]}
            demo = {"reasoning": True, "modalities": modalities, "limit": {"context": 200_000, "output": 8000}}
            provider |= {"npm": "@ai-sdk/anthropic", "models": {"demo": demo}}
        model = f"{name}/{self.model_name}"
        config = {
            "$schema": "https://opencode.ai/config.json",
            "model": model,
            "small_model": model,
            "enabled_providers": [name],  # Or it would fall back to its own service.
            "autoupdate": False,
            "provider": {name: provider},
        }
        folder = self.config_file.parent
        # With these two it sees nothing to install.
        (folder / "node_modules").mkdir(parents=True, exist_ok=True)
        (folder / "package-lock.json").write_text(json.dumps({"packages": {"": {"dependencies": {self.plugin: "*"}}}}))
        self.config_file.write_text(json.dumps(config, indent=2))

    def ask(self, prompt, session=None):
        resume = ("--session", session) if session else ()
        done = self.sandbox.run(
            self.harness,
            "run",
            *self.own_server,
            "--format",
            "json",
            *resume,
            input=prompt,
            check=False,
        )
        events = [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]
        assert events, f"{self.harness} run exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
        assert session in (None, events[0]["sessionID"])
        return events[0]["sessionID"]

    def lists(self, session, title):
        listed = self.sandbox.run(self.harness, "session", "list", *self.own_server, "--format", "json").stdout
        return any((row["id"], row["title"]) == (session, title) for row in json.loads(listed.strip() or "[]"))

    def shows(self, command, *texts):
        state = self.sandbox.home / ".local" / "state" / self.harness
        state.mkdir(parents=True, exist_ok=True)
        (state / "kv.json").write_text('{"generic_tool_output_visibility": true}')
        with Terminal(self.sandbox, [*command, *self.own_server], size=(160, 200)) as terminal:
            return self.watch(terminal, texts)

    def watch(self, terminal, texts):
        return terminal.wait_for(*texts)


class OpenCode2Driver(OpenCodeDriver):
    name = "opencode2"
    package = "@opencode/cli@2.2.5"
    own_server = ("--standalone",)  # Not the background service, which has a fixed port.

    def watch(self, terminal, texts):
        """It draws only the last twenty messages until it is asked for the first."""
        seen, deadline = "", time.monotonic() + 90
        while not all(text in seen for text in texts):
            assert time.monotonic() < deadline, f"{texts} did not appear in:\n{terminal.screen().rstrip()}"
            time.sleep(0.3)
            if (screen := terminal.screen()) not in seen:
                seen += screen
            elif "┃" in screen:
                terminal.press("Home")
        return seen


class KiloDriver(OpenCodeDriver):
    name = harness = "kilo"
    package = "@kilocode/cli@7.7.7"
    plugin = "@kilocode/plugin"
    is_slow = True

    def configure(self):
        """It finds settings at its first start, and so allows all shell commands."""
        super().configure()
        self.sandbox.set(KILO_TELEMETRY_LEVEL="off", KILO_DISABLE_SESSION_INGEST="1", KILO_DISABLE_PRESENCE="1")
        # On a busy machine it would stop to ask whether to wait for its first snapshot.
        self.config_file.write_text(
            json.dumps(json.loads(self.config_file.read_text()) | {"snapshot": False}, indent=2)
        )


DRIVERS = [OpenCodeDriver, OpenCode2Driver, KiloDriver]
