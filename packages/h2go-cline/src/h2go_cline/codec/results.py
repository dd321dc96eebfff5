"""What tools return. Most wrap their text in JSON, and say only there whether they failed."""

from contextlib import suppress
from typing import Any

from msgspec import DecodeError, json

from h2go_cline.codec.records import Block
from h2go_cline.tools import BATCHES
from h2go_core import jsonl
from h2go_core.model import Json, Media, Result, ToolCall

_EDITORS = ("editor", "apply_patch")


def read(block: Block, calls: list[ToolCall]) -> list[Result]:
    """A result for each of the calls that one use of a tool was split into."""
    content = block.content
    if isinstance(content, list) and len(content) == len(calls) and all(map(_is_outcome, content)):
        return [_outcome(item, block.is_error) for item in content]
    if calls and isinstance(content, str) and content.startswith("{"):
        with suppress(DecodeError, RecursionError):
            content = _unpacked(json.decode(content), calls[0], block.is_error) or content
    result = _outcome(content, block.is_error) if _is_outcome(content) else _plain(content, block.is_error)
    return [*(Result(result.output * result.is_error, result.is_error) for _ in calls[1:]), result]


def _unpacked(value: Json, call: ToolCall, is_error: bool) -> Any:
    match value:
        case {"error": str(message), **rest} if is_error and not rest:
            return message
        case {"query": _, "success": _} if call.name in _EDITORS:
            return value
        case {"text": str(text), "finishReason": _} if call.kind == "task":
            return [{"type": "text", "text": text}]
        case {"content": list(blocks)} if call.kind == "mcp":
            return {"query": "", "result": blocks, "success": not value.get("isError")}
    return None


def _is_outcome(value: Any) -> bool:
    return isinstance(value, dict) and "query" in value and "success" in value


def _outcome(item: Json, is_error: bool) -> Result:
    result, error = _plain(item.get("result"), is_error or item["success"] is False), str(item.get("error") or "")
    if error not in result.output:
        result.output = f"{result.output}\n{error}" if result.output else error
    return result


def _plain(content: Any, is_error: bool) -> Result:
    texts, media = [], []
    for item in content if isinstance(content, list) else [] if content is None else [content]:
        match item:
            case str(text) | {"type": "text", "text": str(text)} | {"type": "file", "content": str(text)}:
                texts.append(text)
            case (
                {"type": "image", "data": str(data), "mediaType": str(mime)}
                | {"type": "image", "data": str(data), "mimeType": str(mime)}
                | {"type": "image", "source": {"data": str(data), "media_type": str(mime)}}
            ):
                media.append(Media(mime, data))
            case _:
                texts.append(jsonl.encode(item).decode())
    return Result("\n".join(texts), is_error, media)


def write(call: ToolCall, result: Result) -> Block:
    """In the shape that the tool itself returns, from which Cline draws the screen."""
    text, is_error = result.for_model, result.is_error
    blocks = [{"type": "text", "text": text}] * bool(text)
    blocks += [{"type": "image", "data": media.data, "mediaType": media.mime} for media in result.media]
    content: Any = blocks if result.media else text
    if call.kind != "other" and (call.name in BATCHES or (call.name in _EDITORS and not result.media)):
        subject = next(
            (call.arguments[key] for key in ("command", "pattern", "url", "path") if key in call.arguments), ""
        )
        said = {"result": "", "error": text} if is_error else {"result": content}
        outcome = {"query": str(subject)[:200], **said, "success": not is_error}
        content, is_error = [outcome] if call.name in BATCHES else jsonl.encode(outcome).decode(), False
    elif text.startswith("{"):
        content = blocks  # As a string, it could be taken for one of the wrappers.
    return Block("tool_result", tool_use_id=call.id, name=call.name, content=content, is_error=is_error)
