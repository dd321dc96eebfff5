"""MCP servers in a settings file where `httpUrl` means HTTP, and lists include and exclude servers and tools."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from h2go_core.config.edits import Edit, Entry
from h2go_core.config.kinds import permissions, servers
from h2go_core.config.model import Server
from h2go_core.config.syntax import documents

PASSED = ("mcpServers", "mcp.excluded", "mcp.allowed")
"""The settings that are read here."""


def read(path: Path, syntax: servers.Syntax, url_means: str, layers: Iterable[Path]) -> Iterator[Server]:
    """`url_means` is the transport of a `url` without a `type`. Each file in `layers` may exclude a server."""
    lists = [documents.load(layer, "mcp") for layer in layers]
    for name, entry in documents.load(path, "mcpServers").items():
        server = servers.read(name, _usual(entry, url_means), path, syntax.parse, ("excludeTools",))
        if isinstance(entry, dict):
            permissions.limit(server, "deny", documents.strings(entry.get("excludeTools")), path)
        for each in lists:
            is_allowed = not each.get("allowed") or _names(each["allowed"], name)
            server.enabled &= is_allowed and not _names(each.get("excluded"), name)
        yield server


def write(server: Server, path: Path, syntax: servers.Syntax, url_means: str) -> list[Edit]:
    servers.require(server, enabled=True, all_tools=bool(server.asked_tools))
    servers.require_named_tools(server)
    entry = servers.entry(server, syntax)
    if server.transport == "stdio" or url_means == "sse":
        del entry["type"]
    if server.transport == "http" and url_means == "sse":
        entry = {"httpUrl": entry.pop("url"), **entry}
    if server.only_tools is not None:
        entry["includeTools"] = server.only_tools
    if server.blocked_tools:
        entry["excludeTools"] = server.blocked_tools
    return [Edit(path, Entry(("mcpServers", server.name)), entry)]


def _usual(entry: Any, url_means: str) -> Any:
    """The entry as most harnesses have it."""
    if not isinstance(entry, dict):
        return entry
    entry = dict(entry)
    if url := entry.pop("httpUrl", None):
        entry |= {"url": url, "type": "http"}
    elif entry.get("url"):
        entry["type"] = entry.get("type") or url_means
    if "includeTools" in entry:
        entry["tools"] = entry.pop("includeTools")
    return entry


def _names(wildcards: object, name: str) -> bool:
    return any(fnmatchcase(name.lower(), wildcard.lower()) for wildcard in documents.strings(wildcards))
