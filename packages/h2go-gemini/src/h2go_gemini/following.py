"""Telling which chat a window is in, from the log of what was typed in its project.

A window logs every line under the id of the session that it opened, also after `/clear` or `/resume`. So the chat that
stored the window's last prompt is the one that it is in.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct
from msgspec.json import Decoder

from h2go_core import clock, jsonl
from h2go_core.files import folders
from h2go_core.jsonl import ends
from h2go_core.store import Entry
from h2go_core.text.titles import headline
from h2go_gemini import paths
from h2go_gemini.codec.log import LINE
from h2go_gemini.store.summary import typed

DELAY = 60
"""Seconds within which a chat stores a prompt. Hooks and the choice of a model come first."""
_TAILS = (1 << 16, 1 << 22)


class _Typed(Struct, rename="camel"):
    session_id: str = ""
    message: str = ""
    timestamp: str = ""


class Window:
    def __init__(self, opened: str, directory: str, started: float, chats: Callable[[], list[Entry]]) -> None:
        """`chats` gives the sessions that were written since the window started."""
        self._opened, self._directory, self._started, self._chats = opened, directory, started, chats
        self._log: Path | None = None
        self._stamp: object = None
        self._sought: tuple[str, float] | None = None
        """The first words and the time of its last prompt, until that is found."""

    def chat(self) -> str | None:
        """None if there is no news."""
        self._read_log()
        if self._sought is None:
            return None
        words, time = self._sought
        stored = [(at, entry.id) for entry in self._chats() if (at := _when_stored(entry, words, time))]
        if stored or clock.now().timestamp() > time + DELAY:
            self._sought = None
        return min(stored)[1] if stored else None

    def _read_log(self) -> None:
        if self._log is None:
            places = (Path(entry.path).parents[1] for entry in self._chats())
            here = (place for place in places if folders.is_same(paths.owner(place), self._directory))
            self._log = next((place / paths.TYPED for place in here), None)
        with suppress(OSError, DecodeError):  # Gemini CLI writes the file in place.
            if self._log and (stamp := ((status := os.stat(self._log)).st_mtime_ns, status.st_size)) != self._stamp:
                self._sought = self._last_prompt(jsonl.decode(Decoder(list[_Typed]), self._log.read_bytes()))
                self._stamp = stamp

    def _last_prompt(self, lines: list[_Typed]) -> tuple[str, float] | None:
        """None if another window got the same words at about that time."""
        recent = [line for line in lines if _seconds(line.timestamp) >= self._started - DELAY]
        own = [line for line in recent if line.session_id == self._opened and _seconds(line.timestamp) >= self._started]
        if not own:
            return None
        words, time = headline(own[-1].message), _seconds(own[-1].timestamp)
        others = (line for line in recent if line.session_id != self._opened and headline(line.message) == words)
        return None if any(abs(_seconds(line.timestamp) - time) < DELAY for line in others) else (words, time)


def _when_stored(entry: Entry, words: str, since: float) -> float | None:
    with suppress(OSError), open(entry.path, "rb") as file:
        for line in jsonl.decodable(LINE, ends.last_lines(file, entry.size, b'"type":"user"', _TAILS)):
            if 0 < (at := _seconds(line.timestamp)) < since:
                break
            if at and at < since + DELAY and typed(line) == words:
                return at
    return None


def _seconds(timestamp: str) -> float:
    return time.timestamp() if (time := clock.parse(timestamp)) else 0
