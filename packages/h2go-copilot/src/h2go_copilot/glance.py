"""What a list needs from a transcript, by a bounded look at its two ends."""

from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec.json import Decoder

from h2go_copilot import prompts
from h2go_copilot.records import Event, Start, UserMessage
from h2go_core import clock, jsonl, marks
from h2go_core.store import Entry
from h2go_core.transcript import headline

_TAILS = (1 << 13, 1 << 17, 1 << 20)
"""The system prompt, of about 50 KB, may lie between the last message and the end."""
_EVENT = Decoder(Event)


def newest_message(entry: Entry) -> datetime | None:
    """Its time, or that of the last write if it is out of reach. None if the session has no message."""
    with open(entry.path, "rb", 0) as file:
        for length in _TAILS:
            file.seek(max(0, entry.size - length))
            for event in jsonl.sound(_EVENT, _messages_backwards(file.read(length))):
                return clock.parse(event.timestamp) or _written(entry)
            if length >= entry.size:
                return None
    return _written(entry)


def opening(entry: Entry) -> tuple[str, str]:
    """The title and folder, for a session whose `workspace.yaml` does not say."""
    title = directory = ""
    with open(entry.path, "rb") as file:
        lines = file.read(jsonl.BUFFER).split(b"\n")
    for event in jsonl.sound(_EVENT, lines):
        if event.type == "session.start":
            for start in jsonl.sound(Decoder(Start), [bytes(event.data)]):
                title, directory = start.h2go.title if start.h2go else "", start.context.cwd if start.context else ""
        elif event.type == "user.message":
            for message in jsonl.sound(Decoder(UserMessage), [bytes(event.data)]):
                if prompts.is_prompt(message) and not marks.is_note(message.content):
                    title = headline(message.content)
        if title:
            break
    return title, directory


def _messages_backwards(tail: bytes) -> Iterator[bytes]:
    end = len(tail)
    while (at := tail.rfind(b'.message"', 0, end)) >= 0:
        end = at
        if tail.endswith((b'"assistant', b'"user'), 0, at):
            end = tail.rfind(b"\n", 0, at) + 1
            yield tail[end:].partition(b"\n")[0]


def _written(entry: Entry) -> datetime:
    return datetime.fromtimestamp(entry.written, UTC)
