"""What content blocks and attachments hold, as neutral parts."""

from contextlib import suppress
from typing import Any, TypeVar

from msgspec import DecodeError, Raw
from msgspec.json import Decoder

from h2go_claude.codec.records import Attachment, Block, Details, Source
from h2go_core import jsonl
from h2go_core.model import Context, Media, Result
from h2go_core.notices import Notices

T = TypeVar("T")

ATTACHED = frozenset({"queued_command", "file", "directory", "selected_lines_in_ide", "mcp_resource"})
"""The attachments that come from the user. All others are reminders and surroundings."""
SPILLED = "<persisted-output>"
REASONING = ("<reasoning>\n", "\n</reasoning>")
"""Around reasoning that is written as text. Claude Code would send a thinking block on, and the API refuse it."""


def try_decode(shape: type[T], raw: Raw | bytes) -> T | None:
    """None if the JSON does not have this shape."""
    with suppress(DecodeError):
        return jsonl.decode(Decoder(shape), raw)
    return None


def content_in(raw: Raw) -> list[Block]:
    text = try_decode(str, raw)
    return [Block("text", text)] if text is not None else try_decode(list[Block], raw) or []


def part_of(block: Block, notices: Notices) -> str | Media | None:
    if block.type == "text":
        return block.text
    if block.type in ("image", "document"):
        source = block.source if isinstance(block.source, Source) else Source()
        if source.type == "base64":
            return Media(source.media_type, source.data, block.title or "")
        if source.type == "text":
            return source.data
        notices.add("unsupported", "An image or document that the session only refers to is left out")
    elif block.type == "tool_reference":
        return block.tool_name
    elif block.url:  # A hit of the API's own web search.
        return f"{block.title or ''} {block.url}".strip()
    else:
        notices.unknown(block.type)
    return None


def result_of(content: object, is_error: bool, notices: Notices) -> Result:
    if isinstance(content, str):
        return Result(content, is_error)
    if not isinstance(content, list):
        return Result(jsonl.encode(content).decode() if content else "", is_error)
    parts = [part_of(block, notices) for block in content]
    output = "\n".join(part for part in parts if isinstance(part, str))
    return Result(output, is_error, [part for part in parts if isinstance(part, Media)])


def needs_details(result: Block, details: Raw) -> bool:
    """Whether `toolUseResult` may know more than the block: a subagent's id and report, or the whole output."""
    content = result.content
    if isinstance(content, list):
        return bytes(memoryview(details)[:1]) == b"{" and any(block.text for block in content)
    return isinstance(content, str) and content.startswith(SPILLED)


def displayed_output(details: Raw) -> str:
    stdout = (try_decode(Details, details) or Details()).stdout
    return stdout if isinstance(stdout, str) else try_decode(str, details) or ""


def attached(attachment: Attachment) -> Context | Media | None:
    """A file, folder, selection or resource that the user pointed at."""
    content: Any = try_decode(object, attachment.content)
    if isinstance(content, dict) and isinstance(file := content.get("file"), dict):
        if isinstance(data := file.get("base64"), str):
            return Media("application/pdf" if content.get("type") == "pdf" else str(file.get("type")), data)
        content = file.get("content", file)
    if not content:
        return None
    verb = "Selected in" if attachment.type == "selected_lines_in_ide" else "Contents of"
    text = content if isinstance(content, str) else jsonl.encode(content).decode()
    return Context(f"{verb} {attachment.filename or attachment.path or attachment.uri}:\n{text}")
