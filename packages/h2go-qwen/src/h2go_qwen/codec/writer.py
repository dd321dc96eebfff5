"""From a prepared session to a session file. One line that Qwen Code cannot place loses all that came before it."""

from datetime import datetime
from pathlib import Path
from typing import IO

from msgspec import to_builtins

from h2go_core import clock, files, ids, jsonl
from h2go_core.model import Context, Json, Reasoning, Reply, Session, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.text.sanitising import printable
from h2go_core.text.titles import headline
from h2go_core.tools import diffs
from h2go_core.transcript import genai, markers
from h2go_qwen import paths
from h2go_qwen.codec.records import Own, Subagent


def write(session: Session, path: Path, notices: Notices) -> None:
    id = ids.uuid()
    with files.publish(path) as file:
        writer = Writer(file, id, session, paths.subagents(path, id))
        writer.turns(session.turns)
        writer.title()


class Writer:
    def __init__(self, file: IO[bytes], id: str, session: Session, subagents: Path) -> None:
        """`subagents` is the folder for their files."""
        self.file, self.subagents, self._session = file, subagents, session
        self.shared: Json = {"sessionId": id, "cwd": session.directory}
        """What every line says. A first line without `cwd` would break the list of the whole project."""
        self.last: str | None = None
        self._ids, self._time = ids.uuids(), clock.iso(session.created)

    def turns(self, turns: list[Turn]) -> None:
        for turn in turns:
            self._prompt(turn)
            for step in turn.steps:
                if isinstance(step, Reply):
                    self._reply(step)
                elif isinstance(step, Context):
                    self._context(step)
                else:
                    self._compaction(step.summary, step.time)

    def title(self) -> None:
        """Qwen Code looks for it only near the end of the file."""
        payload = {"customTitle": self._session.title, "titleSource": "manual" if self._session.is_named else "auto"}
        self._line("system", None, {"subtype": "custom_title", "systemPayload": payload})

    def describe_subagent(self, id: str, about: Subagent) -> None:
        """As finished, and with no approval mode: Qwen Code would offer to resume a running one with the original's."""
        fields = {"agentId": id, "parentSessionId": self.shared["sessionId"], "status": "completed"}
        with files.publish(self.subagents / f"agent-{id}.meta.json") as file:
            file.write(jsonl.encode(to_builtins(about) | fields))

    def _prompt(self, turn: Turn) -> None:
        fields: Json = {"message": _content("user", [genai.native_part(part) for part in turn.prompt])}
        if any(type(part) is Context for part in turn.prompt):  # With both keys, only the first is shown.
            fields["systemPayload"] = {"displayText": turn.request, "hookContext": ""}
        self._line("user", turn.time, fields)

    def _context(self, context: Context) -> None:
        shown = markers.briefing_in(context.text) or headline(markers.unframe(context.text) or "")
        message = _content("user", [{"text": context.text}])
        payload = {"displayText": printable(shown)}
        self._line("user", None, {"subtype": "notification", "message": message, "systemPayload": payload})

    def _compaction(self, summary: str, time: datetime | None) -> None:
        info = {"originalTokenCount": 0, "newTokenCount": len(summary) // 3, "compressionStatus": 1}
        payload = {"info": info, "compressedHistory": [_content("user", [{"text": summary}])]}
        self._line("system", time, {"subtype": "chat_compression", "systemPayload": payload})

    def _reply(self, reply: Reply) -> None:
        """Reasoning is no `thought`, which Qwen Code would send to Anthropic as thinking without a signature."""
        parts: list[Json] = [{"text": part.text} for part in reply.parts if type(part) is Text]
        parts += [{"functionCall": {"id": call.id, "name": call.name, "args": call.input}} for call in reply.calls]
        fields: Json = {"model": reply.model, **({"message": _content("model", parts)} if parts else {})}
        self._line("assistant", reply.time, fields, "".join(p.text for p in reply.parts if type(p) is Reasoning))
        for call in reply.calls:
            if call.child:
                self._subagent(call, call.child)
            self._result(call)

    def _result(self, call: ToolCall) -> None:
        assert call.result
        result = call.result
        shown: object = result.output
        if result.excerpt is None and (diff := diffs.of_call(call)):
            shown = {"fileDiff": diff, "fileName": call.arguments["path"]}
        outcome = {"callId": call.id, "status": "error" if result.is_error else "success", "resultDisplay": shown}
        message = _content("user", [genai.native_response(call.id, call.name, result)])
        self._line("tool_result", None, {"message": message, "toolCallResult": outcome})

    def _subagent(self, call: ToolCall, child: Session) -> None:
        id = f"task-{call.id}"
        self.describe_subagent(id, Subagent(call.id, child.agent, child.title, self._time))
        with files.publish(self.subagents / f"agent-{id}.jsonl") as file:
            writer = Writer(file, self.shared["sessionId"], child, self.subagents)
            writer.shared = {**self.shared, "agentId": id, "isSidechain": True}
            writer.turns(child.turns)

    def _line(self, type: str, time: datetime | None, fields: Json, reasoning: str = "") -> None:
        if time:
            self._time = clock.iso(time)
        parent, self.last = self.last, next(self._ids)
        head = {"uuid": self.last, "parentUuid": parent, **self.shared, "timestamp": self._time, "type": type}
        self.file.write(jsonl.encode({**head, **fields, "h2go": Own(reasoning, self._session.status.mode)}))
        self.file.write(b"\n")


def _content(role: str, parts: list[Json]) -> Json:
    return {"role": role, "parts": parts}
