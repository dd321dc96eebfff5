"""Where in a chat's log reading can start: at a line that adds a request."""

import re
from functools import partial
from pathlib import Path

from h2go_core.store import Entry
from h2go_core.store.places import Lines, Place
from h2go_vscode.codec import log, reader

_ADDS_REQUEST = re.compile(rb'\{"kind": ?2, ?"k": ?\["requests"\]')


class Requests(Lines):
    def __init__(self, entry: Entry) -> None:
        read = partial(reader.read_from, Path(entry.path))
        super().__init__(entry.path, lambda line: bool(_ADDS_REQUEST.match(line)), read)

    def place(self, start: int) -> Place:
        return start, log.count_requests(self.path, start)
