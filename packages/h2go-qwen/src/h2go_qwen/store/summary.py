"""What a list needs from a session file, by a bounded look at its two ends."""

import re

from msgspec.json import Decoder

from h2go_core import clock, jsonl
from h2go_core.jsonl import ends
from h2go_core.model import Text
from h2go_core.notices import Notices
from h2go_core.store import Entry, Summary
from h2go_core.text.titles import headline
from h2go_core.transcript import genai
from h2go_qwen.codec import prompts
from h2go_qwen.codec.records import Payload, Record

_RECORD, _PAYLOAD, _STRING = Decoder(Record), Decoder(Payload), Decoder(str)
_LENGTH = 1 << 16
"""Qwen Code repeats a title so that it stays within this many bytes of the end."""
_FOLDER = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*")')
_TIME = re.compile(rb'"timestamp":"([^"]+)","type":"(?:user|assistant|tool_result)"')


def describe(entry: Entry) -> Summary | None:
    with open(entry.path, "rb", 0) as file:
        head = ends.head(file, _LENGTH)
        tail = ends.tail(file, entry.size, _LENGTH) if entry.size > _LENGTH else head
    title = _title(tail) or _title(head) or _first_prompt(head)
    if entry.size <= _LENGTH and not re.search(rb'"type": ?"user"', head):
        return None
    directory = next(jsonl.decodable(_STRING, _FOLDER.findall(head[:4096])), "")
    times = _TIME.findall(tail)
    updated = clock.parse(times[-1].decode(errors="replace")) if times else None
    return Summary("qwen", entry, title, directory, updated or entry.time)


def _title(data: bytes) -> str:
    records = jsonl.decodable(_RECORD, ends.lines_backwards(data, b'"custom_title"'))
    payloads = (bytes(record.system_payload) for record in records if record.subtype == "custom_title")
    return next((payload.custom_title for payload in jsonl.decodable(_PAYLOAD, payloads)), "")


def _first_prompt(head: bytes) -> str:
    for record in jsonl.decodable(_RECORD, head.split(b"\n")):
        if record.type == "user" and not record.subtype:
            return headline(" ".join(part.text for part in prompts.read(record, "", Notices()) if type(part) is Text))
    return headline(genai.text_start(head, b'"role":"user","parts":'))
