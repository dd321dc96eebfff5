"""Writing a prepared session as a transcript, with its subagents beside it."""

import os
from itertools import count
from pathlib import Path
from typing import IO, Any

from msgspec import Raw, Struct, field

from h2go_claude import paths
from h2go_claude.codec import display
from h2go_claude.codec.content import REASONING
from h2go_claude.codec.records import FILLER, SYNTHETIC, AgentMeta
from h2go_claude.codec.sidefiles import SUBAGENTS
from h2go_core import clock, files, ids, jsonl
from h2go_core.model import Compaction, Context, Json, Media, Reasoning, Reply, Result, Session, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.text.sanitising import printable
from h2go_core.transcript import markers

_USAGE = Raw(b'{"input_tokens":0,"output_tokens":0}')


class _Row(Struct, rename="camel", omit_defaults=True, gc=False):
    # The picker looks for these first two in the head of the file, so they precede a prompt of any length.
    entrypoint: str
    is_sidechain: bool
    parent_uuid: str | None
    type: str
    uuid: str
    session_id: str
    cwd: str
    timestamp: str
    message: Any = None
    agent_id: str | None = None
    tool_use_result: Any = None
    attachment: Json | None = None
    is_meta: bool = False
    is_virtual: bool = False
    is_compact_summary: bool = False
    is_visible_in_transcript_only: bool = False
    subtype: str = ""
    content: str = ""
    level: str = ""
    logical_parent_uuid: str | None = None
    compact_metadata: Json | None = None
    hint: str = field(default="", name="h2go")


class _Text(Struct, tag="text", gc=False):
    text: str


class _ToolUse(Struct, tag="tool_use", gc=False):
    id: str
    name: str
    input: Json


class _ToolResult(Struct, tag="tool_result", gc=False):
    tool_use_id: str
    content: object
    is_error: bool


class _User(Struct, tag="user", tag_field="role", gc=False):
    content: Any


class _Assistant(Struct, tag="assistant", tag_field="role", omit_defaults=True, gc=False):
    """A reply names no model, since resuming would prefer that one to the user's own."""

    id: str
    type: str
    content: list[_Text | _ToolUse]
    stop_reason: str
    usage: Raw
    model: str = ""


def write(session: Session, path: Path, notices: Notices) -> None:
    with files.publish(path) as file:
        chain = Chain(file, paths.side_folder(path), ids.uuid(), session.directory)
        chain.turns(session.turns)
        chain.finish(session)


