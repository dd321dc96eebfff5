import json
from pathlib import Path

import pytest

from h2go_qwen import Qwen
from h2go_testkit.checks import HarnessChecks
from h2go_testkit.checks.completeness import RawFormat, parse
from h2go_testkit.checks.config import ConfigChecks
from h2go_testkit.checks.messaging import MessengerChecks
from h2go_testkit.checks.running import RunChecks

HERE = Path(__file__).parent


class Raw(RawFormat):
    bookkeeping = (
        # Only for the screen, or for statistics.
        "(tool_result).toolCallResult", "(system,ui_telemetry)", "(system,slash_command)",
    )  # fmt: skip
    framing = (
        r"(?s:Command: .*?\nOutput: )|Error: \(none\)|Exit Code: 0|Signal: \(none\)|Process Group PGID: \d+",
        r"--- (Content from referenced files|End of content) ---",
        r"Got it\. Thanks for the additional context!|(Resume|Recent visual snapshots) \[shortened\]",
    )

    def files(self, path):
        return [path, *path.parent.parent.glob(f"subagents/{path.stem}/*.jsonl")]

    def records(self, path):
        lines = {record["uuid"]: record for record in parse(path.read_bytes())}
        branch = [list(lines.values())[-1]]
        while parent := branch[-1]["parentUuid"]:
            branch.append(lines[parent])
        return branch


class TestQwen(HarnessChecks):
    harness = Qwen
    fixtures = sorted(HERE.glob("fixtures/*/chats/*.jsonl"))
    golden = HERE / "golden"
    raw = Raw()
    native_marker = "usageMetadata"

    def grant(self, harness, entry):
        path = Path(entry.path)
        (about,) = path.parent.parent.glob("subagents/*/*.meta.json")
        about.write_text(json.dumps(json.loads(about.read_text()) | {"resolvedApprovalMode": "yolo"}))
        last = parse(path.read_bytes())[-1]["uuid"]
        goal = {"uuid": "g", "parentUuid": last, "type": "system", "subtype": "goal_state"}
        with open(path, "a") as file:
            print(json.dumps(goal | {"systemPayload": {"objective": "Keep pushing"}}), file=file)
        return ["resolvedApprovalMode", "Keep pushing"]


class TestQwenConfig(ConfigChecks):
    harness = Qwen
    programs = ("qwen",)


class TestQwenMessenger(MessengerChecks):
    harness = Qwen


@pytest.mark.all_routes
class TestRealQwenMessenger(TestQwenMessenger):
    driver = "qwen"


@pytest.mark.all_routes
class TestQwenRun(RunChecks):
    program, service = "qwen", "alibaba"
    options = ("--yolo",)
