"""Where the work stands at the end of a session: its mode, its plan and its background jobs."""

import re

from h2go_copilot.codec import records
from h2go_core.model import Mode, Status, ToolCall, Turn

_STARTED = re.compile(
    r"(?:<command (?:started in [\w ]*background )?with shellId|Agent started in background with agent_id): ([\w-]+)"
)
_ENDED = re.compile(r"completed with exit code|exited with exit code|Agent (?:completed|failed|is idle)")


class Tracker:
    """Follows the events of the main conversation."""

    def __init__(self) -> None:
        self.mode: Mode = ""
        self._plan = self._answered_plan = ""
        self._jobs: dict[str, str] = {}

    def change_mode(self, change: records.ModeChange) -> None:
        """Copilot has no read-only mode, so a read-only copy is in plan mode, and stays read-only while it is."""
        is_read_only = change.h2go == "read_only" or (self.mode == "read_only" and not change.h2go)
        self.mode = "" if change.new_mode != "plan" else "read_only" if is_read_only else "plan"

    def respond(self, response: records.Response) -> None:
        """This comes before the result of `exit_plan_mode`, whose arguments hold only a summary of the plan."""
        self._answered_plan = response.plan_content or ""

    def result(self, call: ToolCall, output: str) -> None:
        if call.name == "exit_plan_mode" and output.startswith("Plan approved"):
            self._plan, self._answered_plan = self._answered_plan or str(call.input.get("summary") or ""), ""
        elif call.kind in ("shell", "task"):
            if started := _STARTED.search(output[-400:]) or _STARTED.match(output):
                self._jobs[started[1]] = str(call.arguments.get("command") or call.arguments.get("description"))
        elif self._jobs and (call.name.startswith("stop_") or _ENDED.search(output)):
            self.end_job(call.input)

    def end_job(self, names: dict[str, object]) -> None:
        """`names` are a call's arguments, or the details of a notification."""
        for key in ("shellId", "agentId", "agent_id"):
            self._jobs.pop(str(names.get(key)), None)

    def status(self, turns: list[Turn]) -> Status:
        calls = turns[-1].calls if turns else []
        waiting = [call for call in calls[-1:] if call.name == "exit_plan_mode" and call.result is None]
        proposal = "".join(str(call.input.get("summary") or "") for call in waiting)
        return Status(self.mode, self._plan, proposal, tuple(self._jobs.values()))
