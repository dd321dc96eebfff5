"""Reading what `opencode export` (1.x) and `opencode session export` (2.x) print."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import DecodeError, Raw, Struct, field
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.errors import FormatError
from h2go_opencode.codec.records import Info, Record, Source
from h2go_opencode.codec.tree import Tree

PREAMBLE = b"Exporting session: "
"""Some versions print this, and the id, before the JSON."""


class _Document(Struct):
    info: Info | None = None
    messages: list[Raw] = []
    children: "list[_Document]" = []
    """h2go's addition, which both importers ignore."""


class _Pair(Struct):
    info: Raw = field(default_factory=Raw)
    parts: list[Raw] = []


_documents, _pairs = Decoder(_Document), Decoder(_Pair)


def open_file(path: Path) -> tuple[Source, str]:
    """The source that a file stands for, and the id of its session."""
    with open(path, "rb") as file:
        head = file.read(200)
        file.seek(max(head.find(b"{"), 0) if head.removeprefix(jsonl.BOM).startswith(PREAMBLE) else 0)
        document = jsonl.document(_documents, file, path)
    if document.info:
        return Export(document, path), document.info.id
    if (real := path.resolve()).parent.parent.name == "session":
        return Tree(real.parents[2]), real.stem
    raise FormatError(f"{path} holds no messages. Give an export, or a file in its place under storage/session.")


class Export(Source):
    def __init__(self, document: _Document, path: Path) -> None:
        self.name = str(path)
        self._sessions = {each.info.id: (each.info, each) for each in (*document.children, document) if each.info}

    def find(self, id: str) -> tuple[Info, Iterable[Record]] | None:
        found = self._sessions.get(id)
        return found and (found[0], _records(found[1].messages))


def _records(messages: list[Raw]) -> Iterator[Record]:
    for message in messages:
        try:
            pair = jsonl.decode(_pairs, message)
        except DecodeError:
            yield "", "", b"null", []  # For the reader to report.
        else:
            yield "", "", pair.info or message, [("", part) for part in pair.parts]
