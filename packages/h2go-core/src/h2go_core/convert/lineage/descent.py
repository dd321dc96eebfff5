"""What an archive carries of the ledger, so that copies and repairs are still related on another machine."""

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import DecodeError, Struct, json

from h2go_core.convert.lineage.fingerprint import SIZE
from h2go_core.convert.lineage.record import History, Record, TurnRecord

if TYPE_CHECKING:
    from h2go_core.catalog.archive import Archive


class _Descent(Struct, omit_defaults=True):
    family: str
    turns: list[TurnRecord] = []
    repairs: str = ""
    is_redacted: bool = False


def dumps(record: Record) -> bytes:
    history = record.history or History()
    return json.encode(_Descent(record.family, history.turns, history.repairs, history.is_redacted))


def record_in(archive: "Archive") -> Record | None:
    """None if it has none that can be used. The session then founds a family."""
    with suppress(DecodeError, RecursionError):
        found, manifest = json.decode(archive.lineage(), type=_Descent), archive.manifest
        if found.family and manifest.transcript and all(map(_is_sound, found.turns)):
            history = History(
                found.turns, is_redacted=found.is_redacted, moved_from=manifest.first_id, repairs=found.repairs
            )
            return Record(manifest.harness, manifest.id, found.family, history=history)
    return None


def _is_sound(turn: TurnRecord) -> bool:
    is_whole = not (len(turn.identity) % SIZE or len(turn.written) % SIZE)
    return is_whole and bool(turn.identity) and 0 <= turn.attachments < 2**32
