"""The records of a thread in order, whatever its layout and however many files it spans."""

import io
import sys
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import IO, Any

from msgspec import DecodeError, ValidationError
from msgspec.json import Decoder

from h2go_codex.codec.records import LINE, HistoryBase, Item, ItemLine, Line, Meta, MetaLine, Origin, OtherLine
from h2go_codex.codec.rollouts import Related
from h2go_core import jsonl
from h2go_core.errors import FormatError
from h2go_core.notices import Notices

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_UNPACKED = 8 << 30
"""Bytes that a compressed rollout may expand to."""

_ENVELOPES = ("response_item", "event_msg", "session_meta", "compacted", "turn_context", "token_usage_record")
_BARE = ("message", "reasoning", "function_call", "function_call_output", "local_shell_call")

decoder = cache(Decoder)


def open_rollout(path: str, buffer: int = jsonl.BUFFER) -> IO[bytes]:
    file = io.BufferedReader(io.FileIO(path), buffer)
    return io.BufferedReader(_Unpacked(file, path), buffer) if file.peek(4).startswith(ZSTD_MAGIC) else file


class _Unpacked(io.RawIOBase):
    """A compressed rollout. If it is cut or corrupt it ends there, with `fault` set."""

    def __init__(self, file: IO[bytes], path: str) -> None:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        self._file, self._path, self._size = file, path, 0
        self._stream, self._faults = zstd.ZstdFile(file), (zstd.ZstdError, EOFError)
        self.fault = ""

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def readinto(self, buffer: Any) -> int:
        try:
            size = 0 if self.fault else self._stream.readinto1(buffer)
        except self._faults as error:
            self.fault, size = str(error), 0
        self._size += size
        if self._size > MAX_UNPACKED:
            raise FormatError(f"{self._path} unpacks to over {MAX_UNPACKED >> 30} GiB. Unpack it with zstd to read it.")
        return size

    def close(self) -> None:
        self._file.close()
        super().close()


def parse(line: bytes) -> Line:
    """One line of any layout. Raises msgspec's DecodeError if it is damaged."""
    try:
        return jsonl.decode(LINE, line)
    except ValidationError:
        other: OtherLine = jsonl.decode(decoder(OtherLine), line)
        if other.type in _ENVELOPES:
            raise
        # Until September 2025 a rollout was an untyped header, then items without an envelope.
        if other.type in _BARE:
            return ItemLine(jsonl.decode(decoder(Item), line))
        if other.type or other.record_type:
            return other
        meta: Meta = jsonl.decode(decoder(Meta), line)
        if not meta.id:
            raise
        return MetaLine(meta)


def first_records(file: IO[bytes], room: int) -> Iterator[Line]:
    """The undamaged records within the next `room` bytes."""
    for _ in range(jsonl.MAX_JUNK):
        if not (line := file.readline(room)):
            return
        room -= len(line)
        try:
            yield parse(line)
        except DecodeError:
            continue


def read_header(path: str) -> Meta:
    """The first header, which is the file's own. A later one came with a parent's history."""
    with open_rollout(path, 1 << 15) as file:
        first = next(first_records(file, jsonl.MAX_RECORD), None)
    return first.payload if isinstance(first, MetaLine) else Meta()


class History:
    """A thread's own file, after the parts of other files that its `history_base` leads back to."""

    def __init__(self, path: str, related: Related, notices: Notices) -> None:
        self.meta = meta = read_header(path)
        self.files: list[tuple[str, HistoryBase | None]] = [(path, None)]
        self.origin = meta.h2go or Origin()
        seen, limit = {path}, sys.maxsize
        while base := meta.history_base:
            rollout = related.by_id.get(base.thread_id)
            if rollout is None or rollout.path in seen:
                cause = "leads in a circle" if rollout else "is missing"
                notices.add("damaged", f"{path}: the earlier history, in rollout {base.thread_id[:40]!r}, {cause}")
                break
            if base.end_ordinal_exclusive is not None:
                base.end_ordinal_exclusive = limit = min(limit, base.end_ordinal_exclusive)
            seen.add(rollout.path)
            self.files.append((rollout.path, base))
            meta = read_header(rollout.path)
            if meta.id == self.meta.id and meta.h2go:
                self.origin = meta.h2go
        self.files.reverse()

    def records(self, notices: Notices, start: int = 0) -> Iterator[tuple[bytes, Line]]:
        """With a `start`, only those of its own file from that byte on."""
        for path, bound in self.files[-1:] if start else self.files:
            with open_rollout(path) as file:
                if start:
                    file.seek(start)
                for _, line, record in jsonl.records(LINE, file, path, notices, parse):
                    if bound and _is_past(bound, record, file):
                        break
                    yield line, record
                else:
                    if fault := getattr(getattr(file, "raw", None), "fault", ""):
                        notices.add("damaged", f"{path}: the rest of the compressed file cannot be read ({fault})")


class Repeats:
    """Tells a line that was written twice. While the ordinals rise none was, so until then nothing is remembered."""

    def __init__(self, history: History, start: int) -> None:
        self._history, self._start, self._highest = history, start, 0
        self._seen: set[int | None] | None = None

    def has(self, line: bytes, record: Line, position: int) -> bool:
        """`position` is how many records came before it."""
        if self._seen is None and record.ordinal and record.ordinal > self._highest:
            self._highest = record.ordinal
            return False
        if (key := _key(line, record)) is None:
            return False
        if self._seen is None:
            self._seen = {_key(*each) for each in islice(self._history.records(Notices(), self._start), position)}
        is_seen = key in self._seen
        self._seen.add(key)
        return is_seen


def _key(line: bytes, record: Line) -> int | None:
    """None without an ordinal or an id, since it may then be the same words said again."""
    id = record.ordinal or record.identity
    return hash((id, record.timestamp, len(line))) if id and type(record.timestamp) is str else None


def _is_past(bound: HistoryBase, record: Line, file: IO[bytes]) -> bool:
    # Ordinals are preferred, because converting the line ends moves every byte offset.
    if bound.end_ordinal_exclusive is not None and record.ordinal is not None:
        return record.ordinal >= bound.end_ordinal_exclusive
    return bound.end_byte_offset is not None and file.tell() > bound.end_byte_offset
