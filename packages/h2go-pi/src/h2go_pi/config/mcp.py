"""The entries of `mcp.json`. Variables expand only in `env` and `headers`, where a leading `!` runs a command."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from h2go_core.config.edits import Edit, Entry
from h2go_core.config.kinds import servers, wildcards
from h2go_core.config.model import Server, Template, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment
from h2go_core.model import Json
from h2go_pi import paths

_VARIABLES = servers.Syntax(rf"\$[$!]|\$(?P<brace>\{{)?(?P<name>{servers.NAME})(?(brace)\}})", "${%s}")
_NAME = r"[A-Za-z0-9_-]+"


def read(path: Path, environment: Environment) -> Iterator[Server]:
    def literal(value: Any) -> Template:
        return servers.template(paths.expand(servers.scalar(value), environment))

    entries, flaw = documents.load(path, "mcpServers"), _flaw(path)
    for name, entry in entries.items():
        server = servers.read(name, entry, path, literal, ("exposure", "toolExposure"))
        if not server.problem:
            with servers.reading(server):
                _fill(server, entry)
        server.passed_over(flaw or _refusal(server))
        yield server


def _fill(server: Server, entry: Json) -> None:
    server.env = {key: _parse(entry["env"][key]) for key in server.env}
    server.headers = {key: _parse(entry["headers"][key]) for key in server.headers}
    if entry.get("auth"):
        raise Unsupported("it signs in with a provider's token, which only Pi has")
    exposures = servers.field(entry, "toolExposure", dict)
    server.blocked_tools = [tool for tool, exposure in exposures.items() if exposure == "hidden"]
    if entry.get("exposure") == "hidden":
        server.only_tools = [tool for tool in exposures if tool not in server.blocked_tools]
        if not wildcards.is_literal("".join(server.only_tools)):
            raise Unsupported("its tools are chosen by a pattern, and other harnesses take only names")


def _parse(value: Any) -> Template:
    if servers.scalar(value).startswith("!"):
        raise Unsupported("it takes a value from a command, which other harnesses would not run")
    return _VARIABLES.parse(value, lambda escape: escape[1])


def write(server: Server, path: Path, notes: list[str]) -> list[Edit]:
    if reason := _flaw(path) or _refusal(server):
        raise Unsupported(f"Pi would pass over it: {reason}")
    entry: Json
    if server.transport == "stdio":
        command, *args = map(_literal, server.command)
        entry = {"command": command, "args": args, "env": _spell(server.env), "cwd": _literal(server.cwd)}
    else:
        entry = {"url": _literal(server.url), "headers": _spell(server.headers)}
    # By default the model would reach the tools only from scripts.
    entry["exposure"] = "direct" if server.only_tools is None else "hidden"
    offered = dict.fromkeys(server.only_tools or (), "direct")
    entry["toolExposure"] = offered | dict.fromkeys(server.blocked_tools, "hidden")
    entry = {key: value for key, value in entry.items() if value} | ({} if server.enabled else {"enabled": False})
    return [Edit(path, Entry(("mcpServers", server.name)), entry)]


def _literal(value: Template) -> str:
    if not all(isinstance(part, str) for part in value):
        raise Unsupported("it has a variable outside its env and headers, and Pi expands only those")
    return "".join(map(str, value))


def _spell(values: dict[str, Template]) -> dict[str, str]:
    def spelled(value: Template) -> str:
        parts = servers.without_defaults(value)
        text = "".join(part.replace("$", "$$") if isinstance(part, str) else f"${{{part.name}}}" for part in parts)
        return f"${text}" if text.startswith("!") else text

    return {key: spelled(value) for key, value in values.items()}


def _refusal(server: Server) -> str:
    if server.transport == "sse":
        return "it has no SSE transport"
    return "" if re.fullmatch(_NAME, server.name) else "a server's name may have only letters, digits, _ and -"


def _flaw(path: Path) -> str:
    try:
        json.loads(documents.read_text(path) or "{}")
    except (ValueError, RecursionError):
        return f"it takes only plain JSON in {path}, without comments or trailing commas"
    return ""
