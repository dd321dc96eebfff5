"""From a prepared session to a paginated rollout, which holds everything twice: for the model and for the screen.

Items get no ids, because the API would look them up. There is no `turn_context`, because Codex would adopt its model.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from msgspec import Raw, Struct

from h2go_codex.codec import display
from h2go_codex.codec.threads import Thread
from h2go_codex.settings import STOCK_PROVIDER
from h2go_codex.tools import AGENT_SUFFIX, SCRIPT
from h2go_core import clock, files, ids, jsonl
from h2go_core.jsonl import encode
from h2go_core.model import (
    Compaction,
    Context,
    Json,
    Media,
    Mode,
    PromptPart,
    Reasoning,
    Reply,
    Result,
    Session,
    Step,
    Text,
    ToolCall,
    Turn,
)
from h2go_core.notices import Notices
from h2go_core.prepare.phases import FINAL, phase_of
from h2go_core.transcript import markers

_FREEFORM = ("apply_patch", SCRIPT)
_READ_ONLY = {
    "type": "managed",
    "file_system": {
        "type": "restricted",
        "entries": [{"path": {"type": "special", "value": {"kind": "root"}}, "access": "read"}],
    },
    "network": "restricted",
}
_NO_RESULT = Result(is_error=True)


class _Record(Struct, omit_defaults=True, gc=False):
    pass


class _Line(_Record):
    timestamp: str
    ordinal: int
    type: str
    payload: object


class _Part(_Record):
    type: str
    text: str | None = None
    image_url: str | None = None


class _Message(_Record, tag="message"):
    role: str
    content: list[_Part]
    phase: str = ""
    h2go: str = ""


class _Call(_Record):
    type: str
    call_id: str
    name: str
    namespace: str | None = None
    arguments: str | None = None
    input: str | None = None
    h2go: str = ""


class _Output(_Record):
    type: str
    call_id: str
    output: object
    h2go: str


class _Completed(_Record, tag="item_completed"):
    thread_id: str
    turn_id: str
    item: Json


def write(session: Session, path: Path, notices: Notices, provider: str = STOCK_PROVIDER) -> None:
    """Subagents' rollouts go next to it."""
    thread = Thread.new(session, path.parent, provider)
    thread.path = path
    with batch() as written, rollout(thread, session, written) as writer:
        writer.turns(session.turns)
        writer.restrict(session.status.mode)


@contextmanager
def batch() -> Iterator[list[Thread]]:
    """The threads written so far, children first. If the block fails they are deleted."""
    written: list[Thread] = []
    try:
        yield written
    except BaseException:
        for thread in reversed(written):
            with suppress(OSError):
                thread.path.unlink()
        raise


@contextmanager
def rollout(thread: Thread, session: Session, written: list[Thread], header: Json | None = None) -> Iterator["Writer"]:
    with files.publish(thread.path) as file:
        writer = Writer(file, thread, written)
        writer.record("session_meta", {**(header or {}), **thread.header(session)})
        yield writer
    written.append(thread)


