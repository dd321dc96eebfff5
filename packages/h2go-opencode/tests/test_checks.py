import json
import sqlite3
from contextlib import closing
from itertools import takewhile
from pathlib import Path

import pytest

from h2go_opencode import OpenCode
from h2go_testkit.checks import HarnessChecks
from h2go_testkit.checks.completeness import RawFormat
from h2go_testkit.checks.messaging import MessengerChecks

HERE = Path(__file__).parent


class Raw(RawFormat):
    bookkeeping = (
        # Titles and diffs for the screen, and ciphertext.
        ".info.title", ".info.revert.diff", ".messages.info(user).summary", ".messages.parts(tool).state.title",
        ".messages.parts(tool).state.metadata.diff", ".messages.parts(tool).state.metadata.filediff",
        ".messages.parts(tool).state.metadata.files*.diff", ".messages.parts(reasoning).metadata",
        ".messages.info(assistant).error.data.responseHeaders",
    )  # fmt: skip
    framing = (r"Continue if you have next steps, or stop.*",)

    def records(self, path):
        """`/undo` marks the first message that it took back."""
        *_, export = super().records(path)
        undone = export["info"].get("revert", {}).get("messageID")
        kept = takewhile(lambda message: message.get("info", message)["id"] != undone, export["messages"])
        return [{**export, "messages": list(kept)}]


class TestOpenCode1(HarnessChecks):
    harness = OpenCode
    version = "1.19.5"
    fixtures = sorted(HERE.glob("fixtures/1.*/*.json"))
    golden = HERE / "golden"
    raw = Raw()
    native_marker = "bW9jay1zaWduYXR1cmU="
    recording = "sessions.sql"

    @pytest.fixture(autouse=True)
    def _empty_database(self, prepare_home):
        self.prepare_home = lambda harness: prepare_home(harness, f"{self.version}/empty.sql")
        self.fill = lambda harness: prepare_home(harness, f"{self.version}/{self.recording}")

    def store_fixtures(self, harness):
        harness.store.path.unlink()
        self.fill(harness)

    def recorded(self, harness):
        self.store_fixtures(harness)
        return next(entry for entry in harness.store.scan() if self.native_marker in self.stored(harness, entry))

    def grant(self, harness, entry):
        rules = [
            {"permission": "bash", "pattern": "one *", "action": "allow"},
            {"permission": "bash", "pattern": "two *", "action": "ask"},
            {"permission": "bash", "pattern": "three *", "action": "allow", "effect": "deny"},
            {"action": "shell", "resource": "four *", "effect": "allow"},
        ]
        with closing(sqlite3.connect(entry.path)) as db, db:
            table = "session_v2" if self.version.startswith("2.") else "session"
            db.execute(f"UPDATE {table} SET permission = ?", [json.dumps(rules)])
        return ["one *", "two *", "three *", "four *"]

    def stored(self, harness, entry):
        with closing(sqlite3.connect(entry.path)) as db:
            return "".join(line for line in db.iterdump() if entry.id in line)


class TestOpenCode2(TestOpenCode1):
    version, recording = "2.2.5", "upgraded.sql"
    fixtures = sorted(HERE.glob("fixtures/2.*/*.json"))


class TestOpenCodeMessenger(MessengerChecks):
    harness = OpenCode

    @pytest.fixture(autouse=True)
    def _empty_database(self, prepare_home):
        self.prepare_home = prepare_home
