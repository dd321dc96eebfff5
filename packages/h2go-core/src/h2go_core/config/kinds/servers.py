"""Variable references, and the JSON entry for an MCP server that most harnesses share."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from h2go_core.config.kinds import wildcards
from h2go_core.config.model import Server, Template, Unsupported, Variable, left_out, unknown_keys
from h2go_core.model import Json

NAME = r"[A-Za-z_][A-Za-z0-9_]*"


class Syntax(Struct, frozen=True):
    """How a harness refers to variables."""

    pattern: str
    """Matches all that the harness expands. A variable has the group `name`, and may have `default`."""
    form: str
    """With `%s` for the name."""
    form_with_default: str = ""

    def parse(self, value: Any, other: Callable[[str], str | Variable] | None = None) -> Template:
        """`other` gives the meaning of a reference that is no variable."""
        text, at = scalar(value), 0
        parts: list[str | Variable] = []
        for match in re.finditer(self.pattern, text):
            groups = match.groupdict()
            if groups["name"]:
                parts += [text[at : match.start()], Variable(groups["name"], groups.get("default"))]
            elif other:
                parts += [text[at : match.start()], other(match[0])]
            elif "file:" in match[0]:
                raise Unsupported("it takes a value from a file, which other harnesses cannot; use a variable")
            else:
                raise Unsupported("it has a reference to something other than an environment variable")
            at = match.end()
        return template(*parts, text[at:])

    def spell(self, value: Template) -> str:
        if not self.form_with_default:
            value = without_defaults(value)
        text = "".join(part if isinstance(part, str) else self._reference(part) for part in value)
        if self.parse(text) != value:
            raise Unsupported("it holds literal text that the target would expand as a variable")
        return text

    def _reference(self, variable: Variable) -> str:
        if variable.default is None:
            return self.form % variable.name
        return self.form_with_default % (variable.name, variable.default)


SHELL = Syntax(rf"\$\{{(?P<name>{NAME})(?::-(?P<default>[^}}]*))?\}}", "${%s}", "${%s:-%s}")
BARE = Syntax(rf"\$(?P<brace>\{{)?(?P<name>{NAME})(?(brace)(?::-(?P<default>[^}}]*))?\}})", "${%s}", "${%s:-%s}")
"""As `SHELL`, and `$NAME` too."""


def template(*parts: str | Variable) -> Template:
    joined: list[str | Variable] = []
    for part in filter(None, parts):
        if isinstance(part, str) and joined and isinstance(joined[-1], str):
            joined[-1] += part
        else:
            joined.append(part)
    return tuple(joined)


def without_defaults(value: Template) -> Template:
    """For a target in which an unset variable is empty."""
    for part in value:
        if isinstance(part, Variable) and part.default:
            raise Unsupported(f"the target has no way to give {part.name} a default value")
    return tuple(Variable(part.name) if isinstance(part, Variable) else part for part in value)


def scalar(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise Unsupported("its entry has something else where text belongs")
    return str(value)


def field(entry: Any, key: str, kind: type) -> Any:
    """A list or mapping in an entry; empty where it is missing."""
    if not isinstance(entry, dict):
        raise Unsupported("its entry is not an object")
    value = kind() if entry.get(key) is None else entry[key]
    if not isinstance(value, kind):
        raise Unsupported(f"its {key} is not {'a list' if kind is list else 'an object'}")
    return value


@contextmanager
def reading(server: Server) -> Iterator[None]:
    """An entry that cannot be understood becomes a server with a problem, and hides no other."""
    try:
        yield
        if not (server.command and server.command[0] if server.transport == "stdio" else server.url):
            raise Unsupported("it has neither a command nor a URL")
    except Unsupported as error:
        server.problem = str(error)


def read(name: str, entry: Any, path: Path, parse: Callable[[Any], Template], known: tuple[str, ...] = ()) -> Server:
    """`{type, command, args, env, cwd}` or `{type, url, headers}`. The caller deals with the `known` further keys."""
    keys = {"type", "command", "args", "env", "cwd", "url", "headers", "enabled", "disabled", "tools", *known}
    server = Server(name=name, path=path, notes=left_out(entry, keys), own_keys=unknown_keys(entry, keys))
    with reading(server):
        env, headers = field(entry, "env", dict), field(entry, "headers", dict)
        server.enabled = entry.get("enabled") is not False and entry.get("disabled") is not True
        kind = entry.get("type") or ("stdio" if "command" in entry else "http")
        if kind in ("stdio", "local"):
            server.command = [parse(word) for word in (entry.get("command", ""), *field(entry, "args", list))]
            server.env = {key: parse(value) for key, value in env.items() if value is not None}
            server.cwd = parse(entry.get("cwd") or "")
        elif kind in ("http", "streamable-http", "sse"):
            server.transport = "sse" if kind == "sse" else "http"
            server.url = parse(entry.get("url", ""))
            server.headers = {key: parse(value) for key, value in headers.items()}
        else:
            raise Unsupported("its transport is none of stdio, HTTP and SSE")
        if entry.get("tools") not in (None, "*", ["*"]):
            server.only_tools = [scalar(tool) for tool in field(entry, "tools", list)]
        for key in ("envFile", "headersHelper", "sandboxEnabled"):
            if entry.get(key):
                raise Unsupported(f"it depends on {key}, which other harnesses lack")
    return server


def entry(server: Server, syntax: Syntax) -> Json:
    """The reverse of `read`, less the enabled state and limits on tools: see `require`."""
    if server.transport == "stdio":
        command, *args = map(syntax.spell, server.command)
        env = {key: syntax.spell(value) for key, value in server.env.items()}
        values = {"command": command, "args": args, "env": env, "cwd": syntax.spell(server.cwd)}
    else:
        headers = {key: syntax.spell(value) for key, value in server.headers.items()}
        values = {"url": syntax.spell(server.url), "headers": headers}
    return {"type": server.transport} | {key: value for key, value in values.items() if value}


def require_named_tools(server: Server) -> None:
    """For a target that limits a server's tools only by name, or asks about all of them."""
    if not wildcards.is_literal("".join([*server.blocked_tools, *(set(server.asked_tools) - {"*"})])):
        raise Unsupported("some of its tools are limited by a pattern, and the target takes only names")


def require(server: Server, *, enabled: bool = False, all_tools: bool = False, no_cwd: bool = False) -> None:
    """Refuse a server that needs what the target lacks."""
    if enabled and not server.enabled:
        raise Unsupported("it is disabled, and the target's file has no way to say so")
    if all_tools and (server.only_tools is not None or server.blocked_tools or server.asked_tools):
        raise Unsupported("some of its tools are denied or asked about, and the target would offer them all freely")
    if no_cwd and server.cwd not in ((), (".",)):
        raise Unsupported("it starts in a folder of its own, which the target cannot set")
