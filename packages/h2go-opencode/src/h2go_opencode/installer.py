"""Adding a session to the database. All that takes time is settled before the one transaction begins."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.json import Decoder
from msgspec.structs import replace

from h2go_core import jsonl, sqlite
from h2go_core.errors import RefusedError
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Base, Entry
from h2go_opencode import models, tables
from h2go_opencode.composer import COMPOSERS
from h2go_opencode.database import SESSIONS, Database
from h2go_opencode.project import project_of
from h2go_opencode.records import ModelName
from h2go_opencode.settings import Settings

if TYPE_CHECKING:
    from h2go_opencode.store import OpenCodeStore


def install(
    store: "OpenCodeStore", session: Session, notices: Notices, base: Base | None, id: str | None = None
) -> Entry:
    version, directory = store.version, Path(session.directory or store.environment.home).resolve()
    reading, model = None, None
    with store.reading() as database:
        head = base and database.head(base.entry.id)
        if base and head and head.version == database.shape(head) == version:
            reading = store.reader(database, Notices()).read(base.entry.id)
            # Signed thinking is sent only to the model that made it.
            named = jsonl.sound(Decoder(ModelName), [str(database.field(head, "model")).encode()])
            model = next((model for model in named if model.id and model != models.NO_MODEL), None)
        if version == 1 and model is None:
            model = models.choose(Settings(store.environment, str(directory)), database, store.program)
    if model == models.NO_MODEL:
        notices.add("store", "OpenCode has no model set up yet; once it has, `opencode run` needs --model once")
    if base and reading is None:
        notices.add("store", "The earlier turns are in another OpenCode version's layout, so they are converted too")
        leading = _prepare(store, replace(session, turns=session.turns[: base.turns]), notices)
        session = replace(session, turns=leading.turns + session.turns[base.turns :])
    composer = COMPOSERS[version](directory, project_of(directory, version, store.environment), model)
    draft = composer.add(session, id=id)
    with sqlite.transaction(store.path) as db:
        database = Database(db, store.path)
        if base and reading:
            from h2go_opencode.fork import graft

            graft(draft, composer, database, reading, base.turns)
        tables.insert(database, composer)
        head = database.head(draft.id)
    assert head
    return head.entry


def adopt(store: "OpenCodeStore", entry: Entry, notices: Notices) -> None:
    """Write the session anew, under its own id, unless the installed OpenCode finds it already."""
    version = store.version
    with store.reading() as database:
        head = database.head(entry.id)
        if head and head.has_stale_twin and head.version != version:
            raise RefusedError(
                f"Session {entry.id} went on in OpenCode {head.version}.x, and the installed {version}.x would open "
                f"an older state of it. Resume it with {head.version}.x."
            )
        if database.db.execute(f"SELECT 1 FROM {SESSIONS[version]} WHERE id = ?", (entry.id,)).fetchone():
            return
    install(store, _prepare(store, store.load(entry, notices), notices), notices, None, entry.id)
    notices.add("store", "The session was in another OpenCode version's layout; it is now in the installed one's too")


def _prepare(store: "OpenCodeStore", session: Session, notices: Notices) -> Session:
    from h2go_opencode.harness import OpenCode

    return OpenCode(store.environment, store.path).prepare(replace(session, harness="opencode"), notices)
