"""The lines of a rollout, with only the fields that are read.

The model is sent the `response_item` lines and the screen shows the `event_msg` lines. Neither derives from the other.
"""

from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

TURN_STARTS, TURN_ENDS = ("task_started", "turn_started"), ("task_complete", "turn_complete", "turn_aborted")


class Record(Struct, gc=False):
    pass


class Part(Record):
    """A piece of a message, of a tool's output or of an MCP result."""

    type: str = ""
    text: str | None = None
    image_url: str | None = None
    encrypted_content: str | None = None
    content: str | None = None


class Labels(Record):
    content_item_kinds: list[str] | None = None


class Item(Record):
    """Anything in the model's history."""

    type: str
    id: str | None = None
    role: str = ""
    content: list[Part] | str | None = None
    summary: list[Part] | None = None
    name: str | None = None
    namespace: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    output: str | list[Part] | Part | None = None
    action: Any = None
    tools: Any = None
    result: Any = None
    revised_prompt: Any = None
    author: str = ""
    recipient: str = ""
    labels: Labels | None = field(default=None, name="internal_chat_message_metadata_passthrough")
    h2go: str = ""
    """Marks what h2go wrote, which needs no unwrapping. It is "failed" on a failed call's output, and else "ok"."""


class DisplayItem(Record):
    """An entry on the screen. Its text is rarely needed; `details` reads that from the line."""

    type: str
    id: str = ""
    status: Any = None
    process_id: Any = None
    exit_code: Any = None
    h2go: str = ""
    """Set on reasoning that the model's history does not hold."""


class Settings(Record):
    """Of one turn, or as the user has just set them."""

    model: str | None = None
    approval_policy: Any = None
    collaboration_mode: Any = None
    sandbox_policy: Any = None
    permission_profile: Any = None

    @property
    def is_read_only(self) -> bool:
        match self.sandbox_policy or self.permission_profile:
            case {"type": "read-only"} | {"mode": "read-only"}:
                return True
            case {"file_system": {"type": "restricted", "entries": list(entries)}}:
                return not any(isinstance(entry, dict) and entry.get("access") == "write" for entry in entries)
        return False


class Attribution(Record):
    turn_trigger: str | None = None
    """What started the turn: "user" in the terminal, or "exec"."""


class Event(Record):
    type: str
    turn_id: str | None = None
    item: DisplayItem | None = None
    call_id: str | None = None
    status: Any = None
    message: Any = None
    error: Any = None
    num_turns: int = 0
    thread_name: str | None = None
    thread_settings: Settings | None = None
    turn_attribution: Attribution | None = None
    codex_error_info: Any = None
    reason: Any = None
    process_id: Any = None
    exit_code: Any = None

    @property
    def trigger(self) -> str | None:
        return self.turn_attribution.turn_trigger if self.turn_attribution else None


class HistoryBase(Record):
    """The start of a forked or reverted thread: another rollout, up to a bound."""

    thread_id: str
    end_ordinal_exclusive: int | None = None
    end_byte_offset: int | None = None


class Origin(Record):
    harness: str = ""
    title: str = ""
    is_named: bool = False
    mode: str = ""


class Meta(Record):
    id: str = ""
    timestamp: Any = None
    cwd: str = ""
    source: Any = None
    model_provider: str | None = None
    history_mode: str | None = None
    history_base: HistoryBase | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    subagent_history_start_ordinal: int | None = None
    agent_role: str | None = None
    agent_path: str | None = None
    h2go: Origin | None = None

    @property
    def is_subagent(self) -> bool:
        return isinstance(self.source, dict) and ("subagent" in self.source or "internal" in self.source)

    @property
    def parent(self) -> str | None:
        match self.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
                return parent
        return self.parent_thread_id if self.is_subagent else None


class CompactionSummary(Record):
    """Its `replacement_history` is not read. That repeats earlier lines, and can run to gigabytes."""

    message: str | None = None
    h2go: str = ""


class Line(Record, kw_only=True):
    timestamp: Any = None
    ordinal: int | None = None

    @property
    def identity(self) -> tuple[str, str] | None:
        """The type and id of what the line records, if it has an id."""
        return None


class ItemLine(Line, tag="response_item"):
    payload: Item

    @property
    def identity(self) -> tuple[str, str] | None:
        id = self.payload.call_id or self.payload.id
        return (self.payload.type, id) if id else None


class EventLine(Line, tag="event_msg"):
    payload: Event

    @property
    def identity(self) -> tuple[str, str] | None:
        id = self.payload.item.id if self.payload.item else self.payload.call_id
        return (self.payload.type, id) if id else None


class MetaLine(Line, tag="session_meta"):
    payload: Meta


class CompactedLine(Line, tag="compacted"):
    payload: CompactionSummary


class SettingsLine(Line, tag="turn_context"):
    payload: Settings


class UsageLine(Line, tag="token_usage_record"):
    """Never used, but so frequent that decoding it as an `OtherLine` would be slow."""


class OtherLine(Line):
    type: str | None = None
    record_type: str | None = None


LINE: Decoder[Line] = Decoder(ItemLine | EventLine | MetaLine | CompactedLine | SettingsLine | UsageLine)
