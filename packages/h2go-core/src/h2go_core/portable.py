"""h2go's own JSON: the model as it is, with a version, for moving a session between machines."""

from typing import IO

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.errors import FormatError
from h2go_core.model import Session

VERSION = 1


class _Document(Struct):
    h2go: int
    session: Raw


def recognises(head: bytes) -> bool:
    return head.lstrip().removeprefix(b"{").lstrip().startswith(b'"h2go"')


def dumps(session: Session) -> bytes:
    return jsonl.encode({"h2go": VERSION, "session": session}) + b"\n"


def load(file: IO[bytes], name: jsonl.StrPath) -> Session:
    document = jsonl.document(Decoder(_Document), file, name)
    if document.h2go > VERSION:
        raise FormatError(f"{name} is in version {document.h2go} of h2go's format. Upgrade h2go to read it.")
    try:
        return jsonl.decode(Decoder(Session), document.session)
    except DecodeError as error:
        raise FormatError(f"{name} cannot be read: {error}.") from None
