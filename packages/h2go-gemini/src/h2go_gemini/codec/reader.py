"""From a session file, and those of its subagents, to a session."""

import re
from pathlib import Path

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import clock, files, ids, jsonl
from h2go_core.errors import FormatError
from h2go_core.model import Context, Reasoning, Result, Session, Text, ToolCall
from h2go_core.notices import Notices
from h2go_core.store import Entry
from h2go_core.transcript import MAX_DEPTH, Transcript, genai, markers
from h2go_gemini import paths
from h2go_gemini.codec import prompts, status
from h2go_gemini.codec.log import Log
from h2go_gemini.codec.records import GUARD, INTERRUPTED, Call, Line, Message
from h2go_gemini.tools import TOOLS

_STRING = Decoder(str)
_UNTRUSTED = re.compile(r"(?s)<untrusted_context[^>\n]*>\n(.*)\n</untrusted_context>")
_FOOTER = re.compile(r"(\nExit Code: -?\d+)?(\nSignal: \w+)?(?:\nBackground PIDs: .*)?(\nProcess Group PGID: \d+)?\Z")
_MCP = re.compile(r"(?s)(.*) \((.*) MCP Server\)")
LIMIT = re.compile(r"(?i)quota|rate.?limit|spending cap|exhausted|\b429\b")


def read(path: Path, notices: Notices) -> Session:
    return Reader(Log(path, notices)).read()


def read_from(entry: Entry, offset: int, notices: Notices) -> Session | None:
    log = Log(Path(entry.path), notices, start=offset)
    log.id = log.id or entry.id
    # A line that replaces an unread message looks like a new one, but for its time.
    times = [time for message in log.messages if (time := clock.parse(message.line.timestamp))]
    return None if log.may_reach_back or any(time < times[0] for time in times) else Reader(log).read()


