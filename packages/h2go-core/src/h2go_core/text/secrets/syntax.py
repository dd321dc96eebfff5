"""Credentials that their surroundings give away: in headers, URLs, cookies and a few languages."""

import re
from collections.abc import Iterator

from h2go_core.text.secrets.haystack import Haystack
from h2go_core.text.secrets.values import Span, is_mixed, is_placeholder

# In lower case, with "?" for whatever is not ASCII. The group is the credential.
_PATTERNS = {
    "bearer ": r" *+(?=[a-z._~+/-]{0,40}\d|[\w~+/-]{24})([\w.~+/=-]{8,})",
    "authorization": r"""[\\"'\]]*+ ?[:=][ \\"']*+(?:basic|bearer|token) ++([\w.~+/=-]{6,})""",
    "sig=": r"(?<=[?&]sig=)([\w%+/=-]{20,})",  # Signed URLs
    "signature=": r"(?<=[?&-]signature=)([\w%+/=-]{20,})",
    " pass:": r"""([^\s"'\\]{4,})""",  # OpenSSL
    "identified ": r"(?:with \w{1,40} )?by '([^'\n]++)'",  # SQL
    " password '": r"(?:(?<=with password ')|(?<=login password ')|(?<=encrypted password '))([^'\n]++)'",
    "password>": r"(?<!/password>)([^<>\s]++)</",  # XML
    "machine ": r"\S{1,200}+\s{1,20}+login \S{1,200}+\s{1,20}+password (\S++)",  # .netrc
}
_URL = r"""://([^\s:/@"'<>\[]*+)(?:@|:((?:(?!://)[^\s"'<>])*+))"""
_HOST = r"(?:localhost|[\w-]++(?:\.[\w-]++)++|[\w-]++(?=:\d))(?::\d++)?(?![\w@:.-])"
_COOKIES = r"""cookies?(?:\\?["'](?:\]? ?[:=]|,)| ?[:=])[ \\"'\[]{0,8}+(?=[\w.-]{1,80}+=)((?:[^\n"'`\\]|(?<==)")++)"""
_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite", "priority")


def spans(haystack: Haystack) -> Iterator[Span]:
    text, lower = haystack.text, haystack.lower
    for start, rest in _PATTERNS.items():
        if haystack.find_in_any_case(start) >= 0:
            found = (match.span(1) for match in re.finditer(start + rest, lower))
            yield from (span for span in found if not is_placeholder(text[slice(*span)]))
    if haystack.has("://"):
        for match in re.finditer(_URL, text):
            yield from _user_info(text, match)
    if haystack.find_in_any_case("cookie") >= 0:
        for match in re.finditer(_COOKIES, lower):
            yield from cookies(text, *match.span(1))


def cookies(text: str, start: int, end: int) -> Iterator[Span]:
    """The values in `name=value; name=value`, but for short words."""
    for pair in re.compile(r'(?<![\w.-])([\w.-]++)="?([^\s;"]++)').finditer(text, start, end):
        value = pair[2]
        if pair[1].lower() not in _ATTRIBUTES and (len(value) >= 6 or is_mixed(value)) and not is_placeholder(value):
            yield pair.span(2)


def _user_info(text: str, url: re.Match[str]) -> Iterator[Span]:
    user, rest = url[1], url[2]
    password = None if rest is None else _password(text[max(0, url.start() - 8) : url.start()], user, rest)
    if password and not is_placeholder(password):
        yield url.start(2), url.start(2) + len(password)
    # A token may take the user's place.
    is_token = len(user) >= (16 if password else 8) and (is_mixed(user) or (len(user) >= 20 and user.isalpha()))
    if is_token and (rest is None or password is not None) and not is_placeholder(user):
        yield url.span(1)


def _password(scheme: str, user: str, rest: str) -> str | None:
    """In what follows `scheme://user:`. People leave `/`, `?` and `@` in passwords as they are."""
    is_web = scheme.endswith(("http", "https", "ws", "wss"))
    is_host = is_web or "." in user or user == "localhost"
    if scheme.endswith(("file", "docker")) or (is_host and re.match(r"(?:\d{1,5}|\$\{?\w+\}?|port)[/?#]", rest)):
        return None
    ends = [at.start() for at in re.finditer("@", re.split(r"\?\w++=", rest, maxsplit=1)[0])]
    if not ends:  # A title may be cut before the "@".
        return rest[:-1] if rest.endswith("…") and not re.match(r"\d*[/…]", rest) else None
    host = re.compile(_HOST)
    return rest[: next((end for end in ends if host.match(rest, end + 1)), ends[-1])]
