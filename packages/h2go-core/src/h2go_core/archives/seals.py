"""Telling that an archive is undamaged without unpacking it: its ZIP comment is a hash of all the bytes before it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import IO

from xxhash import xxh3_128

from h2go_core import files
from h2go_core.catalog.archive import COMMENT, Archive
from h2go_core.errors import FormatError


def seal(file: IO[bytes]) -> None:
    """For an archive that has just been written to a regular file."""
    file.flush()
    with open(file.name, "rb") as written:
        digest = _hash(written)
    file.seek(-len(COMMENT), os.SEEK_END)
    file.write(digest)


def sound_archive(path: Path) -> Archive | None:
    """None if it is missing or damaged. Only one without a fitting seal is unpacked to find out."""
    with suppress(FormatError, OSError), open(path, "rb") as file:
        archive = Archive(path)
        if _hash(file) == file.read() or archive.unpacks():
            return archive
    return None


def _hash(file: IO[bytes]) -> bytes:
    digest, left = xxh3_128(), os.fstat(file.fileno()).st_size - len(COMMENT)
    while left > 0 and (piece := file.read(min(left, files.BUFFER))):
        digest.update(piece)
        left -= len(piece)
    return digest.hexdigest().encode()
