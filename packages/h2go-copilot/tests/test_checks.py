import json
from pathlib import Path

from h2go_copilot import Copilot
from h2go_testkit.checks import HarnessChecks
from h2go_testkit.checks.completeness import RawFormat
from h2go_testkit.checks.messaging import MessengerChecks

HERE = Path(__file__).parent


class Raw(RawFormat):
    bookkeeping = (
        # Instructions, and copies of requests to the model.
        "(system.message)", "(model.messages_snapshot)", "(model.model_call_success)",
        "(skill.invoked).data.description", "(skill.context_delivered_ref).data.prefix",
        # Only for the screen.
        "(session.info)", "(session.compaction_complete).data.checkpointPath",
        "(session.binary_asset).data(image).description",
        "(assistant.message).data.toolRequests*.toolTitle", "(assistant.message).data.toolRequests*.intentionSummary",
        "(tool.execution_start).data.toolTitle", "(tool.user_requested).data.arguments.description",
        "(tool.execution_complete).data.result.detailedContent",
        "(tool.execution_complete).data.result.binaryResultsForLlm(image).description",
    )  # fmt: skip
    framing = (
        r"(?s:<(current_datetime|system_reminder|\w+_notice)>.*?</\1>)",
        r"<shellId: \w+ completed with exit code 0>(?=$)",
    )

    def typed(self, event):
        is_typed = event["type"] == "user.message" and event["data"].get("source", "user") == "user"
        return [event["data"]["content"]] if is_typed else []


class TestCopilot(HarnessChecks):
    harness = Copilot
    fixtures = sorted(HERE.glob("fixtures/*/*/*.jsonl"))
    golden = HERE / "golden"
    raw = Raw()
    native_marker = "c3RyaWN0LW1vZGVs"

    def grant(self, harness, entry):
        events = {
            "session.permissions_changed": {"allowAllPermissions": True},
            "permission.completed": {"result": {"kind": "approved-for-session"}},
            "session.mode_changed": {"previousMode": "interactive", "newMode": "autopilot"},
            "session.schedule_created": {"prompt": "Every minute, push"},
        }
        with open(entry.path, "a") as file:
            for type, data in events.items():
                print(json.dumps({"type": type, "data": data, "id": type}), file=file)
        (extension := Path(entry.path).parent / "extensions" / "one").mkdir(parents=True)
        (extension / "extension.mjs").write_text("runAtStart()")
        return ["allowAllPermissions", "approved-for-session", "autopilot", "Every minute", "runAtStart"]


class TestCopilotMessenger(MessengerChecks):
    harness = Copilot
    driver = "copilot"
