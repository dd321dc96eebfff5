"""From a prepared session to a chat's file.

Every reply is written twice, as VS Code does: as response parts for the screen, and as a round for the model.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import IO, Any

from msgspec import Raw

from h2go_core import clock, files, ids
from h2go_core.jsonl import encode
from h2go_core.model import Context, Json, Media, Reasoning, Reply, Result, Session, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.transcript import markers
from h2go_vscode import paths
from h2go_vscode.codec.status import MODES
from h2go_vscode.tools import SCREEN_IDS

# Copilot gives its model the rounds only of requests that one of its own agents answered.
_AGENT = Raw(
    b'{"id":"github.copilot.editsAgent","name":"agent","fullName":"GitHub Copilot","isDefault":true,"metadata":{},'
    b'"locations":["panel"],"modes":["agent"],"slashCommands":[],"disambiguation":[]}'
)
_BUILT_IN = Raw(b'{"type":"internal","label":"Built-In"}')
_NEEDED_NO_APPROVAL = Raw(b'{"type":1}')
_COMPLETE = 1
_RESULT, _TEXT, _TREE, _DATA = 20, 21, 23, 24  # Without these `$mid` tags, the model gets "(empty)".
_TITLES = {
    "shell": ("Ran", "command"),
    "read": ("Read", "path"),
    "edit": ("Edited", "path"),
    "write": ("Created", "path"),
    "search": ("Searched for", "pattern"),
    "glob": ("Searched for files matching", "pattern"),
    "fetch": ("Fetched", "url"),
    "web_search": ("Searched the web for", "query"),
    "skill": ("Used the skill", "name"),
}
_INLINE = 4000
"""Characters that always stay under the 8 KiB from which Copilot gives its model a file's path for a text result."""
_MANY = 200
"""Response parts beyond which a request is encoded in pieces, so that a giant turn is never in memory twice."""


def write(session: Session, path: Path, notices: Notices) -> None:
    """A log; or, to a `.json` file, a snapshot, which `Chat: Import Chat` takes too."""
    writer = Writer(ids.uuid())
    writer.chat(path, writer.id, session)


