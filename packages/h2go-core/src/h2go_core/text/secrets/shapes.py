"""Tokens and private keys that their own shape gives away."""

import re
from collections.abc import Iterator

from h2go_core.text.secrets.haystack import Haystack
from h2go_core.text.secrets.values import Span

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

# A key's lines may be numbered, prefixed or escaped, and output may be cut before its end.
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:((?:(?!-----).){20,}+)(?=-----END )|((?:.{0,24}?[A-Za-z0-9+/=]{20,}+)++))"
)


def spans(haystack: Haystack) -> Iterator[Span]:
    text = haystack.text
    for start, rest in _TOKENS.items():
        if haystack.has(start):
            literal = re.escape(start)
            # It starts a word, or follows an escaped line break.
            pattern = rf"{literal}(?:(?<![\w-]{literal})|(?<=\\[nrt]{literal})|(?<=[^\w-]-{literal})|(?<=^-{literal}))"
            yield from (match.span() for match in re.finditer(f"{pattern}(?:{rest}|{_CUT})", text, re.ASCII))
    if haystack.has("PRIVATE KEY"):
        for match in re.finditer(_PRIVATE_KEY, text, re.DOTALL):
            yield match.span(match.lastindex or 0)