class Reader:
    def __init__(self, log: Log, parent: "Reader | None" = None) -> None:
        self.log, self.notices = log, log.notices
        self.transcript = Transcript(log.notices)
        self.turn_of: list[int] = []
        """For a fork: the turn of each message."""
        self.children: dict[Path, int] = parent.children if parent else {}
        """The file of each subagent at any depth, and the main conversation's turn that started it."""
        self._root: Reader = parent._root if parent else self
        self._depth: int = parent._depth + 1 if parent else 0
        self._tracker = status.Tracker()
        self._answered: set[str] = set()

    def read(self) -> Session:
        log = self.log
        for message in log.messages:
            self._message(message)
            self.turn_of.append(len(self.transcript.turns) - 1)
        folder = self._root.log.path.absolute().parent
        directory = (paths.owner(folder.parent) if folder.name == paths.CHATS else "") or log.origin.directory
        session = self.transcript.session(
            "gemini", log.id or log.path.stem, title=log.title, directory=directory, agent=log.origin.agent
        )
        session.is_named = bool(log.title) and log.title == log.origin.name
        session.status = self._tracker.status(session.turns)
        return session

    def _message(self, message: Message) -> None:
        line, transcript = message.line, self.transcript
        if message.is_summary:
            transcript.compaction(line.text.removeprefix(GUARD), clock.parse(line.timestamp))
        elif line.type == "user":
            self._user(line)
            if message.is_refused and transcript.turns:
                transcript.turn.stop = "error"  # Only the terminal interface goes on to record the cause.
        elif line.type == "gemini":
            self._reply(line)
            if message.is_signed or any(part.thought_signature for part in line.parts):
                transcript.signed()
        elif line.type == "error":
            if line.text.startswith("[API Error"):
                transcript.error(line.text, is_limit=LIMIT.search(line.text) is not None)
        elif line.type not in ("info", "warning"):
            self.notices.unknown(line.type)
        elif line.text == "Request cancelled.":
            transcript.interrupted()
        if line.h2go:
            self._tracker.mode = self.log.origin.mode

    def _user(self, line: Line) -> None:
        if not line.is_prompt:
            for id, result in genai.results_in(line.parts, self.notices):
                if id not in self._answered:  # Most repeat what their call's message has.
                    self._answered.add(id)
                    self.transcript.result(id, result)
            line = Line(content=[part for part in line.parts if part.text])
        parts = prompts.read(line, self.notices)
        if line.h2go != "context" and not all(type(part) is Context for part in parts):
            return self.transcript.prompt(parts, clock.parse(line.timestamp))
        for part in parts:
            if isinstance(part, Text | Context):
                self.transcript.context(part.text, ambient=isinstance(part, Context) and part.ambient)

    def _reply(self, line: Line) -> None:
        parts = line.parts
        thoughts = [f"**{it.subject}** {it.description}" if it.subject else it.description for it in line.thoughts]
        thought = "\n\n".join(thoughts or (part.text for part in parts if part.thought and part.text))
        inline = (part.function_call for part in parts)
        records = line.tool_calls or [Call(call.id, call.name, call.args) for call in inline if call]
        calls = [self._call(record) for record in records]
        time, text = clock.parse(line.timestamp), line.text
        said: list[Reasoning | Text] = [Reasoning(thought), Text("" if text == INTERRUPTED else text)]
        for part in said + calls:
            self.transcript.reply(part, time, line.model, line.id)
        if any(genai.media_in(parts, self.notices)):
            self.notices.add("unsupported", "An image that the model made is left out")
        for record, call in zip(records, calls, strict=True):
            self._finish(record, call, is_own=bool(line.h2go))

    def _call(self, record: Call) -> ToolCall:
        call = TOOLS.call(record.id, record.name, record.args)
        if shown := _MCP.fullmatch(record.display_name):
            call.kind, call.arguments = "mcp", {"server": shown[2], "tool": shown[1], "input": call.input}
        if record.agent_id:
            call.child = self._child(record.agent_id, call)
        return call

    def _finish(self, record: Call, call: ToolCall, is_own: bool) -> None:
        self._answered.discard(call.id)
        found = genai.results_in(genai.parts_of(record.result), self.notices)
        result = next((result for id, result in found if id in (call.id, "")), None)
        if result is None and isinstance(record.result, str):
            result = Result(record.result)
        if result is None:
            return
        if not is_own:
            result.is_error |= record.status in ("error", "cancelled")
            _unwrap(call, result)
        elif markers.is_excerpt(result.output):
            result.output = _shown(record) or result.output
        self._answered.add(call.id)
        self.transcript.result(call.id, result)
        if not is_own:
            self._tracker.follow(call)

    def _child(self, id: str, call: ToolCall) -> Session | None:
        root = self._root
        folder = root.log.path.parent
        owners = filter(None, (root.log.id, root.log.earlier_in) if ids.is_safe(id) else ())
        path = next(filter(None, (files.inside(folder, f"{owner}/{id}.jsonl") for owner in owners)), None)
        if path is None or path in self.children or self._depth == MAX_DEPTH:
            self.notices.add("damaged", "A subagent's session is missing, so only its result is kept")
            return None
        self.children[path] = len(root.transcript.turns) - 1
        try:
            child = Reader(Log(path, self.notices), self).read()
        except (OSError, FormatError) as error:
            self.notices.add("damaged", f"A subagent's session is left out ({error})")
            return None
        child.agent = child.agent or str(call.arguments.get("agent") or "")
        return child if child.turns else None


def _shown(record: Call) -> str:
    try:
        return jsonl.decode(_STRING, record.result_display)
    except DecodeError:
        return ""


def _unwrap(call: ToolCall, result: Result) -> None:
    """Take off Gemini CLI's own words. It records a command that failed as a success."""
    if result.output.startswith("<untrusted_context") and (inner := _UNTRUSTED.fullmatch(result.output)):
        result.output = inner[1]
    if call.kind == "shell" and result.output.startswith("Output: "):
        footer = _FOOTER.search(result.output[-300:])
        assert footer  # It matches the empty end of any text.
        result.output = result.output.removeprefix("Output: ").removesuffix(footer[3] or "")
        result.is_error |= bool(footer[1] or footer[2])
