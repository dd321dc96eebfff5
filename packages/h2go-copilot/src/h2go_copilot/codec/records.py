"""The events in `events.jsonl`, with only the fields that are read."""

from typing import Any

from msgspec import Raw, Struct, field


class Record(Struct, rename="camel", gc=False):
    pass


class Event(Record):
    type: str
    data: Raw = Raw(b"{}")
    """One of the records below, according to `type`."""
    id: Any = None
    timestamp: Any = None
    agent_id: str | None = None
    """Set on the events of a subagent, which share their parent's file."""


class WorkingFolder(Record):
    cwd: str = ""


class Origin(Record):
    """What h2go adds to the first event of a copy."""

    title: str = ""
    is_named: bool = False


class ModeChange(Record):
    new_mode: str = ""
    h2go: str = field(default="", name="h2go")
    """In a copy, the mode that plan mode stands for."""


class Response(Record):
    plan_content: str | None = None


class HumanResponse(Record):
    response: Response | None = None


class Start(Record, rename={"session_id": "sessionId"}):
    session_id: str = ""
    context: WorkingFolder | None = None
    h2go: Origin | None = None


class Attachment(Record):
    """Of a prompt or a result, and also the `session.binary_asset` that either may refer to."""

    asset_id: str | None = None
    mime_type: str | None = None
    data: str | None = None
    omitted_reason: str | None = None
    display_name: str | None = None
    path: str | None = None
    url: str | None = None
    text: str | None = None


class UserMessage(Record):
    content: str
    transformed_content: str | None = None
    """What the model got: `content` with the clock, reminders, attached files and expansions."""
    attachments: list[Attachment] | None = None
    source: str | None = None
    is_autopilot_continuation: bool | None = None


class ToolRequest(Record):
    tool_call_id: str
    name: str
    arguments: Any = None
    mcp_server_name: str | None = None
    mcp_tool_name: str | None = None


class AssistantMessage(Record):
    content: str | None = None
    reasoning_text: str | None = None
    reasoning_opaque: Any = None
    encrypted_content: Any = None
    tool_requests: list[ToolRequest] | None = None
    model: str | None = None
    parent_tool_call_id: str | None = None
    """Before there was an `agentId`, only this marked a subagent's event."""


class ToolStart(Record):
    tool_call_id: str = ""
    tool_name: str = ""
    arguments: Raw = Raw(b"null")
    """A second copy as a rule, and decoded only where the request has none."""
    mcp_server_name: str | None = None
    mcp_tool_name: str | None = None
    parent_tool_call_id: str | None = None


class Output(Record):
    content: str = ""
    detailed_content: Raw = Raw()
    """For display. Mostly a diff, and decoded only where `content` is an excerpt."""
    binary_results_for_llm: list[Attachment] | None = None


class Failure(Record):
    message: str = ""
    error_type: str | None = None
    status_code: Any = None


class Abort(Record):
    reason: Any = None


class Shell(Record):
    exit_code: int = 0


class ToolResult(Record):
    tool_call_id: str
    success: bool = True
    result: Output | None = None
    error: Failure | str | None = None
    shell_execution: Shell | None = None


class UserCommand(Record):
    tool_call_id: str
    arguments: dict[str, Any] = {}


class SubagentStart(Record):
    tool_call_id: str
    agent_name: str = ""
    agent_description: str = ""


class Selection(Record):
    """Of a custom agent for the main conversation."""

    agent_name: str = ""


class CompactionEnd(Record):
    success: bool = True
    summary_content: str | None = None


class Content(Record):
    content: str = ""


class Notification(Record):
    content: str = ""
    kind: Any = None


class Cleared(Record):
    initial_message: str | None = None


class Skill(Record):
    name: str = ""
    content: str | None = None
    """Missing where the same text came earlier in the session."""
    trigger: str | None = None


BOOKKEEPING = frozenset({
    "session.resume", "session.shutdown", "session.info", "session.warning", "session.truncation",
    "session.model_change", "session.model_deselected", "session.auto_mode_resolved",
    "session.mode_notice_delivered", "session.usage_record", "session.usage_checkpoint", "session.handoff",
    "session.plan_changed", "session.task_complete", "session.completion_receipt", "session.workspace_file_changed",
    "session.autopilot_objective_changed", "session.permission_recovery", "session.permissions_changed",
    "session.remote_steerable_changed", "session.request_body_compression_disabled", "session.session_limits_changed",
    "session.title_changed", "session.idle", "system.message", "assistant.turn_start", "assistant.turn_end",
    "assistant.intent", "assistant.usage", "tool_search.activated",
    "subagent.completed", "subagent.configured", "subagent.failed",
    "skill.context_delivered", "skill.context_delivered_ref",
})  # fmt: skip
BOOKKEEPING_FAMILIES = (
    "model.", "hook.", "permission.", "external_tool.", "mcp.", "session.canvas.", "session.schedule_",
    "session.fusion_", "assistant.fusion_",
)  # fmt: skip
