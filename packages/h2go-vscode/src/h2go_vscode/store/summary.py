"""What the two ends of a chat's file tell, without replaying it.

Keys are found by pattern. Inside a JSON string every quote is escaped, so no text of the chat can pass for one.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.jsonl import ends
from h2go_core.text.titles import headline
from h2go_vscode import paths

SHORT_READ, LONG_READ = 1 << 12, 1 << 18
"""Bytes read at each end: first, and where those do not tell."""

_STRING = rb'("[^"\\]*(?:\\.[^"\\]*)*)'  # Without its closing quote, which may lie past what was read.
_PROMPT = rb'"message"\s*:\s*(?:\{[^{}]{0,200}?(?:"parts"(?s:.){0,900}?)?"text"\s*:\s*)?'
_TEXT = Decoder(str)


class FileEnds:
    def __init__(self, path: str, size: int) -> None:
        self.path, self.size = path, size
        self._pieces: dict[tuple[int, bool], bytes] = {}

    def has_requests(self) -> bool:
        return self.size > 2 * LONG_READ or any(b'"message"' in end for end in self._ends())

    def title(self) -> str:
        if named := self._last(rb'"c(?:ustom|omputed)Title"(?:\s*:|\],\s*"v":)\s*').strip():
            return named
        first = re.search(_PROMPT + _STRING, self._read(LONG_READ, is_tail=False))
        return headline(_decoded(first[1])) if first else ""

    def directory(self) -> str:
        """The folder that the chat names itself."""
        named = self._last(rb'"workingDirectory"(?:\s*:|\],\s*"v":)\s*(?="[a-z-]+://)')
        return paths.local_path(named or self._last(rb'"cacheKey"\s*:\s*(?="[a-z-]+://)').partition(",")[0])

    def updated(self, length: int) -> int | None:
        """The newest time near the end, in epoch milliseconds."""
        times = re.findall(rb'"(?:completedAt|timestamp)": ?(\d{13})\b', self._read(length, is_tail=True))
        return int(max(times)) if times else None

    def _last(self, key: bytes) -> str:
        for end in self._ends():
            if found := re.findall(key + _STRING, end):
                return _decoded(found[-1])
        return ""

    def _ends(self) -> Iterator[bytes]:
        for length in (SHORT_READ, LONG_READ):
            yield self._read(length, is_tail=True)
            if self.size <= length:
                return
            yield self._read(length, is_tail=False)

    def _read(self, length: int, is_tail: bool) -> bytes:
        if (length, is_tail) not in self._pieces:
            with open(self.path, "rb", 0) as file:
                self._pieces[length, is_tail] = (
                    ends.tail(file, self.size, length) if is_tail else ends.head(file, length)
                )
        return self._pieces[length, is_tail]


def _decoded(string: bytes) -> str:
    for cut in range(6):  # The end of what was read may fall inside an escape.
        with suppress(DecodeError):
            return jsonl.decode(_TEXT, string[: len(string) - cut] + b'"')
    return ""
