"""The rollouts that make up a thread. An archive's need no cleaning: a fork copies no rights from any rollout."""

from collections.abc import Iterator
from pathlib import Path

from h2go_codex.codec.reader import Reader
from h2go_codex.codec.rollouts import Related
from h2go_core.notices import Notices
from h2go_core.store import Entry


def pack(entry: Entry, scratch: Path) -> dict[str, Path]:
    """All in one folder, which is where a reader looks for them outside a store."""
    reader = Reader(entry.path, Related(Path(entry.path)), Notices())
    reader.read()
    return {path.name: path for path in map(Path, (entry.path, *_files(reader)))}


def _files(reader: Reader) -> Iterator[str]:
    yield from (path for path, _ in reader.history.files)
    for child in reader.children.values():
        yield from _files(child)
