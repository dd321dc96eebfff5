"""From a prepared session to a paginated rollout, where all is written twice: for the model and for the screen.

No item has an id, which the API would look up, and there is no `turn_context`, whose model and rights Codex adopts.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from h2go_codex.codec import display
from h2go_codex.codec.threads import Thread
from h2go_codex.settings import STOCK_PROVIDER
from h2go_codex.tools import AGENT_SUFFIX, SCRIPT
from h2go_core import clock, files, ids
from h2go_core.jsonl import encode
from h2go_core.model import (
    Compaction,
    Context,
    Json,
    Media,
    Mode,
    Reasoning,
    Reply,
    Result,
    Session,
    Text,
    ToolCall,
    Turn,
)
from h2go_core.notices import Notices
from h2go_core.prepare.phases import FINAL, phase_of
from h2go_core.transcript import markers

_LINE = b'{"timestamp":"%b","ordinal":%d,"type":"%b","payload":%b}\n'
_ITEM = b'{"timestamp":"%b","ordinal":%d,"type":"response_item","payload":{"type":"%b",%b}}\n'
_ENTRY = (
    b'{"timestamp":"%b","ordinal":%d,"type":"event_msg",'
    b'"payload":{"type":"item_completed","thread_id":"%b","turn_id":"%b","item":%b}}\n'
)
_TEXT = b'{"type":"input_text","text":%b}'
_ANSWER = b'"role":"assistant","content":[{"type":"output_text","text":%b}],"phase":"%b"'
_IMAGE = b'{"type":"input_image","image_url":%b}'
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
        self.ordinal = -1
        self.task = ""
        """The id of the turn in progress."""
        self._ids = ids.uuids()
        self._thread_id, self._task_id = thread.id.encode(), b""
        self._folder = display.folder_uri(thread.directory)
        self._time: datetime | None = None
        self._stamp = b""
        self._set_time(thread.created or clock.now())

    def turns(self, turns: list[Turn]) -> None:
        for turn in turns:
            self.begin(turn)
            self.turn(turn)
            self.end()

    def restrict(self, mode: Mode) -> None:
        """Have Codex resume in the mode. It ignores settings that lack a field, and takes no model for the default."""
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
        self._task_id = self.task.encode()
        self.event("task_started", turn_id=self.task, started_at=clock.millis(self._time) // 1000)

    def end(self) -> None:
        self.event("task_complete", turn_id=self.task, completed_at=clock.millis(self._time) // 1000)
        self.task = ""

    def turn(self, turn: Turn) -> None:
        self._prompt(turn, to_model=True)
        for at, step in enumerate(turn.steps):
            if type(step) is Reply:
                self._reply(step, phase_of(turn.steps, at).encode())
            elif type(step) is Context:
                self._item(b"message", b'"role":"user","content":[%b]' % (_TEXT % encode(step.text)))
                if markers.briefing_in(step.text):  # Codex folds away every entry but a prompt and a final answer.
                    self._show_text(encode(markers.unframe(step.text)), FINAL.encode())
            elif type(step) is Compaction:
                self._set_time(step.time)
                kept = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": step.summary}]}
                self.record("compacted", {"message": step.summary, "replacement_history": [kept], "h2go": "ok"})
                self._show_compaction()

    def show(self, turn: Turn, children: dict[str, Thread]) -> None:
        """Only the screen's half of a turn, whose other half is there. `children` go by the calls' ids."""
        self._prompt(turn, to_model=False)
        for at, step in enumerate(turn.steps):
            if type(step) is Compaction:
                self._show_compaction()
            for part in step.parts if type(step) is Reply else ():
                if type(part) is Text:
                    self._show_text(encode(part.text), phase_of(turn.steps, at).encode())
                elif type(part) is Reasoning:
                    self._show_reasoning(part.text, b"")
                elif type(part) is ToolCall:
                    result = part.result or _NO_RESULT
                    texts = encode(part.input), encode(result.output)
                    self._show(display.call(part, self._fresh(), *texts, result.is_error, self._folder))
                    if part.id in children:
                        self._show_child(part, children[part.id])

    def record(self, type: str, payload: Json) -> None:
        self.ordinal += 1
        self.write(_LINE % (self._stamp, self.ordinal, type.encode(), encode(payload)))

    def event(self, type: str, **fields: object) -> None:
        self.record("event_msg", {"type": type, **fields})

    def _prompt(self, turn: Turn, to_model: bool) -> None:
        sent, shown = [], []
        for part in turn.prompt:
            if isinstance(part, Media):
                url = encode(part.url)
                sent.append(_IMAGE % url)
                shown.append(b'{"type":"image","image_url":%b}' % url)
            else:
                text = encode(part.text)
                sent.append(_TEXT % text)
                if type(part) is Text:
                    shown.append(b'{"type":"text","text":%b}' % text)
        if to_model:
            self._item(b"message", b'"role":"user","content":[%b],"h2go":"ok"' % b",".join(sent))
        if shown:
            self._show(b'{"type":"UserMessage","id":"%b","content":[%b]}' % (self._fresh(), b",".join(shown)))

    def _reply(self, reply: Reply, phase: bytes) -> None:
        self._set_time(reply.time)
        calls = []
        for part in reply.parts:
            if type(part) is ToolCall:
                calls.append((part, *self._call(part)))
            elif type(part) is Text:
                text = encode(part.text)
                self._show_text(text, phase)
                self._item(b"message", _ANSWER % (text, phase))
            elif type(part) is Reasoning:  # The API refuses any that it did not encrypt itself.
                self._show_reasoning(part.text, b',"h2go":"ok"')
        for call, input, kind in calls:
            self._result(call, input, kind)

    def _call(self, call: ToolCall) -> tuple[bytes, bytes]:
        """Returns the input as JSON, and the type of the item that answers it."""
        id, name, input = call.id.encode(), call.name.encode(), encode(call.input)
        if call.name in _FREEFORM and len(call.input) == 1 and input.startswith(b'{"input":"'):
            self._item(b"custom_tool_call", b'"call_id":"%b","name":"%b",%b,"h2go":"ok"' % (id, name, input[1:-1]))
            return input, b"custom_tool_call_output"
        if call.kind == "mcp" and name.startswith(b"mcp__"):
            server, tool = call.arguments["server"].encode(), call.arguments["tool"].encode()
            if not server.endswith(b"_"):
                name = b'%b","namespace":"mcp__%b' % (tool, server)
        self._item(b"function_call", b'"call_id":"%b","name":"%b","arguments":%b' % (id, name, encode(input.decode())))
        return input, b"function_call_output"

    def _result(self, call: ToolCall, input: bytes, kind: bytes) -> None:
        id, result = call.id.encode(), call.result or _NO_RESULT
        if call.child:
            label = str(call.arguments.get("description") or "agent")[:40]
            child = self.thread.child(call.child, f"{label} {len(self.written) + 1}")
            with rollout(child, call.child, self.written) as writer:
                writer.turns(call.child.turns)
            self._show_child(call, child)
        output = encode(result.output)
        self._show(display.call(call, id, input, output, result.is_error, self._folder))
        if result.excerpt is not None:
            output = encode(result.excerpt)
        if result.media:
            parts = [_TEXT % output] if result.output else []
            output = b"[%b]" % b",".join(parts + [_IMAGE % encode(media.url) for media in result.media])
        self._item(
            kind, b'"call_id":"%b","output":%b,"h2go":"%b"' % (id, output, b"failed" if result.is_error else b"ok")
        )

    def _show_text(self, text: bytes, phase: bytes) -> None:
        template = b'{"type":"AgentMessage","id":"%b","content":[{"type":"Text","text":%b}],"phase":"%b"}'
        self._show(template % (self._fresh(), text, phase))

    def _show_reasoning(self, text: str, hint: bytes) -> None:
        self._show(b'{"type":"Reasoning","id":"%b","summary_text":[%b]%b}' % (self._fresh(), encode(text), hint))

    def _show_compaction(self) -> None:
        self._show(b'{"type":"ContextCompaction","id":"%b"}' % self._fresh())

    def _show_child(self, call: ToolCall, child: Thread) -> None:
        entry = {"type": "SubAgentActivity", "id": call.id + AGENT_SUFFIX, "kind": "started"}
        self._show(encode({**entry, "agent_thread_id": child.id, "agent_path": child.agent_path}))

    def _item(self, type: bytes, fields: bytes) -> None:
        self.ordinal += 1
        self.write(_ITEM % (self._stamp, self.ordinal, type, fields))

    def _show(self, entry: bytes) -> None:
        self.ordinal += 1
        self.write(_ENTRY % (self._stamp, self.ordinal, self._thread_id, self._task_id, entry))

    def _fresh(self) -> bytes:
        """An id for an entry on the screen, which need only be unique in its turn."""
        return b"item.%d" % self.ordinal

    def _set_time(self, time: datetime | None) -> None:
        if time and time != self._time:
            self._time, self._stamp = time, clock.iso(time).encode()
