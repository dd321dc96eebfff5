"""From a session's messages, and the files beside them, to the neutral model."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path

from msgspec import DecodeError, Raw
from msgspec.json import Decoder

from h2go_cline import paths
from h2go_cline.codec import overflow, records, results, tasks
from h2go_cline.codec.records import Block, Compacted, Document, Manifest, Message, Metadata, Own
from h2go_cline.tools import TOOLS, split
from h2go_core import clock, files, jsonl
from h2go_core.errors import FormatError
from h2go_core.model import Compaction, Context, Media, Mode, PromptPart, Reasoning, Session, Status, Text, ToolCall
from h2go_core.notices import Notices
from h2go_core.store import readings
from h2go_core.transcript import MAX_DEPTH, Transcript

_DOCUMENT: Decoder[Document | list[Raw]] = Decoder(Document | list[Raw])
_COMPACTED = Decoder(Compacted)
_LIMIT = re.compile(r"(?i)\b(402|429)\b|(usage|rate|spend\w*|daily|weekly|monthly).limit|quota|\b(credits?|balance)\b")
_REMINDER = re.compile(r"\[SYSTEM\] |\[TASK RESUMPTION\]|Previous turn ended unexpectedly\.")
_REMINDER_KINDS = ("completion_reminder", "loop_detection_notice", "mistake_stop_notice", "recovery_notice")
_NO_METADATA, _NOT_OWN = Metadata(), Own()


def read(path: Path, notices: Notices) -> Session:
    return readings.keep(path, reader := Reader(path, notices), reader.read())


class Subagents:
    """The other transcripts in a session's folder. Each is given out once."""

    def __init__(self, path: Path, notices: Notices) -> None:
        self._folder, self._notices = path.parent, notices
        self.taken: list[Path] = []
        self._seen = {path.name}
        is_in_own_folder = path.name == path.parent.name + paths.MESSAGES
        names = [entry.name for entry in files.entries(path.parent)] if is_in_own_folder else []
        self._names = {name for name in names if name.endswith(paths.MESSAGES) and name != path.name}
        self._readers: dict[str, Reader | None] = {}
        self._by_prompt: dict[str, list[str]] | None = None

    def take(self, name: str, depth: int) -> Session | None:
        if name in self._seen or depth > MAX_DEPTH or not (reader := self._reader(name)):
            return None
        self._seen.add(name)
        self.taken.append(reader.path)
        return reader.read(depth)

    def started_with(self, prompt: object) -> str:
        """Cline does not record which call started a subagent. Of those with this prompt, the earliest is next."""
        if self._by_prompt is None:
            self._by_prompt = {}
            openings = [(*reader.opening, name) for name in self._names if (reader := self._reader(name))]
            for _, text, name in sorted(openings):
                self._by_prompt.setdefault(text, []).append(name)
        return next((name for name in self._by_prompt.get(str(prompt).strip(), ()) if name not in self._seen), "")

    def report_rest(self) -> None:
        if rest := self._names - self._seen:
            self._notices.add("unsupported", "A subagent's transcript that belongs to no call is left out", len(rest))

    def _reader(self, name: str) -> "Reader | None":
        if name not in self._readers:
            self._readers[name] = None
            try:
                if not (path := files.inside(self._folder, name)):
                    raise FormatError(f"{self._folder / name} is missing.")
                self._readers[name] = Reader(path, self._notices, self)
            except (FormatError, OSError) as error:
                self._seen.add(name)
                self._notices.add("damaged", f"A subagent's transcript is left out: {error}".removesuffix("."))
        return self._readers[name]


