"""Codex's databases. Its picker lists the `threads` table, which it fills from the files only once, on first start."""

import os
import re
from pathlib import Path
from sqlite3 import Connection

from h2go_codex.codec.threads import Thread
from h2go_core import clock, files, jsonl, sqlite
from h2go_core.environment import Environment
from h2go_core.errors import StoreError
from h2go_core.files.folders import without_verbatim
from h2go_core.model import Json


def find(folder: Path, name: str = "state") -> Path | None:
    """The `<name>_<version>.sqlite` of the highest version."""
    found = {}
    for entry in files.entries(folder):
        stem, _, version = entry.name.removesuffix(".sqlite").rpartition("_")
        if stem == name and version.isdecimal() and entry.name.endswith(".sqlite") and entry.stat().st_size:
            found[int(version)] = Path(entry.path)
    return found[max(found)] if found else None


def create(home: Path, environment: Environment) -> None:
    """Have a Codex that has never run make its databases. Without a name there, it names a copy by its next prompt."""
    if program := environment.program("codex", "codex"):
        from h2go_core.processes import programs

        files.make_folder(home)
        programs.run([program, "app-server"], {**environment.variables, "CODEX_HOME": str(home)}, home, timeout=10)


def has(database: Path, thread: str) -> bool:
    with sqlite.connect(database) as db:
        _columns(db, database)
        return db.execute("SELECT 1 FROM threads WHERE id = ?", [thread]).fetchone() is not None


def add(database: Path, threads: list[Thread], environment: Environment) -> None:
    with sqlite.transaction(database) as db:
        columns, has_edges = _columns(db, database), "thread_spawn_edges" in sqlite.tables(db)
        for thread in threads:
            known = _row(thread, environment)
            row = {
                name: known.get(name, blank) for name, blank in columns.items() if name in known or blank is not None
            }
            # A running Codex may have come across the file already.
            changes = ", ".join(f"{name} = excluded.{name}" for name in ("title", "name") if name in row)
            names, marks = ", ".join(map(_quoted, row)), ", ".join("?" * len(row))
            insert = f"INSERT INTO threads ({names}) VALUES ({marks}) ON CONFLICT (id) DO UPDATE SET {changes}"
            db.execute(insert, list(row.values()))
            if thread.parent and has_edges:
                edge = "INSERT OR REPLACE INTO thread_spawn_edges (parent_thread_id, child_thread_id, status)"
                db.execute(f"{edge} VALUES (?, ?, 'closed')", [thread.parent.id, thread.id])


def forget(database: Path, threads: set[str]) -> None:
    """Delete every row that belongs to these threads."""
    with sqlite.transaction(database) as db:
        for table in sqlite.tables(db):
            keys = ("id",) if table == "threads" else ("thread_id", "child_thread_id")
            for (column,) in db.execute("SELECT name FROM pragma_table_info(?)", [table]).fetchall():
                if column in keys:
                    db.executemany(f"DELETE FROM {_quoted(table)} WHERE {column} = ?", [(id,) for id in threads])


def indexed_folder(directory: str, environment: Environment) -> str:
    """The spelling by which the picker looks a folder up, letter for letter.

    It is Rust's canonical path, which on Windows is a verbatim one. Under WSL, Windows' drives are in lower case.
    """
    if not os.path.isdir(directory):
        return directory
    real = os.path.realpath(directory)
    if environment.platform == "win32":
        plain = without_verbatim(real)
        return f"\\\\?\\UNC{plain[1:]}" if plain.startswith("\\\\") else f"\\\\?\\{plain}"
    if re.match(r"(?i)/mnt/[a-z](/|$)", real) and environment.is_wsl:
        return os.fsdecode(os.fsencode(real).lower())  # Only ASCII letters change.
    return real


def _columns(db: Connection, database: Path) -> dict[str, str | int | None]:
    """Each column, with the blank that it needs if it is required and has no default."""
    found = db.execute("SELECT name, type, \"notnull\" AND dflt_value IS NULL FROM pragma_table_info('threads')")
    columns = {name: ("" if type.upper() == "TEXT" else 0) if needed else None for name, type, needed in found}
    if not {"id", "rollout_path", "title"} <= columns.keys():
        raise StoreError(f"{database} has no threads table that h2go knows. Upgrade h2go.")
    return columns


def _row(thread: Thread, environment: Environment) -> Json:
    created, now = clock.millis(thread.created), clock.millis(None)
    return {
        "id": thread.id,
        "rollout_path": str(thread.path),
        "created_at": created // 1000,
        "created_at_ms": created,
        "updated_at": now // 1000,
        "updated_at_ms": now,
        "recency_at": now // 1000,
        "recency_at_ms": now,
        "source": jsonl.encode(thread.source).decode() if thread.parent else thread.source,
        "thread_source": "subagent" if thread.parent else None,
        "agent_path": thread.agent_path if thread.parent else None,
        "agent_role": thread.role,
        "model_provider": thread.provider,
        "cwd": indexed_folder(thread.directory, environment),
        "title": thread.title,
        "name": thread.title,
        "preview": thread.request,
        "first_user_message": thread.request,
        **({"archived": 1, "archived_at": now // 1000} if thread.is_archived else {}),
        "has_user_event": 1,
        "history_mode": thread.history_mode,
    }


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
