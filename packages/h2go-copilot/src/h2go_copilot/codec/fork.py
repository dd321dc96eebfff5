"""Copying the leading turns of a session as Copilot wrote them."""

import shutil
from contextlib import suppress
from pathlib import Path

from msgspec import Raw
from msgspec.json import Decoder

from h2go_copilot import paths
from h2go_copilot.codec.reader import EVENT, Reader
from h2go_copilot.codec.writer import Writer, origin
from h2go_core import files, jsonl, sqlite
from h2go_core.errors import StoreError
from h2go_core.model import Json, Session
from h2go_core.notices import Notices
from h2go_core.store import readings

_JSON, _FIELDS = Decoder(Json), Decoder(dict[str, Raw])
_NOT_COPIED = ("events.jsonl", "workspace.yaml", "session.db", "inuse.", "rewind-file-snapshots", "vscode.", ".")
"""These are written anew, or describe only the original. Copilot's own forks have no snapshots either."""
_OF_THE_FOLDER = ("session.resume", "session.context_changed", "session.permission", "permission.")
"""Events that name the old folder, or what was allowed in it."""


def copy_turns(source: Path, turns: int, writer: Writer, session: Session, folder: Path) -> None:
    """Write the events of the first `turns` turns for a session in `folder`, so that the writer can go on."""
    if not (reader := readings.recall(source, Reader)):
        (reader := Reader(source, Notices())).read()
    last, is_elsewhere = None, reader.directory != session.directory
    if not reader.start.session_id:
        writer.start(session)
    with open(source, "rb", jsonl.BUFFER) as lines:
        for number, line, event in jsonl.records(EVENT, lines, source, Notices()):
            # A line past those that were read has been added since.
            turn = reader.turn_of[number] if number < len(reader.turn_of) else None
            if turn is None or turn >= turns or (is_elsewhere and event.type.startswith(_OF_THE_FOLDER)):
                continue
            if event.type == "session.mode_changed" and not event.agent_id:
                writer.is_planning = jsonl.decode(_JSON, event.data).get("newMode") == "plan"
            elif event.type in ("session.start", "session.compaction_complete"):
                line = _for_new_session(jsonl.decode(_JSON, line), session, folder)
            last = jsonl.encode(jsonl.decode(_FIELDS, line))  # Copilot refuses a line that h2go had to repair.
            writer.file.write(last + b"\n")
    if last:
        writer.last_id = jsonl.decode(_JSON, last).get("id")


def copy_side_files(source: Path, folder: Path, notices: Notices) -> None:
    """Plans, checkpoints, the agent's files and its database. Links are not followed."""
    for entry in files.entries(source):
        if not entry.name.startswith(_NOT_COPIED):
            _copy(Path(entry.path), folder / entry.name)
    if database := files.inside(source, paths.DATABASE):
        copy = folder / paths.DATABASE
        copy.touch(0o600)
        try:
            with sqlite.connect(database) as original, sqlite.connect(copy, "rw") as target:
                original.backup(target)
        except StoreError as error:
            copy.unlink()
            notices.add("damaged", f"{database} is left out ({error.__cause__})")


def _copy(source: Path, target: Path) -> None:
    if source.is_symlink():
        return
    if source.is_dir():
        files.make_folder(target)
        for entry in files.entries(source):
            _copy(Path(entry.path), target / entry.name)
    elif source.is_file():
        with suppress(FileNotFoundError), open(source, "rb") as original, files.publish(target) as copy:
            shutil.copyfileobj(original, copy)


def _for_new_session(event: Json, session: Session, folder: Path) -> bytes:
    """Only these two events point at their session. Ids of events and calls count within one file."""
    data = event.setdefault("data", {})
    if event["type"] == "session.start":
        data.update(sessionId=folder.name, h2go=origin(session))
        if session.directory and (data.get("context") or {}).get("cwd") != session.directory:
            data["context"] = {"cwd": session.directory}
    elif isinstance(checkpoint := data.get("checkpointPath"), str):
        data["checkpointPath"] = str(folder / "checkpoints" / Path(checkpoint).name)
    return jsonl.encode(event)
