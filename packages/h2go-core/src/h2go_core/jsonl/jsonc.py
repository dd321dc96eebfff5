"""Reading JSON as people save it: with a byte-order mark, comments and trailing commas."""

import json
import re
from typing import Any

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'


def loads(text: str) -> Any:
    """A text of only comments and white space is `{}`. Raises `json.JSONDecodeError`, a `ValueError` with the line."""
    try:
        return json.loads(text)
    except ValueError:
        plain = blank_trailing_commas(blank_comments(text))
        return json.loads(plain) if plain.strip() else {}


def blank_comments(text: str) -> str:
    """Spaces in place of comments and the byte-order mark, so that every position and line number still holds."""

    def blank(match: re.Match[str]) -> str:
        found = match[0]
        is_kept = found[0] == '"' or (found[1:2] == "*" and not found[2:].endswith("*/"))
        return found if is_kept else re.sub(r"[^\r\n]", " ", found)

    return re.sub(rf"{_STRING}|//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)|\A\ufeff", blank, text)


def blank_trailing_commas(text: str) -> str:
    """For a text whose comments are blank already."""
    return re.sub(rf"({_STRING}|[{{\[]\s*+,)|,(?=\s*+[}}\]])", lambda match: match[1] or " ", text)
