"""The stand-in model's answers, as each API streams them."""

import json
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from h2go_core.model import Json
from h2go_testkit.model import gemini
from h2go_testkit.model.rules import SEAL, signature

THOUGHT = "I should run it."
SHELLS: dict[str, Callable[[str], Json]] = {
    **dict.fromkeys(("bash", "shell", "run_shell_command"), lambda text: {"command": text, "description": "Run it"}),
    "exec_command": lambda text: {"cmd": text},
    "run_commands": lambda text: {"commands": [text]},
}
"""The programs' shell tools in lower case, each with its arguments for a command. A driver may add its own."""


class Call(NamedTuple):
    name: str | None
    """None for the shell."""
    input: Json


def answer(api: str, body: Json, text: str, call: Call | None) -> str:
    events = APIS[api](body, text, call)
    if api == "completions":
        return "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def gemini_answer(body: Json, text: str, call: Call | None) -> tuple[str, str]:
    return gemini.answer(body, text, _offered(gemini.tools(body), call), THOUGHT, SEAL)


def _fresh(prefix: str) -> str:
    return prefix + os.urandom(12).hex()


def _offered(body: Json, call: Call | None) -> tuple[str, str] | None:
    """The name and JSON arguments of the tool that the call means, if the request offers it."""
    for tool in (body.get("tools") or ()) if call else ():
        assert call
        name = tool.get("function", tool).get("name", "")
        if call.name and name.endswith(call.name):
            return name, json.dumps(call.input)
        if not call.name and name.lower() in SHELLS:
            return name, json.dumps(SHELLS[name.lower()](call.input["command"]))
    return None


def _messages(body: Json, text: str, call: Call | None) -> Iterator[Json]:
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": _fresh("msg_"), "type": "message", "role": "assistant", "model": body["model"], "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    steps: list[tuple[Json, list[Json]]] = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": text}])]
    if tool := _offered(body, call):
        signed = {"type": "signature_delta", "signature": signature(body["messages"])}
        thought = [{"type": "thinking_delta", "thinking": THOUGHT}, signed]
        use: Json = {"type": "tool_use", "id": _fresh("toolu_"), "name": tool[0], "input": {}}
        steps = [
            ({"type": "thinking", "thinking": ""}, thought),
            (use, [{"type": "input_json_delta", "partial_json": tool[1]}]),
        ]
    for index, (block, deltas) in enumerate(steps):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(body: Json, text: str, call: Call | None) -> Iterator[Json]:
    content = [{"type": "output_text", "text": text}]
    items: list[Json] = [
        {"type": "message", "id": _fresh("msg_"), "role": "assistant", "phase": "final_answer", "content": content}
    ]
    if call:
        if tool := _offered(body, call):
            item = {"type": "function_call", "id": _fresh("fc_"), "name": tool[0], "arguments": tool[1]}
        elif spaces := [t for t in body.get("tools") or () if _offered(t, call)]:  # A namespace has tools of its own.
            item = {"type": "function_call", "id": _fresh("fc_"), "namespace": spaces[0]["name"]}
            item |= zip(("name", "arguments"), _offered(spaces[0], call) or (), strict=True)
        else:  # Code mode, where tools are called from JavaScript.
            arguments = json.dumps(call.input if call.name else {"cmd": call.input["command"]})
            function = f"tools[Object.keys(tools).find(name => name.endsWith('{call.name}'))]"
            script = f"text(await {function if call.name else 'tools.exec_command'}({arguments}));"
            item = {"type": "custom_tool_call", "id": _fresh("ctc_"), "name": "exec", "input": script}
        summary = [{"type": "summary_text", "text": THOUGHT}]
        thought = {"type": "reasoning", "id": _fresh("rs_"), "encrypted_content": SEAL, "summary": summary}
        items = [thought, {**item, "call_id": _fresh("call_")}]
    response = {"id": _fresh("resp_")}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    yield {"type": "response.created", "response": response}
    for index, done in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": done}
    yield {"type": "response.completed", "response": {**response, "output": items, "usage": usage}}


def _completions(body: Json, text: str, call: Call | None) -> Iterator[Json]:
    delta: Json = {"content": text}
    if tool := _offered(body, call):
        function = {"name": tool[0], "arguments": tool[1]}
        delta = {"tool_calls": [{"index": 0, "id": _fresh("call_"), "type": "function", "function": function}]}
    chunk = {"id": _fresh("chatcmpl-"), "object": "chat.completion.chunk", "created": 0, "model": body["model"]}
    yield {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}
    yield {**chunk, "choices": [end], "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}}


APIS = {"messages": _messages, "responses": _responses, "completions": _completions}
