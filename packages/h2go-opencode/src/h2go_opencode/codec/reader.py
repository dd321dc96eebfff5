"""From the messages of either version, wherever they are stored, to a session."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, Raw
from msgspec.json import Decoder

from h2go_core import clock, jsonl
from h2go_core.errors import FormatError, NotFoundError
from h2go_core.model import Compaction, Context, PromptPart, Reasoning, Session, Text, ToolCall
from h2go_core.notices import Notices
from h2go_core.transcript import MAX_DEPTH, Transcript, markers
from h2go_opencode.codec.content import Contents, failure_text
from h2go_opencode.codec.export import open_file
from h2go_opencode.codec.records import Failure, Info, Message, Part, Record, Revert, ShellOutput, Source
from h2go_opencode.codec.status import BUILD, Jobs, status
from h2go_opencode.paths import Installation
from h2go_opencode.settings import Settings

T = TypeVar("T")
Position = tuple[int, int]
"""A turn's number, and the number of the step before which something stands."""

_START: Position = -1, 0
_BOOKKEEPING = frozenset({"step-finish", "patch", "snapshot", "retry", "agent"})
_SWITCHES = frozenset({"agent-switched", "model-switched", "location-switched"})
_BY_USER = "The following tool was executed by the user"
_FILLERS = ("Continue if you have next steps", "Summarize the task tool output above")
_AMBIENT = ("<system-reminder>", "The previous request exceeded the provider's size limit")
_SPAWNED = "You are a subagent spawned by another session.\n"
_MIGRATED = r"\[Attachment unavailable after migration: [^\n]*\](?:\n\n|$)"

_messages, _parts = Decoder(Message), Decoder(Part)


def read(environment: Installation, path: Path, notices: Notices) -> Session:
    """An export file of either version, or a session's file in the JSON tree."""
    source, id = open_file(path)
    return Reader(source, notices, environment).read(id).session


class Reader:
    """Reads one session and its children."""

    def __init__(self, source: Source, notices: Notices, environment: Installation, data: Path | None = None) -> None:
        self.source, self.notices, self.environment = source, notices, environment
        self.contents = Contents(source, notices, lambda: self._servers, data)
        self.sessions: dict[str, SessionReader] = {}
        self._directory = ""

    def read(self, id: str) -> "SessionReader":
        found = self.source.find(id)
        if found is None:
            raise NotFoundError(f"{self.source.name} no longer holds session {id}.")
        self._directory = found[0].folder
        return SessionReader(self, found[0], 0).read_messages(found[1])

    def read_end(self, info: Info, records: Iterable[Record]) -> Session | None:
        """From a session's last messages. None if they depend on an earlier one, or change its turn."""
        self._directory = info.folder
        session = (end := SessionReader(self, info, 0)).read_messages(records, is_whole=False).session
        is_undone = info.revert and not end.is_reverted
        # A subagent that began before these messages was called again, and belongs to its first call.
        began = (child.created for child in session.children() if child.created)
        has_old_child = any(session.created and time < session.created for time in began)
        return None if is_undone or has_old_child or end.has_earlier_tail else session

    @cached_property
    def _servers(self) -> list[str]:
        return Settings(self.environment, self._directory).servers