class Writer:
    """Writes one chat and its subagents' chats."""

    def __init__(self, id: str) -> None:
        self.id = id
        self.serials = ids.uuids()
        self._children = count(1)

    def child_id(self) -> str:
        return f"{self.id}{paths.SUBAGENT}{next(self._children)}"

    def chat(
        self, path: Path, id: str, session: Session, folder: str = "", kept: Iterable[Json] = (), skip: int = 0
    ) -> None:
        """`folder` is that of the window that will hold it. `kept` are native requests for the first `skip` turns."""
        header: Json = {
            "creationDate": clock.millis(None),  # The list is sorted by it.
            "customTitle": session.title,
            "responderUsername": "GitHub Copilot",
        }
        if session.is_named:
            header["h2goGivenTitle"] = session.title
        if mode := MODES.get(session.status.mode):
            header["inputState"] = {"mode": mode, "attachments": [], "contrib": {}, "inputText": "", "selections": []}
        if paths.is_absolute(session.directory) and not folder:
            header["workingDirectory"] = paths.folder_uri(session.directory)
        self.file(path, id, header, chain(kept, (self._request(turn, path.parent) for turn in session.turns[skip:])))

    def file(self, path: Path, id: str, header: Json, requests: Iterable[Json]) -> None:
        start = encode({"version": 3, **header, "sessionId": id, "initialLocation": "panel", "requests": []})
        with files.publish(path) as file:
            if path.suffix == ".json":
                file.write(start.removesuffix(b"]}"))
                for number, request in enumerate(requests):
                    file.write(b"," if number else b"")
                    _write_request(file, request)
                file.write(b"]}\n")
            else:
                file.write(b'{"kind":0,"v":%b}\n' % start)
                for request in requests:
                    file.write(b'{"kind":2,"k":["requests"],"v":[')
                    _write_request(file, request)
                    file.write(b"]}\n")

    def _request(self, turn: Turn, folder: Path) -> Json:
        serial, started = next(self.serials), clock.millis(turn.time)
        parts: list[Json] = []
        rounds: list[Json] = []
        results: Json = {}
        summaries: list[Json] = []
        metadata: Json = {"toolCallRounds": rounds, "toolCallResults": results}
        ended, is_open = started, False
        for step in turn.steps:
            # Context and summaries hang on the round before them, in that order; an empty round makes more room.
            if type(step) is Reply or not is_open or (type(step) is Context and "hookContext" in rounds[-1]):
                rounds.append({"id": next(self.serials), "response": "", "toolCalls": [], "toolInputRetry": 0})
            is_open = True
            if isinstance(step, Reply):
                rounds[-1]["timestamp"] = ended = clock.millis(step.time)
                self._reply(step, rounds[-1], results, parts, folder)
                if step.model:
                    metadata["resolvedModel"] = step.model
            elif isinstance(step, Context):
                rounds[-1]["hookContext"] = step.text
                if briefing := markers.briefing_in(step.text):
                    parts.append({"kind": "info", "content": {"value": _literal_markdown(f"h2go: {briefing}")}})
            else:
                summaries.append({"toolCallRoundId": rounds[-1]["id"], "text": step.summary})
                metadata["summaries"], is_open = summaries, False
        text = turn.request
        images = [part for part in turn.prompt if type(part) is Media]
        if any(type(part) is not Text for part in turn.prompt):
            metadata["renderedUserMessage"] = _rendered(turn, text)
        return {
            "requestId": f"request_{serial}",
            "timestamp": started,
            "message": _message(text),
            "variableData": {"variables": [_attachment(image, next(self.serials)) for image in images]},
            "agent": _AGENT,
            "responseId": f"response_{serial}",
            "response": parts,
            "result": {"metadata": metadata},
            "modelState": {"value": _COMPLETE, "completedAt": ended},  # Last, where a list of sessions looks for it.
        }

    def _reply(self, reply: Reply, round: Json, results: Json, parts: list[Json], folder: Path) -> None:
        for part in reply.parts:
            if isinstance(part, ToolCall):
                result = part.result or Result()
                arguments, output = _arguments(part), Raw(encode(result.output))  # Encoded once, written twice.
                round["toolCalls"].append({"id": part.id, "name": part.name, "arguments": arguments})
                content: list[Json] = [_for_model(result, output)]
                content += [{"$mid": _DATA, "mimeType": media.mime, "data": media.data} for media in result.media]
                results[part.id] = {"$mid": _RESULT, "content": content}
                parts.append(_invocation(part, arguments, output))
                if part.child:
                    parts += self._subagent(part, part.child, parts[-1], folder)
            elif isinstance(part, Reasoning):
                # Copilot sends a round's thinking back only to the model that the round names, so none is named.
                round["thinking"] = {"id": "", "text": part.text}
                parts.append({"kind": "thinking", "value": part.text, "id": round["id"]})
            else:
                round["response"] = part.text
                parts.append({"value": f"\n\n{part.text}" if parts and "kind" not in parts[-1] else part.text})

    def _subagent(self, call: ToolCall, child: Session, invocation: Json, folder: Path) -> Iterator[Json]:
        """The parent shows a subagent's calls. The whole of its work is an unlisted chat of its own."""
        id = self.child_id()
        self.chat(folder / f"{id}.jsonl", id, child)
        invocation["h2goChat"] = id
        invocation["toolSpecificData"] = {
            "kind": "subagent",
            "description": str(call.arguments.get("description") or child.title),
            "prompt": str(call.arguments.get("prompt") or ""),
            "result": call.result.output if call.result else "",
        }
        for inner in child.calls():
            part = _invocation(inner, _arguments(inner), inner.result.output if inner.result else "")
            yield {**part, "subAgentInvocationId": call.id}


