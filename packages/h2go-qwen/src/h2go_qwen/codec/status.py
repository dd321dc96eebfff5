"""Where the work stands at the end of a session. Qwen Code records no mode, so its calls must tell."""

import re

from h2go_core.model import Mode, Status, ToolCall, Turn

_STARTED = re.compile(r"Background (?:shell started\.\s+id|agent launched[^\n]*\s+\w*(?:Id|id)): ([\w-]+)")


class Tracker:
    def __init__(self) -> None:
        self.mode: Mode = ""
        self._plan = ""
        self._jobs: dict[str, str] = {}

    def follow(self, call: ToolCall) -> None:
        if call.result is None or call.result.is_error:
            return
        if call.name == "enter_plan_mode":
            self.mode = "plan"
        elif call.name == "exit_plan_mode" and call.result.output.startswith(("User approved", "User has approved")):
            self.mode, self._plan = "", str(call.input.get("plan") or "")
        elif call.name == "task_stop":
            self._jobs.pop(str(call.input.get("task_id")), None)
        elif call.kind in ("edit", "write"):  # Plan mode allows neither.
            self.mode = ""
        elif call.kind in ("shell", "task") and (started := _STARTED.match(call.result.output)):
            self._jobs[started[1]] = str(call.arguments.get("command") or call.arguments.get("description"))

    def notify(self, text: str) -> None:
        for id in re.findall(r"<task-id>([^<]*)</task-id>", text):
            self._jobs.pop(id, None)

    def status(self, turns: list[Turn]) -> Status:
        calls = turns[-1].calls if turns else []
        waiting = [call for call in calls[-1:] if call.name == "exit_plan_mode" and call.result is None]
        proposal = "".join(str(call.input.get("plan") or "") for call in waiting)
        return Status(self.mode, self._plan, proposal, tuple(self._jobs.values()))
