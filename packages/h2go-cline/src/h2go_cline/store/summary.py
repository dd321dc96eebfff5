"""What is known of a session besides its messages: from its manifest, or from the extension's list of older tasks."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_cline import paths
from h2go_cline.codec.records import Manifest, unwrapped
from h2go_core import clock, jsonl
from h2go_core.jsonl import ends
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.processes import pids
from h2go_core.store import Activity, Entry, Summary
from h2go_core.text.titles import headline

_LIVE = ("running", "pending", "idle")
_TAILS = (1 << 15, 1 << 20)
"""The system prompt comes after the last message."""


class _Task(Struct, rename="camel"):
    id: str = ""
    ts: float | None = None
    task: str = ""
    cwd_on_task_initialization: str = ""


def describe(entry: Entry) -> Summary | None:
    with open(entry.path, "rb", 0) as file:
        if not (first := re.search(rb'"role": ?"', head := ends.head(file, 1 << 12))):
            return None
        times = (re.findall(rb'"ts": ?(\d+)', ends.tail(file, entry.size, length)) for length in _TAILS)
        newest = next((int(found[-1][:20]) for found in times if found), None)
        manifest, task = _manifest(entry), _task(Path(entry.path))
        title, directory = manifest.title or headline(task.task), manifest.cwd or task.cwd_on_task_initialization
        if not (title and directory):
            head = ends.head(file, jsonl.BUFFER)[first.start() :]
            title = title or headline(re.sub("</?task>", "", unwrapped(_string(rb'"text": ?"(%b)"', head))[0]))
            directory = directory or _string(rb"# Current Working Directory \((%b?)\) Files", head)
    updated = min(clock.parse(newest or task.ts) or entry.time, entry.time)
    return Summary("cline", entry, title, directory, updated, not manifest.interactive)


def read(path: Path, notices: Notices) -> Session:
    from h2go_cline.codec import reader

    session, task = reader.read(path, notices), _task(path)
    session.directory = task.cwd_on_task_initialization or session.directory
    if path.name == paths.TASK and session.turns and not session.created:  # A task is named for when it began.
        session.created = session.turns[0].time = clock.parse(int(session.id[:20])) if session.id.isdecimal() else None
        session.updated = clock.parse(task.ts) or session.created
    return session


def label(entry: Entry) -> str:
    return _manifest(entry).title


def founder(entry: Entry) -> int:
    """The pid of the process that began the session."""
    return _manifest(entry).pid


def holder(entry: Entry) -> tuple[int, Activity] | None:
    """The process that began the session, if it still has it. One that resumes a session leaves no such sign."""
    manifest = Manifest.load(path := paths.beside(entry.path, paths.MANIFEST))
    if path and manifest.status in _LIVE and 0 < manifest.pid < 2**31 and pids.started_before(manifest.pid, path):
        return manifest.pid, "working" if manifest.status == "running" else "open"
    return None


def _manifest(entry: Entry) -> Manifest:
    return Manifest.load(paths.beside(entry.path, paths.MANIFEST))


def _task(transcript: Path) -> _Task:
    if transcript.name == paths.TASK:
        history = transcript.parent.parent.parent / "state" / "taskHistory.json"
        with suppress(OSError, DecodeError):
            return _tasks(history, os.stat(history).st_mtime_ns).get(transcript.parent.name) or _Task()
    return _Task()


@lru_cache(8)
def _tasks(history: Path, written: int) -> dict[str, _Task]:
    return {task.id: task for task in jsonl.decode(Decoder(list[_Task]), history.read_bytes())}


def _string(pattern: bytes, data: bytes) -> str:
    """The text of the pattern's group, in which `%b` stands for characters of a JSON string."""
    match = re.search(pattern % rb'(?:[^"\\]|\\.)*', data)
    return next(jsonl.decodable(Decoder(str), [b'"%b"' % match[1]]), "") if match else ""
