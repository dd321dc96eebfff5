"""What a list needs from a session file, by a bounded look at its two ends."""

import re
from datetime import datetime
from pathlib import Path

from h2go_core import clock, ids, jsonl
from h2go_core.jsonl import ends
from h2go_core.model import Text
from h2go_core.notices import Notices
from h2go_core.store import Entry
from h2go_core.text.titles import headline
from h2go_core.transcript import genai
from h2go_gemini.codec import prompts
from h2go_gemini.codec.log import LINE, Log
from h2go_gemini.codec.records import Line

_ID = re.compile(rb'"sessionId": ?"([^"]+)"')
_TIME = re.compile(rb'(?m)^\{"id":"[^"]+","timestamp":"([^"]+)","type":"gemini"')
_HEAD, _TAIL = 1 << 16, 1 << 16


def session_id(path: str) -> str:
    try:
        with open(path, "rb", 0) as file:
            found = _ID.search(file.read(512))
    except OSError:
        return ""
    id = found[1].decode(errors="replace") if found else ""
    return id if ids.is_safe(id) else ""


def title_and_time(entry: Entry) -> tuple[str, datetime] | None:
    """None if the session has no prompt, or is a subagent's."""
    with open(entry.path, "rb", 0) as file:
        head = ends.head(file, _HEAD)
        tail = ends.tail(file, entry.size, _TAIL) if entry.size > _HEAD else head
    if re.search(rb'"kind": ?"subagent"', head[:512]):
        return None
    if entry.path.endswith(".json"):
        return _of_document(entry)
    changes = jsonl.decodable(LINE, ends.lines_backwards(tail, b'"$set":{"summary"'))
    title = next((line.set.summary for line in changes if line.set), "")
    if not title:
        titles = (line.summary or typed(line) for line in jsonl.decodable(LINE, head.split(b"\n")))
        title = next(filter(None, titles), "") or headline(genai.text_start(head, b'"type":"user","content":'))
    if not title and entry.size <= _HEAD:
        return None
    times = _TIME.findall(tail)
    return title, (clock.parse(times[-1].decode(errors="replace")) if times else None) or entry.time


def _of_document(entry: Entry) -> tuple[str, datetime] | None:
    """An old session is one indented object, whose ends cannot be parsed by themselves."""
    log = Log(Path(entry.path), Notices())
    title = log.title or next(filter(None, (typed(message.line) for message in log.messages)), "")
    return (title, clock.parse(log.messages[-1].line.timestamp) or entry.time) if title and log.messages else None


def typed(line: Line) -> str:
    """The first words of a prompt. Empty for any other line."""
    line.drop_session_context()
    if not line.is_prompt:
        return ""
    return headline(" ".join(part.text for part in prompts.read(line, Notices()) if type(part) is Text))
