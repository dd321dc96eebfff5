"""An entry under `mcp`, or under `mcp.servers` as 2.x prefers."""

from pathlib import Path
from typing import Any

from h2go_core.config.kinds import servers
from h2go_core.config.kinds.servers import Syntax, field
from h2go_core.config.model import Server, left_out, unknown_keys
from h2go_core.model import Json

SYNTAX = Syntax(rf"\{{env:(?P<name>{servers.NAME})\}}|\{{(?:env|file):[^}}]+\}}", "{env:%s}")
_KNOWN = {"type", "command", "environment", "cwd", "url", "headers", "enabled", "disabled"}


def is_nested(table: Json) -> bool:
    return isinstance(table.get("servers"), dict) and not isinstance(table["servers"].get("type"), str)


def flatten(table: Json) -> Json:
    if not is_nested(table):
        return table
    return {name: entry for name, entry in table.items() if name not in ("servers", "timeout")} | dict(table["servers"])


def read(name: str, entry: Any, path: Path, settings: Json) -> Server:
    """`settings` may switch off a server that the user's own file defines."""
    server = Server(name=name, path=path, notes=left_out(entry, _KNOWN), own_keys=unknown_keys(entry, _KNOWN))
    with servers.reading(server):
        headers = field(entry, "headers", dict)
        states = (entry, field(flatten(field(settings, "mcp", dict)), name, dict))
        server.enabled = all(state.get("enabled") is not False and not state.get("disabled") for state in states)
        if "url" in entry:
            # It tries HTTP and then SSE, so only the URL can tell which a server speaks.
            is_sse = str(entry["url"]).partition("?")[0].rstrip("/").endswith("/sse")
            server.transport, server.url = "sse" if is_sse else "http", SYNTAX.parse(entry["url"])
            server.headers = {key: SYNTAX.parse(value) for key, value in headers.items()}
        else:
            server.command = [SYNTAX.parse(word) for word in field(entry, "command", list)]
            server.env = {key: SYNTAX.parse(value) for key, value in field(entry, "environment", dict).items()}
            server.cwd = SYNTAX.parse(entry.get("cwd", ""))
    return server


def entry(server: Server, is_nested: bool) -> Json:
    servers.require(server, all_tools=server.only_tools is not None)
    values: Json = {"type": "local" if server.transport == "stdio" else "remote"}
    values["command"] = [SYNTAX.spell(word) for word in server.command]
    values["environment"] = {key: SYNTAX.spell(value) for key, value in server.env.items()}
    values["cwd"], values["url"] = SYNTAX.spell(server.cwd), SYNTAX.spell(server.url)
    values["headers"] = {key: SYNTAX.spell(value) for key, value in server.headers.items()}
    state = {"disabled": not server.enabled} if is_nested else {"enabled": server.enabled}
    return {key: value for key, value in values.items() if value} | state
