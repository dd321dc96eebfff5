"""From a prepared session to events. One missing or mistyped field makes Copilot refuse the whole file."""

from binascii import a2b_base64
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from h2go_core import clock, files, ids, jsonl
from h2go_core.model import Context, Json, Media, Mode, PromptPart, Reasoning, Reply, Session, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.prepare.phases import phase_of
from h2go_core.text.sanitising import printable
from h2go_core.transcript import markers


def write(session: Session, path: Path, notices: Notices) -> None:
    with files.publish(path) as file:
        writer = Writer(file, ids.uuid(), notices)
        writer.start(session)
        writer.turns(session.turns)
        writer.set_mode(session.status.mode)


def origin(session: Session) -> Json:
    """The title is there for a file that travels without its `workspace.yaml`."""
    return {"harness": session.harness, "id": session.id, "title": session.title, "isNamed": session.is_named}


class Writer:
    def __init__(self, file: IO[bytes], session_id: str, notices: Notices) -> None:
        self.file, self._session_id, self._notices = file, session_id, notices
        self.last_id: str | None = None
        """Of the newest event in the file, which the next one names as its parent."""
        self.is_planning = False
        """Whether the events that a fork copied leave the session in plan mode."""
        self._ids = ids.uuids()
        self._assets: dict[str, Json] = {}
        self._time = clock.iso(None)
        self._agent: tuple[str, str] | None = None
        """The id of the subagent whose events are being written, and of the call that started it."""

    def start(self, session: Session) -> None:
        self._time = clock.iso(session.created)
        # No `selectedModel`: Copilot would take it over the model that the user has configured.
        data: Json = {"sessionId": self._session_id, "version": 1, "producer": "h2go", "copilotVersion": "0.0.0"}
        place = {"context": {"cwd": session.directory}} if session.directory else {}
        self._emit("session.start", {**data, "startTime": self._time, **place, "h2go": origin(session)})

    def turns(self, turns: list[Turn]) -> None:
        for turn in turns:
            self._prompt(turn)
            for at, step in enumerate(turn.steps):
                if isinstance(step, Reply):
                    self._reply(step, phase_of(turn.steps, at))
                elif isinstance(step, Context):
                    self._context(step)
                else:
                    self._time = clock.iso(step.time)
                    # Copilot keeps all that follows the last start, so this one must have its own.
                    self._emit("session.compaction_start", {})
                    self._emit("session.compaction_complete", {"success": True, "summaryContent": step.summary})

    def set_mode(self, mode: Mode) -> None:
        """Plan mode is the only one that forbids edits."""
        if mode or self.is_planning:
            previous, new = ("plan" if is_on else "interactive" for is_on in (self.is_planning, mode))
            self._emit("session.mode_changed", {"previousMode": previous, "newMode": new, "h2go": mode})

    def _prompt(self, turn: Turn) -> None:
        self._time = clock.iso(turn.time)
        data: Json = {"content": turn.request}
        if attachments := self._images("blob", turn.prompt):
            data["attachments"] = attachments
        self._emit("user.message", data)
        for part in turn.prompt:
            if isinstance(part, Context):
                self._context(part)

    def _context(self, context: Context) -> None:
        # A message with a source goes to the model, and not to the screen.
        self._emit("user.message", {"content": context.text, "source": "h2go"})
        if briefing := markers.briefing_in(context.text):
            self._emit("session.info", {"infoType": "h2go", "message": f"h2go: {printable(briefing)}"})

    def _reply(self, reply: Reply, phase: str) -> None:
        self._time = clock.iso(reply.time)
        data: Json = {"messageId": next(self._ids), "content": ""}
        calls = []
        for part in reply.parts:
            if isinstance(part, Text):
                data["content"], data["phase"] = part.text, phase
            elif isinstance(part, Reasoning):
                data["reasoningText"] = part.text  # Shown, and never sent.
            else:
                calls.append((part, _request(part)))
        if reply.model:
            data["model"] = reply.model
        data["toolRequests"] = [request for _, request in calls]
        self._emit("assistant.message", data)
        for call, request in calls:
            started = {"toolCallId": call.id, "toolName": call.name, "arguments": request["arguments"]}
            self._emit("tool.execution_start", started)
            if call.child:
                self._subagent(call, call.child)
            self._result(call)

    def _result(self, call: ToolCall) -> None:
        assert call.result
        result = call.result
        data: Json = {"toolCallId": call.id, "success": not result.is_error}
        if result.is_error:
            data["error"] = {"message": result.for_model, "code": "failure"}
        if not result.is_error or result.excerpt is not None:
            data["result"] = shown = {"content": "" if result.is_error else result.for_model}
            if result.excerpt is not None:
                shown["detailedContent"] = result.output
        if result.media:
            data["result"]["binaryResultsForLlm"] = self._images("image", result.media)
        self._emit("tool.execution_complete", data)

    def _subagent(self, call: ToolCall, child: Session) -> None:
        parent, time = self._agent, self._time
        self._agent = next(self._ids), call.id
        name = child.agent or str(call.arguments.get("agent") or "general-purpose")
        names = {"toolCallId": call.id, "agentName": name, "agentDisplayName": name}
        self._emit("subagent.started", {**names, "agentDescription": child.title})
        self.turns(child.turns)
        self._emit("subagent.completed", names)
        self._agent, self._time = parent, time

    def _images(self, type: str, parts: Iterable[PromptPart]) -> list[Json]:
        """Write each image once, and return references to them."""
        references = []
        for media in parts:
            if isinstance(media, Media) and (asset := self._assets.get(media.data) or self._asset(media)):
                references.append({"type": type, **asset, **({"displayName": media.name} if media.name else {})})
        return references

    def _asset(self, media: Media) -> Json | None:
        from hashlib import sha256

        try:
            content = a2b_base64(media.data)
        except ValueError:
            self._notices.add("damaged", "An image that is not a valid picture is left out")
            return None
        asset = {"assetId": f"sha256:{sha256(content).hexdigest()}", "mimeType": media.mime, "byteLength": len(content)}
        self._assets[media.data] = asset
        self._emit("session.binary_asset", {"type": "image", **asset, "data": media.data})
        return asset

    def _emit(self, type: str, data: Json) -> None:
        id = next(self._ids)
        event = {"type": type, "data": data, "id": id, "timestamp": self._time, "parentId": self.last_id}
        if self._agent:
            event["agentId"] = self._agent[0]
            if type.startswith(("assistant.", "tool.")):  # The screen nests by this.
                data["parentToolCallId"] = self._agent[1]
        self.last_id = id
        self.file.write(jsonl.encode(event))
        self.file.write(b"\n")


def _request(call: ToolCall) -> Json:
    request: Json = {"toolCallId": call.id, "name": call.name, "arguments": call.input, "type": "function"}
    if call.kind == "patch" and call.input.keys() == {"input"}:
        request.update(arguments=call.input["input"], type="custom")
    elif call.kind == "mcp":
        request.update(mcpServerName=call.arguments["server"], mcpToolName=call.arguments["tool"])
    return request
