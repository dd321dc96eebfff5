"""Where the work stands at the end of a session. Gemini CLI records no mode, so its calls must tell."""

import re

from h2go_core.model import Mode, Status, ToolCall, Turn

_BACKGROUND = re.compile(r"Command (?:moved to|is running in) background")


class Tracker:
    def __init__(self) -> None:
        self.mode: Mode = ""
        self._draft = self._plan = ""
        self._jobs: list[str] = []

    def follow(self, call: ToolCall) -> None:
        if call.result is None or call.result.is_error:
            return
        given = call.arguments
        if call.name == "enter_plan_mode":
            self.mode = "plan"
        elif call.name == "exit_plan_mode" and call.result.output.startswith("Plan approved"):
            self.mode, self._plan = "", self._draft
        elif call.kind in ("write", "edit") and self._is_plan(given["path"]):
            is_whole = call.kind == "write"
            self._draft = given["content"] if is_whole else self._draft.replace(given["old"], given["new"], 1)
        elif call.kind in ("write", "edit", "shell"):  # Plan mode allows none of these.
            self.mode = ""
            if call.kind == "shell" and _BACKGROUND.match(call.result.output):
                self._jobs.append(given["command"])

    def _is_plan(self, path: str) -> bool:
        """In plan mode, a bare name stands for a file in the folder of plans."""
        *folders, name = re.split(r"[/\\]", path)
        return name.endswith(".md") and ("plans" in folders or (self.mode != "" and not folders))

    def status(self, turns: list[Turn]) -> Status:
        calls = turns[-1].calls if turns else []
        is_waiting = any(call.name == "exit_plan_mode" and call.result is None for call in calls[-1:])
        return Status(self.mode, self._plan, self._draft if is_waiting else "", tuple(self._jobs))
