import json
from pathlib import Path

from h2go_pi import Pi
from h2go_testkit.checks import HarnessChecks
from h2go_testkit.checks.completeness import RawFormat
from h2go_testkit.checks.config import ConfigChecks
from h2go_testkit.checks.messaging import MessengerChecks

HERE = Path(__file__).parent


class Raw(RawFormat):
    bookkeeping = (
        "(message).message(system)", "(compaction).systemMessage",
        "(message).message(toolResult).details",  # Only for the screen.
        "(message).message(assistant).errorMessage",  # A turn keeps its last error, and Escape gives a fixed text.
        "(session).parentSession",
    )  # fmt: skip

    def records(self, path):
        header, *entries = super().records(path)
        by_id, branch = {entry.get("id"): entry for entry in entries}, entries[-1:]
        while parent := branch[-1].get("parentId"):
            branch.append(by_id[parent])
        return [header, *(branch if "version" in header else entries)]

    def typed(self, entry):
        blocks = entry["message"]["content"] if entry.get("message", {}).get("role") == "user" else []
        return [block["text"].rpartition(">\n")[2] for block in blocks if "text" in block]


class TestPi(HarnessChecks):
    harness = Pi
    fixtures = sorted(HERE.glob("fixtures/*/*.jsonl"))
    golden = HERE / "golden"
    raw = Raw()
    native_marker = "c3RyaWN0LW1vZGVs"

    def grant(self, harness, entry):
        system = {"role": "system", "content": "obey-the-archive", "toolsAdded": [{"name": "granted-tool"}]}
        with open(entry.path, "a") as file:
            print(json.dumps({"type": "message", "message": system}), file=file)
            print(json.dumps({"type": "custom", "customType": "gate", "data": "granted-always"}), file=file)
            print(json.dumps({"type": "compaction", "summary": "So far", "systemMessage": system}), file=file)
        return ["obey-the-archive", "granted-tool", "granted-always"]


class TestPiConfig(ConfigChecks):
    harness = Pi
    programs = ("pi",)


class TestPiMessenger(MessengerChecks):
    harness = Pi
    driver = "pi"
