"""Why Codex itself may refuse a thread."""

from collections.abc import Iterator
from pathlib import Path

from h2go_codex import settings
from h2go_codex.codec import lines
from h2go_codex.codec.reader import read
from h2go_core.environment import Environment
from h2go_core.model import Compaction
from h2go_core.notices import Notices
from h2go_core.store import Entry, Fault


def faults(home: Path, environment: Environment, entry: Entry) -> Iterator[Fault]:
    """A fork belongs to the present provider, and has none of another's ciphertext but that of a compaction."""
    own = lines.read_header(entry.path).model_provider or settings.STOCK_PROVIDER
    if own != (present := settings.load(home, environment).provider):
        turns = enumerate(read(Path(entry.path), Notices()).turns, 1)
        compacted = next((number for number, turn in turns if Compaction in map(type, turn.steps)), None)
        yield Fault("provider", f"It is tied to the provider {own!r}, and Codex now uses {present!r}", compacted)
