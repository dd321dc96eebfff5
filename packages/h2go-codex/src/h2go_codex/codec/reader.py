"""From a rollout to a session. The model's history is the source; the screen's records add what it lacks."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_codex.codec import content, details, rollouts, scripts, status
from h2go_codex.codec.lines import History, Repeats
from h2go_codex.codec.names import Names
from h2go_codex.codec.records import (
    TURN_ENDS,
    TURN_STARTS,
    CompactedLine,
    CompactionSummary,
    DisplayItem,
    Event,
    EventLine,
    Item,
    ItemLine,
    MetaLine,
    OtherLine,
    SettingsLine,
)
from h2go_codex.tools import AGENT_SUFFIX, SCRIPT, TOOLS
from h2go_core import clock, jsonl
from h2go_core.model import Context, Media, PromptPart, Reasoning, Reply, Result, Session, Text, ToolCall
from h2go_core.notices import Notices
from h2go_core.store import Entry, readings
from h2go_core.transcript import MAX_DEPTH, Transcript, markers

_QUIET_LINES = (None, "world_state", "inter_agent_communication_metadata", "session_state", "security_risk_score")
_QUIET_ITEMS = ("additional_tools", "ghost_snapshot", "configuration_update", "compaction_trigger")
_QUIET_EVENTS = frozenset({
    "token_count", "user_message", "agent_message", "agent_reasoning", "agent_reasoning_raw_content",
    "context_compacted", "thread_goal_updated", "entered_review_mode", "exited_review_mode",
    "guardian_assessment", "undo_completed", "dynamic_tool_call_request", "item_started", "turn_diff", "plan_update",
    "warning", "stream_error", "background_event", "session_configured", "shutdown_complete",
})  # fmt: skip
_TOOL_EVENTS = ("view_image_tool_call", "dynamic_tool_call_response", "sub_agent_activity")
_SPAWNS = ("SubAgentActivity", "CollabAgentToolCall", "sub_agent_activity", "collab_agent_spawn_end")
_OWN_NAMESPACES = (None, "", "functions", "collaboration", "multi_agent_v1", "message_user")
_UUID7 = re.compile(r"\w{8}-\w{4}-7")
_ANY = Decoder()


def read(path: Path, notices: Notices, names: Names | None = None, related: rollouts.Related | None = None) -> Session:
    related = related or rollouts.Related(path)
    session = readings.keep(path, reader := Reader(str(path), related, notices), reader.read())
    if related.home:
        (names or Names(related.home)).apply(session)
    return session


def read_from(entry: Entry, offset: int, notices: Notices) -> Session | None:
    """A rollback or another thread's header may reach back past the offset."""
    if not entry.path.endswith(".jsonl"):
        return None
    reader = Reader(entry.path, rollouts.Related(Path(entry.path)), notices)
    session = reader.read(offset)
    return None if reader.skipped or reader.headers else session


def has_rewound_turns(entry: Entry, related: rollouts.Related) -> bool:
    """A revert starts a new file for the thread. An older version only noted it in the same file."""
    reader = Reader(entry.path, related, Notices())
    reader.read()
    return bool(reader.skipped or reader.meta.history_base)