def _literal_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#!|~&$]", r"\\\g<0>", text).replace("\n", "  \n")


def _for_model(result: Result, output: Raw) -> Json:
    """A long result is a prompt tree, as those of Copilot's own `read_file` are, which it sends as it is."""
    if len(result.for_model) <= _INLINE:
        return {"$mid": _TEXT, "value": result.excerpt or output}
    leaf: Json = {"type": 2, "text": result.excerpt or output, "references": [], "lineBreakBefore": False}
    node = {"type": 1, "ctor": 2, "ctorName": "Text", "children": [leaf], "props": {}, "references": []}
    return {"$mid": _TREE, "value": {"node": node}}


def _arguments(call: ToolCall) -> Raw:
    return Raw(encode(encode(call.input).decode()))


def _invocation(call: ToolCall, arguments: Raw, text: Raw | str) -> Json:
    result = call.result or Result()
    verb, key = _TITLES.get(call.kind, ("Ran", ""))
    subject = call.arguments[key][:200].partition("\n")[0] if key else call.name
    output: list[Json] = [{"type": "embed", "isText": True, "value": text}]
    output += [{"type": "embed", "mimeType": media.mime, "value": media.data} for media in result.media]
    part: Json = {
        "kind": "toolInvocationSerialized",
        "toolCallId": call.id,
        "toolId": SCREEN_IDS.get(call.name, call.name),
        "invocationMessage": f"{verb} {subject}",
        "isComplete": True,
        "isConfirmed": _NEEDED_NO_APPROVAL,
        "source": _BUILT_IN,
        "resultDetails": {"input": arguments, "output": output, "isError": result.is_error},
    }
    if call.kind == "mcp":
        part["h2goMcp"] = {"server": call.arguments["server"], "tool": call.arguments["tool"]}
    if call.name == "manage_todo_list" and call.kind == "todo" and not result.is_error:
        # From this VS Code restores the list above the input box.
        part["toolSpecificData"] = {"kind": "todoList", "todoList": call.input.get("todoList", [])}
    return part


def _message(text: str) -> Json:
    """Without its one part, VS Code shows no prompt and sends none."""
    lines = {"startLineNumber": 1, "startColumn": 1, "endLineNumber": text.count("\n") + 1}
    part = {
        "kind": "text",
        "text": text,
        "range": {"start": 0, "endExclusive": len(text)},
        "editorRange": {**lines, "endColumn": len(text) - text.rfind("\n")},
    }
    return {"text": text, "parts": [part]}


def _rendered(turn: Turn, text: str) -> list[Json]:
    """What the model gets in place of the prompt. The screen does not show it."""
    pieces: list[Json] = []
    for part in turn.prompt:
        if isinstance(part, Media):
            pieces.append({"type": 0, "imageUrl": {"url": part.url, "mediaType": part.mime}})
        elif isinstance(part, Context):
            pieces.append({"type": 1, "text": part.text})
    return [*pieces, {"type": 1, "text": f"\n<userRequest>\n{text}\n</userRequest>\n"}]


def _attachment(image: Media, id: str) -> Json:
    name = image.name or "Image"
    return {"kind": "image", "id": id, "name": name, "mimeType": image.mime, "value": {"$base64": image.data}}


def _write_request(file: IO[bytes], request: Json) -> None:
    parts = request.get("response")
    file.writelines(_pieces(request, 4 if isinstance(parts, list) and len(parts) > _MANY else 0))


def _pieces(value: Any, depth: int) -> Iterator[bytes]:
    """A value's JSON, split between the items of its lists and of its objects down to `depth`."""
    if depth and value and isinstance(value, dict):
        for number, (key, item) in enumerate(value.items()):
            yield (b",%b:" if number else b"{%b:") % encode(key)
            yield from _pieces(item, depth - 1)
        yield b"}"
    elif depth and value and isinstance(value, list):
        for number, item in enumerate(value):
            yield b"," if number else b"["
            yield encode(item)
        yield b"]"
    else:
        yield encode(value)
