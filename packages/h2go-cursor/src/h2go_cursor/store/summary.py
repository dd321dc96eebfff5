"""The chats that are a file each: the command line's databases, and transcripts."""

import os
from hashlib import md5
from pathlib import Path

from h2go_core import jsonl
from h2go_core.jsonl import ends
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Entry, Summary
from h2go_cursor import paths
from h2go_cursor.codec import cli, files, transcripts

_OPENING = 8
"""Messages or lines, among which is the first prompt."""


def describe(entry: Entry) -> Summary | None:
    path = Path(entry.path)
    if path.name == paths.CHAT:
        session = cli.read(path, Notices(), _OPENING)
    else:
        with open(path, "rb", 0) as file:
            lines = ends.head(file, jsonl.BUFFER).split(b"\n", _OPENING)[:_OPENING]
        session = transcripts.from_lines(jsonl.decodable(transcripts.LINE, lines), entry.id, Notices())
        if not session.turns and entry.size > jsonl.BUFFER:
            session = transcripts.read(path, Notices())
    if not session.turns:
        return None
    return Summary("cursor", entry, session.title, session.directory or _folder(path), entry.time)


def read(entry: Entry, notices: Notices) -> Session:
    session = files.read(Path(entry.path), notices)
    session.directory = session.directory or _folder(Path(entry.path))
    session.updated = entry.time  # Only prompts have times, and not all of those.
    return session


def is_filed_under(path: Path, folder: str) -> bool:
    if path.name == paths.CHAT:
        return path.parent.parent.name == _hash(folder)
    return transcripts.dashed(folder).lower() in (above.name.lower() for above in path.parents[1:3])


def _hash(folder: str | Path) -> str:
    return md5(os.fsencode(folder), usedforsecurity=False).hexdigest()


def _folder(path: Path) -> str:
    """A database lies under the hash of its project's path, which the working folder may match."""
    if path.name != paths.CHAT:
        return transcripts.folder_of(path)
    here = Path.cwd()
    hashes = {_hash(folder): folder for folder in (here, *here.parents)}
    return str(hashes.get(path.parent.parent.name, ""))
