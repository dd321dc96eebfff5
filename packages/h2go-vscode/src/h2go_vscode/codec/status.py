"""Where the work stands at the end of a chat: its mode, its plan and its background terminals."""

import re

from h2go_core.model import Context, Mode, Reply, Status, ToolCall, Turn
from h2go_vscode.codec.records import ChatMode, Header

MODES = {"plan": ChatMode("Plan", "agent"), "read_only": ChatMode("Ask", "agent")}
"""Copilot's own agents, by name, since their ids are paths. The built-in `ask` mode would send no calls or context."""
_STARTED = re.compile(r"(?:running in terminal with ID=|moved to the background using the ID )([\w-]+)")
_ENDED = re.compile(r"\[Terminal ([\w-]+) notification: (?:command completed|terminal exited)")


def of(turns: list[Turn], header: Header) -> Status:
    plan = proposal = ""
    jobs: dict[str, str] = {}
    for turn in turns:
        proposal = ""
        for step in (*turn.prompt, *turn.steps):
            if jobs and type(step) is Context and (ended := _ENDED.search(step.text)):
                jobs.pop(ended[1], None)
            for call in step.calls if type(step) is Reply else ():
                if call.name != "vscode_reviewPlan":
                    _track_job(call, jobs)
                elif call.result is None:
                    proposal = str(call.input.get("content") or "")
                elif re.search(r'"rejected": ?false', call.result.output):
                    plan = str(call.input.get("content") or "")
    return Status(_mode(header.input_state.mode if header.input_state else None), plan, proposal, tuple(jobs.values()))


def _mode(mode: ChatMode | None) -> Mode:
    name = mode.id if mode else ""
    if name == "Plan" or name.endswith("/plan-agent/Plan.agent.md"):
        return "plan"
    return "read_only" if name in ("ask", "Ask") or name.endswith("/ask-agent/Ask.agent.md") else ""


def _track_job(call: ToolCall, jobs: dict[str, str]) -> None:
    if call.kind == "shell" and call.result and (started := _STARTED.search(call.result.output, 0, 600)):
        jobs[started[1]] = call.arguments["command"]
    elif call.name == "kill_terminal":
        jobs.pop(str(call.input.get("id")), None)
