"""The lists `permissions.deny` and `permissions.ask`. In any file, deny beats ask, and ask beats allow."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from h2go_claude.config import settings
from h2go_core.config.edits import Edit, Member
from h2go_core.config.kinds import permissions, wildcards
from h2go_core.config.kinds.abilities import CAPITALISED, Grants
from h2go_core.config.model import Ability, Effect, Item, Permission, Server, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.errors import FormatError

_EFFECTS: tuple[Effect, ...] = ("deny", "ask")
_TOOLS: Grants = CAPITALISED | {"Agent": ("task",), "MultiEdit": ("edit",)}
_ON_PARAMETER = r"(?:run_in_background|dangerouslyDisableSandbox|timeout|description):"
_NAMES: dict[Ability, str] = {grants[0]: name for name, grants in reversed(CAPITALISED.items())} | {"task": "Agent"}


def read(path: Path, servers: Mapping[str, str], base: str) -> Iterator[Permission]:
    """`servers` has each server's name by the one that rules give it. `base` is what a path's first slash means."""
    yield from (_parse(effect, text, path, servers, base) for effect, text in _texts(path))
    yield from permissions.allowed(len(documents.strings(documents.load(path, "permissions").get("allow"))), path)
    if documents.load(path, "sandbox").get("enabled") is True:
        yield permissions.foreign("sandbox", "for commands", path, "each harness has a sandbox of its own, or none")


def limit(server: Server, name: str, files: list[Path]) -> None:
    """Give a server what the files say of its tools. A rule on a tool's arguments counts for the whole tool."""
    own = f"mcp__{permissions.plain_name(name)}"
    for path in files:
        for effect, text in _texts(path):
            tool = permissions.plain_name(text.partition("(")[0])
            permissions.limit(server, effect, ["*"] if tool == own else wildcards.after(tool, f"{own}__"), path)


def restricted(items: Iterable[Item], files: list[Path]) -> Iterator[Item]:
    """An agent, a command or a skill that a rule names would be free elsewhere."""
    texts: list[str] = []
    for path in files:
        with suppress(FormatError):  # Claude Code ignores such a file, and reading its rules reports it.
            texts += [text for _, text in _texts(path)]
    named = re.findall(r"(?m)^(Agent|Task|Skill)(?:\((.+?)(?::\*| \*)?\))?$", "\n".join(texts))
    for item in items:
        for tool, pattern in named:
            if (tool != "Skill") == (item.kind == "agent") and wildcards.matches(pattern or "*", item.name):
                item.gains.append(f"it could be started without your rule on {tool}({pattern or '*'})")
        yield item


def write(rule: Permission, path: Path, notes: list[str]) -> list[Edit]:
    settings.writable(path)
    return [Edit(path, Member(("permissions", rule.effect), text), text) for text in _spell(rule)]


def _texts(path: Path) -> Iterator[tuple[Effect, str]]:
    lists = documents.load(path, "permissions")
    return ((effect, text.strip()) for effect in _EFFECTS for text in documents.strings(lists.get(effect)))


def _parse(effect: Effect, text: str, path: Path, servers: Mapping[str, str], base: str) -> Permission:
    name, _, pattern = text.removesuffix(")").partition("(")
    pattern = re.sub(r"\\([()\\])", r"\1", pattern) or "*"
    if name.startswith("mcp__"):
        server, _, named = name.removeprefix("mcp__").partition("__")
        if server and wildcards.is_literal(server) and pattern == "*":
            return permissions.rule(effect, "other", named or "*", path, servers.get(server, server))
        return permissions.foreign(effect, text, path, "it goes only with the servers that it limits")
    tool: Ability = _TOOLS[name][0] if name in _TOOLS else "other"
    if re.match(_ON_PARAMETER, pattern):
        return permissions.foreign(effect, text, path)
    if tool == "shell":
        return permissions.rule(effect, tool, re.sub(r" ?:\*$", " *", pattern), path)
    if tool in permissions.ON_PATHS and pattern != "*" and not pattern.startswith("!"):
        return permissions.rule(effect, tool, _glob(pattern, base), path)
    if tool == "fetch" and pattern.startswith("domain:"):
        return permissions.rule(effect, tool, pattern.removeprefix("domain:"), path)
    # Denying one of the other tools that edit leaves Edit free, and elsewhere editing is one tool.
    if pattern == "*" and tool != "other" and (tool != "edit" or name == "Edit"):
        return permissions.rule(effect, tool, pattern, path)
    return permissions.foreign(effect, text, path)


def _glob(pattern: str, base: str) -> str:
    """`//` is the file system's root, and a single name matches at any depth."""
    pattern = re.sub(r"(?<=[^/])/$", "/**", pattern)
    if pattern.startswith(("//", "~/")):
        return pattern.removeprefix("/")
    if pattern.startswith("/"):
        return base + (pattern[1:] or "**")
    pattern = pattern.removeprefix("./")
    return pattern if "/" in pattern.removesuffix("/**") or pattern.startswith("**") else f"**/{pattern}"


def _spell(rule: Permission) -> list[str]:
    if rule.server:
        server = f"mcp__{permissions.plain_name(rule.server)}"
        return [
            server if rule.pattern == "*" else f"{server}__{permissions.plain_name(rule.pattern)}".replace("?", "*")
        ]
    name, pattern = _NAMES[rule.tool], re.sub(r"([()\\])", r"\\\1", rule.pattern)
    if pattern == "*":
        return ["Edit", "Write", "NotebookEdit"] if rule.tool == "edit" else [name]
    if rule.tool in permissions.ON_PATHS:
        start = "/" if pattern.startswith("/") else "" if pattern.startswith(("~/", "**")) else "./"
        return [f"{name}({start}{pattern})"]
    if "?" in pattern:
        raise Unsupported("Claude Code has no wildcard for a single character")
    return [f"{name}(domain:{pattern})" if rule.tool == "fetch" else f"{name}({pattern})"]