class Reader:
    """Reads one thread, and notes which records make up each turn so that a fork can copy them."""

    def __init__(self, path: str, related: rollouts.Related, notices: Notices, parent: "Reader | None" = None):
        self.path, self.related, self.notices = path, related, notices
        self.history = History(path, related, notices)
        self.meta, self.title = self.history.meta, self.history.origin.title
        self.is_named = self.history.origin.is_named
        self.tracker = status.Tracker()
        self.transcript = Transcript(notices)
        self.starts: list[int] = []
        """The number of the first record of each turn."""
        self.skipped: list[range] = []
        """Records that were rolled back, repeated, replayed or inherited."""
        self.position = -1
        """The number of the newest record."""
        self.links: dict[str, str] = {}
        """For a call that started a subagent, its thread."""
        self.children: dict[str, Reader] = {}
        self._depth: int = parent._depth + 1 if parent else 0
        self._visited: set[str] = parent._visited if parent else {self.meta.id}
        self._created = clock.parse(self.meta.timestamp)
        self._model = ""
        self._task = ""
        self._tasks: set[str] = set()
        self.headers = 0
        self._task_start: int | None = None
        self._skip_from: int | None = None
        self._shown: dict[str, tuple[DisplayItem, bytes] | None] = {}
        """Each call that awaits its output, with its entry on the screen and that entry's line."""
        self._scripts: list[tuple[ToolCall, list[ToolCall]]] = []

    def read(self, start: int = 0) -> Session:
        own = (self._depth and self.meta.subagent_history_start_ordinal) or 0
        repeats = Repeats(self.history, start)
        for line, record in self.history.records(self.notices, start):
            self.position += 1
            if own and (record.ordinal or 0) < own:
                self.skipped[:] = [range(self.position + 1)]
            elif repeats.has(line, record, self.position):
                self.skipped.append(range(self.position, self.position + 1))
            elif type(record) is EventLine:
                self._event(record.payload, line, record.timestamp)
            elif self._skip_from is not None:
                continue
            elif type(record) is ItemLine:
                self._item(record.payload, record.timestamp)
            elif type(record) is SettingsLine:
                self._model = record.payload.model or ""
                self.tracker.apply(record.payload, is_of_turn=True)
            elif type(record) is CompactedLine:
                self._compaction(record.payload, record.timestamp)
            elif type(record) is MetaLine:
                self.headers += 1
                if record.payload.h2go:
                    self.tracker.start_copy(record.payload.h2go.mode)
            elif type(record) is OtherLine and record.type not in _QUIET_LINES:
                self.notices.unknown(record.type)
        self._stop_skipping(self.position + 1)
        self._unpack_scripts()
        meta, named = self.meta, rollouts.identify(Path(self.path).name, self.path)
        id = meta.id or (named.thread if named else "")
        self.session = self.transcript.session(
            "codex", id, title=self.title, directory=meta.cwd, agent=meta.agent_role or ""
        )
        agents = []
        for call in self.session.calls() if self.links else ():
            if thread := self.links.get(call.id):
                call.child = self._child(thread)
                if call.child and self.children[thread].tracker.is_in_turn:
                    agents.append(str(call.arguments.get("description") or call.child.title))
        self.session.is_named = self.is_named
        if (found := self.tracker.status(self.session.turns, agents)) != self.session.status:
            self.session.status = found
        return self.session

    # The model's history

    def _item(self, item: Item, stamp: Any) -> None:
        kind = item.type
        if kind == "function_call" or kind == "custom_tool_call":
            self._call(item, stamp)
        elif kind == "function_call_output" or kind == "custom_tool_call_output":
            self._output(item)
        elif kind == "reasoning":
            parts = [*(item.summary or ()), *content.parts_of(item.content)] if item.content else item.summary
            if parts:
                self._reply(Reasoning("\n\n".join([part.text for part in parts if part.text])), stamp)
            self.transcript.signed()
        elif kind == "message" and item.role == "assistant":
            for part in content.parts_of(item.content):
                if part.text:
                    self._reply(Text(part.text), stamp)
        elif kind == "message":
            self._message(content.message(item, self.notices), stamp)
        elif kind == "agent_message":
            self._message(content.agent_message(item, self.notices), stamp)
        elif kind not in _QUIET_ITEMS:
            self._rare_item(item, stamp)

    def _rare_item(self, item: Item, stamp: Any) -> None:
        id = item.call_id or f"call_{self.position}"
        match item.type:
            case "local_shell_call":
                self._reply(TOOLS.call(id, "local_shell", item.action), stamp)
            case "tool_search_call":
                self._reply(TOOLS.call(id, "tool_search", item.arguments), stamp)
            case "tool_search_output":
                self.transcript.result(id, Result(jsonl.encode(item.tools).decode()))
            case "web_search_call":  # The server runs it, and keeps what it found.
                self._reply(TOOLS.call(id, "web_search", item.action), stamp)
                self.transcript.result(id, Result())
            case "image_generation_call":
                self._reply(TOOLS.call(id, "image_generation", {"prompt": item.revised_prompt}), stamp)
                images = [Media("image/png", item.result)] if item.result and isinstance(item.result, str) else []
                self.transcript.result(id, Result(media=images))
            case "compaction" | "compaction_summary" | "context_compaction":
                self._compaction(CompactionSummary(), stamp)
            case _:
                self.notices.unknown(item.type)

    def _message(self, parts: list[PromptPart], stamp: Any) -> None:
        contexts = [part for part in parts if type(part) is Context]
        if not self.meta.cwd:
            self.meta.cwd = content.directory(contexts)
        if len(contexts) == len(parts):
            for context in contexts:
                self.transcript.context(context.text, ambient=context.ambient)
                if not context.ambient and self.transcript.turns:
                    self._task_start = None
            return
        self._unpack_scripts()
        if len(self.starts) < len(self.transcript.turns):  # The first turn had no prompt.
            self.starts.append(0)
        self.starts.append(self.position if self._task_start is None else self._task_start)
        self._task_start = None
        self.transcript.prompt(parts, self._time(stamp))

    def _reply(self, part: Text | Reasoning | ToolCall, stamp: Any) -> None:
        self._task_start = None
        self.transcript.reply(part, self._time(stamp), self._model)

    def _call(self, item: Item, stamp: Any) -> None:
        name, input = item.name or "", item.input if item.arguments is None else item.arguments
        if item.namespace not in _OWN_NAMESPACES:
            name = f"{str(item.namespace).removesuffix('__')}__{name}"
        if type(input) is str and (item.input is None or input.startswith('{"')):
            try:
                input = jsonl.decode(_ANY, input)
            except DecodeError:  # Models do write broken JSON.
                input = input or None
        call = TOOLS.call(item.call_id or "", name, input)
        self._shown[call.id] = None
        self._reply(call, stamp)
        if name == SCRIPT and item.input is not None and not item.h2go:
            self._scripts.append((call, []))

    def _output(self, item: Item) -> None:
        id, result = item.call_id or "", content.result(item, self.notices)
        if shown := self._shown.pop(id, None):
            entry, line = shown
            if item.h2go:
                if markers.is_excerpt(result.output) and (whole := self._details(line)):
                    result.output = whole.outcome().output
            elif entry.type == "mcp_tool_call_end":
                result.is_error |= bool((found := self._details(line)) and found.outcome().is_error)
            elif entry.status in ("failed", "declined"):
                result.is_error = True
            if not item.h2go and content.is_clipped(result.output) and (whole := self._details(line)):
                result.output = max(result.output, whole.outcome().output, key=len)
        call = self.transcript.result(id, result)
        if call is None or item.h2go:
            return
        self.tracker.note_output(call, result)
        if call.kind == "question" and result.output.startswith("aborted"):  # The user quit without answering.
            call.result = None
        elif call.name == "spawn_agent" and (thread := content.json_object(result.output).get("agent_id")):
            self.links.setdefault(id, str(thread))

    def _compaction(self, summary: CompactionSummary, stamp: Any) -> None:
        text, turns = summary.message or "", self.transcript.turns
        # The summary was first logged as if the model had said it to the user.
        if turns and turns[-1].steps and not summary.h2go and type(reply := turns[-1].steps[-1]) is Reply:
            said = reply.parts[-1]
            if type(said) is Text and (text == said.text or text.endswith(f"\n{said.text}")):
                reply.parts.pop()
                if not reply.parts:
                    turns[-1].steps.pop()
        self._task_start = None
        self.transcript.compaction(text, self._time(stamp))

    # The screen's records

    def _event(self, event: Event, line: bytes, stamp: Any) -> None:
        kind = event.type
        if kind in TURN_STARTS:
            self._start_task(event)
        elif kind in _QUIET_EVENTS or self._skip_from is not None:
            return
        elif event.item:
            self._entry(event.item, event, line, stamp)
        elif kind in TURN_ENDS:
            self._end_task(event)
        elif kind == "error":
            self.transcript.error(str(event.message), is_limit=status.is_limit(event.codex_error_info))
        elif kind == "thread_settings_applied":
            if event.thread_settings:
                self.tracker.apply(event.thread_settings, is_of_turn=False)
        elif kind == "thread_rolled_back":
            self._roll_back(event.num_turns)
        elif kind == "thread_name_updated":
            self.title, self.is_named = event.thread_name or "", bool(event.thread_name)
        elif kind.endswith("_end") or kind in _TOOL_EVENTS:
            entry = DisplayItem(kind, event.call_id or "", event.status, event.process_id, event.exit_code)
            self._entry(entry, event, line, stamp)
        elif not kind.endswith(("_begin", "_delta")):
            self.notices.unknown(kind)

    def _entry(self, entry: DisplayItem, event: Event, line: bytes, stamp: Any) -> None:
        if entry.type in _SPAWNS and (found := self._details(line)) and (thread := found.spawned):
            self.links[(entry.id or found.event_id).removesuffix(AGENT_SUFFIX)] = thread
        if entry.process_id:
            self.tracker.note_end(entry)
        if entry.id in self._shown:
            self._shown[entry.id] = entry, line
        elif entry.h2go:
            if found := self._details(line):
                self._reply(Reasoning("\n\n".join(found.summary_text)), stamp)
        elif self._scripts and entry.id.startswith("exec-"):
            is_late = event.turn_id != self._task and event.turn_id in self._tasks  # It outlived an earlier turn.
            found = None if is_late else self._details(line)
            if found and (call := found.call(self.meta.cwd)):
                self._scripts[-1][1].append(call)

    def _details(self, line: bytes) -> details.CallDetails | None:
        try:
            return details.decode(line)
        except DecodeError as error:
            self.notices.add("damaged", f"{self.path}: skipped the details of a tool call ({error})")
            return None

    def _unpack_scripts(self) -> None:
        """Call it only once a turn is over, because a script may go on running after its first output."""
        if not self._scripts:
            return
        calls = {id(script): scripts.unpack(script, recorded) for script, recorded in self._scripts}
        for reply in self.transcript.turn.replies:
            reply.parts = [new for part in reply.parts for new in calls.get(id(part)) or (part,)]
        self._scripts.clear()

    # Which records count

    def _start_task(self, event: Event) -> None:
        task = event.turn_id or ""
        self._stop_skipping(self.position)
        # A second header comes with a copy of that thread's history. Version 7 UUIDs sort by time.
        is_inherited = self._depth and self.meta.forked_from_id and _UUID7.match(task) and task < self.meta.id
        if self.headers > 1 and task and (task in self._tasks or is_inherited):
            self._skip_from = self.position
        else:
            self._task, self._task_start = task, self.position
            self._tasks.add(task)
            self.tracker.start_turn(event.trigger)

    def _end_task(self, event: Event) -> None:
        self.tracker.is_in_turn = False
        if isinstance(error := event.error, dict):
            self.transcript.error(str(error.get("message")), is_limit=status.is_limit(error.get("codex_error_info")))
        elif error:
            self.transcript.error(str(error))
        elif event.type == "turn_aborted" and event.reason in (None, "interrupted"):
            self.transcript.interrupted()

    def _stop_skipping(self, end: int) -> None:
        if self._skip_from is not None:
            self.skipped.append(range(self._skip_from, end))
            self._skip_from = None

    def _roll_back(self, count: int) -> None:
        self._unpack_scripts()
        kept = max(len(self.transcript.turns) - max(count, 0), 0)
        start = self.position if kept == len(self.transcript.turns) else self.starts[kept] if self.starts else 0
        self.skipped.append(range(start, self.position + 1))
        self.transcript.rewind(kept)
        del self.starts[kept:]
        self._task_start = None

    def _child(self, thread: str) -> Session | None:
        rollout = self.related.threads.get(thread)
        if thread in self._visited:
            return None
        if rollout is None:
            self.notices.add("damaged", "A subagent's rollout is missing, so its transcript is left out")
        elif self._depth == MAX_DEPTH:
            self.notices.add("oversized", f"Subagents more than {MAX_DEPTH} levels down are left out")
        else:
            self._visited.add(thread)
            self.children[thread] = Reader(rollout.path, self.related, self.notices, self)
            return self.children[thread].read()
        return None

    def _time(self, stamp: Any) -> datetime | None:
        return clock.parse(stamp) or self._created
