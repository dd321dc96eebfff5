"""Copilot takes rules as flags. Its files keep only `deniedUrls`, and a server's `excludeTools`."""

import re
from collections.abc import Iterator
from pathlib import Path

from h2go_core.config.edits import Edit, Member
from h2go_core.config.kinds import permissions, wildcards
from h2go_core.config.model import Layer, Permission, Unsupported
from h2go_core.config.syntax import documents

_DOMAIN = r"(?:https?://)?((?:\*\.)?[\w.-]+)/?"


def read(settings: Path) -> Iterator[Permission]:
    """A domain is denied elsewhere whatever the scheme."""
    found = documents.load(settings)
    for url in documents.strings(found.get("deniedUrls")):
        if domain := re.fullmatch(_DOMAIN, url):
            yield permissions.rule("deny", "fetch", domain[1], settings)
        else:
            yield permissions.foreign("deny", f"fetch({url})", settings, "other harnesses deny only whole domains")
    yield from permissions.allowed(len(documents.strings(found.get("allowedUrls"))), settings)


def write(layer: Layer, server_file: Path, rule: Permission, settings: Path, notes: list[str]) -> list[Edit]:
    if rule.effect == "deny" and rule.server:
        return [_exclude(rule, server_file)]
    if rule.effect != "deny" or rule.tool != "fetch" or not re.fullmatch(_DOMAIN, rule.pattern):
        raise Unsupported("Copilot keeps no such rule in a file; it takes denials only as --deny-tool flags")
    if layer.scope != "user":
        raise Unsupported("Copilot denies a domain only for all projects; copy it with --to-scope user")
    notes.append("Copilot denies it on the usual ports only")
    urls = (f"{scheme}://{rule.pattern}" for scheme in ("https", "http"))
    return [Edit(settings, Member(("deniedUrls",), url), url) for url in urls]


def _exclude(rule: Permission, path: Path) -> Edit:
    """Also in .mcp.json, where Copilot would otherwise offer the tool that Claude Code's settings deny."""
    if rule.server not in documents.load(path, "mcpServers"):
        raise Unsupported(f"Copilot keeps it in the server's entry, and has no server {rule.server} at this scope")
    if not wildcards.is_literal(rule.pattern):
        raise Unsupported(f"Copilot can deny a server's tools only by name, and loads {rule.server} with all of them")
    return Edit(path, Member(("mcpServers", rule.server, "excludeTools"), rule.pattern), rule.pattern)
