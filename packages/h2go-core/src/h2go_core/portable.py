"""h2go's own JSON: the model as it is, with a version, for moving a session between machines."""

from datetime import UTC, datetime
from typing import IO

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

from h2go_core import clock, jsonl
from h2go_core.errors import FormatError
from h2go_core.model import Context, Session
from h2go_core.model import Part as Part
from h2go_core.tools import is_complete
from h2go_core.transcript import MAX_DEPTH, ranges

VERSION = 1


class _Document(Struct):
    h2go: int
    session: Raw
    part: Part | None = None


def recognises(head: bytes) -> bool:
    """Tools that rewrite JSON may put either key first."""
    key, _, value = head.lstrip().removeprefix(b"{").lstrip()[:200].partition(b":")
    return key.rstrip() == b'"h2go"' or (key.rstrip() == b'"session"' and value.lstrip().startswith(b"{"))


def dumps(session: Session, part: Part | None = None) -> bytes:
    return jsonl.encode({"h2go": VERSION, "session": session} | ({"part": part} if part else {})) + b"\n"


def load(file: IO[bytes], name: jsonl.StrPath) -> Session:
    document = jsonl.document(Decoder(_Document), file, name)
    if document.h2go > VERSION:
        raise FormatError(f"{name} is in version {document.h2go} of h2go's format. Upgrade h2go to read it.")
    try:
        session = jsonl.decode(Decoder(Session), document.session)
    except DecodeError as error:
        raise FormatError(f"{name} cannot be read: {error}.") from None
    _normalise(session, name)
    if part := document.part:  # Under the id of the whole session, it would be taken for that.
        session = ranges.labelled(session, part)
        session.id = ""
    return session


def _normalise(session: Session, name: jsonl.StrPath, depth: int = 0) -> None:
    """Any program may have made the file, so ensure what readers do: UTC times, complete calls, bounded depth."""
    if depth > MAX_DEPTH:
        raise FormatError(f"{name} has subagents past the limit of {MAX_DEPTH} levels.")
    session.created, session.updated = _in_utc(session.created), _in_utc(session.updated)
    for turn in session.turns:
        turn.time = _in_utc(turn.time)
        for step in turn.steps:
            if not isinstance(step, Context):
                step.time = _in_utc(step.time)
    for call in session.calls():
        if not is_complete(call.kind, call.arguments):
            call.kind = "other"
        if call.child:
            _normalise(call.child, name, depth + 1)


def _in_utc(time: datetime | None) -> datetime | None:
    return time if time is None or time.tzinfo is UTC else clock.parse(time.isoformat())
