"""From `events.jsonl` to a session. A rewind cuts the file, so all of it is the live branch."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_copilot import paths, todos, workspace
from h2go_copilot.codec import prompts, records, status
from h2go_copilot.codec.records import Event
from h2go_copilot.tools import TOOLS
from h2go_core import clock, files, jsonl
from h2go_core.errors import StoreError
from h2go_core.model import Compaction, Media, PromptPart, Reasoning, Result, Session, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.store import Entry, readings
from h2go_core.transcript import MAX_DEPTH, Transcript, markers

NAME = "copilot"
EVENT = Decoder(Event)
_STRING, _ANY = Decoder(str | None), Decoder()
_SUCCESS_FOOTER = re.compile(r"<shellId: [^<>]* completed with exit code 0>\Z")
_CANCELLED = "User cancelled the request."
_UNTRACED = f"An event of a subagent that no tool call started, or that is over {MAX_DEPTH} levels deep, is left out"


def read(path: Path, notices: Notices) -> Session:
    return readings.keep(path, reader := Reader(path, notices), reader.read())


def read_from(entry: Entry, offset: int, notices: Notices) -> Session | None:
    session = (reader := Reader(Path(entry.path), notices)).read(offset)
    return None if reader.has_loose_end else session


class Agent(Struct):
    """The main conversation, or a subagent's."""

    transcript: Transcript
    depth: int = 0
    turn: int | None = None
    """The main conversation's turn that started this subagent."""
    id: str = ""
    name: str = ""
    title: str = ""
    thought: tuple[str, str] = ("", "")
    """The newest reasoning and the type of its event. Some versions record it in two."""
    compacting: tuple[int, int] | None = None
    """The turn and step at which a running compaction began. What follows stays in the model's view."""


