"""Made-up stores in the forms that docs/formats/cursor.md describes."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from hashlib import md5, sha256
from pathlib import Path

import pytest

from h2go_cursor import Cursor


def run(path, script, rows=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; {script}")
        for table, *values in rows:
            values = [value if isinstance(value, str | bytes | None) else json.dumps(value) for value in values]
            db.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", values)


class Editor:
    def __init__(self):
        self.path = Path(Cursor().store.database)
        self.put("ItemTable", {"cursorAuth/accessToken": "the-login-token"})

    def put(self, table, rows, path=None):
        columns = "composerId PRIMARY KEY" if table == "composerHeaders" else "key TEXT UNIQUE"
        script = "".join(
            f"CREATE TABLE IF NOT EXISTS {name} ({first}, value BLOB);"
            for name, first in ((table, columns), ("cursorDiskKV", "key TEXT UNIQUE"))
        )
        run(path or self.path, script, [(table, *row) for row in rows.items()])

    def chat(self, id, *bubbles, **fields):
        """A string is a prompt. Keys sort against the order of the bubbles."""
        bubbles = [{"type": 1, "text": each} if isinstance(each, str) else {"type": 2, **each} for each in bubbles]
        rows = {f"bubbleId:{id}:{99 - at}": bubble for at, bubble in enumerate(bubbles)}
        listed = [{"bubbleId": key.rpartition(":")[2]} for key in rows]
        head = {"createdAt": 1772500000000, "fullConversationHeadersOnly": listed, **fields}
        self.put("cursorDiskKV", {**rows, f"composerData:{id}": head})


@pytest.fixture
def editor(sandbox):
    return Editor()


@pytest.fixture
def cli_chat(sandbox):
    def add(id, *messages, **meta):
        blobs = [json.dumps(message).encode() for message in messages]
        root = b"\x10\x96\x01" + b"".join(b"\x0a\x20" + sha256(blob).digest() for blob in blobs) + b"\x4a\x02hi"
        meta = {"agentId": id, "latestRootBlobId": sha256(root).hexdigest(), "name": "New Agent", **meta}
        abandoned = b'{"role": "user", "content": "<user_query>Abandoned</user_query>"}'
        rows = [("blobs", sha256(blob).hexdigest(), blob) for blob in (abandoned, root, *reversed(blobs))]
        path = sandbox.home / ".cursor/chats" / md5(bytes(sandbox.project)).hexdigest() / id / "store.db"
        script = "CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB); CREATE TABLE meta (key TEXT, value TEXT);"
        run(path, script, [*rows, ("meta", "0", json.dumps(meta).encode().hex())])
        return path

    return add


@pytest.fixture
def transcript(sandbox):
    """The fixture, as the chat "tour" of the project folder."""
    slug = re.sub(r"[^A-Za-z0-9]+", "-", str(sandbox.project)).strip("-")
    folder = sandbox.home / ".cursor/projects" / slug / "agent-transcripts/tour"
    return shutil.copytree(Path(__file__).parent / "fixtures/2026.08/tour", folder) / "tour.jsonl"
