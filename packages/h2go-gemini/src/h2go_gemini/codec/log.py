"""Replaying a session file, which is a log of changes to a list of messages.

Gemini CLI replays it to what its model should see next. This gives what happened: messages that a compaction or a
failed request took from the model stay, and so does a result's text after a patch has masked it.
"""

from pathlib import Path
from typing import IO

from msgspec import DecodeError, Raw
from msgspec.json import Decoder

from h2go_core import files, ids, jsonl
from h2go_core.notices import Notices
from h2go_core.transcript import markers
from h2go_gemini import paths
from h2go_gemini.codec import checkpoints
from h2go_gemini.codec.records import ACKNOWLEDGEMENT, Header, Line, Message, Origin, Update

LINE = Decoder(Line)
_UPDATE = Decoder(Update)
_FIELDS, _PARTS = Decoder(dict[str, Raw]), Decoder(list[Raw])
_NOTHING = Raw()
_ANSWERS = "_response"
"""Ends the id of a message that a resume derives from the results in the message with the rest of that id."""


class Log:
    def __init__(self, path: Path, notices: Notices, for_fork: bool = False, start: int = 0) -> None:
        """`start` is the byte from which to read."""
        self.path, self.notices, self._for_fork = path, notices, for_fork
        self.id = self.title = ""
        self.origin, self._start = Origin(), start
        self.earlier_in = ""
        """The session whose folder has the start of the log: this one, or the one that Gemini CLI forked it from."""
        self.messages: list[Message] = []
        self.has_rewound = False
        self.may_reach_back = False
        """Whether a line may change a message that no line before it had, or depends on all that came before."""
        self._by_id: dict[str, Message] = {}
        self._stands_for: dict[str, list[Message]] = {}
        """By the id of a message from a checkpoint, the originals that take its place."""
        self._unanswered: Message | None = None
        """The newest message, if it is a prompt that the running program recorded."""
        with open(path, "rb", jsonl.BUFFER) as file:
            is_document = file.read(64).removeprefix(jsonl.BOM).partition(b"\n")[0].strip() == b"{"
            file.seek(start)
            if is_document:
                file.seek(0)
                self._header(jsonl.document(LINE, file, path))
            else:
                self._replay(file, path)

    def _replay(self, file: IO[bytes], path: Path) -> None:
        for _, raw, line in jsonl.records(LINE, file, path, self.notices):
            self._apply(line, raw)

    def _replay_earlier(self, id: str) -> None:
        self.earlier_in = id
        if path := files.inside(self.path.parent, f"{id}/{paths.EARLIER}"):
            with open(path, "rb", jsonl.BUFFER) as file:
                self._replay(file, path)
        else:
            missing = f"The earliest turns are left out: {id}/{paths.EARLIER} is not beside the file"
            self.notices.add("damaged", missing)

    def _apply(self, line: Line, raw: bytes) -> None:
        if line.rewind_to is not None:
            self._rewind(line.rewind_to)
        elif line.patch:
            for update in line.patch.updates:
                is_signed = b'"thoughtSignature"' in (data := bytes(update))
                for each in jsonl.decodable(_UPDATE, [data] if is_signed or self._for_fork else []):
                    if message := self._by_id.get(each.id):
                        message.is_signed |= is_signed
                        message.updates += [update] if self._for_fork else []
            known = [id for id in line.patch.remove_ids if id in self._by_id]
            self.may_reach_back |= len(known) < len(line.patch.remove_ids)
            self._remove([each for id in known for each in self._stands_for.get(id, [self._by_id[id]])])
        elif line.id:
            self._add(line, raw)
        elif line.set or line.session_id:
            self._header(line.set or line)
        else:
            self.notices.unknown(next(iter(jsonl.decode(_FIELDS, raw)), ""))

    def _header(self, header: Header) -> None:
        self.id, self.title = header.session_id or self.id, header.summary or self.title
        self.origin = header.origin or self.origin
        if header.session_id:
            self._unanswered = None
        if header.messages is None:
            return
        listed, self.may_reach_back = set(), True
        for raw in map(bytes, header.messages):
            try:
                line = jsonl.decode(LINE, raw)
            except DecodeError as error:
                jsonl.damaged(self.notices, self.path, "messages", error)
                continue
            listed.add(line.id)
            if known := self._by_id.get(line.id):
                known.is_removed = False
            else:
                self._add(line, raw)
        self._remove([each for id, each in self._by_id.items() if id not in listed and not each.is_removed])

    def _add(self, line: Line, raw: bytes) -> None:
        if line.earlier_in and not (self.earlier_in or self._start) and points_back(line):
            self._replay_earlier(line.earlier_in)
        for call in line.tool_calls if not (line.h2go and markers.may_hold_excerpt(raw)) else ():
            call.result_display = _NOTHING  # It would keep its whole line in memory.
        raw = raw if self._for_fork else b""
        if had_context := line.drop_session_context():
            if not line.parts:
                return
            raw = raw and _without_first_part(raw)
        if message := self._by_id.get(line.id):
            message.line, message.raw = line, raw
        elif line.id and not _is_derived(line):
            message = Message(line, raw, is_summary=line.h2go == "summary", opens_checkpoint=had_context)
            self._by_id[line.id] = message
            self.messages.append(message)
            if line.type in ("user", "gemini"):
                self._unanswered = message if line.is_prompt and not line.h2go else None

    def _rewind(self, id: str) -> None:
        """Gemini CLI drops everything for an id that it does not know."""
        message = self._by_id.get(id.removesuffix(_ANSWERS))
        self.may_reach_back |= message is None
        if message and message is self._unanswered:
            return self._remove([message])
        dropped = []
        while self.messages and (self.messages[-1] is not message or not id.endswith(_ANSWERS)):
            dropped.append(self.messages.pop())
            if dropped[-1] is message:
                break
        self._forget(dropped)

    def _forget(self, dropped: list[Message]) -> None:
        self.has_rewound |= any(message.line.is_prompt or message.line.is_reply for message in dropped)
        for message in dropped:
            self._by_id.pop(message.line.id, None)

    def _remove(self, removed: list[Message]) -> None:
        for message in removed:
            message.is_removed = True
            message.is_refused |= message is self._unanswered
        if not any(message.line.is_reply for message in removed):
            return
        # A whole new history is appended under new ids, and then the old one is removed.
        gone, self.may_reach_back = set(removed), True
        start = next((at + 1 for at in reversed(range(len(self.messages))) if self.messages[at] in gone), 0)
        new = [message for message in self.messages[start:] if message.line.type in ("user", "gemini")]
        if not new or new[0].is_summary or any(_is_live(message) for message in self.messages[:start]):
            return
        if len(new) > 1 and new[1].line.text == ACKNOWLEDGEMENT and not new[0].opens_checkpoint:
            del self.messages[start:]
            self._compact(new[0], new[2:], gone)
        else:
            self._restore(self.messages[:start], new)

    def _restore(self, old: list[Message], copies: list[Message]) -> None:
        """The user has gone back to a checkpoint. The turns that it repeats stay as they were."""
        groups = checkpoints.originals(old, copies)
        kept = [message for group in groups for message in group]
        self._forget(list(set(old).difference(kept)))
        last = copies[0]
        for copy, group in zip(copies, groups, strict=False):
            for message in group:
                message.is_removed = False
            # A rewind names a prompt, and h2go's note may have been joined to its start.
            last = next((each for each in reversed(group) if each.line.is_prompt or each.line.is_reply), last)
            self._by_id[copy.line.id], self._stands_for[copy.line.id] = last, group
        self.messages = kept + copies[len(groups) :]

    def _compact(self, summary: Message, copies: list[Message], gone: set[Message]) -> None:
        """The newest turns follow the summary as copies. Put it before their originals, which then stand for them."""
        at = len(self.messages)
        for copy in reversed(copies):
            if not (copy.line.is_reply or copy.line.is_prompt):
                continue
            original = self._before(at, copy.line, gone)
            if original is not None:
                at = original
            if at < len(self.messages):
                self._by_id[copy.line.id] = self.messages[at]
        for message in self.messages[at:]:
            message.is_removed = message not in gone and message.is_removed
        summary.is_summary = True
        self.messages.insert(at, summary)

    def _before(self, end: int, copy: Line, gone: set[Message]) -> int | None:
        """The place of the last reply before `end` for a reply, or of the last prompt since that reply for a prompt."""
        for at in reversed(range(end)):
            message = self.messages[at]
            if message.is_summary:
                break
            if message in gone and (message.line.is_reply or (message.line.is_prompt and copy.is_prompt)):
                return at if message.line.type == copy.type else None
        return None


def points_back(line: Line) -> bool:
    return line.h2go == "summary" and ids.is_safe(line.earlier_in)


def _is_live(message: Message) -> bool:
    return not message.is_removed and (message.line.is_prompt or message.line.is_reply)


def _is_derived(line: Line) -> bool:
    """Whether Gemini CLI makes this message anew on every start."""
    return line.type == "user" and not line.h2go and line.id.endswith(_ANSWERS)


def _without_first_part(raw: bytes) -> bytes:
    fields = jsonl.decode(_FIELDS, raw)
    return jsonl.encode({**fields, "content": jsonl.decode(_PARTS, fields["content"])[1:]})
