"""From prepared turns to the messages of either version."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from h2go_core import clock
from h2go_core.model import (
    Compaction,
    Context,
    Json,
    Media,
    PromptPart,
    Reasoning,
    Reply,
    Session,
    Text,
    ToolCall,
    Turn,
)
from h2go_core.transcript import markers
from h2go_opencode.codec import display, reminders
from h2go_opencode.codec.models import FOREIGN
from h2go_opencode.codec.records import ModelName
from h2go_opencode.codec.status import PLAN
from h2go_opencode.paths import Installation
from h2go_opencode.project import Project

NO_TOKENS = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
_48_BITS = (1 << 48) - 1


class Ids:
    """Ids in OpenCode's own form: 48 bits of the clock and a counter, then 14 random characters."""

    def __init__(self) -> None:
        self._now = clock.millis(None) << 12
        # Some versions order messages by id, so all of ours must come before the next one that OpenCode makes.
        self._next = self._now - (60_000 << 12)
        self._tail = os.urandom(7).hex()

    def ascending(self, prefix: str) -> str:
        self._next += 1
        return f"{prefix}_{self._next & _48_BITS:012x}{self._tail}"

    def session(self) -> str:
        self._now += 1
        return f"ses_{~self._now & _48_BITS:012x}{os.urandom(7).hex()}"


class Row(Struct, gc=False):
    """A message to be stored."""

    id: str
    time: int
    data: Json
    parts: list[tuple[str, Json]] = []
    """1.x: each part's id and content."""
    type: str = ""
    """2.x."""


class Draft(Struct):
    """A session to be stored. Its children become known as its rows are taken."""

    id: str
    parent: str | None
    session: Session
    agent: str
    rows: Iterable[Row] = ()
    permission: str | None = None
    """The rules that the original of a fork ran under, as JSON."""


class Composer(ABC):
    version: ClassVar[int]

    def __init__(self, directory: Path, project: Project, model: ModelName | None, environment: Installation) -> None:
        self.directory, self.project, self.model = directory, project, model
        self.home, self.product = environment.home, environment.product
        self.ids, self.drafts = Ids(), list[Draft]()
        self.draft: Draft
        self.time = 0

    def add(self, session: Session, parent: str | None = None, id: str | None = None) -> Draft:
        is_known = parent or session.harness == self.product.name  # Another harness's agent would not be found.
        agent = self.agent_for(session, session.agent if is_known else "", parent)
        draft = Draft(id or self.ids.session(), parent, session, agent)
        draft.rows = self.rows(session.turns)
        self.drafts.append(draft)
        return draft

    def agent_for(self, session: Session, usual: str, parent: str | None) -> str:
        """The session's mode decides whether it opens in an agent that may not edit, whatever agent it had before."""
        limited = {"plan": PLAN, "read_only": self.product.read_only_agent}
        if parent:
            return usual or "general"
        if session.status.mode:
            return limited[session.status.mode]
        return self.product.default_agent if usual in ("", *limited.values()) else usual

    def __iter__(self) -> Iterator[Draft]:
        """Each session, parents first. Take all rows of one before asking for the next."""
        for draft in self.drafts:
            self.draft, self.time = draft, 0
            yield draft

    def rows(self, turns: Iterable[Turn]) -> Iterator[Row]:
        for turn in turns:
            self.advance(turn.time)
            yield from self._prompt(turn.prompt)
            for step in turn.steps:
                if isinstance(step, Context):
                    yield from self._prompt([step])
                    continue
                self.advance(step.time)
                if isinstance(step, Reply):
                    yield self._reply(step)
                else:
                    yield from self._compaction(step)

    def origin(self, draft: Draft) -> Json:
        session = draft.session
        notes = {"mode": session.status.mode, "name": session.title if session.is_named else ""}
        return {"h2go": {"harness": session.harness, "id": session.id, "written": clock.millis(None), **notes}}

    def advance(self, time: datetime | None) -> None:
        self.time = max(self.time, clock.millis(time))

    def _metadata(self, call: ToolCall, child_key: str) -> Json:
        assert call.result
        metadata = display.metadata(call, call.result, self.version)
        if call.child:
            metadata[child_key] = self.add(call.child, self.draft.id).id
        return metadata

    @abstractmethod
    def _prompt(self, parts: list[PromptPart]) -> Iterator[Row]: ...

    @abstractmethod
    def _reply(self, reply: Reply) -> Row: ...

    @abstractmethod
    def _compaction(self, compaction: Compaction) -> Iterator[Row]: ...


