"""Hiding credentials in text that people share.

Every pattern starts with a literal and never backtracks far, so the time is linear, and a pattern is compiled only
once its literal turns up. Mask a text before clipping it: half a credential is not recognised.
"""

import re
from collections.abc import Iterator

MASK = "[masked]"

Span = tuple[int, int]

# What a vendor's tokens start with, and what follows.
_TOKENS = {
    "sk-": r"(?=[\w-]{0,60}[0-9A-Z])(?![a-z]+(?:-[a-z0-9]{1,12})++(?![\w-]))[\w-]{20,}",  # OpenAI, Anthropic
    "sk_": r"(?:live|test)_\w{16,}",  # Stripe
    "rk_": r"(?:live|test)_\w{16,}",
    "whsec_": r"[\w+/=]{24,}",
    "gh": r"[pousr]_[A-Za-z0-9]{20,}",  # GitHub
    "github_pat_": r"\w{22,}",
    "glpat-": r"[\w.-]{19,}\w",  # GitLab
    "xox": r"[abeprs]-[\w-]{10,}",  # Slack
    "xapp-": r"\d-[\w-]{10,}",
    "hooks.slack.com/services/": r"[\w/]{20,}",
    "AKIA": r"[A-Z0-9]{16}\b",  # AWS
    "ASIA": r"[A-Z0-9]{16}\b",
    "AIza": r"[\w-]{30,}",  # Google
    "ya29.": r"[\w.-]{20,}",
    "GOCSPX-": r"[\w-]{20,}",
    "npm_": r"[A-Za-z0-9]{30,}",
    "pypi-": r"Ag[\w-]{40,}",
    "hf_": r"[A-Za-z0-9]{30,}",  # Hugging Face
    "gsk_": r"[A-Za-z0-9]{40,}",  # Groq
    "xai-": r"[A-Za-z0-9]{40,}",
    "SG.": r"[\w-]{20,24}\.[\w-]{40,}",  # SendGrid
    "eyJ": r"[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*",  # JSON Web Tokens
}

_CUT = r"(?=[\w-]{0,40}\d)[\w-]{4,60}(?=…)"
"""What is left of a token at the end of a title that was made from a prompt."""

# In lower case, with "?" for whatever is not ASCII, such as a title's "…". The group is the credential.
_PLACES = {
    "bearer ": r" *+(?=[a-z._~+/-]{0,40}\d|[\w~+/-]{24})([\w.~+/=-]{8,})",
    "authorization": r"""[\\"'\]]*+ ?[:=][ \\"']*+(?:basic|bearer|token) ++([\w.~+/=-]{6,})""",
    "://": r"""[^\s:/"'<>]*+:(?![$<{%*\[])([^\s/"'<>]+(?=@)|(?!\d+\?)[^\s/"'<>]+(?=\?\Z))""",
}

# A key's lines may be numbered, prefixed or escaped, and output may be cut before its end.
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:((?:(?!-----).){20,}+)(?=-----END )|((?:.{0,24}?[A-Za-z0-9+/=]{20,}+)++))"
)

_ENDINGS = ("key", "token", "secret", "pass", "pwd")
_ASSIGNED = r"""(?:word|wd|phrase|_base)?(?:\\?["']\]?)?([ \t]{0,20}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,20}| )"""
_VALUE = r"""\\"([^"\\\n]*+)|"((?:[^"\\\n]|\\.)*+)|'([^'\n]*+)|([^\s"'`\\]++)"""
_KEYS = r"(?:api|access|secret|private|auth|account|client|license|master|signing|encryption|subscription)[_.-]?key"
_STAND_IN = (
    r"(?i)[<\[{(%/~]|\$[{(]|\$[a-z_][a-z_.:]*\d?$|\.\.|\./|\*+$|x+$|your[_ -]|https?:"
    r"|(?:true|false|none|null|undefined|string|bytes|number|bool|boolean|text|required|optional|include)\??$"
    r"|(?-i:[\w.]*(?:Private|Secret)Key\w*$)"
)


