"""To-do lists. Copilot has no tool for them: the model keeps rows in the session's database, with `sql`."""

import re
from collections.abc import Iterable
from pathlib import Path

from h2go_core.model import Json
from h2go_core.tools import todo_text

Row = tuple[str, str, str]
"""Title, description and status."""

_TABLES = """
CREATE TABLE IF NOT EXISTS todos (
    id TEXT PRIMARY KEY, title TEXT NOT NULL, description TEXT,
    status TEXT DEFAULT 'pending' CHECK(status IN ('pending', 'in_progress', 'done', 'blocked')),
    created_at TEXT DEFAULT (datetime('now')), updated_at TEXT DEFAULT (datetime('now'))
);
CREATE TABLE IF NOT EXISTS todo_deps (
    todo_id TEXT NOT NULL, depends_on TEXT NOT NULL, PRIMARY KEY (todo_id, depends_on),
    FOREIGN KEY (todo_id) REFERENCES todos(id), FOREIGN KEY (depends_on) REFERENCES todos(id)
);
DELETE FROM todo_deps;
"""
_CLEAR = "DELETE FROM todos"
_INSERT = "INSERT INTO todos (id, title, description, status) VALUES"
_CANCELLED = "Cancelled"
"""The description of a row that is done only because the table allows no "cancelled"."""


def load(database: Path) -> list[Json] | None:
    """None if the session never had a list."""
    from h2go_core import sqlite

    with sqlite.connect(database) as db:
        if "todos" not in sqlite.tables(db):
            return None
        db.text_factory = lambda data: data.decode(errors="replace")
        rows = db.execute("SELECT title, ifnull(description, ''), status FROM todos ORDER BY rowid")
        return _items((str(title), str(description), str(status)) for title, description, status in rows)


def save(database: Path, todos: list[Json]) -> None:
    """Replace the list in a database that no program has open yet."""
    from h2go_core import sqlite

    database.touch(0o600)
    with sqlite.connect(database, "rw") as db:
        db.executescript(f"PRAGMA synchronous = OFF; BEGIN; {_TABLES} {_CLEAR};")
        db.executemany(f"{_INSERT} (?, ?, ?, ?)", _rows(todos))
        db.execute("COMMIT")


def to_query(todos: list[Json]) -> str:
    """The SQL that sets the whole list, with the ids that `save` gives, so that the model can go on from it."""
    rows = (", ".join("'" + value.replace("'", "''") + "'" for value in row) for row in _rows(todos))
    values = ",\n".join(f"({row})" for row in rows)
    return f"{_CLEAR};\n{_INSERT}\n{values}" if todos else _CLEAR


def from_query(query: str) -> list[Json]:
    """The list that a query of `to_query` sets. Raises ValueError for any other: SQL from a file is never run."""
    if query.startswith(_CLEAR):
        values = [value.replace("''", "'") for value in re.findall(r"'((?:[^']+|'')*+)'", query)]
        todos = _items(zip(values[1::4], values[2::4], values[3::4], strict=True))
        if to_query(todos) == query:
            return todos
    raise ValueError(query)


def changes_list(query: object) -> bool:
    pattern = r"""(?i)\b(?:into|update|delete\s+from)\s+["`]?todos\b"""
    return isinstance(query, str) and re.search(pattern, query) is not None


def _rows(todos: list[Json]) -> list[tuple[str, str, str, str]]:
    rows = []
    for number, item in enumerate(todos, 1):
        given = str(item.get("status"))
        status = {"completed": "done", "cancelled": "done", "in_progress": given}.get(given, "pending")
        rows.append(
            (f"todo-{number}", str(todo_text({"content": "", **item})), _CANCELLED * (given == "cancelled"), status)
        )
    return rows


def _items(rows: Iterable[Row]) -> list[Json]:
    items = []
    for title, description, status in rows:
        if (description, status) == (_CANCELLED, "done"):
            items.append({"content": title, "status": "cancelled"})
        else:
            neutral = {"done": "completed", "in_progress": status}.get(status, "pending")
            items.append({"content": f"{title}: {description}" if description else title, "status": neutral})
    return items
