"""How many pages a PDF has. The APIs limit and charge a document by its pages, whatever its bytes."""

import re
import zlib
from binascii import a2b_base64
from collections.abc import Iterator

from h2go_core.model import Media

MAX_INFLATED = 32 << 20
BYTES_PER_PAGE = 2_000
"""A low guess for a document whose pages cannot be counted, which errs towards too many pages."""

_PAGE = re.compile(rb"/Type\s{0,20}/Page(?![A-Za-z0-9])")
_COUNT = re.compile(rb"/Count\s{1,20}(\d{1,9})")
_STREAM = re.compile(rb"stream(?:\r\n|\n|\r)")


def pages(document: Media) -> int:
    counted = stated = 0
    try:
        for objects in _objects(a2b_base64(document.data)):
            counted += sum(1 for _ in _PAGE.finditer(objects))
            stated = max(stated, max((int(match[1]) for match in _COUNT.finditer(objects)), default=0))
    except (ValueError, zlib.error):  # It is damaged, encrypted or packed in some other way.
        pass
    else:
        if counted or stated:
            return counted or stated  # Outlines have a `/Count` too, so that comes second.
    return max(counted, stated, len(document.data) * 3 // 4 // BYTES_PER_PAGE, 1)


def _objects(content: bytes) -> Iterator[bytes]:
    """The file itself, then each of its compressed streams of objects."""
    yield content
    at, room = 0, MAX_INFLATED
    while (at := content.find(b"/ObjStm", at)) >= 0 and (start := _STREAM.search(content, at)):
        if (at := content.find(b"endstream", start.end())) < 0:
            raise ValueError("a stream has no end")
        if content[start.end()] in b"0123456789 \r\n":  # It is not compressed.
            continue
        objects = zlib.decompressobj().decompress(content[start.end() : at], room)
        yield objects
        if (room := room - len(objects)) <= 0:
            raise ValueError("the streams are too large")
