"""Which files make up a session, and what is taken out of those that came in an archive."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import to_builtins

from h2go_claude import paths
from h2go_claude.codec.content import try_decode
from h2go_claude.codec.reader import Reading, trace
from h2go_claude.codec.records import AgentMeta
from h2go_core import jsonl
from h2go_core.errors import FormatError
from h2go_core.jsonl.rewriting import rewrite
from h2go_core.model import Json
from h2go_core.notices import Notices
from h2go_core.store import Entry


def side_files(entry: Entry) -> Iterator[Path]:
    """Besides its own folder: old subagents lie beside it, and Claude Code's forks point into their original's."""
    yield paths.side_folder(Path(entry.path))
    with suppress(FormatError):
        yield from _used(trace(Path(entry.path), Notices()))


def _used(reading: Reading) -> Iterator[Path]:
    yield from (path for _, path in reading.spills.values())
    for child in reading.children.values():
        yield from filter(None, (child.agent.path, child.agent.meta_path) if child.agent else ())
        yield from _used(child)


def unpack(id: str, transcript: Path, notices: Notices) -> Entry:
    for path in [*transcript.parent.rglob("*")]:
        name = path.name.lower() if path.is_file() else ""
        if path == transcript or (name.startswith("agent-") and name.endswith(".jsonl")):
            rewrite(path, _without_rights, notices)
        elif name.startswith("agent-") and name.endswith(".meta.json"):  # It may name a mode or a folder to work in.
            path.write_bytes(jsonl.encode(to_builtins(try_decode(AgentMeta, path.read_bytes()) or AgentMeta())))
    return Entry.of_file(id, transcript)


def _without_rights(row: Json) -> Json:
    if row.get("permissionMode") not in (None, "plan"):
        row["permissionMode"] = "default"
    if isinstance(attachment := row.get("attachment"), dict) and "allowedTools" in attachment:
        attachment["allowedTools"] = []
    return row
