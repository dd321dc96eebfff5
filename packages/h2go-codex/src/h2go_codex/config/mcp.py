"""A `[mcp_servers.NAME]` table. Codex expands nothing; it has keys that name variables instead."""

import re
from pathlib import Path
from typing import Any

from h2go_core.config.edits import Edit, Entry
from h2go_core.config.kinds import permissions, servers
from h2go_core.config.kinds.servers import field
from h2go_core.config.model import Server, Template, Unsupported, Variable, left_out, slug, unknown_keys
from h2go_core.config.syntax import documents
from h2go_core.model import Json

_KNOWN = {
    *("command", "args", "cwd", "env", "env_vars"),
    *("url", "http_headers", "env_http_headers", "bearer_token_env_var"),
    *("enabled", "enabled_tools", "disabled_tools", "tools", "default_tools_approval_mode"),
}


def read(name: str, entry: Any, path: Path) -> Server:
    server = Server(name=name, path=path, notes=left_out(entry, _KNOWN))
    # Of the modes of approval, this model has only "prompt".
    server.own_keys = unknown_keys(entry, _KNOWN - {"tools", "default_tools_approval_mode"})
    with servers.reading(server):
        limit(server, entry, path)
        if "url" in entry:
            server.transport, server.url = "http", _text(entry["url"])
            server.headers = {key: _text(value) for key, value in field(entry, "http_headers", dict).items()}
            server.headers |= {
                key: (_variable(value),) for key, value in field(entry, "env_http_headers", dict).items()
            }
            if "bearer_token_env_var" in entry:
                server.headers["Authorization"] = ("Bearer ", _variable(entry["bearer_token_env_var"]))
        else:
            server.command = [_text(word) for word in (entry.get("command", ""), *field(entry, "args", list))]
            server.cwd = _text(entry.get("cwd", ""))
            server.env = {variable.name: (variable,) for variable in map(_variable, field(entry, "env_vars", list))}
            server.env |= {key: _text(value) for key, value in field(entry, "env", dict).items()}
    return server


def limit(server: Server, entry: Any, path: Path) -> None:
    """Give a server what an entry says of its state and its tools."""
    modes = {
        tool: field(field(entry, "tools", dict), tool, dict).get("approval_mode")
        for tool in field(entry, "tools", dict)
    }
    modes = {"*": entry.get("default_tools_approval_mode")} | modes
    permissions.limit(server, "ask", [tool for tool, mode in modes.items() if mode == "prompt"], path)
    permissions.limit(server, "deny", map(servers.scalar, field(entry, "disabled_tools", list)), path)
    server.enabled = server.enabled and entry.get("enabled") is not False
    if "enabled_tools" in entry:
        server.only_tools = [servers.scalar(tool) for tool in field(entry, "enabled_tools", list)]


def write(server: Server, path: Path, notes: list[str]) -> list[Edit]:
    keys, entry = ("mcp_servers", _name(server)), _entry(server)
    # An entry that is replaced keeps its tools' own modes, and those would beat the mode for all tools.
    if "*" in server.asked_tools and (tools := documents.load(path, *keys, "tools")):
        entry["tools"] = {tool: {"approval_mode": "prompt"} for tool in tools}
    return [Edit(path, Entry(keys), entry)]


def _name(server: Server) -> str:
    valid = r"[a-zA-Z0-9_:@/.-]+"
    for candidate in (server.name, slug(server.name)):
        if re.fullmatch(valid, candidate):
            return candidate
    raise Unsupported("Codex takes only ASCII names")


def _entry(server: Server) -> Json:
    if server.transport == "sse":
        raise Unsupported("Codex has no SSE transport")
    values = _stdio(server) if server.transport == "stdio" else _http(server)
    values = {key: value for key, value in (values | {"disabled_tools": server.blocked_tools}).items() if value}
    servers.require_named_tools(server)
    if "*" in server.asked_tools:
        values["default_tools_approval_mode"] = "prompt"
    elif server.asked_tools:
        values["tools"] = {tool: {"approval_mode": "prompt"} for tool in server.asked_tools}
    if server.only_tools is not None:
        values["enabled_tools"] = server.only_tools
    return values if server.enabled else values | {"enabled": False}


def _stdio(server: Server) -> Json:
    command, *args = (_literal(word, "in a command line") for word in server.command)
    passed = [key for key, value in server.env.items() if servers.without_defaults(value) == (Variable(key),)]
    env = {key: _literal(value, f"into {key}") for key, value in server.env.items() if key not in passed}
    return {
        "command": command,
        "args": args,
        "cwd": _literal(server.cwd, "in a folder"),
        "env": env,
        "env_vars": passed,
    }


def _http(server: Server) -> Json:
    values: Json = {"url": _literal(server.url, "in a URL"), "http_headers": {}, "env_http_headers": {}}
    for key, value in server.headers.items():
        match servers.without_defaults(value):
            case ("Bearer ", Variable(variable)) if key.lower() == "authorization":
                values["bearer_token_env_var"] = variable
            case (Variable(variable),):
                values["env_http_headers"][key] = variable
            case _:
                values["http_headers"][key] = _literal(value, f"in a part of the header {key}")
    return values


def _text(value: Any) -> Template:
    return servers.template(servers.scalar(value))


def _variable(value: Any) -> Variable:
    name = value.get("name") if isinstance(value, dict) else value
    if not (isinstance(name, str) and re.fullmatch(servers.NAME, name)):
        raise Unsupported("it has something else where the name of a variable belongs")
    return Variable(name)


def _literal(value: Template, where: str) -> str:
    for part in value:
        if isinstance(part, Variable):
            raise Unsupported(f"Codex cannot expand {part.name} {where}")
    return "".join(map(str, value))