class ComposerV1(Composer):
    """Every key here is needed: with one missing or null, 1.x shows the whole chat as empty."""

    version = 1
    _user = ""

    def _prompt(self, parts: list[PromptPart]) -> Iterator[Row]:
        shown = [{"type": "text", "text": words, "ignored": True} for words in map(_briefing, parts) if words]
        yield self._user_row([*map(_prompt_part, parts), *shown])

    def _reply(self, reply: Reply) -> Row:
        finish = "tool-calls" if isinstance(reply.parts[-1], ToolCall) else "stop"
        return self._assistant_row(map(self._reply_part, reply.parts), reply.model, self.draft.agent, finish)

    def _compaction(self, compaction: Compaction) -> Iterator[Row]:
        yield self._user_row([{"type": "compaction", "auto": False}])
        summary = self._assistant_row([{"type": "text", "text": compaction.summary}], "", "compaction", "stop")
        summary.data["summary"] = True
        yield summary

    def _user_row(self, parts: Iterable[Json]) -> Row:
        assert self.model
        model = {"providerID": self.model.providerID, "modelID": self.model.id}
        row = self._row(
            {"role": "user", "time": {"created": self.time}, "agent": self.draft.agent, "model": model}, parts
        )
        self._user = row.id
        return row

    def _assistant_row(self, parts: Iterable[Json], model: str, agent: str, finish: str) -> Row:
        data = {
            "role": "assistant",
            "time": {"created": self.time, "completed": self.time},
            "parentID": self._user,
            "agent": agent,
            "mode": agent,
            "providerID": FOREIGN,
            "modelID": model,
            "path": {"cwd": str(self.directory), "root": str(self.project.root)},
            "cost": 0,
            "tokens": NO_TOKENS,
            "finish": finish,
        }
        return self._row(data, parts)

    def _row(self, data: Json, parts: Iterable[Json]) -> Row:
        self._message = self.ids.ascending("msg")
        return Row(self._message, self.time, data, [(self.ids.ascending("prt"), part) for part in parts])

    def _reply_part(self, part: Text | Reasoning | ToolCall) -> Json:
        if isinstance(part, Text):
            return {"type": "text", "text": part.text}
        span = {"start": self.time, "end": self.time}
        if isinstance(part, Reasoning):
            return {"type": "reasoning", "text": part.text, "time": span}
        result, state = part.result, {"input": part.input, "metadata": self._metadata(part, "sessionId"), "time": span}
        assert result
        if result.is_error:
            outcome: Json = {"status": "error", "error": result.for_model}
        else:
            outcome = {"status": "completed", "output": result.for_model, "title": ""}
        if result.media:
            owner = {"sessionID": self.draft.id, "messageID": self._message}
            outcome["attachments"] = [{"id": self.ids.ascending("prt"), **owner, **_file(m)} for m in result.media]
        return {"type": "tool", "tool": part.name, "callID": part.id, "state": outcome | state}


class ComposerV2(Composer):
    version = 2

    def __iter__(self) -> Iterator[Draft]:
        for draft in super().__iter__():
            draft.rows = self._with_reminder(draft.rows)
            yield draft

    def _with_reminder(self, rows: Iterable[Row]) -> Iterator[Row]:
        begun, ended = reminders.plan_begun(self.home), reminders.PLAN_ENDED
        last = ended
        for row in rows:
            if row.type == "compaction":
                last = ended
            elif row.type == "synthetic" and row.data.get("text") in (begun, ended):
                last = row.data["text"]
            yield row
        if last != (wanted := begun if self.draft.agent == PLAN else ended):
            yield self._row("synthetic", {"text": wanted})

    def _prompt(self, parts: list[PromptPart]) -> Iterator[Row]:
        texts = [part.text for part in parts if isinstance(part, Text)]
        files = [
            {"data": _padded(part.data), "mime": part.mime, "source": {"type": "inline"}, **_named(part, "name")}
            for part in parts
            if isinstance(part, Media)
        ]
        if texts or files:
            yield self._row("user", {"text": "\n\n".join(texts), "files": files})
        for part in parts:
            if isinstance(part, Context):
                shown = {"description": words} if (words := _briefing(part)) else {}
                yield self._row("synthetic", {"text": part.text, **shown})

    def _reply(self, reply: Reply) -> Row:
        data = {
            "agent": self.draft.agent,
            "model": {"providerID": FOREIGN, "id": reply.model},
            "content": [self._reply_part(part) for part in reply.parts],
            "finish": "tool-calls" if isinstance(reply.parts[-1], ToolCall) else "stop",
            "time": {"created": self.time, "completed": self.time},
        }
        return self._row("assistant", data)

    def _compaction(self, compaction: Compaction) -> Iterator[Row]:
        yield self._row("compaction", {"status": "completed", "reason": "manual", "summary": compaction.summary})

    def _row(self, type: str, data: Json) -> Row:
        return Row(self.ids.ascending("msg"), self.time, {"time": {"created": self.time}, **data}, type=type)

    def _reply_part(self, part: Text | Reasoning | ToolCall) -> Json:
        if isinstance(part, Text):
            return {"type": "text", "text": part.text}
        span = {"created": self.time, "completed": self.time}
        if isinstance(part, Reasoning):
            return {"type": "reasoning", "text": part.text, "time": span}
        result, state = part.result, {"input": part.input, "metadata": self._metadata(part, "sessionID")}
        assert result
        if result.is_error:
            outcome: Json = {"status": "error", "error": {"type": "tool.execution", "message": result.for_model}}
        else:
            files = [{"type": "file", "uri": m.url, "mime": m.mime, **_named(m, "name")} for m in result.media]
            texts = [{"type": "text", "text": result.for_model}] if result.output or not files else []
            outcome = {"status": "completed", "content": texts + files}
        return {"type": "tool", "id": part.id, "name": part.name, "state": outcome | state, "time": span}


COMPOSERS: dict[int, type[ComposerV1 | ComposerV2]] = {1: ComposerV1, 2: ComposerV2}


def _briefing(part: PromptPart) -> str | None:
    """The briefing as the screen shows it. It is marked as a note, so readers drop it."""
    return markers.unframe(part.text) if isinstance(part, Context) and markers.briefing_in(part.text) else None


def _prompt_part(part: PromptPart) -> Json:
    if isinstance(part, Media):
        return _file(part)
    return {"type": "text", "text": part.text, **({"synthetic": True} if isinstance(part, Context) else {})}


def _file(media: Media) -> Json:
    return {"type": "file", "mime": media.mime, "url": media.url, **_named(media, "filename")}


def _named(media: Media, key: str) -> Json:
    return {key: media.name or media.mime.replace("/", ".")}


def _padded(data: str) -> str:
    """2.x refuses a whole session for base64 that is wrapped or lacks its padding."""
    data = "".join(data.split())
    return data + "=" * (-len(data) % 4)
