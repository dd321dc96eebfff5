"""What a list needs from a session, by a bounded look at its two ends."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from h2go_core import clock, jsonl
from h2go_core.jsonl import ends
from h2go_core.model import Text
from h2go_core.store import Entry, Summary
from h2go_core.text.titles import headline
from h2go_core.transcript import markers
from h2go_pi.codec import prompts, records
from h2go_pi.codec.records import ENTRY

MAX_HEAD = 1 << 20
"""The search for the first prompt starts no line past this."""
MAX_LINE = 32 << 20
TAILS = (1 << 15, 1 << 22)
_INFO = b'"session_info"'


def describe(entry: Entry) -> Summary | None:
    with open(entry.path, "rb", 1 << 15) as file:
        head = _head(file)
        first = next(jsonl.decodable(ENTRY, head), None)
        if not first or first.type != "session":  # Pi does not list such a file either.
            return None
        name = _name(entry)
        title = name or _first_request(head, first.h2go.title if first.h2go and name is None else "")
    last = last_message(entry)
    if not last and entry.size <= TAILS[-1]:
        return None
    return Summary("pi", entry, title, first.cwd or "", clock.parse(last and last.timestamp) or entry.time)


def header(entry: Entry) -> records.Entry:
    """An empty one if the file has none."""
    with suppress(OSError), open(entry.path, "rb") as file:
        for first in jsonl.decodable(ENTRY, _head(file)):
            return first
    return records.Entry("session")


def last_message(entry: Entry) -> records.Entry | None:
    """Of the user, the model or a tool."""
    for found in _backwards(entry, b'"role"'):
        if found.message and found.message.role in ("user", "assistant", "toolResult"):
            return found
    return None


def is_hidden(entry: Entry, last: records.Entry) -> bool:
    """Whether an edit follows the last message."""
    with open(entry.path, "rb", 0) as file:
        lines = ends.last_lines(file, entry.size, b'"context_edit"', TAILS[:1])
        return any(edit.target_id == last.id for edit in jsonl.decodable(ENTRY, lines))


def _name(entry: Entry) -> str | None:
    return next((records.title(found) for found in _backwards(entry, _INFO) if found.type == "session_info"), None)


def _first_request(lines: Iterator[bytes], title: str) -> str:
    """Unless a `title` is known, or the session was named before its first prompt."""
    for found in jsonl.decodable(ENTRY, (line for line in lines if b'"user"' in line or _INFO in line)):
        title = title or (records.title(found) if found.type == "session_info" else "")
        blocks = records.blocks(found.message.content) if found.message and found.message.role == "user" else []
        typed = [part.text for block in blocks for part in prompts.parts_of(block.text) if isinstance(part, Text)]
        if title := title or headline(" ".join(text for text in typed if not markers.is_note(text))):
            break
    return title


def _head(file: IO[bytes]) -> Iterator[bytes]:
    while file.tell() < MAX_HEAD and (line := file.readline(MAX_LINE)):
        yield line


def _backwards(entry: Entry, marker: bytes) -> Iterator[records.Entry]:
    with open(entry.path, "rb", 0) as file:
        yield from jsonl.decodable(ENTRY, ends.last_lines(file, entry.size, marker, TAILS))
