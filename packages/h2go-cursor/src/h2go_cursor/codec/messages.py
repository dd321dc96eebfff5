"""Messages as the model saw them, which the command line's databases and the transcripts share."""

import re
from binascii import b2a_base64
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from itertools import count
from typing import Any

from msgspec import Struct

from h2go_core import jsonl
from h2go_core.model import Context, Json, Media, Mode, PromptPart, Reasoning, Result, Session, Text, ToolCall
from h2go_core.notices import Notices
from h2go_core.tools import without
from h2go_core.transcript import Transcript
from h2go_cursor.tools import TOOLS

MODES: dict[object, Mode] = {"plan": "plan", "chat": "read_only", "ask": "read_only"}

_LIMIT = re.compile(r"(?i)(usage|rate|spend\w*|request).limit|out of usage|quota")
_STAMP = re.compile(r"<timestamp>([^<]*)</timestamp>")
_AMBIENT = re.compile(r"(?s)<(system_reminder|open_and_recently_viewed_files|git_status)>.*?(?:</\1>|\Z)")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Message(Struct):
    role: str = ""
    content: list[Json] | str = []


def fail(transcript: Transcript, banner: str) -> None:
    transcript.error(banner, is_limit=_LIMIT.search(banner) is not None)


def unrecorded(notices: Notices) -> Result:
    """Without any result, the next model would be told that the call failed."""
    notices.add("unsupported", "Cursor did not keep the output of a tool call")
    return Result("(Cursor did not keep this call's output.)")


def last_words(subagent: Session) -> str:
    """They are what its caller got."""
    replies = (reply for turn in reversed(subagent.turns) for reply in reversed(turn.replies))
    return next((part.text for reply in replies for part in reply.parts if type(part) is Text), "")


class Conversation:
    def __init__(self, notices: Notices, has_results: bool) -> None:
        self.transcript, self._notices, self._has_results = Transcript(notices), notices, has_results
        self.directory = ""
        self._numbers = count(1)
        self._todos: dict[str, Json] = {}

    def add(self, message: Message) -> None:
        blocks = [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content
        if message.role == "user":
            self._user(blocks)
        elif message.role in ("assistant", "tool"):
            response = next(self._numbers)
            for block in blocks:
                self._block(block, response)
        elif message.role != "system":
            self._notices.unknown(message.role)

    def _user(self, blocks: list[Json]) -> None:
        """What was typed lies between tags. Around it stands what Cursor attached."""
        text = "\n".join(block["text"] for block in blocks if isinstance(block.get("text"), str))
        before, opening, rest = text.partition("<user_query>")
        typed, closing, after = rest.rpartition("</user_query>")
        parts: list[PromptPart] = []
        if surroundings := before if "<user_info>" in before else "":
            self.directory = self.directory or "".join(re.findall(r"Workspace Path: *([^\r\n]+)", before)[:1])
            self.transcript.context(surroundings, ambient=True)
            before = ""
        if opening:
            attached = _AMBIENT.sub("", _STAMP.sub("", f"{before}\n{after if closing else ''}")).strip()
            parts += [Text((typed if closing else rest).strip()), Context(attached)]
        elif not self._has_results or not before.lstrip().startswith(("<", "[")):
            parts += [Text(_STAMP.sub("", before).strip())] if before else []
        else:
            self.transcript.context(_AMBIENT.sub("", before).strip())
        parts += [media for block in blocks if block.get("type") != "text" and (media := self._media(block))]
        if parts:
            self.transcript.prompt(parts, _time(before))

    def _block(self, block: Json, response: int) -> None:
        match block:
            case {"type": "text", "text": str(text)}:
                self.transcript.reply(Text(text.strip().removesuffix("[REDACTED]").strip()), response=response)
            case {"type": "reasoning" | "thinking"}:
                self.transcript.reply(
                    Reasoning(str(block.get("text") or block.get("thinking") or "")), response=response
                )
            case {"type": "tool-call", "toolCallId": str(id), "toolName": str(name)}:
                self.transcript.reply(self._call(id, name, block.get("args", block.get("input"))), response=response)
            case {"type": "tool_use", "name": str(name)}:
                call = self._call(f"call_{next(self._numbers)}", name, block.get("input"))
                self.transcript.reply(call, response=response)
                self.transcript.result(call.id, unrecorded(self._notices))
            case {"type": "tool-result", "toolCallId": str(id)}:
                self.transcript.result(id, self._result(block))
            case _ if block.get("type") != "redacted-reasoning":
                self._notices.unknown(block.get("type"))

    def _call(self, id: str, name: str, input: Any) -> ToolCall:
        call = TOOLS.call(id, name, input)
        if name == "TodoWrite":
            with suppress(LookupError, TypeError, AttributeError):
                known = self._todos if input.get("merge") else {}
                self._todos = known | {item["id"]: known.get(item["id"], {}) | item for item in input["todos"]}
                whole = TOOLS.call(id, name, {**without(input, "merge"), "todos": [*self._todos.values()]})
                call.kind, call.arguments = whole.kind, whole.arguments
        return call

    def _result(self, block: Json) -> Result:
        found, texts, media = block.get("result", block.get("output")), [], []
        for item in found if isinstance(found, list) else [] if found is None else [found]:
            match item:
                case str(text) | {"type": "text", "text": str(text)} | {"type": "text", "value": str(text)}:
                    texts.append(text)
                case {"type": "image"}:
                    media += [image] if (image := self._media(item)) else []
                case _:
                    texts.append(jsonl.encode(item).decode())
        output = "\n".join(texts)
        return Result(output, block.get("isError") is True or bool(re.match(r"Exit code: [1-9]", output)), media)

    def _media(self, block: Json) -> Media | None:
        mime = str(block.get("mimeType") or block.get("mediaType") or "image/png")
        match block.get("type"), block.get("image", block.get("data")):
            case "image", str(data) if "://" not in data[:10]:
                return Media.from_url(data) or Media(mime, data)
            case "image", {"hex": str(digits)} if len(digits) % 2 == 0 and not digits.strip("0123456789abcdef"):
                return Media(mime, b2a_base64(bytes.fromhex(digits), newline=False).decode())
        self._notices.unknown(block.get("type"))
        return None


def _time(text: str) -> datetime | None:
    """From `<timestamp>Monday, Aug 24, 2026, 3:01 PM (UTC-5)</timestamp>`, in English whatever the locale."""
    stamp = _STAMP.search(text)
    pattern = r"(\w{3})\w* (\d+), (\d+), (\d+):(\d+)\s([AP])M \(UTC(?:([+-])(\d+)(?::(\d+))?)?\)"
    if stamp and (match := re.search(pattern, stamp[1][:100])):
        month, day, year, hour, minute, half, sign, hours, minutes = match.groups()
        with suppress(ValueError, OverflowError):
            offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0)) * (-1 if sign == "-" else 1)
            clock = int(hour) % 12 + 12 * (half == "P"), int(minute)
            return datetime(int(year), _MONTHS.index(month) + 1, int(day), *clock, tzinfo=timezone(offset)).astimezone(
                UTC
            )
    return None
