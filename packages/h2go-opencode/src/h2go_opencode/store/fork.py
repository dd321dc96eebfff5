"""Copying a session's leading turns as OpenCode wrote them, under new ids."""

from binascii import b2a_base64
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import clock, jsonl
from h2go_core.errors import NotFoundError
from h2go_core.model import Json
from h2go_core.transcript import markers
from h2go_opencode.codec.composer import Composer, Draft, Row
from h2go_opencode.codec.reader import SessionReader
from h2go_opencode.codec.records import Part, Record, Revert
from h2go_opencode.store.database import Database

_objects, _parts = Decoder(Json), Decoder(Part)


def copy_turns(draft: Draft, composer: Composer, database: Database, base: SessionReader, turns: int) -> None:
    """Make the draft's first turns the base's own rows."""
    head = database.session(base.info.id)
    if head is None:
        raise NotFoundError(f"Session {base.info.id} has just been deleted. Try again.")
    draft.agent = composer.agent_for(draft.session, base.session.agent, draft.parent)
    draft.permission = database.field(head, "permission")
    if draft.permission and Path(base.info.folder) != composer.directory:
        draft.permission = _without_grants(draft.permission)
    native = _Copy(draft, composer, database, base, turns).rows(database.records(head))
    draft.rows = chain(native, composer.rows(draft.session.turns[turns:]))


def _without_grants(permission: str) -> str | None:
    """What was allowed for one folder is not allowed for another. What was forbidden stays so."""
    for rules in jsonl.decodable(Decoder(list[Json]), [permission.encode()]):
        return jsonl.encode(
            [rule for rule in rules if "allow" not in (rule.get("action"), rule.get("effect"))]
        ).decode()
    return None


class _Copy:
    def __init__(self, draft: Draft, composer: Composer, database: Database, base: SessionReader, turns: int) -> None:
        self.draft, self.composer, self.database, self.base, self.turns = draft, composer, database, base, turns
        self.ids = {base.info.id: draft.id}

    def rows(self, records: Iterable[Record]) -> Iterator[Row]:
        composer, base = self.composer, self.base
        for id, turn in base.children.items():
            if turn < self.turns:
                child = base.reader.sessions[id]
                draft = composer.add(child.session, self.draft.id)
                copy_turns(draft, composer, self.database, child, max(len(child.session.turns), 1))
                self.ids[id] = draft.id
        revert = base.info.revert or Revert()
        for id, kind, data, stored in records:
            if base.turn_of.get(id, self.turns) >= self.turns:
                continue
            self.ids[id] = composer.ids.ascending("msg")
            parts = []
            for part_id, part in stored:
                if (id, part_id) == (revert.messageID, revert.partID):
                    break
                with suppress(DecodeError):  # The reader has reported it.
                    jsonl.decode(_parts, part)
                    parts.append(jsonl.decode(_objects, part))
            yield self._row(self.ids[id], kind, jsonl.decode(_objects, data), parts)

    def _row(self, id: str, kind: str, message: Json, parts: list[Json]) -> Row:
        composer = self.composer
        if created := clock.parse(_inner(message, "time").get("created")):
            composer.advance(created)
        if message.get("role") == "assistant" and not message.get("summary"):
            _inner(message, "time").setdefault("completed", composer.time)  # Or 1.x shows all after it as queued.
        self._use_new_ids(message, "parentID")
        if kind and parts:
            message["content"], parts = parts, []
        self._inline(message.get("files"), "data", "")
        for part in parts or message.get("content", ()):
            self._part(part, id)
        return Row(id, composer.time, message, [(composer.ids.ascending("prt"), part) for part in parts], kind)

    def _part(self, part: Json, message: str) -> None:
        if part.get("tail_start_id") not in self.ids:  # The tail may lie in the turns that are not taken.
            part.pop("tail_start_id", None)
        self._use_new_ids(part, "tail_start_id")
        state = _inner(part, "state")
        self._use_new_ids(_inner(state, "metadata"), "sessionId", "sessionID", "parentSessionId")
        for attachment in state.get("attachments") or ():
            attachment |= {"id": self.composer.ids.ascending("prt"), "sessionID": self.draft.id, "messageID": message}
        self._inline(state.get("content"), "uri", "data:{};base64,")
        if self.composer.version == 2 and state.get("status") in ("streaming", "running"):
            # 1.x answers such a call by itself; 2.x would send it without a result.
            state["input"] = _inner(state, "input")
            state |= {"status": "error", "error": {"type": "tool.interrupted", "message": markers.NO_RESULT}}

    def _use_new_ids(self, record: Json, *keys: str) -> None:
        for key in keys:
            if isinstance(old := record.get(key), str):
                record[key] = self.ids.get(old, old)

    def _inline(self, files: Any, key: str, lead: str) -> None:
        """Replace references to 2.x's shared media, which it drops with the last session that it knows to use them."""
        for file in files or ():
            uri = file.get("uri", "")
            if uri.startswith("media:") and (blob := self.database.blob(uri.removeprefix("media:"))) is not None:
                del file["uri"]
                file[key] = lead.format(file.get("mime")) + b2a_base64(blob, newline=False).decode()


def _inner(record: Json, key: str) -> Json:
    return value if isinstance(value := record.get(key), dict) else {}
