"""What the two ends of a chat's file tell, without replaying it.

Keys are found by pattern. Inside a JSON string every quote is escaped, so no text of the chat can pass for one.
"""

import os
import re
from contextlib import suppress

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.transcript import headline
from h2go_vscode import paths

NEAR, FAR = 1 << 12, 1 << 18
"""Bytes read at each end: first, and where those do not tell."""

_STRING = rb'("[^"\\]*(?:\\.[^"\\]*)*)'  # Without its closing quote, which may lie past what was read.
_TEXT = Decoder(str)


class Glance:
    def __init__(self, path: str, size: int) -> None:
        self.path, self.size = path, size
        self._ends: dict[int, tuple[bytes, bytes]] = {}

    def has_requests(self) -> bool:
        return any(b'"requestId"' in end or b'"message"' in end for end in self._read(NEAR)) or (
            self.size > 2 * FAR or any(b'"message"' in end for end in self._read(FAR))
        )

    def title(self) -> str:
        named = self._last(rb'"c(?:ustom|omputed)Title"(?:\s*:|\],\s*"v":)\s*', FAR)
        prompt = b"" if named else self._read(FAR)[0]
        first = re.search(
            rb'"message"\s*:\s*(?:\{[^{}]*?(?:"parts"\s*:\s*\[\s*\{(?s:.){0,500}?)?"text"\s*:\s*)?' + _STRING, prompt
        )
        return named.strip() or (headline(_decoded(first[1])) if first else "")

    def directory(self) -> str:
        """The folder that the chat names itself."""
        if named := self._last(rb'"workingDirectory"(?:\s*:|\],\s*"v":)\s*(?="[a-z-]+://)', NEAR):
            return paths.local_path(named)
        return paths.local_path(self._last(rb'"cacheKey"\s*:\s*(?="[a-z-]+://)', FAR).partition(",")[0])

    def updated(self, length: int) -> int | None:
        """The newest time near the end, in epoch milliseconds."""
        times = re.findall(rb'"(?:completedAt|timestamp)": ?(\d{13})\b', self._read(length)[1])
        return int(max(times)) if times else None

    def _last(self, key: bytes, length: int) -> str:
        for end in reversed(self._read(length)):
            if found := re.findall(key + _STRING, end):
                return _decoded(found[-1])
        return ""

    def _read(self, length: int) -> tuple[bytes, bytes]:
        if length not in self._ends:
            with open(self.path, "rb", 0) as file:
                head = tail = file.read(length)
                if self.size > length:
                    file.seek(-length, os.SEEK_END)
                    tail = file.read(length)
            self._ends[length] = head, tail
        return self._ends[length]


def _decoded(string: bytes) -> str:
    for cut in range(6):  # The end of what was read may fall inside an escape.
        with suppress(DecodeError):
            return jsonl.decode(_TEXT, string[: len(string) - cut] + b'"')
    return ""
