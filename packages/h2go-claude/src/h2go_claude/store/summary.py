"""What the head and the tail of a transcript tell, without reading the rest."""

import re
from collections.abc import Iterator
from io import BytesIO

from h2go_claude.codec import labels
from h2go_claude.codec.records import CHAIN, LABEL, LABELS, ROW, Row
from h2go_core import clock, jsonl
from h2go_core.jsonl import ends
from h2go_core.notices import Notices
from h2go_core.store import Entry, Summary
from h2go_core.text.titles import headline

WINDOW = 64 << 10
"""Of each end. Claude Code's own picker looks no further, so it repeats the title often enough to stay inside."""
MAX_HEAD = 1 << 20
"""The search for the first prompt starts no line past this."""
MAX_LINE = 32 << 20
MAX_LABEL = 2048
_SCRIPTS = ("sdk-cli", "sdk-py", "h2go")
"""The entry points of `claude -p`, the Python SDK and h2go's new chats. Editors chat through the TypeScript SDK."""


def describe(entry: Entry) -> Summary | None:
    with open(entry.path, "rb", 0) as file:
        lines = head = tail = BytesIO(ends.head(file, WINDOW)).readlines()
        if entry.size > WINDOW:
            tail = BytesIO(ends.tail(file, entry.size, WINDOW)).readlines()
            lines = head + tail
    outside = [line for line in lines if len(line) < MAX_LABEL and not line.startswith(b'{"parentUuid"')]
    found = [label for label in jsonl.decodable(LABEL, outside) if label.type in LABELS]
    title = labels.title(found, lambda uuid: any(uuid.encode() in row and b'"leafUuid"' not in row for row in lines))
    last = _last_message(tail)
    if not (title and last and last.type == "assistant"):
        request = _first_request(entry, head)
        if request is None:
            return None
        title = title or headline(request)
    first = next((row.cwd for row in _first_rows(entry, head) if row.cwd), last and last.cwd)
    # If one long row fills the tail, its time may be among the bytes that were read.
    times = [last.timestamp] if last else re.findall(r'"timestamp": ?"([^"]*)', b"".join(tail).decode(errors="replace"))
    updated = clock.parse(times[-1] if times else None) or entry.time
    is_scripted = bool(last and last.entrypoint in _SCRIPTS) and not any(label.origin for label in found)
    if is_scripted:  # Only these few sessions need all their rows decoded.
        is_scripted = all(row.entrypoint in (None, *_SCRIPTS) for row in jsonl.decodable(ROW, lines))
    return Summary("claude", entry, title, labels.directory(found, first or ""), updated, is_scripted)


def _first_rows(entry: Entry, head: list[bytes]) -> Iterator[Row]:
    yield from jsonl.decodable(ROW, head[:-1])
    with open(entry.path, "rb", WINDOW) as file:  # The window cut its last line.
        file.seek(sum(map(len, head[:-1])))
        while file.tell() < MAX_HEAD and (line := file.readline(MAX_LINE)):
            yield from jsonl.decodable(ROW, [line])


def _first_request(entry: Entry, head: list[bytes]) -> str | None:
    """Empty if it lies past `MAX_HEAD`. None if the session has no turns, or is a subagent's."""
    from h2go_claude.codec.conversation import Conversation
    from h2go_claude.codec.log import node_of

    conversation, has_own_rows = Conversation(Notices()), None
    turns = conversation.transcript.turns
    for row in _first_rows(entry, head):
        if row.type in CHAIN:
            has_own_rows = has_own_rows or not row.is_sidechain
            conversation.take([] if row.is_sidechain else [node_of(row)])
            if turns and turns[-1].request:
                return turns[-1].request
    return "" if turns or (entry.size > MAX_HEAD and has_own_rows is not False) else None


def _last_message(tail: list[bytes]) -> Row | None:
    """A local command, such as `/exit`, does not make a session newer."""
    for row in jsonl.decodable(ROW, reversed(tail)):
        if row.type == "assistant" and not row.is_sidechain:
            return row
        if row.type == "user" and not (row.is_meta or row.is_sidechain):
            text = next((block.text for block in row.blocks), None) or ""
            if not text.startswith(("<command-name>", "<local-command-")):
                return row
    return None