class Reader:
    def __init__(self, path: Path, notices: Notices, subagents: Subagents | None = None) -> None:
        self.path, self._notices = path, notices
        with open(path, "rb") as file:
            found = jsonl.document(_DOCUMENT, file, path)
        self._document = found if isinstance(found, Document) else Document(found, path.parent.name)
        self.messages = list(self._decoded(self._document.messages))
        self.subagents = subagents or Subagents(path, notices)
        self.progress: list[tuple[int, int]] = []
        """After each message, how many turns have begun and how many subagents were read."""
        self.compaction = self._last_compaction()
        """Cline's own, and the index of the message that it stands before."""
        if not subagents:
            self._add_overflow()
        self._transcript = Transcript(notices)
        self._calls: dict[str, list[ToolCall]] = {}
        self._mode: Mode = ""
        self._depth = 0

    @property
    def opening(self) -> tuple[float, str]:
        """The time and text of the first message."""
        for _, message in self.messages[:1]:
            return message.ts or 0, records.unwrapped("".join(block.text for block in message.blocks))[0].strip()
        return 0, ""

    def read(self, depth: int = 0) -> Session:
        self._depth = depth
        # A task that the extension took over starts in the older form, and goes on in today's.
        task = is_older = tasks.Task() if self.messages and tasks.is_task(self.messages[0][1]) else None
        for at, (_, message) in enumerate(self.messages):
            if self.compaction and at == self.compaction[0]:
                self._transcript.compaction(self.compaction[1].summary, self.compaction[1].time)
            if is_older and any(block.text.startswith("<user_input") for block in message.blocks):
                is_older = None
            for each in is_older.restate(message) if is_older else (message,):
                self._message(each, at)
            self.progress.append((len(self._transcript.turns), len(self.subagents.taken)))
        if self.compaction and self.compaction[0] == len(self.messages):
            self._transcript.compaction(self.compaction[1].summary, self.compaction[1].time)
        if not depth:
            self.subagents.report_rest()
        return self._session(task.directory if task else "")

    def _session(self, directory: str) -> Session:
        manifest, own = Manifest.load(paths.beside(self.path, paths.MANIFEST)), self._document.h2go or _NOT_OWN
        id = self._document.session_id or self.path.name.removesuffix(paths.MESSAGES)
        title, directory = manifest.title or own.title, manifest.cwd or own.directory or directory
        session = self._transcript.session("cline", id, title=title, directory=directory, agent=own.agent)
        if written := manifest.as_written or (None if manifest.title else own):
            session.is_named = written.is_named
        else:  # Cline's own title is the start of the first prompt.
            first = " ".join(next((turn.request for turn in session.turns if turn.request), "")[:2000].split())
            session.is_named = not first.startswith(title.removesuffix(" (fork)").rstrip("…"))
        session.status = Status(self._mode)
        return session

    def _add_overflow(self) -> None:
        read = cache(lambda id: overflow.read(self.path, id, self._notices))
        owns = [(message.metadata and message.metadata.h2go) or _NOT_OWN for _, message in self.messages]
        for at, own in enumerate(owns):
            if own.rest_in and own.kind != overflow.KIND and (whole := read(own.rest_in).whole):
                if raw := whole.get(self.messages[at][1].id):
                    self.messages[at] = next(self._decoded([raw]), self.messages[at])
                else:
                    self._notices.add("damaged", "Of a long output, only the excerpt that the model got is left")
        if owns and owns[0].kind == overflow.KIND:
            self.messages[:1] = earlier = list(self._decoded(read(owns[0].rest_in).earlier))
            if self.compaction:
                self.compaction = self.compaction[0] + len(earlier) - 1, self.compaction[1]

    def _decoded(self, messages: list[Raw]) -> Iterator[tuple[Raw, Message]]:
        for number, raw in enumerate(messages, 1):
            try:
                yield raw, jsonl.decode(records.MESSAGE, raw)
            except DecodeError as error:
                jsonl.damaged(self._notices, self.path, f"message {number}", error)

    def _last_compaction(self) -> tuple[int, Compaction] | None:
        """Cline keeps recent messages after the summary, so it goes before those. One without a summary is ignored."""
        path = paths.beside(self.path, paths.COMPACTION)
        if not (path and path.is_file()):
            return None
        try:
            state = jsonl.decode(_COMPACTED, path.read_bytes())
        except DecodeError:
            self._notices.add("repaired", f"{path} cannot be read, so all the turns count")
            return None
        sent = [at for at, (_, message) in enumerate(self.messages) if message.is_sent]
        about = state.messages[0].metadata if state.messages else None
        if not about or about.h2go or not about.summary or not 0 < state.source_message_count <= len(sent):
            return None
        last = sent[state.source_message_count - 1]
        if (
            state.source_last_message_key.startswith("id:")
            and state.source_last_message_key[3:] != self.messages[last][1].id
        ):
            return None  # It belongs to turns that were taken back.
        kept = {message.id for message in state.messages[1:] if message.id}
        start = next((at for at in sent if at and self.messages[at][1].id in kept), last + 1)
        return start, Compaction(about.summary, clock.parse(about.generated_at))

    def _message(self, message: Message, at: int) -> None:
        about, time = message.metadata or _NO_METADATA, clock.parse(message.ts)
        own = about.h2go or _NOT_OWN
        if about.display_role == "error":
            banner = "\n".join(block.text for block in message.blocks)
            self._transcript.error(banner, is_limit=_LIMIT.search(banner) is not None)
        elif own.kind == "compaction" or about.kind == "compaction_summary":
            self._transcript.compaction(about.summary, time)
        elif own.kind == "briefing" or (about.display_only and not about.h2go):
            pass
        elif message.role == "assistant":
            self._reply(message, about, time, at)
        elif message.role == "user":
            self._user(message, about, time)
        else:
            self._notices.unknown(message.role)

    def _user(self, message: Message, about: Metadata, time: datetime | None) -> None:
        parts: list[PromptPart] = []
        mode = ""
        for block in message.blocks:
            if block.type == "tool_result":
                self._result(block, about.h2go or _NOT_OWN)
            elif block.type == "text":
                text, wrapper = records.unwrapped(block.text)
                mode = mode or wrapper
                is_reminder = about.kind in _REMINDER_KINDS or _REMINDER.match(text)
                is_injected = not wrapper and (about.user_run_span == 0 or is_reminder)
                parts.append(Context(text, bool(is_reminder)) if is_injected else Text(text))
            elif block.type == "file":
                parts.append(Context(f'<file_content path="{block.path}">\n{block.content}\n</file_content>'))
            elif media := self._media(block):
                parts.append(media)
        if mode:
            self._mode = (about.h2go and about.h2go.mode) or "plan" if mode == "plan" else ""
        if any(type(part) is not Context for part in parts):
            self._transcript.prompt(parts, time)
            return
        for part in parts:
            assert isinstance(part, Context)
            self._transcript.context(part.text, ambient=part.ambient)

    def _media(self, block: Block) -> Media | None:
        match block.type, block.source, block.media:
            case "image", None, _:
                return Media.from_url(block.data) or Media(block.media_type or "image/png", block.data)
            case ("image", {"media_type": str(mime), "data": str(data)}, _) | (
                "media", _, {"mediaType": str(mime), "source": {"data": str(data)}},
            ):  # fmt: skip
                return Media(mime, data)
        self._notices.unknown(block.type)
        return None

    def _reply(self, message: Message, about: Metadata, time: datetime | None, at: int) -> None:
        def add(part: Text | Reasoning | ToolCall) -> None:
            self._transcript.reply(part, time, message.model_info.id if message.model_info else "", at)

        for activity in about.model_tool_activities:
            add(
                call := TOOLS.call(
                    str(activity.get("toolCallId")), str(activity.get("toolName")), activity.get("input")
                )
            )
            outcome = Block("tool_result", content=activity.get("output"), is_error=activity.get("isError") is True)
            self._transcript.result(call.id, results.read(outcome, [call])[0])
        for block in message.blocks:
            match block.type, block.name, block.input:
                case "text", _, _ if block.text == "[Response interrupted by user]":
                    self._transcript.interrupted()
                case "text", _, _:
                    add(Text(block.text))
                case "thinking" | "redacted_thinking", _, _:
                    add(Reasoning(block.thinking))
                    if block.signature or block.type == "redacted_thinking":
                        self._transcript.signed()
                case "tool_use", "submit_and_exit", {"summary": str(summary)}:  # An unattended run answers with this.
                    self._calls[block.id] = []
                    add(Text(summary))
                case "tool_use", name, input:
                    ids = (f"{block.id}_{number}" if number else block.id for number in range(1 << 30))
                    self._calls[block.id] = [TOOLS.call(next(ids), name, one) for one in split(name, input)]
                    for call in self._calls[block.id]:
                        add(call)
                case "image" | "media", _, _:
                    self._notices.add("unsupported", "An image that the model made is left out")
                case _:
                    self._notices.unknown(block.type)

    def _result(self, block: Block, own: Own) -> None:
        calls = self._calls.pop(block.tool_use_id, None)
        if calls == []:
            return
        found = results.read(block, calls or [])
        if own.output is not None:
            found[-1].output = own.output
        for id, result in zip([call.id for call in calls or ()] or [""], found, strict=True):
            self._transcript.result(id, result)
            if result.is_error and result.output.endswith("Command was aborted"):
                self._transcript.interrupted()
        for call in calls or ():
            if call.name == "switch_to_act_mode" and not block.is_error:
                self._mode = ""
            name = own.child
            if not own.kind and (call.kind == "task" or call.name == "team_run_task"):
                name = self.subagents.started_with(call.input.get("task") or call.input.get("prompt"))
            call.child = self.subagents.take(name, self._depth + 1) if name else None