class Reader:
    def __init__(self, path: Path, notices: Notices) -> None:
        self.path, self.notices = path, notices
        self.main = Agent(Transcript(notices))
        self.start = records.Start()
        self.directory = ""
        self.tracker = status.Tracker()
        self.turn_of: list[int | None] = [None]
        """For a fork: by line number, the turn that needs the line. None where no turn does, or it is damaged."""
        self.has_loose_end = False
        """Whether a line refers to something that no line before it had."""
        self._calls: dict[str, tuple[ToolCall, Agent, int]] = {}
        self._children: dict[int, tuple[ToolCall, Agent]] = {}
        self._agents: dict[str, Agent] = {}
        self._assets: dict[str, tuple[records.Attachment, int]] = {}
        self._commands: dict[str, str] = {}
        self._skills: dict[str, str] = {}
        self._last_todo: ToolCall | None = None

    def read(self, start: int = 0) -> Session:
        """`start` is the byte from which to read."""
        turns, turn_of = self.main.transcript.turns, self.turn_of
        seen: set[int] = set()
        with open(self.path, "rb", jsonl.BUFFER) as file:
            file.seek(start)
            for number, line, event in jsonl.records(EVENT, file, self.path, self.notices):
                handler = _HANDLERS.get(event.type)
                if handler and event.id:  # A line that was written twice counts once.
                    if (key := hash(line)) in seen:
                        continue
                    seen.add(key)
                while len(turn_of) < number:
                    turn_of.append(None)
                agent = self._agents.get(event.agent_id) if event.agent_id else self.main
                self.has_loose_end |= agent is None and event.type != "subagent.started"
                turn_of.append(len(turns) - 1 if agent is None or agent.turn is None else agent.turn)
                if handler:
                    self._handle(handler, event, agent, number)
                elif event.type not in records.BOOKKEEPING and not event.type.startswith(records.BOOKKEEPING_FAMILIES):
                    self.notices.unknown(event.type)
        return self._finish()

    def _handle(self, handler: "Handler", event: Event, agent: Agent | None, number: int) -> None:
        decoder, method = handler
        if agent is None and event.type not in ("subagent.started", "session.binary_asset"):
            return self.notices.add("unsupported", _UNTRACED)
        try:
            method(self, jsonl.decode(decoder, event.data), event, agent or self.main)
        except DecodeError as error:
            self.turn_of[number] = None
            jsonl.damaged(self.notices, self.path, number, error)

    def _finish(self) -> Session:
        for call, child in self._children.values():
            if child.transcript.turns:
                first = child.transcript.turns[0]
                if first.time is None and not first.prompt and call.kind == "task":  # Older versions log no prompt.
                    first.prompt.append(Text(call.arguments["prompt"]))
                call.child = child.transcript.session(NAME, child.id, title=child.title, agent=child.name)
        for turn in self.main.transcript.turns:
            _reopen_questions(turn)
        folder = paths.session_folder(self.path)
        fields = workspace.load(folder) if folder else {}
        if folder and self._last_todo and self._last_todo.kind == "other":
            self._attach_todos(self._last_todo, folder)
        session = self.main.transcript.session(
            NAME,
            self.start.session_id or workspace.get(fields, "id") or (folder.name if folder else self.path.stem),
            title=workspace.title(fields) or (self.start.h2go.title if self.start.h2go else ""),
            directory=workspace.get(fields, "cwd") or self.directory,
            agent=self.main.name,
        )
        session.is_named = workspace.is_named(fields) if fields else bool(self.start.h2go and self.start.h2go.is_named)
        if (found := self.tracker.status(session.turns)) != session.status:
            session.status = found
        for call, _ in self._children.values():
            if call.child:
                call.child.directory = session.directory
        return session

    def _attach_todos(self, call: ToolCall, folder: Path) -> None:
        """The database holds the list as the last query left it, so that query stands for the list."""
        database = files.inside(folder, paths.DATABASE)
        try:
            if database and (items := todos.load(database)) is not None:
                call.kind, call.arguments = "todo", {"todos": items}
        except StoreError as error:
            self.notices.add("damaged", f"The to-do list in {database} is left out ({error.__cause__})")

    def _begin(self, data: records.Start, event: Event, agent: Agent) -> None:
        if not self.start.session_id:
            self.start, self.directory = data, data.context.cwd if data.context else ""

    def _move(self, data: records.WorkingFolder, event: Event, agent: Agent) -> None:
        if agent is self.main:
            self.directory = data.cwd or self.directory

    def _user(self, data: records.UserMessage, event: Event, agent: Agent) -> None:
        transcript = agent.transcript
        if prompts.is_prompt(data):
            if agent is self.main:
                self.turn_of[-1] = len(transcript.turns)
            parts: list[PromptPart] = [Text(data.content), *self._media(data.attachments), *prompts.additions(data)]
            transcript.prompt(parts, clock.parse(event.timestamp))
        elif markers.unframe(data.content) is not None:
            transcript.context(data.content)
        elif not data.is_autopilot_continuation:
            transcript.context(prompts.without_ambient(data.transformed_content or data.content))

    def _assistant(self, data: records.AssistantMessage, event: Event, agent: Agent) -> None:
        if data.parent_tool_call_id and agent is self.main:
            if (child := self._child(data.parent_tool_call_id)) is None:
                return self.notices.add("unsupported", _UNTRACED)
            agent = child
        time, model, response = clock.parse(event.timestamp), data.model or "", len(self.turn_of)
        reply = agent.transcript.reply
        if data.reasoning_text and self._is_new(data.reasoning_text, event, agent):
            reply(Reasoning(data.reasoning_text), time, model, response)
        if data.reasoning_opaque or data.encrypted_content:
            agent.transcript.signed()
        if data.content:
            reply(Text(data.content), time, model, response)
        for request in data.tool_requests or ():
            call = _call(request, request.name, request.arguments)
            reply(call, time, model, response)
            self._await(call, agent)

    def _await(self, call: ToolCall, agent: Agent) -> None:
        self._calls[call.id] = call, agent, len(agent.transcript.turns) - 1 if agent.turn is None else agent.turn

    def _started(self, data: records.ToolStart, event: Event, agent: Agent) -> None:
        """Some versions record a call's arguments only here, and some the whole call."""
        if known := self._calls.get(data.tool_call_id):
            call, _, self.turn_of[-1] = known
            if not call.input and (arguments := jsonl.decode(_ANY, data.arguments)):
                whole = _call(data, call.name, arguments)
                call.input = whole.input
                if call.kind == "mcp":
                    call.arguments["input"] = whole.input
                else:
                    call.kind, call.arguments = whole.kind, whole.arguments
        elif data.tool_name and data.tool_call_id not in self._commands:
            self.has_loose_end = True
            if data.parent_tool_call_id and agent is self.main:
                if (child := self._child(data.parent_tool_call_id)) is None:
                    return self.notices.add("unsupported", _UNTRACED)
                agent = child
            call = _call(data, data.tool_name, jsonl.decode(_ANY, data.arguments))
            agent.transcript.reply(call, clock.parse(event.timestamp), "", len(self.turn_of))
            self._await(call, agent)

    def _reasoning(self, data: records.Content, event: Event, agent: Agent) -> None:
        if self._is_new(data.content, event, agent):
            agent.transcript.reply(Reasoning(data.content), clock.parse(event.timestamp), "", len(self.turn_of))

    def _is_new(self, thought: str, event: Event, agent: Agent) -> bool:
        (last, type), agent.thought = agent.thought, (thought, event.type)
        return type == event.type or last != thought

    def _result(self, data: records.ToolResult, event: Event, agent: Agent) -> None:
        call = None
        if known := self._calls.get(data.tool_call_id):
            call, agent, self.turn_of[-1] = known
        shown = data.result or records.Output()
        text = shown.content
        if data.error and not data.success:
            text = data.error if isinstance(data.error, str) else data.error.message
        if shown.detailed_content and markers.is_excerpt(text):
            text = _whole(shown) or text
        exit_code = data.shell_execution.exit_code if data.shell_execution else 0
        if (command := self._commands.pop(data.tool_call_id, None)) is not None:
            return agent.transcript.context(f"The user ran a command (exit code {exit_code}):\n$ {command}\n{text}")
        if data.shell_execution and (footer := _SUCCESS_FOOTER.search(text[-200:])):
            text = text.removesuffix(footer[0])
        result = Result(text, not data.success or exit_code != 0, self._media(shown.binary_results_for_llm))
        agent.transcript.result(data.tool_call_id, result)
        if call and agent is self.main and data.success:
            self.tracker.result(call, shown.content)
            if call.kind == "todo" or _is_todo_query(call):
                self._last_todo = call

    def _command(self, data: records.UserCommand, event: Event, agent: Agent) -> None:
        self._commands[data.tool_call_id] = str(data.arguments.get("command", ""))

    def _subagent(self, data: records.SubagentStart, event: Event, agent: Agent) -> None:
        if child := self._child(data.tool_call_id):
            child.id, child.name, child.title = event.agent_id or "", data.agent_name, data.agent_description
            if event.agent_id:
                self._agents[event.agent_id] = child

    def _select(self, data: records.Selection, event: Event, agent: Agent) -> None:
        if agent is self.main:
            agent.name = data.agent_name

    def _child(self, call_id: str) -> Agent | None:
        """The subagent of a call. The current line is its own, and so belongs to that call's turn."""
        if call_id not in self._calls or self._calls[call_id][1].depth == MAX_DEPTH:
            self.has_loose_end = True
            return None
        call, parent, turn = self._calls[call_id]
        self.turn_of[-1] = turn
        if id(call) not in self._children:
            self._children[id(call)] = call, Agent(Transcript(self.notices), parent.depth + 1, turn)
        return self._children[id(call)][1]

    def _asset(self, data: records.Attachment, event: Event, agent: Agent) -> None:
        self._assets.setdefault(data.asset_id or "", (data, len(self.turn_of) - 1))
        self.turn_of[-1] = None

    def _media(self, attachments: list[records.Attachment] | None) -> list[Media]:
        found = []
        for item in attachments or ():
            source = item
            if item.asset_id in self._assets and not item.data:
                source, line = self._assets[item.asset_id]
                users = (turn for turn in (self.turn_of[line], self.turn_of[-1]) if turn is not None)
                self.turn_of[line] = min(users, default=None)
            if source.data and source.mime_type:
                found.append(Media(source.mime_type, source.data, item.display_name or ""))
            elif item.asset_id or item.omitted_reason:
                self.has_loose_end |= bool(item.asset_id)
                self.notices.add("damaged", "An attachment whose content is not in the session is left out")
        return found

    def _compacting(self, data: object, event: Event, agent: Agent) -> None:
        turns = agent.transcript.turns
        agent.compacting = (len(turns) - 1, len(turns[-1].steps)) if turns else None

    def _compacted(self, data: records.CompactionEnd, event: Event, agent: Agent) -> None:
        began, agent.compacting = agent.compacting, None
        summary, time = data.summary_content or "", clock.parse(event.timestamp)
        if began and agent is self.main:
            self.turn_of[-1] = began[0]
        if not data.success or markers.is_note(summary):
            return
        self.has_loose_end |= not began
        if began:
            agent.transcript.turns[began[0]].steps.insert(began[1], Compaction(summary, time))
        else:
            agent.transcript.compaction(summary, time)

    def _cleared(self, data: records.Cleared, event: Event, agent: Agent) -> None:
        if agent.transcript.turns:
            summary = data.initial_message or "The context was cleared."
            agent.transcript.compaction(summary, clock.parse(event.timestamp))

    def _skill(self, data: records.Skill, event: Event, agent: Agent) -> None:
        if content := data.content or self._skills.get(data.name):
            self._skills[data.name] = content
        self.has_loose_end |= not content
        if content and data.trigger != "user-invoked":  # The prompt that follows holds that one.
            agent.transcript.context(f'<skill-context name="{data.name}">\n{content}\n</skill-context>')

    def _notification(self, data: records.Notification, event: Event, agent: Agent) -> None:
        kind = data.kind if isinstance(data.kind, dict) else {}
        self.tracker.end_job(kind)
        is_ambient = kind.get("type") == "instruction_discovered"
        agent.transcript.context(prompts.without_ambient(data.content), ambient=is_ambient)

    def _abort(self, data: records.Abort, event: Event, agent: Agent) -> None:
        agent.transcript.context("The turn was interrupted.")
        if data.reason == "autopilot_credit_limit":
            agent.transcript.error("Autopilot reached its credit limit.", is_limit=True)
        else:
            agent.transcript.interrupted()

    def _mode(self, data: records.ModeChange, event: Event, agent: Agent) -> None:
        if agent is self.main:
            self.tracker.change_mode(data)

    def _response(self, data: records.HumanResponse, event: Event, agent: Agent) -> None:
        if data.response:
            self.tracker.respond(data.response)

    def _error(self, data: records.Failure, event: Event, agent: Agent) -> None:
        is_limit = data.error_type in ("rate_limit", "quota") or data.status_code in (402, 429)
        agent.transcript.error(data.message, is_limit=is_limit)


