"""Finding the sessions that a list passes over because they cannot be read."""

import os
from collections.abc import Iterable, Iterator

from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.catalog import Catalog, describe, locations
from h2go_core.errors import H2goError, blame
from h2go_core.harness import Harness
from h2go_core.notices import Notices
from h2go_core.store import Entry

READ_WHOLE = 8 << 20
"""Bytes up to which `problems` reads a session that a list can describe. Of a larger one only the ends are checked."""


def problems(harness: Harness) -> list[str]:
    """A sentence for each session or folder of the harness's store that cannot be read, or not all of it."""
    entries = (entry for _, entry in Catalog([harness]).scan(None, None, "", []))  # A list reports a store that fails.
    wanted = [e for e in entries if harness.store.length(e) <= READ_WHOLE or not describe(harness, e)]
    return unreadable(harness, wanted)


def unreadable(harness: Harness, entries: Iterable[Entry]) -> list[str]:
    """The same for just these sessions, and the folders. Empty sessions and subagents' are no problem."""
    causes = {entry.id: why_unreadable(harness, entry) for entry in entries}
    return [*_closed_folders(harness), *(f"Session {harness.name}:{id}: {why}" for id, why in causes.items() if why)]


def why_unreadable(harness: Harness, entry: Entry) -> str:
    """Empty if it can be read."""
    notices = Notices()
    try:
        with blame(harness.name):
            has_turns = bool(harness.store.load(entry, notices).turns)
        if cause := notices.damaged_record or next((n for n in notices if n.is_loss and not has_turns), ""):
            return f"{cause}."
        if not has_turns and entry.path not in harness.store.locations():
            with open(entry.path, "rb") as file:
                head = file.read(jsonl.BUFFER).removeprefix(jsonl.BOM).strip()
            # Either a whole document or whole lines.
            is_whole = any(True for _ in jsonl.decodable(Decoder(), [head, *head.splitlines()[-1:]]))
            if head and not (is_whole or (entry.size > jsonl.BUFFER and harness.recognises(head))):
                return f"{entry.path} breaks off before its first message, or is not in {harness.title}'s format."
    except FileNotFoundError:  # It was deleted a moment ago.
        pass
    except OSError as error:
        return f"Cannot read {entry.path}: {error.strerror}."
    except H2goError as error:
        return str(error)
    return ""


def _closed_folders(harness: Harness) -> Iterator[str]:
    errors: list[OSError] = []
    for place in locations(harness):
        for _ in os.walk(place, onerror=errors.append):
            pass
    return (f"Cannot read {e.filename}: {e.strerror}." for e in errors if isinstance(e, PermissionError))
