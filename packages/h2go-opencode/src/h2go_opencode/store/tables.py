"""Adding sessions to the tables of either version, and deleting them. The caller holds the transaction."""

from collections.abc import Iterator

from h2go_core import clock
from h2go_core.jsonl import encode
from h2go_core.model import Json
from h2go_opencode.codec.composer import Composer, Draft
from h2go_opencode.store.database import SESSIONS, Database

_TODO = (("content", ""), ("status", "pending"), ("priority", "medium"))


def insert(database: Database, composer: Composer) -> None:
    project, model, version, now = composer.project, composer.model, composer.version, clock.millis(None)
    times = {"time_created": now, "time_updated": now}
    row = {
        "id": project.id,
        "worktree": project.main.as_posix(),
        "vcs": project.vcs,
        "sandboxes": "[]",
        "time_active": now,
    }
    _insert(database, "project", row | times, "OR IGNORE")
    for draft in composer:
        row = {
            "id": draft.id,
            "project_id": project.id,
            "parent_id": draft.parent,
            "slug": draft.id[-8:],
            "directory": composer.directory.as_posix(),
            "path": "/".join(composer.directory.relative_to(project.root).parts),
            "title": draft.session.title,
            "version": composer.product.releases[version],
            "metadata": encode(composer.origin(draft)).decode(),
            "agent": draft.agent,
            "permission": draft.permission,
            "model": encode({"id": model.id, "providerID": model.providerID}).decode() if model else None,
            "time_created": clock.millis(draft.session.created),
            "time_updated": now,
        }
        if not (draft.session.turns or draft.parent):  # A new chat runs on the user's default agent, and on its model.
            row |= {"agent": None, "model": None}
        _insert(database, SESSIONS[version], row)
        if version == 1:
            _insert_messages_v1(database, draft)
            _insert_todos(database, draft, now)
        else:
            _insert_messages_v2(database, draft)


def delete(database: Database, id: str) -> None:
    """With foreign keys on, OpenCode's own cascades take the rest of each session."""
    ids = [id]
    for parent in ids:
        ids += [child for child in database.children(parent) if child != id]
    for version in database.versions:
        database.db.executemany(f"DELETE FROM {SESSIONS[version]} WHERE id = ?", zip(ids))
    if "event_sequence" in database.tables:
        database.db.executemany("DELETE FROM event_sequence WHERE aggregate_id = ?", zip(ids))


def _insert(database: Database, table: str, row: Json, conflict: str = "") -> None:
    """Earlier releases lack some of the columns."""
    names = row.keys() & database.columns(table)
    values = ", ".join(f":{name}" for name in names)
    database.db.execute(f"INSERT {conflict} INTO {table} ({', '.join(names)}) VALUES ({values})", row)


def _insert_messages_v1(database: Database, draft: Draft) -> None:
    messages = []

    def parts() -> Iterator[tuple[str, str, int, bytes, str]]:
        for row in draft.rows:
            messages.append((row.id, draft.id, row.time, encode(row.data)))
            for id, part in row.parts:
                yield id, draft.id, row.time, encode(part), row.id

    columns, values = "id, session_id, time_created, time_updated, data", "?1, ?2, ?3, ?3, CAST(?4 AS TEXT)"
    database.db.executemany(f"INSERT INTO part ({columns}, message_id) VALUES ({values}, ?5)", parts())
    database.db.executemany(f"INSERT INTO message ({columns}) VALUES ({values})", messages)


def _insert_todos(database: Database, draft: Draft, now: int) -> None:
    database.db.executemany(
        "INSERT INTO todo (session_id, content, status, priority, position, time_created, time_updated) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (draft.id, *(str(item.get(key, default)) for key, default in _TODO), position, now, now)
            for position, item in enumerate(draft.session.todos())
        ],
    )


def _insert_messages_v2(database: Database, draft: Draft) -> None:
    count = database.db.executemany(
        "INSERT INTO session_message (id, session_id, type, seq, time_created, time_updated, data) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?5, CAST(?6 AS TEXT))",
        ((row.id, draft.id, row.type, seq, row.time, encode(row.data)) for seq, row in enumerate(draft.rows, 1)),
    ).rowcount
    # 2.x numbers the next message from here.
    database.db.execute("INSERT OR REPLACE INTO event_sequence (aggregate_id, seq) VALUES (?, ?)", (draft.id, count))
