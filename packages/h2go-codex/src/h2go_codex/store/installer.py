"""Adding a thread to Codex's home and to its index."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from h2go_codex import paths, settings
from h2go_codex.codec import writer
from h2go_codex.codec.threads import Thread
from h2go_codex.store import index
from h2go_core import clock, files, sqlite
from h2go_core.environment import Environment
from h2go_core.errors import H2goError
from h2go_core.model import Session
from h2go_core.notices import Notices
from h2go_core.store import Base, Summary


def write(home: Path, environment: Environment, id: str, session: Session, notices: Notices, base: Base | None) -> Path:
    config = settings.load(home, environment)
    if not (index.find(config.databases) or (home / paths.SESSIONS).exists()):
        index.create(home, environment)
    thread = Thread.new(session, home / paths.SESSIONS / f"{datetime.now():%Y/%m/%d}", config.provider, id)
    if base and base.is_move:
        from h2go_codex.store.summary import describe

        original = describe(base.entry, "")
        thread.is_scripted = bool(original and original.is_scripted)
        if files.is_under(base.entry.path, str(home / paths.ARCHIVE)):
            thread.is_archived, thread.path = True, home / paths.ARCHIVE / thread.path.name
    with writer.batch() as written:
        if base:
            from h2go_codex.codec.fork import fork

            opened = fork(thread, session, written, base, notices)
        else:
            opened = writer.rollout(thread, session, written)
        with opened as rollout:
            if not (base or index.find(config.databases) or thread.request.startswith(thread.title.removesuffix("…"))):
                # Codex will build its index from the files, which hold no name. It takes a title from this
                # legacy event, and in a paginated rollout neither shows it nor sends it to the model.
                rollout.event("user_message", message=thread.title)
            rollout.turns(session.turns[base.turns if base else 0 :])
            if session.status.mode and not _has_permission_profile(paths.config_file(home)):
                rollout.restrict(session.status.mode)
        if database := index.find(config.databases):
            index.add(database, written, environment)
    return thread.path


def register(home: Path, environment: Environment, summary: Summary) -> None:
    config, entry = settings.load(home, environment), summary.entry
    if (database := index.find(config.databases)) and not index.has(database, entry.id):
        from h2go_codex.codec.lines import read_header

        meta, title = read_header(entry.path), summary.title or "Untitled"
        provider, created = meta.model_provider or config.provider, clock.parse(meta.timestamp)
        thread = Thread(entry.id, Path(entry.path), provider, title, title, summary.directory, created)
        thread.history_mode = meta.history_mode or "legacy"
        index.add(database, [thread], environment)


@contextmanager
def keeping_databases(home: Path, environment: Environment) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(H2goError, OSError):  # Each session of the batch will say why.
            folder = settings.load(home, environment).databases
            for database in filter(None, (index.find(folder, name) for name in ("state", "thread_history"))):
                stack.enter_context(sqlite.keeping(database))
        yield


def _has_permission_profile(config: Path) -> bool:
    """The user's own profile may hide files that the read-only sandbox would show."""
    return config.is_file() and b"default_permissions" in config.read_bytes()
