"""Copying a thread's leading turns as Codex wrote them, into a paginated rollout that stands alone."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from msgspec import Raw
from msgspec.json import Decoder

from h2go_codex.codec import content
from h2go_codex.codec.reader import Reader
from h2go_codex.codec.records import (
    TURN_ENDS,
    TURN_STARTS,
    CompactedLine,
    EventLine,
    ItemLine,
    Line,
    MetaLine,
    OtherLine,
)
from h2go_codex.codec.rollouts import Related
from h2go_codex.codec.threads import Thread
from h2go_codex.codec.writer import Writer, rollout
from h2go_codex.settings import STOCK_PROVIDER
from h2go_core import clock, jsonl
from h2go_core.errors import StoreError
from h2go_core.model import Json, Session
from h2go_core.notices import Notices
from h2go_core.store import Base, readings

# Codex would adopt the old model, folder and rights, and judge the length of the history by old counts.
_STALE_EVENTS = ("thread_settings_applied", "token_count", "thread_name_updated")
_STALE_FIELDS = ("resume_metadata", "latest_token_usage_record")
_LEGACY_EVENTS = (*TURN_STARTS, *TURN_ENDS, "user_message", "agent_message", "agent_reasoning", "item_completed")
_KEPT_IN_HEADER = ("git", "base_instructions", "dynamic_tools", "multi_agent_version", "agent_nickname")
_PLAN_ENDED = "<collaboration_mode># Collaboration Mode: Default\n\nPlan mode has ended.</collaboration_mode>"
_ID = re.compile(rb'"([0-9a-f]{8}-[0-9a-f-]{27})"')
_FIELDS = Decoder(dict[str, Raw])


@contextmanager
def fork(thread: Thread, session: Session, written: list[Thread], base: Base, notices: Notices) -> Iterator[Writer]:
    """A new rollout that already holds the base's turns."""
    if not (reader := readings.recall(path := Path(base.entry.path), Reader)):
        (reader := Reader(base.entry.path, Related(path), Notices())).read()
    if len(reader.session.turns) < base.turns:
        raise StoreError(f"{base.entry.path} lost turns just now. Try again.")
    with _Copy(reader, base.turns, thread, written, notices).rollout(session) as writer:
        yield writer


