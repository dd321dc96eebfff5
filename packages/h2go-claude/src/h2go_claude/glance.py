"""What the head and the tail of a transcript tell, without reading the rest."""

from datetime import UTC, datetime
from typing import IO

from h2go_claude import log
from h2go_claude.conversation import Conversation
from h2go_claude.records import CHAIN, LABEL, ROW, Label, Row
from h2go_core import clock, jsonl
from h2go_core.notices import Notices
from h2go_core.store import Entry, Summary
from h2go_core.transcript import headline

WINDOW = 64 << 10
"""Of each end. Claude Code's own picker looks no further, so it repeats the title often enough to stay inside."""
MAX_HEAD = 1 << 20
"""The search for the first prompt starts no line past this."""
MAX_LABEL = 1024


def describe(entry: Entry) -> Summary | None:
    with open(entry.path, "rb", WINDOW) as file:
        opening = _opening(file)
        if opening is None:
            return None
        file.seek(0)
        head = _lines(file, 0)
        tail = _lines(file, entry.size - WINDOW) if entry.size > WINDOW else head
    request, directory = opening
    lines = head if tail is head else head + tail
    short = [line for line in lines if len(line) < MAX_LABEL]
    labels: list[Label] = list(jsonl.sound(LABEL, [line for line in short if _is_label(line)]))
    title = log.title(labels, lambda uuid: any(uuid.encode() in line and b'"leafUuid"' not in line for line in lines))
    last = _last_message(tail)
    updated = (last and clock.parse(last.timestamp)) or datetime.fromtimestamp(entry.written, UTC)
    directory = log.directory(labels, directory or (last and last.cwd) or "")
    return Summary("claude", entry, title.strip() or headline(request), directory, updated)


def _is_label(line: bytes) -> bool:
    return b'-title"' in line or b'"summary"' in line or b'"relocated"' in line


def _lines(file: IO[bytes], offset: int) -> list[bytes]:
    from io import BytesIO

    file.seek(offset)
    return BytesIO(file.read(WINDOW)).readlines()


def _opening(file: IO[bytes]) -> tuple[str, str] | None:
    """The first request and the folder, as far as they are found. None for an empty session or a subagent's."""
    conversation, directory, seen = Conversation(Notices()), "", 0
    turns = conversation.transcript.turns
    while seen < MAX_HEAD:
        line = file.readline(32 * MAX_HEAD)
        if not line:
            return ("", directory) if turns else None
        seen += len(line)
        for row in jsonl.sound(ROW, (line,)):
            if row.type in CHAIN and not row.is_sidechain:
                directory = directory or row.cwd or ""
                conversation.take([log.node_of(row)])
                if turns and (request := turns[-1].request):
                    return request, directory
    return "", directory


def _last_message(tail: list[bytes]) -> Row | None:
    """A local command, such as `/exit`, does not make a session newer."""
    for row in jsonl.sound(ROW, reversed(tail)):
        if row.type == "assistant":
            return row
        if row.type == "user" and not row.is_meta:
            text = next((block.text for block in row.blocks), None) or ""
            if not text.startswith(("<command-name>", "<local-command-")):
                return row
    return None