def _call(record: records.ToolRequest | records.ToolStart, name: str, arguments: Any) -> ToolCall:
    call = TOOLS.call(record.tool_call_id, name, arguments)
    if record.mcp_server_name and record.mcp_tool_name:
        call.kind = "mcp"
        call.arguments = {"server": record.mcp_server_name, "tool": record.mcp_tool_name, "input": call.input}
    return call


def _reopen_questions(turn: Turn) -> None:
    """A dialog that the user closed is unanswered, unless the agent went on without the answer."""
    for call in (call for reply in turn.replies[-1:] for call in reply.calls):
        if (
            call.result
            and call.result.output == _CANCELLED
            and (call.kind == "question" or call.name == "exit_plan_mode")
        ):
            call.result = None


def _is_todo_query(call: ToolCall) -> bool:
    return call.name == "sql" and todos.changes_list(call.input.get("query"))


def _whole(output: records.Output) -> str | None:
    try:
        return jsonl.decode(_STRING, output.detailed_content)
    except DecodeError:
        return None


Handler = tuple[Decoder[Any], Callable[[Reader, Any, Event, Agent], None]]
_HANDLERS: dict[str, Handler] = {
    "session.start": (Decoder(records.Start), Reader._begin),
    "session.context_changed": (Decoder(records.WorkingFolder), Reader._move),
    "session.binary_asset": (Decoder(records.Attachment), Reader._asset),
    "session.compaction_start": (Decoder(records.Record), Reader._compacting),
    "session.compaction_complete": (Decoder(records.CompactionEnd), Reader._compacted),
    "session.context_cleared": (Decoder(records.Cleared), Reader._cleared),
    "session.error": (Decoder(records.Failure), Reader._error),
    "user.message": (Decoder(records.UserMessage), Reader._user),
    "assistant.message": (Decoder(records.AssistantMessage), Reader._assistant),
    "assistant.reasoning": (Decoder(records.Content), Reader._reasoning),
    "tool.execution_start": (Decoder(records.ToolStart), Reader._started),
    "tool.execution_complete": (Decoder(records.ToolResult), Reader._result),
    "tool.user_requested": (Decoder(records.UserCommand), Reader._command),
    "subagent.started": (Decoder(records.SubagentStart), Reader._subagent),
    "subagent.selected": (Decoder(records.Selection), Reader._select),
    "subagent.deselected": (Decoder(records.Selection), Reader._select),
    "skill.invoked": (Decoder(records.Skill), Reader._skill),
    "skill.invoked_ref": (Decoder(records.Skill), Reader._skill),
    "system.notification": (Decoder(records.Notification), Reader._notification),
    "abort": (Decoder(records.Abort), Reader._abort),
    "session.mode_changed": (Decoder(records.ModeChange), Reader._mode),
    "human_response.recorded": (Decoder(records.HumanResponse), Reader._response),
}
