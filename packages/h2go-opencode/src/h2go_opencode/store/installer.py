"""Adding a session to the database. Slow steps come before the transaction, so that OpenCode is not kept waiting."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cache
from pathlib import Path

from msgspec.json import Decoder
from msgspec.structs import replace

from h2go_core import files, jsonl, sqlite
from h2go_core.errors import RefusedError
from h2go_core.files.folders import on_disk
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.prepare import prepare
from h2go_core.store import Base, Entry
from h2go_opencode.codec import models
from h2go_opencode.codec.composer import COMPOSERS
from h2go_opencode.codec.reader import Reader
from h2go_opencode.codec.records import Message, ModelName
from h2go_opencode.paths import Installation
from h2go_opencode.project import project_of
from h2go_opencode.settings import Settings
from h2go_opencode.store import tables
from h2go_opencode.store.database import SESSIONS, UNPACKED, Database, reading
from h2go_opencode.store.fork import copy_turns
from h2go_opencode.store.program import Program
from h2go_opencode.tools import DIALECTS


class Installer:
    def __init__(self, path: Path, environment: Installation, program: Program, version: int, data: Path) -> None:
        """`version` is the major version whose layout to write, and `data` is OpenCode's data folder."""
        self.path, self.environment, self.program, self.version, self.data = path, environment, program, version, data
        self._offered = cache(program.models)
        self._models: dict[Path, ModelName] = {}

    def install(self, id: str, session: Session, notices: Notices, base: Base | None) -> Entry:
        version, directory = self.version, Path(on_disk(session.directory or str(self.environment.home)))
        original, model = None, None
        unpacked = Path(base.entry.path) if base and base.entry.path.endswith(UNPACKED) else None
        with reading(unpacked or self.path) as database:
            head = base and database.session(base.entry.id)
            if base and head and head.version == database.message_version(head) == version:
                data = unpacked.parent if unpacked else self.data
                original = Reader(database, Notices(), self.environment, data).read(base.entry.id)
                # Signed thinking is sent only to the model that made it.
                named = jsonl.decodable(Decoder(ModelName), [str(database.field(head, "model")).encode()])
                model = next((model for model in named if model.id and model != models.NO_MODEL), None)
        if unpacked or (version == 1 and model is None):
            own = self._own_model(directory)
            if not (model and model.providerID == own.providerID):  # An archive does not choose the provider.
                model = own if version == 1 else None
        if model == models.NO_MODEL:
            name, title = self.environment.product.name, self.environment.product.title
            notices.add("store", f"{title} has no model set up yet; once it has, `{name} run` needs --model once")
        if base and original is None:
            notices.add(
                "store", "The earlier turns are in another OpenCode version's layout, so they are converted too"
            )
            leading = self._prepare(replace(session, turns=session.turns[: base.turns]), notices)
            session = replace(session, turns=leading.turns + session.turns[base.turns :])
        project = project_of(directory, version, self.environment)
        composer = COMPOSERS[version](directory, project, model, self.environment)
        draft = composer.add(session, id=id)
        if unpacked and original:
            self._keep_outputs(original.contents.spilled)
        with sqlite.transaction(self.path) as db, reading(unpacked) if unpacked else nullcontext() as archived:
            database = Database(db, self.path)
            if base and original:
                copy_turns(draft, composer, archived or database, original, base.turns)
            tables.insert(database, composer)
            head = database.session(draft.id)
        assert head
        return head.entry

    def migrate(self, entry: Entry, load: Callable[[], Session], notices: Notices) -> None:
        """Write the session anew, under its own id, unless the installed OpenCode finds it already."""
        version = self.version
        with reading(self.path) as database:
            head = database.session(entry.id)
            if head and head.has_stale_twin and head.version != version:
                raise RefusedError(
                    f"Session {entry.id} went on in OpenCode {head.version}.x, and the installed {version}.x would "
                    f"open an older state of it. Resume it with {head.version}.x."
                )
            if database.db.execute(f"SELECT 1 FROM {SESSIONS[version]} WHERE id = ?", (entry.id,)).fetchone():
                return
        self.install(entry.id, self._prepare(load(), notices), notices, None)
        notices.add(
            "store", "The session was in another OpenCode version's layout; it is now in the installed one's too"
        )

    def _own_model(self, directory: Path) -> ModelName:
        if directory not in self._models:
            with reading(self.path) as database:
                used, offered = (_used_models(database), self._offered) if self.version == 1 else ((), list)
                self._models[directory] = models.choose(Settings(self.environment, str(directory)), used, offered)
        return self._models[directory]

    def _keep_outputs(self, spilled: dict[str, Path]) -> None:
        """The rows go on naming these files. OpenCode clears them away after a week, as it does its own."""
        for name, path in spilled.items():
            if not (self.data / name).exists():
                with files.publish(self.data / name) as file:
                    file.write(path.read_bytes())

    def _prepare(self, session: Session, notices: Notices) -> Session:
        product = self.environment.product
        dialect = replace(DIALECTS[self.version], name=product.name, title=product.title)
        budget = models.budget(Settings(self.environment, session.directory))
        return prepare(replace(session, harness=product.name), dialect, notices, budget)


def _used_models(database: Database) -> Iterator[ModelName]:
    """The models that gave the last answers of the newest sessions."""
    query = (
        "SELECT (SELECT data FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1) "
        "FROM session s WHERE parent_id IS NULL ORDER BY rowid DESC"
    )
    for message in jsonl.decodable(Decoder(Message), (data for (data,) in database.db.execute(query) if data)):
        yield ModelName(message.providerID, message.modelID)