class Chain:
    """Appends rows to one file, each the child of the one before."""

    def __init__(self, file: IO[bytes], side: Path, session_id: str, directory: str, agent_id: str | None = None):
        self.file, self.side = file, side
        self.session_id, self.directory, self.agent_id = session_id, directory, agent_id
        self.leaf: str | None = None
        self.is_planning = False
        """Whether the rows that a fork copied leave the session in plan mode."""
        self._unanswered: _Row | None = None
        """The last user row, unless a reply follows it."""
        self._rows: list[_Row | Json] = []
        self._compactions_ahead = 0
        """The interface starts at the last compaction, so rows before it need no second copy of their output."""
        # The interface keys blocks by the start of their row's uuid, so that is where the counter goes. Decimal digits
        # are much faster to write, and pass for hexadecimal ones.
        stem = ids.uuid()
        self.uuids = map(f"%08d{stem[8:]}".__mod__, count(int(stem[:6], 16)))
        self._responses = map(f"msg_{stem[-12:]}%012d".__mod__, count())

    def turns(self, turns: list[Turn]) -> None:
        self._compactions_ahead = sum([*map(type, turn.steps)].count(Compaction) for turn in turns)
        for turn in turns:
            time = clock.iso(turn.time)
            typed = [_block(part) for part in turn.prompt if not isinstance(part, Context)]
            only_text = typed[0].get("text") if len(typed) == 1 else None
            self._add("user", _User(only_text or typed), time).hint = "prompt"
            for step in (*(part for part in turn.prompt if isinstance(part, Context)), *turn.steps):
                if type(step) is Reply:
                    self._reply(step, time := clock.iso(step.time))
                elif type(step) is Compaction:
                    self._compaction(step, time := clock.iso(step.time))
                elif type(step) is Context:
                    self._add("user", _User(step.text), time).is_meta = True
                    if briefing := markers.briefing_in(step.text):
                        self._system("informational", f"h2go: {printable(briefing)}", time).level = "notice"
                if len(self._rows) > 32:
                    self._flush()
        self._flush()

    def result(self, call: ToolCall, name: str, result: Result, time: str) -> None:
        text = result.for_model
        content: Raw | list[Json]
        if result.media or (call.child and text.strip()):
            text = text if text.strip() else ""  # The API refuses a blank block.
            content = ([_block(Text(text))] if text else []) + [_block(media) for media in result.media]
        else:
            content = jsonl.string(text)
        agent_id = self._subagent(call, call.child) if call.child else ""
        row = self._add("user", _User([_ToolResult(call.id, content, result.is_error)]), time)
        if text != result.output:
            row.tool_use_result, row.hint = display.whole(name, result), "excerpt"
        elif agent_id or not self._compactions_ahead:
            row.tool_use_result = display.details(call, name, result, agent_id)

    def exit_plan_mode(self, time: str) -> None:
        """Withdraw the reminder not to edit, which Claude Code does only when it sees the mode change."""
        self._add("attachment", None, time).attachment = {"type": "plan_mode_exit", "planExists": False}

    def finish(self, session: Session) -> None:
        """Write the rows about the session as a whole. The picker reads the title from the tail of the file."""
        if self._unanswered:
            # Otherwise Claude Code would invent this reply on resuming, and send it. A virtual row is never sent.
            filler = _Assistant(next(self._responses), "message", [_Text(FILLER)], "end_turn", _USAGE, SYNTHETIC)
            self._add("assistant", filler, self._unanswered.timestamp).is_virtual = True
        rows: list[Json] = [{"type": "last-prompt", "leafUuid": self.leaf}]
        if mode := session.status.mode:
            rows.append({"type": "permission-mode", "permissionMode": "plan", "h2go": mode})
        elif self.is_planning:
            rows.append({"type": "permission-mode", "permissionMode": "default"})
        kind, key = ("custom-title", "customTitle") if session.is_named else ("ai-title", "aiTitle")
        origin = {"h2goOrigin": f"{session.harness}:{session.id}"} if session.harness and session.id else {}
        rows.append({"type": kind, key: session.title, **origin})
        self._rows += [{**row, "sessionId": self.session_id} for row in rows]
        self._flush()

    def agent_file(self, agent_id: str, suffix: str = ".jsonl") -> Path:
        return self.side / SUBAGENTS / f"agent-{agent_id}{suffix}"

    def _reply(self, reply: Reply, time: str) -> None:
        """A row for each block. Rows that share a message id are one response."""
        response = next(self._responses)
        stop = "tool_use" if type(reply.parts[-1]) is ToolCall else "end_turn"
        calls: list[tuple[ToolCall, str]] = []
        for part in reply.parts:
            block: _Text | _ToolUse
            if isinstance(part, ToolCall):
                calls.append((part, name := display.name(part)))
                if not self._compactions_ahead and (caption := display.caption(part, name)):
                    self._system("informational", caption, time)
                block = _ToolUse(part.id, name, part.input)
            else:
                block = _Text(part.text if type(part) is Text else part.text.join(REASONING))
            row = self._add("assistant", _Assistant(response, "message", [block], stop, _USAGE), time)
            if type(part) is Reasoning:
                row.hint = "reasoning"
        for call, name in calls:
            self.result(call, name, call.result or Result(), time)

    def _compaction(self, compaction: Compaction, time: str) -> None:
        self._compactions_ahead -= 1
        boundary = self._system("compact_boundary", "Conversation compacted", time)
        boundary.logical_parent_uuid, boundary.parent_uuid = boundary.parent_uuid, None
        boundary.compact_metadata = {"trigger": "auto", "preTokens": 0}
        row = self._add("user", _User(compaction.summary), time)
        row.is_compact_summary = row.is_visible_in_transcript_only = True

    def _subagent(self, call: ToolCall, child: Session) -> str:
        id = new_agent_id()
        with files.publish(self.agent_file(id, ".meta.json")) as file:
            file.write(jsonl.encode(AgentMeta(child.agent or "general-purpose", child.title, call.id)))
        with files.publish(self.agent_file(id)) as file:
            Chain(file, self.side, self.session_id, self.directory, id).turns(child.turns)
        return id

    def _system(self, subtype: str, text: str, time: str) -> _Row:
        """A row that is shown, and never sent to the model."""
        row = self._add("system", None, time)
        row.subtype, row.content, row.level = subtype, text, "info"
        return row

    def _add(self, type: str, message: _User | _Assistant | None, time: str) -> _Row:
        parent, agent, uuid = self.leaf, self.agent_id, next(self.uuids)
        row = _Row("cli", agent is not None, parent, type, uuid, self.session_id, self.directory, time, message, agent)
        self._rows.append(row)
        if message:
            self._unanswered = row if type == "user" else None
        self.leaf = uuid
        return row

    def _flush(self) -> None:
        self.file.write(jsonl.encode_lines(self._rows))
        self._rows.clear()


def new_agent_id() -> str:
    return f"a{os.urandom(8).hex()}"


def _block(part: Text | Media) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    source = {"type": "base64", "media_type": part.mime, "data": part.data}
    if part.mime.startswith("image/"):
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, **({"title": part.name} if part.name else {})}
