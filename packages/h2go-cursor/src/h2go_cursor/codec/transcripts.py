"""Transcripts, which both the editor and the command line write. They have the calls, and none of the results."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from h2go_core import files, jsonl
from h2go_core.harness import settings
from h2go_core.model import Result, Session
from h2go_core.notices import Notices
from h2go_cursor.codec.messages import Conversation, Message, fail, last_words


class Line(Struct):
    role: str = ""
    message: Message | None = None
    type: str = ""
    status: str = ""
    error: object = None


LINE = Decoder(Line)


def read(path: Path, notices: Notices) -> Session:
    session = _read(path, notices)
    session.directory = session.directory or folder_of(path)
    children: dict[str, list[Session]] = {}
    beside = files.entries(path.parent / "subagents") if path.parent.name == path.stem else []
    for entry in sorted((each for each in beside if each.name.endswith(".jsonl")), key=lambda e: e.stat().st_mtime):
        if (inner := files.inside(path.parent, entry.path)) and (child := _read(inner, notices)).turns:
            children.setdefault(child.turns[0].request, []).append(child)
    for call in session.calls():  # Nothing names the call that started a subagent, but its prompt is the same.
        if call.kind == "task" and (waiting := children.get(call.arguments["prompt"].strip())):
            call.child = waiting.pop(0)
            call.result = Result(last_words(call.child))
    if left := sum(map(len, children.values())):
        notices.add("unsupported", "A subagent's transcript that belongs to no call is left out", left)
    return session


def from_lines(lines: Iterable[Line], id: str, notices: Notices) -> Session:
    conversation = Conversation(notices, has_results=False)
    for line in lines:
        if line.message:
            conversation.add(Message(line.role, line.message.content))
        elif line.type != "turn_ended":
            notices.unknown(line.type or line.role)
        elif line.status == "aborted":
            conversation.transcript.interrupted()
        elif line.status == "error":
            fail(conversation.transcript, str(line.error or "An error"))
    return conversation.transcript.session("cursor", id, directory=conversation.directory)


def _read(path: Path, notices: Notices) -> Session:
    with open(path, "rb", jsonl.BUFFER) as file:
        return from_lines((line for _, _, line in jsonl.records(LINE, file, path, notices)), path.stem, notices)


def folder_of(transcript: Path) -> str:
    """A project's name is its path with dashes for punctuation. That cannot be undone, but the disk can be searched."""
    project = next((folder.parent for folder in transcript.parents[:2] if folder.name == "agent-transcripts"), None)
    if project is None:
        return ""
    if isinstance(trusted := settings.read(project / ".workspace-trusted").get("workspacePath"), str):
        return trusted
    drive, _, rest = project.name.partition("-")
    root, name = (f"{drive.upper()}:\\", rest) if os.name == "nt" else ("/", project.name)
    found = _spelled(root, dashed(name))
    return found[0] if len(found) == 1 else ""


def _spelled(folder: str, rest: str) -> list[str]:
    """The folders below this one whose further path, with dashes, is `rest`."""
    found = []
    for entry in files.entries(folder):
        with suppress(OSError):
            if (name := dashed(entry.name)) and f"{rest}-".startswith(f"{name}-") and entry.is_dir():
                found += [entry.path] if name == rest else _spelled(entry.path, rest[len(name) + 1 :])
    return found


def dashed(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")
