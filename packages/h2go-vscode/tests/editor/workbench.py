"""A real VS Code with Copilot Chat, in Chromium, on the stand-in model.

The browser build keeps its chats in files, as the desktop does, but its state in IndexedDB, and it writes no
`workspace.json`. So this class writes that file, and carries the index over from `state.vscdb` before each start.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

from h2go_vscode import VSCode, paths
from h2go_vscode.store import index

SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.enableExperiments": False,
    "workbench.reduceMotion": "on",
    "editor.cursorBlinking": "solid",
    "telemetry.telemetryLevel": "off",
    "git.enabled": False,
    "extensions.autoCheckUpdates": False,
    "chat.disableAIFeatures": False,
    "chat.defaultToCopilotHarness": False,
    "chat.editor.preferCopilotHarness": False,
}
PUT_STATE = """([name, key, value]) => new Promise((done, fail) => {
    const open = indexedDB.open(name);
    open.onerror = () => fail(open.error);
    open.onupgradeneeded = () => open.result.createObjectStore('ItemTable');
    open.onsuccess = () => {
        const transaction = open.result.transaction('ItemTable', 'readwrite');
        transaction.objectStore('ItemTable').put(value, key);
        transaction.oncomplete = () => { open.result.close(); done(); };
    };
})"""
UNFOLD = """() => document.querySelectorAll(
    '.interactive-response details:not([open]) > summary, .interactive-response .monaco-button[aria-expanded="false"]'
).forEach(element => element.offsetParent && element.click())"""
STATE = "vscode-web-state-db-"
TIMEOUT = 420
"""Seconds. On a busy machine Copilot takes minutes over a chat of 20 MB."""


def until(condition, what, seconds=TIMEOUT):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if callable(what) else what}"
        time.sleep(0.3)
    return value


class Workbench:
    def __init__(self, server_command, page, sandbox, model, screens):
        self.page, self.model, self.project, self._screens = page, model, sandbox.project, screens
        self.user = sandbox.root / "data" / "User"
        self.harness = VSCode(location=self.user)
        self._port_file = sandbox.root / "bridge-port"
        self._configure(sandbox.root / "extensions")
        self._url = self._serve(server_command, sandbox.root)
        self.close()
        # A fresh profile starts with Copilot Chat switched off.
        page.evaluate(PUT_STATE, [f"{STATE}global", "builtinChatExtensionEnablementMigration", "true"])
        self._load(f"folder={quote(str(self.project))}")
        self.close()
        names = [database["name"] for database in page.evaluate("indexedDB.databases()")]
        ((storage, name),) = [
            (storage, name)
            for storage in (self.user / "workspaceStorage").iterdir()
            for name in names
            if name.startswith(f"{STATE}{storage.name}-")
        ]
        (storage / "workspace.json").write_text(json.dumps({"folder": paths.folder_uri(str(self.project))}))
        self._states = {name: storage, f"{STATE}global": self.user / "globalStorage"}

    def _configure(self, extensions):
        shutil.copytree(Path(__file__).parent / "bridge", extensions / "h2go.bridge-0.0.1")
        stand_in = {"id": "stand-in", "name": "Stand-in", "url": f"{self.model.url}/v1/chat/completions"}
        stand_in |= {"toolCalling": True, "vision": True, "maxInputTokens": 200_000, "maxOutputTokens": 8000}
        vendor = {"name": "Local", "vendor": "customendpoint", "apiType": "chat-completions", "models": [stand_in]}
        self.user.mkdir(parents=True)
        (self.user / "settings.json").write_text(json.dumps(SETTINGS))
        (self.user / "chatLanguageModels.json").write_text(json.dumps([vendor]))

    def _serve(self, command, root):
        options = ["--auth=none", "--bind-addr=127.0.0.1:0", f"--config={root / 'config.yaml'}"]
        options += [f"--user-data-dir={self.user.parent}", f"--extensions-dir={root / 'extensions'}"]
        options += ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"]
        variables = {"BRIDGE_PORT_FILE": str(self._port_file), "EXTENSIONS_GALLERY": "{}"}
        variables |= {"https_proxy": self.model.url, "no_proxy": "127.0.0.1"}  # It refuses, so nothing gets out.
        log = root / "server.log"
        with log.open("w") as output:  # The sandbox ends the server.
            self.pid = subprocess.Popen(
                [*command, *options], env=os.environ | variables, stdout=output, stderr=output
            ).pid
        return until(lambda: re.search(r"listening on (http:\S+?)/?\s", log.read_text()), log.read_text)[1]

    def _load(self, query):
        self._port_file.write_text("")
        self.page.goto(f"{self._url}/?{query}")
        self._port = int(until(self._port_file.read_text, "the bridge extension"))

    def open(self, *, folder=True):
        for name, storage in self._states.items():
            if (storage / "state.vscdb").exists():
                with closing(sqlite3.connect(storage / "state.vscdb")) as db:
                    (value,) = db.execute("SELECT value FROM ItemTable WHERE key = ?", (index.KEY,)).fetchone()
                self.page.evaluate(PUT_STATE, [name, index.KEY, value])
        self._load(f"folder={quote(str(self.project))}" if folder else "ew=true")
        until(lambda: self.run("countModels"), "the stand-in model")
        self.leave_chat()
        self.run("workbench.action.maximizeAuxiliaryBar")

    def close(self):
        """The browser's way to quit. It stays on the same origin, where the state is."""
        self.page.goto(f"{self._url}/healthz")

    def run(self, command, *arguments):
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=TIMEOUT)) as connection:
            connection.request("POST", "/", json.dumps([command, *arguments]))
            outcome = json.load(connection.getresponse())
        assert "error" not in outcome, outcome
        return outcome.get("value")

    def leave_chat(self):
        """This also saves it."""
        self.run("workbench.action.chat.newLocalChat")

    def pick(self, title):
        """Open a chat from the list, which reorders itself while chats are being saved."""
        row = self.page.locator(".agent-session-item:visible").filter(has=self.page.get_by_text(title, exact=True))
        header = self.page.locator(".chat-view-title-container:visible").filter(has_text=title)

        def is_open():
            row.first.click()
            self.page.wait_for_timeout(1000)
            return header.count()

        until(is_open, f"the chat {title!r}")

    def shows(self, *texts):
        """Unfold the chat until all the texts are on the screen."""

        def screen():
            self.page.evaluate(UNFOLD)
            rows = self.page.locator(".interactive-item-container:visible").all_inner_texts()
            return " ".join(" ".join(rows).split())

        def missing():
            shown = screen()
            return [text for text in texts if text not in shown]

        until(lambda: not missing(), lambda: f"{missing()} in {screen()}", 60)
        assert "Failed to render" not in screen()
        return screen()

    def photograph(self, name):
        self.page.screenshot(path=self._screens / f"vscode-{name}.png")

    def ask(self, word):
        """Have the model say a word, and return the request that it got."""
        self.page.locator(".interactive-input-editor:visible").first.click()
        self.page.keyboard.insert_text(f"SAY({word})")
        self.page.keyboard.press("Enter")
        rows = self.page.locator(".interactive-response:visible")
        until(lambda: rows.filter(has_text=re.compile(word.upper())).count(), rows.all_inner_texts)
        until(lambda: not self.page.locator(".chat-response-loading:visible").count(), "the end of the reply")
        return self.model.asked(f"SAY({word})")
