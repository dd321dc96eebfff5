"""The lines of a session file. Reading and writing share them, and a field that has its default is not written."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.json import Decoder

from h2go_core.model import Mode

VERSION = 3
FOREIGN = "h2go"
"""The provider of every converted reply. Pi would switch to the model of one that it knows, and send its thinking."""


class Record(Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Block(Record):
    type: str
    text: str = ""
    thinking: str = ""
    thinking_signature: str = ""
    data: str = ""
    mime_type: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None


Content = str | list[Block]


class Named(Record):
    name: str = ""


class Message(Record):
    role: str
    content: Content | None = None
    timestamp: Any = None
    # Of the role `assistant`:
    provider: str = ""
    model: str | None = None
    stop_reason: str = ""
    error_message: str = ""
    # Of `toolResult`:
    tool_call_id: str = ""
    is_error: bool | None = None
    details: Any = None
    # Of `bashExecution`, which is a `!command`:
    command: str = ""
    output: str = ""
    exit_code: int | None = None
    cancelled: bool = False
    exclude_from_context: bool = False
    # Of `system`:
    tools_added: list[Named] = []
    tools_removed: list[Named] = []


class WrittenMessage(Message):
    """With what only Pi needs. In a long session, these would take much of the reader's memory."""

    api: str = ""
    usage: Any = None
    tool_name: str = ""


class Replacement(Record):
    content: Content = ""


class Extra(Record):
    """What h2go keeps beside an entry that it wrote. Pi preserves it, and neither shows nor sends it."""

    title: str = ""
    """In the header, where a list finds it however long the session grows."""
    is_named: bool = False
    mode: Mode = ""
    output: str | None = None
    """All of an output of which the model gets an excerpt."""
    child: "list[Entry]" = []
    """The session of the subagent that this is the result of. Pi has no subagents."""
    agent: str = ""


class Entry(Record):
    type: str
    version: int = 1
    id: str = ""
    parent_id: str | UnsetType | None = UNSET
    """Version 1 has neither, and its entries simply follow each other."""
    timestamp: Any = None
    cwd: str | None = None
    message: Message | None = None
    # Of `custom_message`:
    custom_type: str = ""
    content: Content | None = None
    display: Any = None
    # Of `compaction` and `branch_summary`:
    summary: str = ""
    first_kept_entry_id: str = ""
    first_kept_entry_index: int = 0
    tokens_before: Any = None
    # Of `context_edit`:
    target_id: str = ""
    replacement: Replacement | None = None
    # Of `session_info` and `model_change`:
    name: Any = None
    provider: str = ""
    model_id: str = ""
    h2go: Extra | None = None


ENTRY = Decoder(Entry)


def blocks(content: Content | None) -> list[Block]:
    return [Block("text", content)] if isinstance(content, str) else content or []


def title(info: Entry) -> str:
    """Of a `session_info`. An empty one takes the name away."""
    return info.name.strip() if isinstance(info.name, str) else ""
