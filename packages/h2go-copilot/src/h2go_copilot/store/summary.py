"""What a list needs from a transcript, by a bounded look at its two ends."""

import re
from datetime import datetime

from msgspec.json import Decoder

from h2go_copilot.codec import prompts
from h2go_copilot.codec.records import Event, Start, UserMessage
from h2go_core import clock, jsonl
from h2go_core.jsonl import ends
from h2go_core.store import Entry
from h2go_core.text.titles import headline
from h2go_core.transcript import markers

_TAILS = (1 << 13, 1 << 17, 1 << 20)
"""The system prompt, of about 50 KB, may lie between the last message and the end."""
_MESSAGE = re.compile(rb'"(assistant|user)\.message"')
_SCRIPTED, _INTERACTIVE = b"GitHub. You are running in non-interactive mode", b"GitHub. You are an interactive tool"
"""From the first line of the system prompt. Nothing else in a session tells `copilot -p` from a chat."""
_EVENT = Decoder(Event)


def newest_message(entry: Entry) -> datetime | None:
    """Its time, or that of the last write if it lies too far from the end. None if the session has no message."""
    with open(entry.path, "rb", 0) as file:
        lines = ends.last_lines(file, entry.size, b'.message"', _TAILS)
        for event in jsonl.decodable(_EVENT, (line for line in lines if _MESSAGE.search(line))):
            return clock.parse(event.timestamp) or entry.time
    return None if entry.size <= _TAILS[-1] else entry.time


def is_scripted(entry: Entry) -> bool:
    with open(entry.path, "rb", 0) as file:
        head = ends.head(file, 1 << 15)
        if _SCRIPTED not in head or _INTERACTIVE in head or b'"h2go"' in head.partition(b"\n")[0]:
            return False
        return _INTERACTIVE not in ends.tail(file, entry.size, _TAILS[-1])


def title_and_folder(entry: Entry) -> tuple[str, str]:
    """For a session whose `workspace.yaml` does not say."""
    title = directory = ""
    with open(entry.path, "rb") as file:
        lines = file.read(jsonl.BUFFER).split(b"\n")
    for event in jsonl.decodable(_EVENT, lines):
        if event.type == "session.start":
            for start in jsonl.decodable(Decoder(Start), [bytes(event.data)]):
                title, directory = start.h2go.title if start.h2go else "", start.context.cwd if start.context else ""
        elif event.type == "user.message":
            for message in jsonl.decodable(Decoder(UserMessage), [bytes(event.data)]):
                if prompts.is_prompt(message) and not markers.is_note(message.content):
                    title = headline(message.content)
        if title:
            break
    return title, directory
