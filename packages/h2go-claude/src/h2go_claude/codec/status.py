"""Where the work stands at the end of a session: its mode, its plan and its background jobs."""

import re

from h2go_claude.codec.records import Row
from h2go_core.model import Context, Mode, Reply, Result, Status, ToolCall, Turn

_MODE_AFTER = {"plan_mode": "plan", "plan_mode_exit": "default"}
"""By the type of an attachment. The model can enter and leave plan mode in the middle of a turn."""
_STARTED = r"(?s)(?:Command [^\n]{0,80}?background[^\n]{0,20}?ID|Async agent launched.{0,400}?agentId): (\w+)"
_REPORTED = r"<(?:task|shell)-id>(\w+)</"
_ENDED = r"<status>(?:completed|failed|killed|stopped)</status>"
_STOPPING_TOOLS = ("TaskStop", "KillShell", "KillBash")


def mode_after(row: Row, mode: Mode) -> Mode:
    """Claude Code has no read-only mode, so a read-only copy is in plan mode, and stays read-only while it is."""
    named = _MODE_AFTER.get(row.attachment.type) if row.attachment else row.permission_mode
    if named == "plan":
        return "read_only" if "read_only" in (row.hint, mode) else "plan"
    return "" if named else mode


def is_dismissed(result: Result) -> bool:
    """Whether the user closed the call's dialog without a word."""
    return result.is_error and result.output.startswith("The user doesn't want to") and "said:" not in result.output


def of(turns: list[Turn], mode: Mode) -> Status:
    plan = proposal = ""
    jobs: dict[str, str] = {}
    for turn in turns:
        if proposal and not turn.request.startswith("!"):  # A shell command is no answer to a plan.
            proposal = ""
        for step in (*turn.prompt, *turn.steps):
            if jobs and type(step) is Context and re.search(_ENDED, step.text):
                for id in re.findall(_REPORTED, step.text):
                    jobs.pop(id, None)
            for call in step.parts if type(step) is Reply else ():
                if type(call) is not ToolCall:
                    continue
                if call.name != "ExitPlanMode":
                    _track_job(call, jobs)
                elif call.result is None or is_dismissed(call.result):
                    proposal = str(call.input.get("plan") or "")
                elif not call.result.is_error:
                    # The user may have edited the plan, and then only the result holds it.
                    approved = call.result.output.partition("## Approved Plan")[2].partition("\n")[2]
                    plan, proposal = approved or str(call.input.get("plan") or ""), ""
    return Status(mode, plan, proposal, tuple(jobs.values()))


def _track_job(call: ToolCall, jobs: dict[str, str]) -> None:
    if call.result is None:
        return
    output = call.result.output
    if (
        call.kind in ("shell", "task")
        and output.startswith(("Command ", "Async "))
        and (started := re.match(_STARTED, output))
    ):
        jobs[started[1]] = str(call.arguments.get("command") or call.arguments.get("description") or call.name)
    elif call.kind == "task_output" and re.search(_ENDED, output):
        jobs.pop(str(call.arguments.get("task_id")), None)
    elif call.name in _STOPPING_TOOLS:
        jobs.pop(str(call.input.get("task_id") or call.input.get("shell_id")), None)