class Writer:
    def __init__(self, file: IO[bytes], thread: Thread, written: list[Thread]) -> None:
        self.thread, self.written, self.write = thread, written, file.write
        self.ordinal, self.compactions = -1, 0
        self.task = ""
        """The id of the turn in progress."""
        self._ids = ids.uuids()
        self._folder = display.folder_uri(thread.directory)
        self._time: datetime | None = None
        self._stamp = ""
        self._set_time(thread.created or clock.now())

    def turns(self, turns: list[Turn]) -> None:
        for turn in turns:
            self.begin(turn)
            self.turn(turn)
            self.end()

    def restrict(self, mode: Mode) -> None:
        """Have Codex resume in the mode. It needs every field here, and an empty model means the user's own."""
        if mode:
            settings = {
                "model": "",
                "model_provider_id": self.thread.provider,
                "cwd": self.thread.directory,
                "approval_policy": "on-request",
                "approvals_reviewer": "user",
                "permission_profile": _READ_ONLY,
                "collaboration_mode": {"mode": "plan" if mode == "plan" else "default", "settings": {"model": ""}},
            }
            self.event("thread_settings_applied", thread_id=self.thread.id, thread_settings=settings)

    def begin(self, turn: Turn) -> None:
        self._set_time(turn.time)
        self.task = next(self._ids)
        self.event("task_started", turn_id=self.task, started_at=clock.millis(self._time) // 1000)

    def end(self) -> None:
        self.event("task_complete", turn_id=self.task, completed_at=clock.millis(self._time) // 1000)
        self.task = ""

    def turn(self, turn: Turn) -> None:
        self.record("response_item", _Message("user", [_input(part) for part in turn.prompt], h2go="ok"))
        self._show_prompt(turn)
        for at, step in enumerate(turn.steps):
            if type(step) is Reply:
                self._reply(step, turn.steps, at)
            elif type(step) is Context:
                self.record("response_item", _Message("user", [_input(step)]))
                if markers.briefing_in(step.text):  # Codex folds away every entry but a prompt and a final answer.
                    self._show_text(markers.unframe(step.text) or "", FINAL)
            elif type(step) is Compaction:
                self._set_time(step.time)
                kept = _Message("user", [_Part("input_text", step.summary)])
                self.compactions += 1  # Without this number, Codex reads all that came before, on every opening.
                history = {"replacement_history": [kept], "window_number": self.compactions}
                self.record("compacted", {"message": step.summary, **history, "h2go": "ok"})
                self._show({"type": "ContextCompaction", "id": self._entry_id()})

    def show(self, turn: Turn, children: dict[str, Thread]) -> None:
        """Write only the screen's records of a turn. `children` has the subagents' threads by their calls' ids."""
        self._show_prompt(turn)
        for at, step in enumerate(turn.steps):
            if type(step) is Compaction:
                self._show({"type": "ContextCompaction", "id": self._entry_id()})
            for part in step.parts if type(step) is Reply else ():
                if type(part) is Text:
                    self._show_text(part.text, phase_of(turn.steps, at))
                elif type(part) is Reasoning:
                    self._show({"type": "Reasoning", "id": self._entry_id(), "summary_text": [part.text]})
                elif type(part) is ToolCall:
                    result = part.result or _NO_RESULT
                    self._show(display.call(part, self._entry_id(), result.output, result.is_error, self._folder))
                    if part.id in children:
                        self._show_child(part, children[part.id])

    def record(self, type: str, payload: object) -> None:
        self.ordinal += 1
        self.write(jsonl.encode_lines((_Line(self._stamp, self.ordinal, type, payload),)))

    def event(self, type: str, **fields: object) -> None:
        self.record("event_msg", {"type": type, **fields})

    def _show_prompt(self, turn: Turn) -> None:
        shown = [
            _Part("image", image_url=part.url) if isinstance(part, Media) else _Part("text", part.text)
            for part in turn.prompt
            if not isinstance(part, Context)
        ]
        if shown:
            self._show({"type": "UserMessage", "id": self._entry_id(), "content": shown})

    def _reply(self, reply: Reply, steps: list[Step], at: int) -> None:
        self._set_time(reply.time)
        calls = []
        for part in reply.parts:
            if type(part) is ToolCall:
                calls.append((part, self._call(part)))
            elif type(part) is Text:
                self._show_text(part.text, phase := phase_of(steps, at))
                self.record("response_item", _Message("assistant", [_Part("output_text", part.text)], phase))
            elif type(part) is Reasoning:  # The API refuses any that it did not encrypt itself.
                self._show({"type": "Reasoning", "id": self._entry_id(), "summary_text": [part.text], "h2go": "ok"})
        for call, kind in calls:
            self._result(call, kind)

    def _call(self, call: ToolCall) -> str:
        """Returns the type of the item that answers it."""
        name, namespace = call.name, None
        if name in _FREEFORM and len(call.input) == 1 and isinstance(text := call.input.get("input"), str):
            self.record("response_item", _Call("custom_tool_call", call.id, name, input=text, h2go="ok"))
            return "custom_tool_call_output"
        if call.kind == "mcp" and name.startswith("mcp__") and not call.arguments["server"].endswith("_"):
            name, namespace = call.arguments["tool"], f"mcp__{call.arguments['server']}"
        self.record("response_item", _Call("function_call", call.id, name, namespace, encode(call.input).decode()))
        return "function_call_output"

    def _result(self, call: ToolCall, kind: str) -> None:
        result = call.result or _NO_RESULT
        if call.child:
            label = str(call.arguments.get("description") or "agent")[:40]
            child = self.thread.child(call.child, f"{label} {len(self.written) + 1}")
            with rollout(child, call.child, self.written) as writer:
                writer.turns(call.child.turns)
            self._show_child(call, child)
        whole = jsonl.string(result.output)  # It is written twice, and is most of a rollout.
        self._show(display.call(call, call.id, whole, result.is_error, self._folder))
        output: Raw | str | list[_Part] = whole if result.excerpt is None else result.excerpt
        if result.media:
            output = [_input(part) for part in ([Text(result.for_model)] if result.output else []) + result.media]
        self.record("response_item", _Output(kind, call.id, output, "failed" if result.is_error else "ok"))

    def _show_text(self, text: str, phase: str) -> None:
        self._show({"type": "AgentMessage", "id": self._entry_id(), "content": [_Part("Text", text)], "phase": phase})

    def _show_child(self, call: ToolCall, child: Thread) -> None:
        entry = {"type": "SubAgentActivity", "id": call.id + AGENT_SUFFIX, "kind": "started"}
        self._show({**entry, "agent_thread_id": child.id, "agent_path": child.agent_path})

    def _show(self, entry: Json) -> None:
        self.record("event_msg", _Completed(self.thread.id, self.task, entry))

    def _entry_id(self) -> str:
        """An id for an entry on the screen, which need only be unique in its turn."""
        return f"item.{self.ordinal}"

    def _set_time(self, time: datetime | None) -> None:
        if time and time != self._time:
            self._time, self._stamp = time, clock.iso(time)


def _input(part: PromptPart) -> _Part:
    return _Part("input_image", image_url=part.url) if isinstance(part, Media) else _Part("input_text", part.text)
