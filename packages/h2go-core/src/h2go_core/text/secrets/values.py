"""Telling a credential from what stands in for one: a variable, a placeholder or the path of a file."""

import re

Span = tuple[int, int]

VALUE = r"""\\"([^"\\\n]*+)|"((?:[^"\\\n]|\\.)*+)|'([^'\n]*+)|([^\s"'`\\]++)"""
"""One of its four groups is the value. The last is for a value without quotes."""

_PLACEHOLDER = (
    r"(?i)\$[{(]|\$[a-z_][a-z_.:]*\d?$|%\w+%$|%[({]|%[a-z]$|\*+$|x+$|your[_ -]|https?:|\.\.\."
    r"|<[\w .,|:/-]*+>$|[\[(][a-z _.,|*-]*+[\])]$|\{\{|\{[\w .\[\]]*+\}$|\[masked\]"
    r"|(?:true|false|none|null|undefined|string|bytes|number|bool|boolean|text|required|optional|include)\??$"
    r"|(?-i:[\w.]*(?:Private|Secret)Key\w*$)"
)
_OPENED = r"[<\[({]++[A-Za-z_.,|*-]*+$"
"""The first word of a placeholder such as `<your key>`."""
# Base64 may start with a slash too, so a path must look like one.
_PATH = (
    r"(?:~|\.\.?)[/\\]|/(?:etc|home|Users|root|run|var|tmp|usr|opt|srv|mnt|app|path|dev)/"
    r"|/[\w./-]*\.[a-z][a-z0-9]{1,5}$|(?:/[a-z_.-]++\d{0,2}+){2,}+/?$|/[a-z]++[_-][a-z_-]++$"
)


def is_placeholder(value: str, is_quoted: bool = False) -> bool:
    return bool(re.match(_PLACEHOLDER, value) or re.match(_PATH, value) or (not is_quoted and re.match(_OPENED, value)))


def is_mixed(value: str) -> bool:
    """Whether it has both letters and digits, as few words and most credentials do."""
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
