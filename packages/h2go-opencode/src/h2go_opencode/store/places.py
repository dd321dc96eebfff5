"""Where in a session of the database reading can start. A place is the number of messages before a prompt."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from h2go_core.errors import NotFoundError
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Entry
from h2go_core.store.places import Place, Places
from h2go_opencode.codec.reader import Reader
from h2go_opencode.store.database import Database, SessionRow, reading

_PROMPTS = {
    1: """SELECT instr(data, '"user"') FROM message WHERE session_id = ? ORDER BY time_created DESC, id DESC""",
    2: "SELECT type = 'user' FROM session_message WHERE session_id = ? ORDER BY seq DESC",
}
"""By major version: whether each message may be a prompt, newest first."""


class Messages(Places):
    changes_in_place = True  # A reply streams into its row.

    def __init__(self, entry: Entry, unit: int, reader: Callable[[Database, Notices], Reader]) -> None:
        self._entry, self.unit, self._reader = entry, unit, reader

    def turn_starts(self, low: int, high: int) -> Iterator[int]:
        with self._session() as (database, head):
            query = f"{_PROMPTS[database.message_version(head)]} LIMIT -1 OFFSET ?"
            high = min(high, head.entry.size)
            rows = database.db.execute(query, (head.entry.id, head.entry.size - high))
            yield from (at for at, (is_prompt,) in zip(range(high - 1, low - 1, -1), rows, strict=False) if is_prompt)

    def load(self, place: Place, notices: Notices) -> Session | None:
        with self._session() as (database, head):
            return self._reader(database, notices).read_end(database.info(head), database.records(head, place[0]))

    def landmark(self, place: Place) -> object:
        with self._session() as (database, head):
            return head.version, [record[0] for record in islice(database.records(head, max(place[0] - 1, 0)), 2)]

    def before(self, place: Place) -> Iterator[bytes]:
        with self._session() as (database, head):
            for _, _, data, parts in islice(database.records(head), place[0]):
                yield bytes(data)
                yield from (bytes(part) for _, part in parts)

    @contextmanager
    def _session(self) -> Iterator[tuple[Database, SessionRow]]:
        with reading(Path(self._entry.path)) as database:
            if (head := database.session(self._entry.id)) is None:
                raise NotFoundError(f"{database.name} no longer holds session {self._entry.id}.")
            yield database, head