def mask(text: str) -> str:
    """The text with `MASK` in place of each credential that its shape or its name gives away."""
    pieces, done = [], 0
    for start, end in sorted(_spans(text)):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _spans(text: str) -> Iterator[Span]:
    lower = text.encode("ascii", "replace").lower().decode()  # Unlike str.lower, this keeps every offset.
    for start, rest in _TOKENS.items():
        if start in text:
            literal = re.escape(start)
            # It starts a word, or follows an escaped line break.
            pattern = rf"{literal}(?:(?<![\w-]{literal})|(?<=\\[nrt]{literal})|(?<=[^\w-]-{literal})|(?<=^-{literal}))"
            yield from (match.span() for match in re.finditer(f"{pattern}(?:{rest}|{_CUT})", text, re.ASCII))
    for start, rest in _PLACES.items():
        if start in lower:
            yield from (match.span(1) for match in re.finditer(start + rest, lower))
    if "PRIVATE KEY" in text:
        for match in re.finditer(_PRIVATE_KEY, text, re.DOTALL):
            yield match.span(match.lastindex or 0)
    for ending in _ENDINGS:
        if ending in lower:
            yield from _assignments(text, lower, ending)


def _assignments(text: str, lower: str, ending: str) -> Iterator[Span]:
    """The values in `NAME=value`, `"name": "value"` and `--name value`."""
    done = 0
    for match in re.finditer(ending + _ASSIGNED, lower):
        start, sign = match.start(), match[1]
        if start < done or (sign == " " and "--" not in lower[max(0, start - 24) : start]):
            continue
        before = re.split(r"[^\w.-]", text[max(0, start - 48) : start])[-1]
        name = before + text[start : match.start(1)].rstrip("\\\"']")
        if (sign == " " and not name.startswith("--")) or not _is_sensitive(name):
            continue
        if value := re.compile(_VALUE).match(text, match.end()):
            group = value.lastindex or 0
            is_quoted, is_variable = group < 4, name.isupper() and sign == "="
            literal = value[group]
            if not is_quoted:
                literal = literal.rstrip(",;)") if is_variable else re.split(r"[&,;)}]", literal, maxsplit=1)[0]
            end = value.start(group) + len(literal)
            done = value.end()
            if _is_credential(name, sign, literal, is_quoted):
                yield value.start(group), end
            if not is_quoted and len(value[group]) < 2000:
                done = end  # A query string may hold another.


def _is_sensitive(name: str) -> bool:
    lower = name.lower()
    if lower.endswith("key"):
        return bool(re.search(_KEYS, lower)) or (name.isupper() and name.endswith("_KEY") and "PUBLIC" not in name)
    return not lower.endswith(("pass", "pwd")) or lower.endswith(("_pass", "_pwd"))


def _is_credential(name: str, sign: str, value: str, is_quoted: bool) -> bool:
    """Whether a sensitive name is given the thing itself, rather than code or a stand-in for it."""
    if len(value) < 4 or re.match(_STAND_IN, value):
        return False
    is_variable = name.isupper() and sign == "="
    is_password = bool(re.search("pass|pwd|secret", name.lower()))
    is_mixed = bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
    if not is_quoted and re.match(r"[A-Za-z_][\w.]*+[(\[]|(?:[A-Za-z_]{1,24}\??\.)++[A-Za-z_]++\d?!?$", value):
        return False
    if is_variable:
        return is_password or not value.isdigit() or len(value) >= 8
    if is_password:
        is_yaml = sign == ": " and value.isalnum() and value.islower()
        return is_mixed or ((is_quoted or is_yaml) and "passw" not in value.lower())
    is_named_plainly = bool(re.search(_KEYS + "|(?:api|access|auth|refresh|bot)[_.-]?token", name.lower()))
    return len(value) >= 8 and " " not in value and (is_mixed or (is_quoted and is_named_plainly))
