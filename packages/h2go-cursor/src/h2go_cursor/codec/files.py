"""The two kinds of chat that are a file each."""

from pathlib import Path

from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_cursor.codec import cli, transcripts


def read(path: Path, notices: Notices) -> Session:
    with open(path, "rb") as file:
        is_database = file.read(16) == b"SQLite format 3\0"
    return cli.read(path, notices) if is_database else transcripts.read(path, notices)
