"""The rows of a transcript, with only the fields that are read."""

from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.model import Json

ABSENT = Raw()
UNSTATED = "?"
"""The value of a missing `parentUuid`. It differs from null, which starts a new tree."""
SYNTHETIC = "<synthetic>"
"""The model of a reply that Claude Code wrote itself."""
FILLER = "No response requested."
INTERRUPTION = "[Request interrupted by user"

BOOKKEEPING = frozenset({
    "agent-color", "agent-name", "agent-setting", "api-request", "api-request-blob", "api-request-route",
    "api-request-shape", "artifact-autoreact-ledger", "artifact-comment-monitor", "atis-latch", "attribution-snapshot",
    "bridge-session", "call-started", "content-replacement", "continued-in", "cost-state", "file-history-delta",
    "file-history-snapshot", "fork-context-ref", "frame-link", "history-suppression", "launched",
    "marble-origami-commit", "marble-origami-snapshot", "mode", "permission-mode", "pr-link", "progress",
    "queue-operation", "result", "session-owner", "speculation-accept", "started", "tag", "task-summary", "tools-used",
    "worktree-state",
})  # fmt: skip
LABELS = frozenset({"ai-title", "custom-title", "last-prompt", "relocated", "summary"})
"""Rows about the session as a whole."""
CHAIN = frozenset({"assistant", "attachment", "system", "user"})


class Source(Struct, gc=False):
    type: str = ""
    media_type: str = ""
    data: str = ""


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: "str | list[Block] | dict[str, Any] | None" = None
    is_error: bool | None = None
    source: Source | str | None = None
    title: str | None = None
    url: str | None = None
    tool_name: str | None = None


class Message(Struct, gc=False):
    content: str | list[Block] | None = None
    id: str | None = None
    model: str | None = None


class Origin(Struct, gc=False):
    kind: str = ""


class Attachment(Struct, rename="camel", gc=False):
    """There are dozens of types, which use the same names for different things."""

    type: str = ""
    prompt: Raw = ABSENT
    content: Raw = ABSENT
    filename: Any = None
    path: Any = None
    uri: Any = None
    origin: Origin | str | None = None
    is_meta: Any = None
    command_mode: Any = None


class Preserved(Struct, rename="camel", gc=False):
    """Earlier rows that the model still gets after a compaction: a list, or in older versions a range."""

    uuids: list[str] = []
    head_uuid: str = ""
    tail_uuid: str = ""

    @property
    def last(self) -> str:
        return self.uuids[-1] if self.uuids else self.tail_uuid


class CompactMetadata(Struct, rename="camel", gc=False):
    preserved_messages: Preserved | None = None
    preserved_segment: Preserved | None = None


class Row(Struct, rename="camel", gc=False):
    # In the order that Claude Code writes them, which msgspec matches fastest.
    parent_uuid: str | None = UNSTATED
    is_sidechain: bool | None = None
    message: Message | str | None = None
    type: str = ""
    uuid: str | None = None
    timestamp: Any = None
    tool_use_result: Raw = ABSENT
    """A second copy of a result, for display. It points into the line, so it must be copied or let go."""
    cwd: str | None = None
    attachment: Attachment | None = None
    origin: Origin | str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    error: Any = None
    entrypoint: Any = None
    permission_mode: Any = None
    subtype: str | None = None
    logical_parent_uuid: str | None = None
    compact_metadata: CompactMetadata | None = None
    hint: str = field(default="", name="h2go")
    """In rows that h2go wrote, where the content could be mistaken: `prompt`, `reasoning`, `excerpt` or a mode."""

    @property
    def blocks(self) -> list[Block]:
        content = self.message.content if type(self.message) is Message else self.message
        if type(content) is list:
            return content
        return [Block("text", content)] if type(content) is str else []

    @property
    def preserved(self) -> Preserved | None:
        metadata = self.compact_metadata
        return (metadata.preserved_messages or metadata.preserved_segment) if metadata else None


class Label(Struct, rename="camel", gc=False):
    type: str = ""
    custom_title: str = ""
    ai_title: str = ""
    summary: str = ""
    leaf_uuid: str | None = None
    explicit: bool = False
    relocated_cwd: str = ""
    session_id: str = ""
    origin: str = field(default="", name="h2goOrigin")


class Details(Struct, rename="camel", gc=False):
    """Of a `toolUseResult`, whose shape each tool chooses."""

    agent_id: Any = None
    content: Raw = ABSENT
    stdout: Any = None


class AgentMeta(Struct, rename="camel", omit_defaults=True, gc=False):
    """The `.meta.json` beside a subagent's transcript."""

    agent_type: str = ""
    description: str = ""
    tool_use_id: str = ""


ROW = Decoder(Row)
LABEL = Decoder(Label)


def recognises(head: bytes) -> bool:
    if head.startswith((b'{"parentUuid":', b'{"entrypoint":')):  # Its first row may be longer than the head.
        return True
    return any(map(_is_own, jsonl.decodable(Decoder(Json), head.split(b"\n"))))


def _is_own(row: Json) -> bool:
    """Other programs copy the names of these types, but not the keys that go with them."""
    kind, message = row.get("type"), row.get("message")
    if kind in ("user", "assistant"):
        return isinstance(message, dict) and "content" in message
    if kind in ("system", "attachment", "progress"):
        return "isSidechain" in row
    if kind in ("file-history-snapshot", "permission-mode", "queue-operation"):
        return True
    return isinstance(kind, str) and kind in LABELS and ("leafUuid" in row or "sessionId" in row)
