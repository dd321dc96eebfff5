"""The real Codex CLI, pointed at the stand-in model."""

import json
import subprocess
from contextlib import contextmanager, suppress

from h2go_testkit.drivers import Driver
from h2go_testkit.terminal import Terminal

QUIET = """
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
tui.show_tooltips = false
"""
CUSTOM = """
model = "house-model"
model_provider = "house"

[model_providers.house]
name = "House"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "HOUSE_KEY"
request_max_retries = 0
stream_max_retries = 0
"""
STOCK = 'openai_base_url = "{url}/v1"\n'


class CodexDriver(Driver):
    name = harness = "codex"
    package = "@openai/codex@0.177.4"

    @property
    def home(self):
        return self.sandbox.home / ".codex"

    @property
    def model_name(self):
        return "house-model" if self.provider == "custom" else "gpt-6.3-astra"

    def configure(self):
        self.home.mkdir(exist_ok=True)
        provider = (CUSTOM if self.provider == "custom" else STOCK).format(url=self.model.url)
        project = json.dumps(str(self.sandbox.project), ensure_ascii=False)
        # Codex's own sandbox cannot be set up in most containers, and the test's home is disposable.
        access = 'sandbox_mode = "danger-full-access"\n'
        settings = f'{access}{QUIET}{provider}\n[projects.{project}]\ntrust_level = "trusted"\n'
        (self.home / "config.toml").write_text(settings, encoding="utf-8")
        if self.provider == "custom":
            self.sandbox.set(HOUSE_KEY="dummy")
        else:
            (self.home / "auth.json").write_text('{"auth_mode": "apikey", "OPENAI_API_KEY": "dummy"}')

    def ask(self, prompt, session=None):
        command = ["codex", "exec", *(["resume"] if session else []), "--json", "--skip-git-repo-check"]
        done = self.sandbox.run(*command, *([session] if session else []), "-", input=prompt, check=False)
        assert done.stdout, done.stderr
        return json.loads(done.stdout.partition("\n")[0])["thread_id"]

    def lists(self, session, title):
        with self.server() as call:
            # As the picker does: the index first, and the files only if that gives nothing.
            query = {"cwd": str(self.sandbox.project), "limit": 100}
            threads = call("thread/list", useStateDbOnly=True, **query)["data"] or call("thread/list", **query)["data"]
        return any(thread["id"] == session and title in (thread["name"] or thread["preview"]) for thread in threads)

    def shows(self, command, *texts):
        # Without the flag the interface would first install and start a daemon.
        with Terminal(self.sandbox, [*command, "--no-daemon"], size=(160, 300)) as terminal:
            terminal.wait_for("? for shortcuts")
            # Ctrl-T toggles the unfolded view, and is ignored until the thread has loaded.
            for patience in (1, 2, 2, 4, 4, 8, 8, 16):
                terminal.press("C-t")
                with suppress(AssertionError):
                    return terminal.wait_for(*texts, timeout=patience)
            terminal.press("C-t")
            return terminal.wait_for(*texts, timeout=16)

    @contextmanager
    def server(self):
        """`call(method, **parameters)` on an app-server of its own."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["codex", "app-server"], encoding="utf-8", **pipes) as process:

            def call(method, **parameters):
                process.stdin.write(json.dumps({"id": method, "method": method, "params": parameters}) + "\n")
                process.stdin.flush()
                reply = next(reply for reply in map(json.loads, process.stdout) if reply.get("id") == method)
                assert "result" in reply, reply
                return reply["result"]

            call("initialize", clientInfo={"name": "tests", "version": "1"}, capabilities={"experimentalApi": True})
            yield call


DRIVERS = [CodexDriver]
