"""The one guard on a file that the user names as the place for a result."""

import os

from h2go_core import files, jsonl, portable
from h2go_core.catalog import ZIP, Catalog, locations
from h2go_core.convert.lineage.alignment import Alignment
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.errors import H2goError, RefusedError
from h2go_core.model import Session

_PACKED = (b"SQLite format 3", b"\x28\xb5\x2f\xfd", ZIP)  # The second is zstd.


def check_replaceable(
    catalog: Catalog, path: jsonl.StrPath, source_file: str = "", export: Session | None = None
) -> None:
    """Refuse a file that holds a session or belongs to a harness's store.

    `export` is the session that is about to be written as h2go's JSON. It may replace an export that it holds whole.
    """
    if not os.path.isfile(path):
        return
    stores = (os.path.realpath(place) for harness in catalog.harnesses() for place in locations(harness))
    if any(files.is_under(os.path.realpath(path), store) for store in stores):
        raise RefusedError(f"{path} is in a harness's store, and would be lost. Give --output another name.")
    if (source_file and os.path.samefile(source_file, path)) or _holds_session(catalog, path, export):
        raise RefusedError(f"{path} holds a session, which would be lost. Give --output another name.")


def _holds_session(catalog: Catalog, path: jsonl.StrPath, export: Session | None) -> bool:
    with open(path, "rb") as file:
        head = file.read(jsonl.BUFFER).removeprefix(jsonl.BOM)
    if portable.recognises(head):
        try:
            earlier = fingerprints(catalog.read(path).turns)
        except H2goError:
            return True
        return export is None or not Alignment(fingerprints(export.turns), earlier).left_holds_right
    # A page or a text may quote a session's records, but most of its lines are something else.
    lines = [line.lstrip(b"\0 \t") for line in head.splitlines() if line.strip()] or [b""]
    is_json = lines[0].startswith(b"{") or sum(line.startswith(b"{") for line in lines) * 2 >= len(lines)
    return head.startswith(_PACKED) or (is_json and bool(catalog.claimants(head)))
