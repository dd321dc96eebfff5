"""Changing the records of a scratch file, as a store does to those that came in an archive."""

from collections.abc import Callable
from pathlib import Path

from msgspec.json import Decoder

from h2go_core import files, jsonl
from h2go_core.model import Json
from h2go_core.notices import Notices

_RECORD = Decoder(Json)


def rewrite(path: Path, change: Callable[[Json], Json | None], notices: Notices) -> None:
    """Replace each line by what `change` makes of it, or drop it for None.

    Every line is written anew and a damaged one is left out, so nothing stays that `change` has not seen.
    """
    with files.publish(path) as draft, open(path, "rb", jsonl.BUFFER) as file:
        for _, _, record in jsonl.records(_RECORD, file, path, notices):
            if (changed := change(record)) is not None:
                draft.write(jsonl.encode(changed) + b"\n")
