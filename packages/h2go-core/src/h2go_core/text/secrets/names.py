"""Values that are assigned to a name that suggests a credential: `NAME=value`, `"name": "value"` and `--name value`."""

import re
from collections.abc import Iterator

from h2go_core.text.secrets.haystack import Haystack
from h2go_core.text.secrets.values import VALUE, Span, is_mixed, is_placeholder

_WORDS = ("key", "token", "secret", "pass", "pwd", "_pw", "_pat", "_auth", "credential", "cookie")
_ASSIGNED = (
    f"({'|'.join(_WORDS)})"
    r"""(?:word|wd|phrase|_base)?+((?:(?!\1)[\w-]){0,30}+)(?:\\?["']\]?)?"""
    r"""([ \t]{0,20}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,20}| |(?<=["']),\s{0,40})"""
)
"""Its groups are the word, the rest of the name, as in `KEY_PROD`, and the sign."""
_KEYS = r"(?:api|access|secret|private|auth|account|client|license|master|signing|encryption|subscription)[_.-]?key"
_STAGE = (
    r"(?i)(?:[_-]?(?:\d++|v\d++|prod(?:uction)?|live|dev(?:elopment)?|stag(?:e|ing)|test|qa|local|sandbox|old|new"
    r"|backup|primary|secondary|value|b(?:ase)?64))*+"
)
"""Suffixes that leave a name as sensitive as it was."""
_ABOUT = (
    r"(?i)file|path|dir|ur[il]|endpoint|host|id$|ids$|arn$|ref$|name|type|kind|len|size|count|limit|max|min|ttl|expir"
    r"|time|date|header|prefix|suffix|field|label|env$|var$|alg|hash|format|mode|method|version|polic|regex|pattern"
    r"|public|domain|provider|store|addr|error|message"
)
"""Suffixes that name a fact about a credential, as in `TOKEN_URL`, rather than the credential."""
_CODE = r"[A-Za-z_][\w.]*+[(\[]|(?:[A-Za-z_]{1,24}\??\.)++[A-Za-z_]++\d?!?$"
_BRACKETS = ("(", "[", "{", "<")


def spans(haystack: Haystack) -> Iterator[Span]:
    for word in _WORDS:
        yield from _assignments(haystack, word)


def _assigned(haystack: Haystack, word: str) -> Iterator[re.Match[str]]:
    """All words share one pattern, because compiling one for each took longer than the search."""
    at, pattern = 0, None
    while (at := haystack.find_in_any_case(word, at)) >= 0:
        pattern = pattern or re.compile(_ASSIGNED)
        if match := pattern.match(haystack.lower, at):
            yield match
        at = match.end() if match else at + 1


def _assignments(haystack: Haystack, word: str) -> Iterator[Span]:
    text, lower, done = haystack.text, haystack.lower, 0
    for match in _assigned(haystack, word):
        start, is_option = match.start(), match[3] == " " or match[3][0] == ","
        if start < done or (is_option and "--" not in lower[max(0, start - 24) : start]):
            continue
        before = re.split(r"[^\w.-]", text[max(0, start - 48) : start])[-1]
        name, rest = before + text[start : match.start(2)], text[slice(*match.span(2))]
        sign = " " if is_option else match[3]
        if (is_option and not name.startswith("--")) or not _is_sensitive(name, rest):
            continue
        if value := re.compile(VALUE).match(text, match.end()):
            group = value.lastindex or 0
            is_quoted = group < 4
            literal = value[group] if is_quoted else _unquoted(value[group], name, sign)
            end = value.start(group) + len(literal)
            done = value.end()
            if word == "cookie" and re.match(r"[\w.-]++=[^=]", literal):
                continue  # `syntax` masks each value of such a list.
            is_stage = not rest or re.fullmatch(_STAGE, rest)
            is_plain = is_stage and not name.lower().endswith(("cookie", "_auth", "_pat"))
            if (is_plain or _is_random(literal)) and _is_credential(name, sign, literal, is_quoted):
                yield value.start(group), end
            if not is_quoted and len(value[group]) < 2000:
                done = end  # A query string may hold another.


def _unquoted(value: str, name: str, sign: str) -> str:
    """The value without what follows it in a query string or in code. Where it stands alone, it may hold any sign."""
    stands_alone = (name.isupper() and sign == "=") or (sign in (" ", ": ") and _is_password(name))
    if stands_alone or value.startswith(_BRACKETS):
        return value.rstrip(",;)" if sign == "=" or value.startswith("{") else ",;)}")
    return re.split(r"[&,;)}]", value, maxsplit=1)[0]


def _is_sensitive(name: str, rest: str) -> bool:
    is_new_word = re.match(r"s?(?:$|[_\d-])|S(?:$|_)", rest) or (name[-1].islower() and rest[0].isupper())
    if not is_new_word or (rest and re.search(_ABOUT, rest)):
        return False
    lower = name.lower()
    if lower.endswith("key"):
        is_named = name.endswith("_KEY") or (name == "KEY" and bool(rest))
        return bool(re.search(_KEYS, lower)) or (name.isupper() and is_named and "PUBLIC" not in name)
    if lower.endswith(("pass", "pwd")):
        return lower.endswith(("_pass", "_pwd")) or bool(re.fullmatch("(?:DB|SSH|SMTP|FTP|PG)?PASS", name))
    return True


def _is_password(name: str) -> bool:
    return bool(re.search("pass|pwd|secret|_pw$", name.lower()))


def _is_random(value: str) -> bool:
    return len(value) >= 7 and (is_mixed(value) or (len(value) >= 16 and value.isalpha()))


def _is_credential(name: str, sign: str, value: str, is_quoted: bool) -> bool:
    """Whether a sensitive name is given the thing itself, rather than code or a placeholder."""
    if len(value) < 4 or not _is_plausible(name, sign, value, is_quoted):
        return False
    # These come last, because their patterns are slow to compile.
    return not ((not is_quoted and re.match(_CODE, value)) or is_placeholder(value, is_quoted))


def _is_plausible(name: str, sign: str, value: str, is_quoted: bool) -> bool:
    is_password, mixed = _is_password(name), is_mixed(value)
    if name.isupper() and sign == "=":
        return is_password or not value.isdigit() or len(value) >= 8
    if not is_quoted and value.startswith(_BRACKETS):
        is_code = re.search(r"\w[(\[.:]", value)
        return not is_code and bool(re.search(r"\d[A-Za-z]", value) or (is_password and mixed and sign != " = "))
    if re.fullmatch(r"/[a-z]+", value):  # A route.
        return False
    if is_password:
        is_yaml = sign == ": " and value.isalnum() and value.islower()
        return mixed or ((is_quoted or is_yaml) and "passw" not in value.lower())
    if len(value) < 8 or " " in value:
        return False
    return mixed or (is_quoted and bool(re.search(_KEYS + "|(?:api|access|auth|refresh|bot)[_.-]?token", name.lower())))
