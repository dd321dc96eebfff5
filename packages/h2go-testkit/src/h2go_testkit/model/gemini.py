"""The Gemini API: its rules for a history, and its answers."""

import json
from collections.abc import Iterator
from typing import Any

from h2go_core.model import Json

API = "gemini"
METHODS = ("generateContent", "streamGenerateContent")
PLACEHOLDERS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
"""What Google lets a client put in place of a signature that it does not have."""


def route(path: str) -> tuple[str, str] | None:
    """The model and method of a path such as `/v1beta/models/gemini-3:generateContent`."""
    model, _, method = path.partition("?")[0].rpartition("/")[2].partition(":")
    return (model, method) if method in METHODS else None


def faults(body: Json, seal: str) -> Iterator[str]:
    """`seal` is the one signature that the stand-in model issues."""
    contents = body["contents"]
    prompts = [at for at, item in enumerate(contents) if item["role"] == "user" and not _all(item, "functionResponse")]
    awaited: list[str] = []
    for at, item in enumerate(contents):
        calls, results = _all(item, "functionCall"), _all(item, "functionResponse")
        if (answered := sorted(result["name"] for result in results)) != awaited:
            yield f"the function calls {awaited} are answered by {answered}"
        awaited = sorted(call["name"] for call in calls)
        if not item["parts"]:
            yield "contents.parts must not be empty"
        if calls and (at == 0 or contents[at - 1]["role"] != "user"):
            yield "a function call must follow a user turn or a function response"
        signatures = [part.get("thoughtSignature") for part in item["parts"] if "functionCall" in part]
        if calls and at > max(prompts, default=-1) and not signatures[0]:
            yield "a function call of the current turn lacks its thought signature"
        if any(signature not in (seal, *PLACEHOLDERS) for signature in _all(item, "thoughtSignature")):
            yield "corrupted thought signature"
        objects = [*(call.get("args", {}) for call in calls), *(result.get("response") for result in results)]
        if not all(isinstance(value, dict) for value in objects):
            yield "args and response must be objects"


def _all(item: Json, key: str) -> list[Any]:
    return [part[key] for part in item["parts"] if key in part]


def as_messages(contents: list[Json]) -> list[Json]:
    """In the shape in which the stand-in model looks for its directions."""
    return [
        {
            "role": item["role"],
            "content": [{"type": "tool_result" if "functionResponse" in p else "text", **p} for p in item["parts"]],
        }
        for item in contents
    ]


def tools(body: Json) -> Json:
    """The tools on offer, as the other APIs list them."""
    return {"tools": [tool for group in body.get("tools") or () for tool in group.get("functionDeclarations") or ()]}


def answer(body: Json, text: str, call: tuple[str, str] | None, thought: str, seal: str) -> tuple[str, str]:
    """The content type and the payload. `call` is a tool's name and its arguments as JSON."""
    parts: list[Json] = [{"text": text}]
    if call:
        function = {"name": call[0], "args": json.loads(call[1])}
        parts = [{"text": thought, "thought": True}, {"functionCall": function, "thoughtSignature": seal}]
    events: list[Json] = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    events[-1]["candidates"][0]["finishReason"] = "STOP"
    events[-1]["usageMetadata"] = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    if not body["stream"]:
        return "application/json", json.dumps(events[-1])
    return "text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def error(status: int, message: str) -> Json:
    """A client retries a 429 unless its details name a daily quota."""
    if status != 429:
        return {"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}
    failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
    return {"error": {"code": status, "message": message, "status": "RESOURCE_EXHAUSTED", "details": [failure]}}
