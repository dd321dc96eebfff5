"""A session's manifest, and the row in Cline's database that repeats it."""

from contextlib import suppress
from pathlib import Path

from h2go_cline import paths
from h2go_cline.codec.writer import about
from h2go_core import clock, files, jsonl, sqlite
from h2go_core.errors import StoreError
from h2go_core.harness import settings
from h2go_core.model import Json, Session
from h2go_core.notices import Notices


def write_manifest(path: Path, id: str, session: Session, messages: Path) -> None:
    """Cline passes over a manifest that lacks a key. It resumes on the user's own provider, whatever this one says."""
    manifest = {
        "version": 1,
        "session_id": id,
        "source": "cli",
        "pid": 0,
        "status": "completed",
        "interactive": True,
        "started_at": clock.iso(None),
        "ended_at": clock.iso(None),
        "exit_code": 0,
        "provider": "unknown",
        "model": "unknown",
        "cwd": session.directory,
        "workspace_root": session.directory,
        "enable_tools": True,
        "enable_spawn": True,
        "enable_teams": True,
        "metadata": {"title": session.title, "h2go": about(session)},
        "messages_path": str(messages),
    }
    with files.publish(path) as file:
        file.write(jsonl.encode(manifest))


def add(database: Path, messages: Path, notices: Notices) -> None:
    """Without a row, a session is listed only while there are few. Its subagents' rows let Cline delete their files."""
    id = messages.parent.name
    manifest = settings.read(messages.with_name(id + paths.MANIFEST))
    if not (manifest and database.is_file()):
        return
    with suppress(StoreError), sqlite.connect(database) as db:
        if db.execute("SELECT 1 FROM sessions WHERE session_id = ?", (id,)).fetchone():
            return
    row: Json = {**manifest, "metadata_json": jsonl.encode(manifest.get("metadata")).decode(), "hook_path": ""}
    rows = [row := {**row, "session_id": id, "messages_path": str(messages), "updated_at": clock.iso(None)}]
    for entry in files.entries(messages.parent):
        if (agent := entry.name.removesuffix(paths.MESSAGES)) not in (entry.name, id):
            child = {"session_id": f"{id}__{agent}", "parent_session_id": id, "agent_id": agent, "is_subagent": 1}
            rows.append({**row, **child, "metadata_json": None, "messages_path": entry.path})
    try:
        with sqlite.transaction(database) as db:
            columns = [name for _, name, *_ in db.execute("PRAGMA table_info(sessions)")]
            for row in rows:
                names = [name for name in columns if name in row] or ["session_id"]
                marks = ", ".join(f":{name}" for name in names)
                db.execute(f"INSERT INTO sessions ({', '.join(names)}) VALUES ({marks})", row)
    except StoreError as error:
        notices.add("store", f"Cline may not list the copy, but `cline --id {id}` opens it. {error}".removesuffix("."))


def remove(database: Path, id: str) -> None:
    if database.is_file():
        with sqlite.transaction(database) as db:
            if "sessions" in sqlite.tables(db):
                db.execute("DELETE FROM sessions WHERE ?1 IN (session_id, parent_session_id)", (id,))
