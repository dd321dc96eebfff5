"""From a prepared session to a session file. Gemini CLI deletes one that it cannot load, or that looks old."""

from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import IO

from h2go_core import clock, files, ids, jsonl
from h2go_core.model import Context, Json, Media, PromptPart, Reasoning, Reply, Session, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.text.sanitising import printable
from h2go_core.text.titles import headline
from h2go_core.tools import diffs
from h2go_core.transcript import genai, markers
from h2go_gemini import paths
from h2go_gemini.codec.records import GUARD, Origin

MAX_REMOVED = 1 << 20
"""Bytes of removed messages that may stay in a session's file."""

_DROPPED = ("/", "?", "<session_context>", "<hook_context>")
"""A user message that starts so is never sent after a resume."""
_SHOWN_NAMES = {
    "run_shell_command": "Shell", "read_file": "ReadFile", "replace": "Edit", "write_file": "WriteFile",
    "grep_search": "SearchText", "glob": "FindFiles", "web_fetch": "WebFetch", "google_web_search": "GoogleSearch",
    "invoke_agent": "Invoke Subagent", "activate_skill": "Activate Skill",
}  # fmt: skip
_SHOWN_ARGUMENTS = ("command", "pattern", "path", "url", "query", "description", "prompt", "name")


def write(session: Session, path: Path, notices: Notices) -> None:
    id = ids.uuid()
    with files.publish(path) as file:
        Writer(file, id, session, path.parent / id).turns(session.turns)


class Writer:
    def __init__(self, file: IO[bytes], id: str, session: Session, subagents: Path, kind: str = "main") -> None:
        """Starts the file. `subagents` is the folder for their files."""
        self.file, self.subagents = file, subagents
        self.live: list[str] = []
        """The ids of the messages that the model would get."""
        self._ids, self._time = ids.uuids(), clock.iso(session.created)
        name = session.title if session.is_named else ""
        origin = Origin(session.harness, session.id, session.directory, session.agent, name, session.status.mode)
        project = sha256(session.directory.encode(errors="replace")).hexdigest()
        now = clock.iso(None)  # `--resume latest` goes by the start, and deleting old sessions by the update.
        header = {"sessionId": id, "projectHash": project, "startTime": now, "lastUpdated": now, "kind": kind}
        self.line({**header, "summary": session.title, "h2goOrigin": origin})
        self._first = file.tell()
        self._last_compaction = self._first, 0, 0
        """The offsets of its summary, of its patch, and of the line after them."""

    def turns(self, turns: list[Turn]) -> None:
        for turn in turns:
            typed = "\n\n".join(part.text for part in turn.prompt if type(part) is Text)
            is_plain = len(turn.prompt) == 1 and not _needs_guard(typed)
            self._user("prompt", turn.prompt, turn.time, None if is_plain else typed or None)
            for step in turn.steps:
                if isinstance(step, Reply):
                    self._reply(step)
                elif isinstance(step, Context):
                    self._user("context", [step], None, " ")  # A blank keeps it off the screen.
                    if briefing := markers.briefing_in(step.text):
                        self._message("info", "briefing", None, {"content": printable(briefing)})
                else:
                    self.compaction(step.summary, step.time)

    def compaction(self, summary: str, time: datetime | None) -> None:
        earlier, self.live = self.live, []
        start = self.file.tell()
        self._user("summary", [Text(summary)], time, None)
        patch = self.file.tell()
        self.line({"$patch": {"removeIds": earlier}})
        self._last_compaction = start, patch, self.file.tell()

    def set_removed_aside(self) -> None:
        """Gemini CLI neither shows nor sends what a compaction removed, but would read it four times on opening."""
        summary, patch, end = self._last_compaction
        if summary - self._first <= MAX_REMOVED:
            return
        self.file.flush()
        with open(self.file.name, "rb") as whole, files.publish(self.subagents / paths.EARLIER) as earlier:
            whole.seek(summary)
            live = whole.read()
            whole.seek(self._first)
            while piece := whole.read(min(jsonl.BUFFER, end - whole.tell())):
                earlier.write(piece)
        self.file.seek(self._first)
        pointer = jsonl.encode({"h2goEarlierIn": self.subagents.name})
        self.file.writelines((live[: patch - summary].removesuffix(b"}\n"), b",", pointer[1:], b"\n"))
        self.file.write(live[end - summary :])
        self.file.truncate()

    def line(self, record: object) -> None:
        self.file.write(jsonl.encode(record))
        self.file.write(b"\n")

    def _user(self, role: str, parts: list[PromptPart], time: datetime | None, shown: str | None) -> None:
        content = [genai.native_part(part) for part in parts]
        if not isinstance(parts[0], Media) and _needs_guard(parts[0].text):
            content[0]["text"] = GUARD + parts[0].text
        self._message("user", role, time, {"content": content, **({"displayContent": shown} if shown else {})})

    def _reply(self, reply: Reply) -> None:
        """No signature is written: Gemini CLI adds the placeholder that the API takes for a foreign call."""
        fields: Json = {"content": "", "model": reply.model}
        for part in reply.parts:
            if isinstance(part, Text):
                fields["content"] = part.text
            elif isinstance(part, Reasoning):
                fields["thoughts"] = [{"subject": "", "description": part.text}]
            else:
                fields.setdefault("toolCalls", []).append(self._call(part))
        self._message("gemini", "reply", reply.time, fields)

    def _call(self, call: ToolCall) -> Json:
        assert call.result
        given, result = call.arguments, call.result
        name = _SHOWN_NAMES.get(call.name, call.name)
        record: Json = {
            "id": call.id,
            "name": call.name,
            "args": call.input,
            "status": "error" if result.is_error else "success",
            "result": [genai.native_response(call.id, call.name, result)],
            "displayName": f"{given['tool']} ({given['server']} MCP Server)" if call.kind == "mcp" else name,
            "description": headline(next((str(given[key]) for key in _SHOWN_ARGUMENTS if key in given), ""), 200),
            "resultDisplay": result.output,
            "renderOutputAsMarkdown": False,
        }
        if result.excerpt is None and (diff := diffs.of_call(call)):
            record["resultDisplay"] = {"fileDiff": diff, "fileName": given["path"], "filePath": given["path"]}
        if call.child:
            record["agentId"] = id = ids.uuid()
            with files.publish(self.subagents / f"{id}.jsonl") as file:
                Writer(file, id, call.child, self.subagents, "subagent").turns(call.child.turns)
        return record

    def _message(self, type: str, role: str, time: datetime | None, fields: Json) -> None:
        if time:
            self._time = clock.iso(time)
        self.live.append(id := next(self._ids))
        self.line({"id": id, "timestamp": self._time, "type": type, **fields, "h2go": role})


def _needs_guard(text: str) -> bool:
    start = text[:200].replace("\ufeff", " ").lstrip()
    return not start or start.startswith((*_DROPPED, GUARD))
