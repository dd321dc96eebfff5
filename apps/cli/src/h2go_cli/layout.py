"""Fitting sessions into the columns of a terminal."""

import os
import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate

from h2go_core import clock, files
from h2go_core.hub import Hub
from h2go_core.text import secrets
from h2go_core.text.sanitising import one_line, printable
from h2go_core.text.titles import split_range

_AGES = (("y", 365 * 86400), ("mo", 30 * 86400), ("d", 86400), ("h", 3600), ("m", 60))
_COLOURS = ("yellow", "cyan", "magenta", "green", "blue")


def columns() -> int:
    """The width of the terminal that standard output goes to."""
    return os.get_terminal_size(sys.stdout.fileno()).columns or 80


def has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_cells, text))


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def clip(text: str, room: int) -> str:
    if width(text) <= room:
        return text
    end = bisect_left(list(accumulate(map(_cells, text))), room)
    return f"{text[:end]}…"


def clip_title(text: str, room: int) -> str:
    name, turns = split_range(text)
    return clip(name, room - len(turns)) + turns if room > len(turns) else clip(text, room)


def clip_start(text: str, room: int) -> str:
    return clip(text[::-1], room)[::-1]


def pad(text: str, room: int) -> str:
    text = clip_title(text, room)
    return text + " " * (room - width(text))


def widest(texts: Sequence[str]) -> int:
    return max(map(width, texts), default=0)


def age(time: datetime) -> str:
    seconds = (clock.now() - time).total_seconds()
    return next((f"{int(seconds // length)}{unit}" for unit, length in _AGES if seconds >= length), "now")


def title(text: str, masked: bool = True) -> str:
    return one_line(secrets.mask(printable(text)) if masked else text) or "(untitled)"


def folder(directory: str) -> str:
    home = os.path.expanduser("~")
    return one_line(f"~{directory[len(home) :]}" if files.is_under(directory, home) else directory)


def colour(hub: Hub, harness: str) -> str:
    return _COLOURS[hub.names.index(harness) % len(_COLOURS)]


def trail(harnesses: list[str], most: int) -> str:
    """Where a conversation began, and where it was last."""
    return " → ".join(harnesses if len(harnesses) <= most else [harnesses[0], "…", *harnesses[1 - most :]])
