"""A chat of the editor, which calls it a composer: one row for the chat, and one for each bubble on its screen."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

from h2go_core import clock, jsonl
from h2go_core.errors import FormatError
from h2go_core.files.folders import local_path
from h2go_core.harness.settings import table
from h2go_core.model import Context, Json, PromptPart, Reasoning, Result, Session, Status, Text
from h2go_core.notices import Notices
from h2go_core.transcript import MAX_DEPTH, Transcript
from h2go_cursor.codec import calls
from h2go_cursor.codec.messages import MODES, fail, last_words

USER, AGENT = 1, 2


class _Bubble(Struct, rename="camel"):
    type: int
    text: str = ""
    created_at: Any = None
    thinking: Any = None
    tool_former_data: Json = {}
    model_info: Any = None
    error_details: Any = None
    workspace_uris: list[str] = []
    images: list[Raw] = []
    context: Any = None
    attached_code_chunks: list[Json] = []
    code_blocks: list[Json] = []


class _Listed(Struct, rename="camel"):
    bubble_id: str


class _Chat(Struct, rename="camel"):
    name: str = ""
    created_at: float | None = None
    status: str = ""
    unified_mode: Any = None
    full_conversation_headers_only: list[_Listed] = []
    conversation: list[Raw] = []
    """Older chats hold their bubbles themselves."""


_CHAT, _BUBBLE = Decoder(_Chat), Decoder(_Bubble)


class Reader:
    def __init__(self, db: sqlite3.Connection, path: str, notices: Notices) -> None:
        self._db, self._path, self._notices = db, path, notices
        self._seen: set[str] = set()

    def read(self, id: str, depth: int = 0, *, is_glance: bool = False) -> Session:
        """With `is_glance`, only as far as the first prompt."""
        self._seen.add(id)
        try:
            chat = jsonl.decode(_CHAT, self.value(f"composerData:{id}") or b"")
        except DecodeError as error:
            raise FormatError(f"The chat {id} in {self._path} is missing or cannot be read: {error}.") from None
        transcript, directory = Transcript(self._notices), ""
        for bubble in self._bubbles(id, chat):
            directory = directory or "".join(map(local_path, bubble.workspace_uris[:1]))
            if bubble.type == USER:
                transcript.prompt(self._prompt(bubble), clock.parse(bubble.created_at))
                if is_glance:
                    break
            elif bubble.type == AGENT:
                self._reply(bubble, transcript, depth)
            else:
                self._notices.unknown(bubble.type)
        if chat.status == "aborted" and transcript.turns and not transcript.turn.error:
            transcript.interrupted()
        session = transcript.session("cursor", id, title=chat.name, directory=directory)
        session.created = session.created or clock.parse(chat.created_at)
        session.status = Status(MODES.get(str(chat.unified_mode), ""))
        return session

    def value(self, key: str) -> bytes | None:
        row = self._db.execute("SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def _bubbles(self, id: str, chat: _Chat) -> Iterator[_Bubble]:
        """The chat lists them in order. Rows that it does not list belong to turns that were taken back."""
        keys = [f"bubbleId:{id}:{listed.bubble_id}" for listed in chat.full_conversation_headers_only]
        inline = ((f"composerData:{id}", raw) for raw in chat.conversation)
        for key, raw in ((key, self.value(key)) for key in keys) if keys else inline:
            try:
                if raw is None:
                    raise DecodeError("it is missing")
                yield jsonl.decode(_BUBBLE, raw)
            except DecodeError as error:
                jsonl.damaged(self._notices, self._path, key, error)

    def _prompt(self, bubble: _Bubble) -> Iterator[PromptPart]:
        yield Text(bubble.text)
        for chunk in bubble.attached_code_chunks:
            if isinstance(lines := chunk.get("lines"), list):
                yield Context("\n".join([f"From {chunk.get('relativeWorkspacePath')}:", *map(str, lines)]))
        for key in ("terminalSelections",) if bubble.attached_code_chunks else ("selections", "terminalSelections"):
            if isinstance(chosen := table(bubble.context).get(key), list):
                yield from (Context(str(table(each).get("text") or "")) for each in chosen)
        if bubble.images:
            self._notices.add("unsupported", "An image in a prompt of Cursor's editor is left out", len(bubble.images))

    def _reply(self, bubble: _Bubble, transcript: Transcript, depth: int) -> None:
        time, model = clock.parse(bubble.created_at), str(table(bubble.model_info).get("modelName") or "")
        model, data = "" if model == "default" else model, bubble.tool_former_data
        transcript.reply(Reasoning(str(table(bubble.thinking).get("text") or "")), time, model)
        transcript.reply(Text(bubble.text), time, model)
        if data.get("name"):
            call = calls.call(data, self.value)
            transcript.reply(call, time, model)
            result = calls.result(data, self._notices)
            if call.kind == "task" and (child := self._subagent(calls.subagent_id(data), depth)):
                call.child = child
                result = Result(last_words(child)) if result and not result.is_error else result
            if result:
                transcript.result(call.id, result)
        else:  # Before there were tools, an edit was a block of code beside the text.
            for code in (str(block.get("content") or "") for block in bubble.code_blocks):
                transcript.reply(Text("" if code.strip() in bubble.text else f"```\n{code}\n```"), time, model)
        if details := calls.parsed(bubble.error_details):
            told = [table(details).get(key) for key in ("title", "message")]
            fail(transcript, ": ".join(map(str, filter(None, told))) or str(bubble.error_details))

    def _subagent(self, id: str, depth: int) -> Session | None:
        if not id or id in self._seen or depth >= MAX_DEPTH:
            return None
        try:
            return self.read(id, depth + 1)
        except FormatError:
            self._notices.add("damaged", "A subagent's chat is missing or cannot be read, so it is left out")
            return None
