"""Keeping a session's text as text when it goes to a terminal."""

import re

_CONTROL = r"(?s)\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def printable(text: str) -> str:
    """Without escape sequences, control characters or direction overrides. Tabs and newlines stay."""
    return text if text.isprintable() else re.sub(_CONTROL, "", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())
