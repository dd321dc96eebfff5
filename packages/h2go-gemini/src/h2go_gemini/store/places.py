"""Where in a session's log reading can start. The log of a long copy begins in another file."""

from collections.abc import Iterator
from functools import partial

from h2go_core.store import Entry
from h2go_core.store.places import Lines, Place, blocks
from h2go_gemini import paths
from h2go_gemini.codec import reader


class Messages(Lines):
    def __init__(self, entry: Entry) -> None:
        super().__init__(entry.path, _is_prompt, partial(reader.read_from, entry))
        self._earlier = paths.earlier(entry.path, entry.id)

    def landmark(self, place: Place) -> object:
        return super().landmark(place), self._earlier.is_file() and self._earlier.stat().st_size

    def before(self, place: Place) -> Iterator[bytes]:
        if self._earlier.is_file():
            yield from blocks(self._earlier, self._earlier.stat().st_size)
        yield from super().before(place)


def _is_prompt(line: bytes) -> bool:
    return line.startswith(b"{") and b'"user"' in line and b'"functionResponse"' not in line
