"""Where the work stands at the end of a session: its mode, its plan and its background jobs."""

import re

from h2go_core.model import Mode, Session, Status, ToolCall
from h2go_opencode.codec.records import Info, MessageMetadata, ToolMetadata
from h2go_opencode.paths import Product

BUILD, PLAN = "build", "plan"
"""OpenCode's own agents. The second may not edit."""
_PLANS = r"(opencode|kilo)[/\\]plans[/\\]"


class Jobs:
    """Commands and subagents that went into the background. Each ends with a synthetic message."""

    def __init__(self) -> None:
        self.running: dict[str, str] = {}

    def note_call(self, call: ToolCall, details: ToolMetadata) -> None:
        if details.background is True or details.status == "running":  # As 1.x and 2.x say it.
            id = details.shellID or details.sessionId or details.sessionID
            self.running[str(id)] = str(call.arguments.get("command") or call.arguments.get("description") or call.name)

    def note_report(self, text: str, remarks: MessageMetadata | None) -> None:
        if task := re.match(r'<task id="([^"]+)"', text):
            self.running.pop(task[1], None)
        elif remarks:
            self.running.pop(str(remarks.shellID or remarks.childID), None)


def status(session: Session, info: Info, jobs: Jobs, product: Product) -> Status:
    mode: Mode = ""
    if session.agent == PLAN:
        mode = "read_only" if info.origin.mode == "read_only" else "plan"
    elif session.agent == product.read_only_agent:
        mode = "read_only"
    draft = plan = proposal = ""
    for call in session.calls():
        # With OPENCODE_EXPERIMENTAL_PLAN_MODE, the agent writes its plan to a file and then asks for approval.
        if call.name == "plan_exit":
            plan = draft if call.result and not call.result.is_error else plan
            proposal = draft if mode and call.result is None and call in session.turns[-1].calls else ""
        elif call.kind in ("write", "edit") and re.search(_PLANS, str(call.arguments["path"])):
            draft = str(call.arguments.get("content") or f"See {call.arguments['path']}")
    return Status(mode, plan, proposal, tuple(jobs.running.values()))
