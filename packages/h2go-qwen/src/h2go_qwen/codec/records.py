"""The lines of a session file, as far as h2go reads them."""

from typing import Any

from msgspec import Raw, Struct, field

from h2go_core.model import Mode
from h2go_core.transcript import genai

TYPES = ("user", "assistant", "tool_result", "system")
"""A line of any other type makes Qwen Code lose all that came before it."""
OUTSIDE_THE_CHAIN = ("session_artifact_", "session_sources_snapshot", "managed_session_")
BOOKKEEPING = {
    "attribution_snapshot", "file_history_snapshot", "at_command", "rewind", "custom_title", "parent_session",
    "session_source", "session_model", "branch_checkpoint", "turn_result", "goal_state", "goal_turn_end",
    "agent_bootstrap", "agent_launch_prompt", "agent_retry", "agent_session_ready", "omni_recall",
}  # fmt: skip
"""Subtypes of `system`."""


class Content(Struct, gc=False):
    role: str = ""
    parts: list[genai.Part] = []


class Outcome(Struct, rename="camel", gc=False):
    call_id: str = ""
    status: str = ""
    result_display: Raw = Raw()


class Own(Struct, omit_defaults=True, gc=False):
    """What h2go adds to each line that it writes. Qwen Code keeps it, and never sends it."""

    reasoning: str = ""
    mode: Mode = ""


class Record(Struct, rename="camel", gc=False):
    type: str
    uuid: str = ""
    parent_uuid: str | None = None
    session_id: str = ""
    timestamp: Any = None
    subtype: str = ""
    cwd: str = ""
    model: str = ""
    message: Content | None = None
    tool_call_result: Outcome | None = None
    system_payload: Raw = Raw(b"{}")
    h2go: Own | None = None

    @property
    def parts(self) -> list[genai.Part]:
        return self.message.parts if self.message else []


class Event(Struct):
    name: str = field(default="", name="event.name")
    prompt_id: str = ""
    error_message: str = ""
    status_code: int | str = 0


class Payload(Struct, rename="camel"):
    """The fields of every kind of `systemPayload` that is read."""

    display_text: str = ""
    custom_title: str = ""
    title_source: str = ""
    raw_command: str = ""
    sent_to_model: bool = False
    ui_event: Event | None = None
    compressed_history: list[Content] = []


class Subagent(Struct, rename="camel"):
    """The `.meta.json` beside a subagent's file."""

    tool_use_id: str = ""
    agent_type: str = ""
    description: str = ""
    created_at: str = ""