class _Copy:
    def __init__(self, reader: Reader, turns: int, thread: Thread, written: list[Thread], notices: Notices) -> None:
        self.reader, self.thread, self.written, self.notices = reader, thread, written, notices
        self.turns = reader.session.turns[:turns]
        self.is_legacy = reader.meta.history_mode != "paginated"
        self.provider = reader.meta.model_provider or STOCK_PROVIDER
        self.is_planning = False
        """Whether the model was last told that it is in plan mode. That holds until it is told otherwise."""
        self.children: dict[str, Thread] = {}
        self.new_ids = {reader.meta.id.encode(): thread.id.encode()}

    @contextmanager
    def rollout(self, session: Session) -> Iterator[Writer]:
        self._copy_children()
        with rollout(self.thread, session, self.written, self._header()) as writer:
            begun = 0
            for turn, line, record in self._live_records():
                # A legacy rollout shows no commands, so its turns get entries for the screen that do.
                while self.is_legacy and begun <= min(turn, len(self.turns) - 1):
                    self._close(writer, begun)
                    writer.begin(self.turns[begun])
                    begun += 1
                self._copy(writer, line, record)
            self._close(writer, begun)
            if self.is_planning and session.status.mode != "plan":
                told = [{"type": "input_text", "text": _PLAN_ENDED}]
                writer.record("response_item", {"type": "message", "role": "developer", "content": told})
            yield writer

    def _close(self, writer: Writer, begun: int) -> None:
        if begun:
            writer.show(self.turns[begun - 1], self.children)
        if writer.task:
            writer.end()

    def _copy_children(self) -> None:
        for call in (call for turn in self.turns for call in turn.calls):
            if call.child:
                old = self.reader.links[call.id]
                reader = self.reader.children[old]
                name = (reader.meta.agent_path or f"agent {len(self.written) + 1}").rpartition("/")[2]
                self.children[call.id] = child = self.thread.child(call.child, name)
                self.new_ids[old.encode()] = child.id.encode()
                copy = _Copy(reader, len(call.child.turns), child, self.written, self.notices)
                copy.new_ids[self.reader.meta.id.encode()] = self.thread.id.encode()
                with copy.rollout(call.child):
                    pass

    def _header(self) -> Json:
        for line, record in self.reader.history.records(Notices()):
            if type(record) is MetaLine:
                fields = jsonl.decode(_FIELDS, jsonl.decode(_FIELDS, line).get("payload") or b"{}")
                return {key: fields[key] for key in _KEPT_IN_HEADER if key in fields}
            break
        return {}

    def _live_records(self) -> Iterator[tuple[int, bytes, Line]]:
        """Each record that still counts, with the number of its turn and its line."""
        starts, turn = [*self.reader.starts, self.reader.position + 1], 0
        end = starts[min(len(self.turns), len(starts) - 1)]
        skipped = sorted(self.reader.skipped, key=lambda span: -span.start)
        for at, (line, record) in enumerate(islice(self.reader.history.records(Notices()), end)):
            while skipped and skipped[-1].stop <= at:
                skipped.pop()
            while turn + 1 < len(starts) and at >= starts[turn + 1]:
                turn += 1
            if not (skipped and at in skipped[-1]):
                yield turn, line, record

    def _copy(self, writer: Writer, line: bytes, record: Line) -> None:
        if isinstance(record, MetaLine) and not self.thread.parent:  # The header of a thread that it was forked from.
            self.new_ids[record.payload.id.encode()] = self.thread.id.encode()
        if isinstance(record, EventLine):
            event = record.payload
            if event.type in _STALE_EVENTS or (self.is_legacy and event.type in _LEGACY_EVENTS):
                return
            if event.type in TURN_STARTS or event.type in TURN_ENDS:
                writer.task = (event.turn_id or "") if event.type in TURN_STARTS else ""
            line = _ID.sub(lambda match: b'"%b"' % self.new_ids.get(match[1], match[1]), line)
        elif not isinstance(record, ItemLine | CompactedLine) and not _is_agent_message_metadata(record):
            return
        if isinstance(record, ItemLine) and record.payload.role == "developer":
            for part in content.parts_of(record.payload.content):
                if part.text and part.text.startswith("<collaboration_mode>"):
                    self.is_planning = part.text.startswith("<collaboration_mode># Plan Mode")
        fields: Json = jsonl.decode(_FIELDS, line)
        if isinstance(record, ItemLine) and "payload" not in fields:
            fields = {"type": "response_item", "payload": Raw(jsonl.encode(fields))}
        if isinstance(record, EventLine):
            # The reader names a script's command's folder only where that was not the thread's own.
            if self.reader.meta.cwd != self.thread.directory and b'"exec-' in line and b'"cwd"' in line:
                fields["payload"] = {"h2go_thread_cwd": self.reader.meta.cwd, **_without(fields["payload"], ())}
        elif isinstance(record, CompactedLine):
            fields["payload"] = _without(fields["payload"], _STALE_FIELDS)
            writer.compactions += 1
        elif isinstance(record, ItemLine) and self.provider != self.thread.provider:
            if record.payload.type == "reasoning":
                self.notices.add(
                    "repaired", f"Reasoning that {self.provider!r} encrypted is not sent to another provider"
                )
                return
            fields["payload"] = _without(fields["payload"], ("id",))
        fields.pop("ordinal", None)
        stamp = fields.pop("timestamp", None) or clock.iso(self.thread.created)
        writer.ordinal += 1
        writer.write(jsonl.encode({"timestamp": stamp, "ordinal": writer.ordinal, **fields}) + b"\n")


def _is_agent_message_metadata(record: Line) -> bool:
    return isinstance(record, OtherLine) and record.type == "inter_agent_communication_metadata"


def _without(payload: Raw, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in jsonl.decode(_FIELDS, payload).items() if key not in keys}