class SessionReader:
    """One pass over one session's messages. It remembers which turn each belongs to, for a fork."""

    session: Session

    def __init__(self, reader: Reader, info: Info, depth: int) -> None:
        self.reader, self.info, self.depth = reader, info, depth
        self.contents, self.notices, self.transcript = reader.contents, reader.notices, Transcript(reader.notices)
        self.turn_of: dict[str, int] = {}
        """By message id, for the messages that are neither damaged nor undone."""
        self.children: dict[str, int] = {}
        """By session id, the turn that started it."""
        self.is_reverted = False
        """Whether it met the message from which the session is undone."""
        self.has_earlier_tail = False
        """Whether a compaction keeps messages from before the first turn that was read."""
        self._positions: dict[str, Position] = {}
        self._request: tuple[str, str | None] = "", None  # The id of the message that asked to compact, and its tail.
        self._compacted = _START
        self._before_tails: list[tuple[Position, Compaction]] = []
        self._by_user = False
        self._agent, self._jobs = info.agent, Jobs()
        reader.sessions[info.id] = self

    def read_messages(self, records: Iterable[Record], is_whole: bool = True) -> "SessionReader":
        info, turns, revert = self.info, self.transcript.turns, self.info.revert or Revert()
        for id, kind, data, stored in records:
            if (message := self._decode(_messages, data, id)) is None:
                continue
            id = id or message.id
            if id in self.turn_of:
                continue
            id = id or str(len(self.turn_of))
            is_undone = self.is_reverted = id == revert.messageID
            if is_undone and not revert.partID:
                break
            parts = []
            for part_id, part_data in stored:
                if part := self._decode(_parts, part_data, part_id):
                    if is_undone and revert.partID == (part_id or part.id):
                        break
                    parts.append(part)
            self._positions[id] = self._position()
            self.turn_of[id] = -1
            self._message(id, kind or message.type or message.role, message, parts or message.content)
            if self.turn_of[id] < 0:
                self.turn_of[id] = max(len(turns) - 1, 0)
            if is_undone:
                break
        for (turn, step), compaction in reversed(self._before_tails):
            turns[turn].steps.insert(step, compaction)
        children = self.reader.source.children(info.id) if is_whole and not info.revert else ()
        if any(id not in self.reader.sessions for id in children):
            self.notices.add("unsupported", "A child session that no tool call names is left out")
        product = self.reader.environment.product
        agent = "" if self._agent in (BUILD, product.default_agent) else self._agent or ""
        self.session = self.transcript.session(
            product.name, info.id, title=info.given_title, directory=info.folder, agent=agent
        )
        self.session.is_named = bool(info.title) and info.title == info.origin.name
        if (found := status(self.session, info, self._jobs, product)) != self.session.status:
            self.session.status = found
        return self

    def _decode(self, decoder: Decoder[T], data: bytes | Raw, id: str) -> T | None:
        try:
            return jsonl.decode(decoder, data)
        except DecodeError as error:
            place = id or f"after message {len(self.turn_of)}"
            jsonl.damaged(self.notices, self.reader.source.name, place, error)
            return None

    def _position(self) -> Position:
        turns = self.transcript.turns
        return (len(turns) - 1, len(turns[-1].steps)) if turns else _START

    def _message(self, id: str, kind: str, message: Message, parts: Sequence[Part]) -> None:
        transcript, time = self.transcript, clock.parse(message.time.created)
        by_user, self._by_user = self._by_user, False
        if kind == "assistant" and message.summary is True:
            self._summary(id, message, parts, time)
        elif kind == "assistant":
            self._assistant(id, message, parts, time, by_user)
        elif kind == "user" and message.role:
            self._agent = message.agent or self._agent  # 1.x reopens a session in the agent of its last prompt.
            self._user(id, parts, time)
        elif kind == "user":
            self._prompt(message, time)
        elif kind in ("synthetic", "skill", "system"):
            self._jobs.note_report(message.text, message.metadata)
            if context := self._injected(message.text):
                transcript.context(context.text, ambient=context.ambient or kind == "system")
        elif kind == "shell":
            output = message.output.output if isinstance(message.output, ShellOutput) else message.output
            transcript.context(_command(message.command, output or ""))
        elif kind == "compaction":
            if message.status in ("", "completed") and isinstance(summary := message.summary, str):
                recent = message.metadata and message.metadata.recent
                transcript.compaction(f"{summary}\n\n{recent}" if summary and recent else summary, time)
        elif kind == "idle":
            self._error(message.error)
        elif kind not in _SWITCHES:
            self.notices.unknown(kind)

    def _user(self, id: str, parts: Sequence[Part], time: datetime | None) -> None:
        """1.x. Only what somebody typed or attached starts a turn."""
        prompt: list[PromptPart | None] = []
        for part in parts:
            if part.type == "text" and part.ignored:
                if not markers.is_note(part.text):
                    self.notices.add("unsupported", "Text that was shown but kept from the model is left out")
            elif part.type == "text":
                self._jobs.note_report(part.text, None)
                prompt.append(self._injected(part.text) if part.synthetic else Text(part.text))
            elif part.type == "file":
                prompt.append(self.contents.file(part))
            elif part.type == "subtask":
                prompt.append(Text(part.prompt))
            elif part.type == "compaction":
                self._request = id, part.tail_start_id
            else:
                self._skip(part)
        contexts = [part for part in prompt if isinstance(part, Context)]
        if any(part and not isinstance(part, Context) for part in prompt):
            self.transcript.prompt(filter(None, prompt), time)
        else:
            for context in contexts:
                self.transcript.context(context.text, ambient=context.ambient)

    def _prompt(self, message: Message, time: datetime | None) -> None:
        """2.x."""
        text = message.text.removeprefix(_SPAWNED) if self.info.parentID else message.text
        if "[Attachment unavailable" in text:  # Its content follows as a synthetic message.
            text = re.sub(_MIGRATED, "", text)
        skills = (Context(skill.text) for skill in message.skills or ())
        attached = filter(None, map(self.contents.file, message.files or ()))
        self.transcript.prompt([Text(text), *skills, *attached], time)

    def _injected(self, text: str) -> Context | None:
        if text == _BY_USER:
            self._by_user = True
            return None
        return None if text.startswith(_FILLERS) else Context(text, text.lstrip().startswith(_AMBIENT))

    def _assistant(
        self, id: str, message: Message, parts: Sequence[Part], time: datetime | None, by_user: bool
    ) -> None:
        transcript, step = self.transcript, 0
        model = message.modelID or (message.model.id or message.model.modelID if message.model else "")
        for part in parts:
            if part.type == "tool":
                call = self.contents.call(part)
                result = self.contents.result(part, call)
                if by_user and call.kind == "shell":
                    transcript.context(_command(call.arguments["command"], result.output if result else ""))
                    continue
                transcript.reply(call, time, model, (id, step))
                if result:
                    transcript.result(call.id, result)
                if details := part.state.metadata:
                    if result:
                        self._jobs.note_call(call, details)
                    if child := details.sessionId or details.sessionID:
                        self._child(call, str(child))
            elif part.type == "text":
                transcript.reply(Text(part.text), time, model, (id, step))
            elif part.type == "reasoning":
                transcript.reply(Reasoning(part.text), time, model, (id, step))
                if part.metadata or part.native:
                    transcript.signed()
            elif part.type == "step-start":  # Before 1.0, one message held a whole turn.
                step += 1
            else:
                self._skip(part)
        self._error(message.error)

    def _child(self, call: ToolCall, id: str) -> None:
        """A child that is called again stays with its first call."""
        try:
            found = None if id in self.reader.sessions else self.reader.source.find(id)
        except FormatError as error:
            self.notices.add("damaged", f"A subagent's transcript is left out: {error}")
            return
        # The calls in a fork name the original's children.
        if not found or not (found[0].parentID == self.info.id or (found[0].parentID and call.kind == "task")):
            return
        if self.depth == MAX_DEPTH:
            self.notices.add("oversized", f"A subagent more than {MAX_DEPTH} levels deep is left out")
            return
        self.children[id] = len(self.transcript.turns) - 1
        child = SessionReader(self.reader, found[0], self.depth + 1).read_messages(found[1]).session
        call.child = child if child.turns else None

    def _summary(self, id: str, message: Message, parts: Sequence[Part], time: datetime | None) -> None:
        """1.x. The model still gets the messages from the tail on, so the compaction goes before those."""
        if message.error or not (message.finish or message.time.completed):
            return
        summary = "\n\n".join(part.text for part in parts if part.type == "text")
        (request, tail), self._request = self._request, ("", None)
        self.has_earlier_tail |= tail is not None and self._positions.get(tail, _START) == _START
        if tail in self._positions and self._positions[tail] == _START:
            self.transcript.context(summary)  # The tail is everything, so the summary replaces nothing.
        elif tail in self._positions:
            self._compacted = max(self._positions[tail], self._compacted)
            self._before_tails.append((self._compacted, Compaction(summary)))
            self.turn_of[request] = self.turn_of[id] = self._compacted[0]
        else:
            self.transcript.compaction(summary, time)
            self._compacted = self._position()

    def _error(self, error: str | Failure | None) -> None:
        if isinstance(error, Failure) and error.is_abort:
            self.transcript.interrupted()
        elif error:
            self.transcript.error(failure_text(error), is_limit=isinstance(error, Failure) and error.is_limit)

    def _skip(self, part: Part) -> None:
        if part.type not in _BOOKKEEPING:
            self.notices.unknown(part.type)


def _command(command: str, output: str) -> str:
    return f"The user ran this command:\n{command}\n\nOutput:\n{output}"
