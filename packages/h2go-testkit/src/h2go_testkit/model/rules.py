"""The rules by which the Anthropic Messages, OpenAI Responses, Chat Completions and Gemini APIs refuse a history."""

import json
import re
import zlib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256

from h2go_core.model import Json, Media
from h2go_core.prepare import images
from h2go_testkit.model import gemini

SEAL = "c3RyaWN0LW1vZGVs"
"""The only ciphertext that the stand-in model issues or accepts, and the start of each of its signatures.

By itself, as in recorded sessions, it is the signature of an older model, which is bound to nothing.
"""
WINDOW = 200_000
BYTES_PER_TOKEN = 2.7
PAGE_TOKENS = 2_300
_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_MEDIA = re.compile(r'(?<=base64,)[A-Za-z0-9+/=]+|(?<="data": ")[A-Za-z0-9+/=]+')


def faults(api: str, body: Json, window: int = WINDOW) -> list[str]:
    """`api` is the last word of the request's path, and `window` is in tokens."""
    text = json.dumps(body, ensure_ascii=False)
    if re.search("[\ud800-\udfff]", text):
        return ["no low surrogate in string"]
    media = [Media("", data) for data in _MEDIA.findall(text)]
    pictures = [Media(mime, item.data) for item in media if (mime := images.real_type(item))]
    sides = [images.sides(picture) for picture in pictures]
    pages = sum(_pages(b64decode(item.data)) for item in media if item.data.startswith("JVBER"))
    if len(pictures) > 100 or any(len(picture.data) > 5_242_880 for picture in pictures):
        return ["too many images, or one exceeds 5 MB"]
    if max(map(max, sides), default=0) > (limit := 2000 if len(pictures) > 20 else 8000):
        return [f"image dimensions exceed max allowed size for {len(pictures)} images: {limit} pixels"]
    if pages > 100:
        return ["a maximum of 100 PDF pages may be provided"]
    # The APIs charge an image by its area and a document by its pages, not by their bytes.
    tokens = int((len(text.encode()) - sum(len(item.data) for item in media)) / BYTES_PER_TOKEN)
    tokens += sum(min(width * height // 750, 1_600) for width, height in sides) + pages * PAGE_TOKENS
    if tokens > window:
        return [f"prompt is too long: {tokens} tokens > {window} maximum"]
    if api == gemini.API:
        return list(gemini.faults(body, SEAL))
    return list({"messages": _messages, "responses": _responses, "completions": _completions}[api](body))


def _pages(document: bytes) -> int:
    pieces = [document]
    for stream in re.findall(rb"(?s)stream\r?\n(.*?)endstream", document):
        with suppress(zlib.error):
            pieces.append(zlib.decompress(stream))
    return sum(len(re.findall(rb"/Type\s*/Page\b", piece)) for piece in pieces)


def blocks(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def signature(earlier: list[Json]) -> str:
    """What signs thinking that follows these messages. A change to one byte that the model saw in them voids it."""
    seen = [(message["role"], _as_seen(block)) for message in earlier for block in blocks(message)]
    return SEAL + sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()


def _as_seen(block: Json) -> Json:
    """Clients move their cache marks with every request."""
    seen = {key: value for key, value in block.items() if key != "cache_control"}
    return seen | {"content": [*map(_as_seen, blocks(block))]}


def _signatures(messages: list[Json]) -> Iterator[str]:
    for at, message in enumerate(messages):
        for block in blocks(message):
            if block["type"] == "thinking" and block.get("signature") not in (SEAL, signature(messages[:at])):
                yield f"messages.{at}: invalid signature in thinking block: it is foreign, or what precedes it changed"


def _messages(body: Json) -> Iterator[str]:
    yield from _signatures(body["messages"])
    turns: list[tuple[str, list[Json]]] = []
    for message in (message for message in body["messages"] if message["role"] != "system"):
        if not blocks(message):
            yield "a message must have content"
        if turns and turns[-1][0] == message["role"]:
            turns[-1][1].extend(blocks(message))
        else:
            turns.append((message["role"], list(blocks(message))))
    if turns[0][0] != "user" or turns[-1][0] != "user":
        yield "the first and the last message must be the user's"
    seen: set[str] = set()
    awaited: list[str] = []
    for _, content in turns:
        results = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        if sorted(results) != sorted(awaited):
            yield f"tool_use ids {awaited} are answered by {results}"
        if any(block["type"] != "tool_result" for block in content[: len(results)]):
            yield "tool results must come first in their message"
        awaited = [block["id"] for block in content if block["type"] == "tool_use"]
        for block in content:
            yield from _block(block, seen)


def _block(block: Json, seen: set[str]) -> Iterator[str]:
    match block["type"]:
        case "text" if not block["text"].strip():
            yield "text blocks must not be blank"
        case "tool_result" if block.get("is_error") and {part["type"] for part in blocks(block)} != {"text"}:
            yield "an error result must have text and nothing else"
        case "tool_use":
            if block["id"] in seen or not _ID.fullmatch(block["id"]) or not isinstance(block["input"], dict):
                yield f"tool_use {block['id']!r} is repeated or malformed"
            seen.add(block["id"])


def _responses(body: Json) -> Iterator[str]:
    items = body["input"]
    if len(items) > 16_384:
        yield "input array too long"
    calls = [item for item in items if item.get("type") in ("function_call", "custom_tool_call")]
    outputs = [item for item in items if item.get("type") in ("function_call_output", "custom_tool_call_output")]
    yield from _pairs([(call["call_id"], call["name"]) for call in calls], [item["call_id"] for item in outputs])
    for item in items:
        if item.get("type") == "reasoning" and item.get("encrypted_content") != SEAL:
            yield "invalid_encrypted_content"
        if item.get("role") == "assistant" and item.get("phase") not in ("commentary", "final_answer"):
            yield "an assistant message has no phase"  # The real API takes it, and answers worse.


def _completions(body: Json) -> Iterator[str]:
    messages = body["messages"]
    calls = [(call["id"], call["function"]["name"]) for item in messages for call in item.get("tool_calls") or ()]
    yield from _pairs(calls, [item["tool_call_id"] for item in messages if item["role"] == "tool"])
    for id, _ in calls:
        if len(id) > 40:
            yield f"call id {id!r} is too long: the maximum length is 40"
        if "mistral" in body.get("model", "") and not re.fullmatch(r"[A-Za-z0-9]{9}", id):
            yield f"call id {id!r} must be 9 letters and digits"


def _pairs(calls: list[tuple[str, str]], answered: list[str]) -> Iterator[str]:
    if sorted(id for id, _ in calls) != sorted(answered) or len(answered) != len(set(answered)):
        yield "calls and outputs do not pair up one to one"
    for id, name in calls:
        if not (_ID.fullmatch(id) and _ID.fullmatch(name)):
            yield f"call {id!r} has a malformed id or name"
