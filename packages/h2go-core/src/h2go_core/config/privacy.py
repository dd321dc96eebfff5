"""Which values are secret. In a server's environment and headers, all are that are not plainly harmless."""

import re

from msgspec.structs import replace

from h2go_core.config.model import Server, Template, Variable
from h2go_core.secrets import MASK, mask

_SENSITIVE = (
    r"(?i)key|token|secret|pass|pw|auth|cred|cookie|session|private|sign|dsn|(?<![a-z])(?:pat|pin|sig)(?![a-z])"
)
_HARMLESS = r"[a-zA-Z_,. -]{0,16}|[\d.,:-]{1,10}|[a-z]+(?:-[a-z]+)+-?\d?|(?:application|text)/[a-z+.-]+"
_PATH = r"(?:~|\.{1,2}|[A-Za-z]:)?[/\\][\w ./\\:@-]*"
_SCHEME = r"(?i)(?:bearer|basic|token) |\W*"
_NAMED_VALUES = (
    r"(?<![\w-])([\w-]++)(=)([^&;?#]*)",
    r"(?<![\w-])(--[\w-]++)([ =])([^\s-]\S*)",
    r"^([\w-]++)(: ?)(?!//)(.*)",
    r"""(?<=")([\w-]++)("\s*+:\s*+")([^"]*)""",
)


def masked(server: Server) -> Server:
    """The server with no literal secret. It equals the original if that had none."""
    names = ["", *(_flag(word) for word in server.command)]
    return replace(
        server,
        command=[_mask(word, name, False) for word, name in zip(server.command, names, strict=False)],
        url=_mask(server.url, "", False),
        env={key: _mask(value, key, True) for key, value in server.env.items()},
        headers={key: _mask(value, key, True) for key, value in server.headers.items()},
    )


def _flag(word: Template) -> str:
    """The name that a word gives to the one after it."""
    return word[0] if len(word) == 1 and isinstance(word[0], str) and re.fullmatch(r"-[\w-]+", word[0]) else ""


def _mask(value: Template, name: str, is_setting: bool) -> Template:
    def text(literal: str) -> str:
        if re.fullmatch(_SCHEME, literal) or (literal.startswith("-") and not is_setting and _flag((literal,))):
            return literal
        if _is_secret(name, literal) and "://" not in literal:
            return MASK
        if re.fullmatch(_PATH, literal) and not _is_opaque(literal):
            return literal
        if is_setting and "://" not in literal:
            return literal if re.fullmatch(_HARMLESS, literal) else MASK
        return _mask_within(literal)

    return tuple(
        text(part) if isinstance(part, str) else Variable(part.name, part.default and text(part.default))
        for part in value
    )


def _is_secret(name: str, value: str) -> bool:
    """Whether a sensitive name is given the thing itself, not a switch or the file that holds it."""
    is_file = re.fullmatch(_PATH, value) and re.search(r"(?i)file|path|dir|credentials|\.\w{3,4}$", f"{name} {value}")
    return bool(re.search(_SENSITIVE, name)) and not (is_file or re.fullmatch(f"{_SCHEME}|true|false", value))


def _mask_within(text: str) -> str:
    """An argument or a URL, which may hold named values, a login, or a token among other words."""
    for pattern in _NAMED_VALUES:
        text = re.sub(pattern, lambda m: f"{m[1]}{m[2]}{MASK}" if _is_secret(m[1], m[3]) else m[0], text)
    text = re.sub(r"(?<=://)([^/@:\s]*+:)?[^/\s]+@", lambda match: f"{match[1] or ''}{MASK}@", text)
    return mask(re.sub(r"[\w+=-]{20,}", lambda match: MASK if _is_opaque(match[0]) else match[0], text))


def _is_opaque(text: str) -> bool:
    """Whether it has a run that looks generated, as a token does."""
    runs = re.findall(r"[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}", text)
    return any(re.search(r"\d", run) and re.search("[A-Za-z]", run) for run in runs)
