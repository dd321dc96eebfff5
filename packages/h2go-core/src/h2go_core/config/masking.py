"""What a preview may show of a command line, a URL or a setting: only literals that are plainly harmless."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from h2go_core.config.model import Server, Template, Variable
from h2go_core.text.secrets import MASK, mask

_SENSITIVE = (
    r"(?i)key|token|secret|pass|pw|auth|cred|cookie|session|private|sign|dsn|(?<![a-z])(?:pat|pin|sig)(?![a-z])"
)
_LOGIN_FLAGS = ("-p", "-P", "-u", "-U", "-k", "-t", "-a", "-w", "--user")
_RUNNERS = r"(?:.*[/\\])?(?:npx|bunx|uvx|pnpx)(?:\.\w+)?"
_SCHEME = r"(?i)(?:bearer|basic|token) |\W{0,2}"
_COMMON = (
    r"(?i)true|false|yes|no|on|off|none|auto|all|default|debug|info|warn|warning|error|trace|verbose"
    r"|dev|development|test|staging|prod|production|local|localhost|127\.0\.0\.1|0\.0\.0\.0|json|utf-?8|read-?only"
    r"|run|exec|start|serve|server|tool|dlx|stdio|https?|sse|stream|mcp|api|v\d|npx|uvx|node|python3?|docker"
    r"|(?:application|text)/[a-z+.-]+|[a-z]{2}-(?:north|south|east|west|central)+-\d|\d{1,5}|[a-z]{1,2}"
)
_VERSION = r"(?:(?:@|==|:)(?:latest|v?\d+(?:\.\d+)*))?"
_PACKAGE = rf"@[a-z\d-]+/[a-z][a-z._-]*{_VERSION}|(?=.*(?:mcp|server))[a-z]+(?:[./_-][a-z]+)+{_VERSION}"
_SEGMENT = r"(?:[A-Z]?[a-z]++|[A-Z]++(?![a-z])|[ ._@-]|\d{1,2}+(?![A-Za-z\d]))*+"
_PATH = (
    rf"(?:~|\.{{1,2}}|[A-Za-z]:|(?=/.*/))(?:[/\\]{_SEGMENT})++"
    rf"|(?=.*\.(?:[cm]?[jt]s|py|sh|rb|jar|json|ya?ml|toml)$){_SEGMENT}(?:[/\\]{_SEGMENT})*+"
)
_URL = r"(?s)([a-z][a-z\d+:]{0,20}://)(.*@)?([\w.-]*(?::\d{1,5})?)(/[^?#]*)?([?#].*)?"


def masked(server: Server) -> Server:
    """The server as a preview shows it."""
    return replace(
        server,
        command=masked_command(server.command),
        url=_masked(server.url, ""),
        env={key: _masked(value, key) for key, value in server.env.items()},
        headers={key: _masked(value, key) for key, value in server.headers.items()},
    )


def masked_command(words: Sequence[Template]) -> list[Template]:
    """A program and its arguments as a preview shows them. A flag names the word that follows it."""
    shown: list[Template] = []
    flag, names_program = "", True
    for word in words:
        text = word[0] if len(word) == 1 and isinstance(word[0], str) else ""
        is_flag = bool(re.fullmatch(r"-[A-Za-z]{1,2}|--[a-z]+(?:-[a-z]+)*", text))
        is_program = names_program and re.fullmatch(rf"[\w@./\\:-]+{_VERSION}", text) and "://" not in text
        is_variable = flag in ("-e", "--env") and re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", text)
        is_plain = is_flag or is_variable or (is_program and not _is_opaque(text))
        shown.append(word if is_plain and mask(text) == text else _masked(word, flag))
        # The first word after `npx` or `npx -y` is a program too.
        names_program = names_program and (text in ("-y", "--yes") or bool(re.fullmatch(_RUNNERS, text)))
        flag = text if is_flag else ""
    return shown


def has_secret(server: Server) -> bool:
    """Whether a name or a shape gives a secret away. Many a secret has neither, so a no proves nothing."""
    settings = [*server.env.items(), *server.headers.items()]
    if any(re.search(_SENSITIVE, name) and _masked(value, name) != value for name, value in settings):
        return True
    lines = [server.command, [server.url], *([value] for _, value in settings)]
    texts = (" ".join("".join(_literals(word)) for word in line) for line in lines)
    return any(mask(text) != text for text in texts)


def _literals(value: Template) -> Iterator[str]:
    return (part if isinstance(part, str) else part.default or "${}" for part in value)


def _masked(value: Template, name: str) -> Template:
    def shown(text: str) -> str:
        return mask(_shown(text, name))

    return tuple(
        shown(part) if isinstance(part, str) else Variable(part.name, part.default and shown(part.default))
        for part in value
    )


def _shown(text: str, name: str, may_be_pair: bool = True) -> str:
    """`name` is the setting or the flag whose value the text is."""
    if re.fullmatch(_SCHEME, text) or text in ("true", "false"):
        return text
    if len(text) > 2000:
        return MASK
    is_path = re.fullmatch(_PATH, text) and not _is_opaque(text)
    if name in _LOGIN_FLAGS or re.search(_SENSITIVE, name):
        return text if is_path and re.search(r"(?i)file|path|dir|credentials", name) else MASK
    if is_path or re.fullmatch(_COMMON, text) or re.fullmatch(_PACKAGE, text):
        return text
    if url := re.fullmatch(_URL, text):
        return _shown_url(*url.groups(""))
    pair = re.fullmatch(r"(?s)(--[a-z-]+=|[A-Z][A-Z_]*=(?!=|$)|[A-Z][A-Za-z-]*: )(.*)", text)
    return pair[1] + _shown(pair[2], pair[1].rstrip("=: "), False) if pair and may_be_pair else MASK


def _shown_url(scheme: str, login: str, host: str, path: str, query: str) -> str:
    path = "/".join(part if not part or re.fullmatch(_COMMON, part) else MASK for part in path.split("/"))
    query = re.sub(
        r"([?#&])([a-zA-Z_]{1,24}=)?([^&#]*)", lambda m: m[1] + (m[2] or "") + _shown(m[3], m[2] or "", False), query
    )
    return scheme + (login and f"{MASK}@") + (MASK if _is_opaque(host) else host) + path + query


def _is_opaque(text: str) -> bool:
    """Whether it has a run that looks generated, as a token does."""
    runs = re.findall(r"[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}", text)
    return any(re.search(r"\d", run) and re.search("[A-Za-z]", run) for run in runs)
