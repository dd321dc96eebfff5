"""What a reader looks past, and a pattern does not: a terminal's colours, and the signs of a word processor."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate

from h2go_core.text.secrets.values import Span

_COLOUR = r"((?:\x1b|\\u001[bB])\[[0-?]*+[ -/]*+[@-~])"
"""Also as JSON spells it."""
_LOOKALIKES = {"\u00a0": " ", "\u202f": " ", "\uff1a": ":", "\uff1d": "=", "\u201c": '"', "\u2018": "'"}
_CLOSING = {"\u201d": '"', "\u2019": "'"}
"""These alone disguise nothing, and most prose has an apostrophe."""


def see_through(text: str, find: Callable[[str], list[Span]]) -> list[Span]:
    """What `find` finds in the text as it looks, by its places in the text as it is."""
    if "\x1b" not in text and "\\u001" not in text:
        return _with_plain_signs(text, find)
    parts = re.split(_COLOUR, text)
    starts = list(accumulate(map(len, parts[:-1:2]), initial=0))
    hidden = list(accumulate(map(len, parts[1::2]), initial=0))
    return [
        (start + hidden[bisect_right(starts, start) - 1], end + hidden[bisect_left(starts, end) - 1])
        for start, end in _with_plain_signs("".join(parts[::2]), find)
    ]


def _with_plain_signs(text: str, find: Callable[[str], list[Span]]) -> list[Span]:
    """The text as it is counts too, since such a sign may be part of a password."""
    found = find(text)
    if text.isascii() or not any(sign in text for sign in _LOOKALIKES):
        return found
    for sign, plain in (_LOOKALIKES | _CLOSING).items():
        text = text.replace(sign, plain)
    return found + find(text)
