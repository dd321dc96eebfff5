"""From a prepared session to Cline's files."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from h2go_cline import paths
from h2go_cline.codec import overflow, records, results
from h2go_cline.codec.overflow import Stored
from h2go_cline.codec.reader import Reader
from h2go_cline.codec.records import Block, Message, Metadata, Model, Own
from h2go_core import clock, files, ids, jsonl
from h2go_core.model import Compaction, Context, Media, Mode, Reasoning, Reply, Session, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.store import readings
from h2go_core.text.sanitising import printable
from h2go_core.transcript import markers


def write(session: Session, path: Path, notices: Notices) -> None:
    writer = Writer(path, ids.uuid())
    writer.turns(session.turns, session.status.mode)
    writer.save(session)


def about(session: Session) -> Own:
    return Own(title=session.title, is_named=session.is_named, directory=session.directory, agent=session.agent)


class Writer:
    """Collects the messages of one transcript. Those of subagents go into files beside it as they come."""

    def __init__(self, path: Path, id: str, parent: "Writer | None" = None) -> None:
        self._path, self._id, self._is_child = path, id, parent is not None
        self.children: list[str] = parent.children if parent else []
        """The names of the subagents' files, at every depth."""
        self._ids = ids.uuids()
        self._messages: list[Stored] = []
        self._time = clock.millis(None)
        self._runs = 0
        self._summary: Message | None = None
        self._replaced = 0
        """How many leading messages the summary stands for."""

    def copy(self, source: Path, turns: int) -> None:
        """Take over the first turns of a session as Cline wrote them, with their subagents."""
        if not (reader := readings.recall(source, Reader)):
            (reader := Reader(source, Notices())).read()
        children = 0
        end = sum(begun <= turns for begun, _ in reader.progress)
        for at in range(end + 1):
            if reader.compaction and at == reader.compaction[0]:
                self._compaction(reader.compaction[1])
            if at < end:
                raw, message = reader.messages[at]
                self._messages.append(Stored(message, raw))
                self._runs, children = reader.progress[at]
                if message.metadata and message.metadata.h2go and message.metadata.h2go.kind == "compaction":
                    self._replace_history(message.metadata.summary, int(message.ts or self._time))
        for path in reader.subagents.taken[:children]:
            self.children.append(path.name)
            with files.publish(self._path.with_name(path.name)) as file:
                file.write(path.read_bytes())

    def turns(self, turns: list[Turn], mode: Mode = "") -> None:
        for turn in turns:
            self._prompt(turn, mode if turn is turns[-1] else "")
            for step in turn.steps:
                if isinstance(step, Reply):
                    self._reply(step)
                elif isinstance(step, Context):
                    self._context(step)
                else:
                    self._compaction(step)

    def make_room(self, notices: Notices) -> None:
        self._messages, self._replaced = overflow.split(self._messages, self._replaced, self._path, notices)

    def save(self, session: Session) -> None:
        if self._summary and not self._is_child and (path := paths.beside(self._path, paths.COMPACTION)):
            sent = [stored.message.id for stored in self._messages[: self._replaced] if stored.message.is_sent]
            state = {"version": 1, "updated_at": clock.iso(None), "source_message_count": len(sent)}
            state |= {"source_last_message_key": f"id:{sent[-1]}" if sent else "", "messages": [self._summary]}
            with files.publish(path) as file:
                file.write(jsonl.encode(state))
        head = {"version": 1, "updated_at": clock.iso(None), "agent": "subagent" if self._is_child else "lead"}
        with files.publish(self._path) as file:
            file.write(jsonl.encode({**head, "sessionId": self._id, "h2go": about(session)})[:-1] + b',"messages":')
            file.writelines(overflow.array(self._messages))
            file.write(b"}\n")

    def _prompt(self, turn: Turn, mode: Mode) -> None:
        """Plan mode is the only one that forbids edits."""
        self._runs += 1
        blocks = [Block("text", records.wrapped(turn.request, "plan" if mode else "act"))]
        blocks += [Block("image", data=part.data, media_type=part.mime) for part in turn.prompt if type(part) is Media]
        self._emit("user", blocks, turn.time, Metadata(h2go=Own(mode=mode)) if mode else None)
        for part in turn.prompt:
            if isinstance(part, Context):
                self._context(part)

    def _context(self, context: Context) -> None:
        self._emit("user", [Block("text", context.text)], None, Metadata(display_role="system", user_run_span=0))
        if briefing := markers.briefing_in(context.text):
            shown = [Block("text", f"h2go: {printable(briefing)}")]
            self._emit("assistant", shown, None, Metadata(display_only=True, h2go=Own("briefing")))

    def _reply(self, reply: Reply) -> None:
        # Thinking without a signature is not sent, and an API refuses a message that is then empty.
        is_thought = all(type(part) is Reasoning for part in reply.parts)
        metadata = Metadata(display_only=True, h2go=Own()) if is_thought else None
        self._emit("assistant", list(_blocks(reply.parts)), reply.time, metadata, reply.model)
        for call in reply.calls:
            assert call.result
            own = Own("task" if call.kind == "task" else "", child=self._subagent(call.child) if call.child else "")
            own.output = None if call.result.excerpt is None else call.result.output
            self._emit("user", [results.write(call, call.result)], None, Metadata(h2go=own) if own != Own() else None)

    def _subagent(self, child: Session) -> str:
        agent = f"agent_{next(self._ids)}"
        writer = Writer(self._path.with_name(agent + paths.MESSAGES), f"{self._id.partition('__')[0]}__{agent}", self)
        writer.turns(child.turns)
        writer.save(child)
        self.children.append(agent + paths.MESSAGES)
        return agent + paths.MESSAGES

    def _compaction(self, compaction: Compaction) -> None:
        """Cline's file holds only the last one, so each also leaves a message that is neither shown nor sent."""
        metadata = Metadata(
            display_only=True, display_role="status", summary=compaction.summary, h2go=Own("compaction")
        )
        self._emit("assistant", [Block("text", "The history was compacted here.")], compaction.time, metadata)
        self._replace_history(compaction.summary, self._time)

    def _replace_history(self, summary: str, time: int) -> None:
        metadata = Metadata("compaction_summary", False, "system", self._runs, summary, time, h2go=Own())
        self._summary = Message("user", [Block("text", f"Context summary:\n\n{summary}")], metadata=metadata)
        self._replaced = len(self._messages)

    def _emit(
        self, role: str, blocks: list[Block], time: datetime | None, metadata: Metadata | None, model: str = ""
    ) -> None:
        self._time = clock.millis(time) if time else self._time
        message = Message(role, blocks, next(self._ids), self._time, Model(model) if model else None, metadata)
        self._messages.append(Stored(message))


def _blocks(parts: Iterable[Text | Reasoning | ToolCall]) -> Iterable[Block]:
    for part in parts:
        if isinstance(part, ToolCall):
            yield Block("tool_use", id=part.id, name=part.name, input=part.input)
        else:
            yield Block("text", part.text) if isinstance(part, Text) else Block("thinking", thinking=part.text)
