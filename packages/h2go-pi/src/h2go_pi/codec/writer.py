"""Writing a prepared session as one chain of entries."""

import os
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import IO

from h2go_core import clock, files, ids, jsonl
from h2go_core.model import Compaction, Context, Media, Reasoning, Reply, Result, Session, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.transcript import markers
from h2go_pi.codec.records import FOREIGN, VERSION, Block, Entry, Extra, Message, WrittenMessage
from h2go_pi.settings import Model

_COUNTS = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
_USAGE = {**_COUNTS, "totalTokens": 0, "cost": {**_COUNTS, "total": 0}}
"""Pi crashes on a reply without it."""
_OWN = Extra()


def write(session: Session, path: Path, notices: Notices) -> None:
    with files.publish(path) as file:
        chain = start(file, ids.uuid(), session, session.directory, notices)
        chain.turns(session.turns)
        chain.finish(session)


def start(file: IO[bytes], id: str, session: Session, directory: str, notices: Notices) -> "Chain":
    def put(entry: Entry) -> None:
        file.write(jsonl.encode(entry) + b"\n")

    put(Entry("session", VERSION, id, timestamp=clock.iso(session.created), cwd=directory, h2go=Extra(session.title)))
    return Chain(put, notices)


class Chain:
    """Gives each entry an id, a time, and the one before it as its parent."""

    def __init__(self, put: Callable[[Entry], object], notices: Notices) -> None:
        self._put, self._notices = put, notices
        self._number = int.from_bytes(os.urandom(4))
        self._time: datetime | None = None
        self.taken: set[str] = set()
        """The ids of a fork's native entries. Pi hangs on an id that comes twice."""
        self.last: str | None = None

    def new_id(self) -> str:
        while True:
            self._number += 1
            if (id := f"{self._number % 2**32:08x}") not in self.taken:
                return id

    def turns(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._time = turn.time
            self._message(Message("user", [_block(part) for part in turn.prompt if not isinstance(part, Context)]))
            for step in (*turn.prompt, *turn.steps):
                if isinstance(step, Context):
                    is_shown = markers.briefing_in(step.text) is not None
                    text = markers.unframe(step.text) if is_shown else step.text  # The briefing names its author.
                    self._add(Entry("custom_message", custom_type="h2go", content=text, display=is_shown))
                elif isinstance(step, Compaction):
                    self._time, id = step.time, self.new_id()  # With its own id as the first kept, it keeps nothing.
                    self._add(Entry("compaction", id=id, summary=step.summary, first_kept_entry_id=id, tokens_before=0))
                elif isinstance(step, Reply):
                    self._reply(step)

    def finish(self, session: Session, model: Model | None = None) -> None:
        """Without a `model`, Pi warns that it cannot restore that of the last reply, and takes its default."""
        if model:
            self._add(Entry("model_change", provider=model[0], model_id=model[1]))
        extra = Extra(is_named=session.is_named, mode=session.status.mode)
        self._add(Entry("session_info", name=session.title, h2go=extra))

    def _reply(self, reply: Reply) -> None:
        self._time, calls = reply.time, reply.calls
        message = WrittenMessage("assistant", list(map(_block, reply.parts)), None, FOREIGN, reply.model)
        message.api, message.usage = FOREIGN, _USAGE
        message.stop_reason = "toolUse" if calls else "stop"
        self._message(message)
        for call in calls:
            self._result(call, call.result or Result())

    def _result(self, call: ToolCall, result: Result) -> None:
        text = [Block("text", result.for_model)] if result.for_model else []
        message = WrittenMessage("toolResult", [*text, *map(_block, result.media)], is_error=result.is_error)
        message.tool_call_id, message.tool_name, message.details = call.id, call.name, _details(call, result)
        extra = Extra(output=None if result.excerpt is None else result.output)
        if child := call.child:
            self._notices.add("store", "Pi shows only a subagent's result. Its transcript is kept in the copy")
            extra.child, extra.agent = [], child.agent
            chain = Chain(extra.child.append, self._notices)
            chain.turns(child.turns)
            chain.finish(child)
        self._message(message, extra)

    def _message(self, message: Message, extra: Extra = _OWN) -> None:
        message.timestamp = clock.millis(self._time)
        self._add(Entry("message", message=message, h2go=extra))

    def _add(self, entry: Entry) -> None:
        entry.id, entry.parent_id, entry.timestamp = entry.id or self.new_id(), self.last, clock.iso(self._time)
        self.last = entry.id
        self._put(entry)


def _block(part: Text | Media | Reasoning | ToolCall) -> Block:
    if isinstance(part, ToolCall):
        return Block("toolCall", id=part.id, name=part.name, arguments=part.input)
    if isinstance(part, Media):
        return Block("image", data=part.data, mime_type=part.mime)
    return Block("text", part.text) if isinstance(part, Text) else Block("thinking", thinking=part.text)


def _details(call: ToolCall, result: Result) -> dict[str, str] | None:
    """The screen takes an edit's diff from here. Its place in the file is not known, so lines count from 1."""
    given = call.arguments
    if call.kind == "mcp":
        return {"server": given["server"], "tool": given["tool"]}
    if call.kind != "edit" or result.is_error:
        return None
    sides = (("-", given["old"]), ("+", given["new"]))
    lines = (
        f"{sign}{number} {line}"
        for sign, text in sides
        for number, line in enumerate(text.removesuffix("\n").split("\n") if text else (), 1)
    )
    return {"diff": "\n".join(lines)}
