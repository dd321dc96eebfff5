"""Rules that deny a tool or make the harness ask first, and how they limit a server's tools."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from h2go_core.config.kinds import wildcards
from h2go_core.config.model import Ability, Effect, Permission, Server
from h2go_core.text.secrets import mask

ON_PATHS: tuple[Ability, ...] = ("read", "edit")
NEVER_ALLOWED = "allow rules are never copied"


def rule(effect: Effect, tool: Ability, pattern: str, path: Path, server: str = "") -> Permission:
    """Its name is the same in every harness, so that a list can show them side by side."""
    subject = f"{server}/{pattern}" if server else tool if pattern == "*" else f"{tool}({pattern})"
    return Permission(
        name=mask(f"{effect} {subject}"), path=path, effect=effect, tool=tool, pattern=pattern, server=server
    )


def foreign(effect: str, text: str, path: Path, problem: str = "") -> Permission:
    """A rule that can only be listed."""
    return Permission(name=mask(f"{effect} {text}"), path=path, problem=problem or "other harnesses have no such rule")


def allowed(count: int, path: Path) -> Iterator[Permission]:
    """One item for all of a file's allow rules. They are many, and often hold a whole command with its secrets."""
    if count:
        name = "1 allow rule" if count == 1 else f"{count} allow rules"
        yield Permission(name=name, path=path, problem=NEVER_ALLOWED)


def plain_name(name: str) -> str:
    """A server's or tool's name as it stands in a rule."""
    return re.sub(r"[^A-Za-z0-9_*?-]", "_", name)


def covers(held: Permission, wanted: Permission) -> bool:
    """Whether a rule forbids all that another does, at least as strictly."""
    if held.problem or (held.tool, plain_name(held.server)) != (wanted.tool, plain_name(wanted.server)):
        return False
    if (held.effect, wanted.effect) == ("ask", "deny"):
        return False
    if held.server:
        return wildcards.covers(plain_name(held.pattern), plain_name(wanted.pattern))
    if held.tool in ON_PATHS and held.pattern != "*":
        return wanted.pattern != "*" and wildcards.glob_covers(held.pattern, wanted.pattern)
    return wildcards.covers(held.pattern, wanted.pattern)


def of_server(server: Server) -> Iterator[Permission]:
    """The limits on a server's tools, as rules. Those that ask come first."""
    yield from (rule("ask", "other", tool, server.path, server.name) for tool in server.asked_tools)
    yield from (rule("deny", "other", tool, server.path, server.name) for tool in server.blocked_tools)


def is_enforced(wanted: Permission, server: Server) -> bool:
    """Whether a server is already as limited as a rule about its tools would make it."""
    offered = server.only_tools if server.enabled else []
    if offered is not None and not any(wildcards.matches(wanted.pattern, tool) for tool in offered):
        return True
    return any(covers(held, wanted) for held in of_server(server))


def limit(server: Server, effect: Effect, tools: Iterable[str], path: Path) -> None:
    """Give a server what a rule in `path` says of its tools. A denial beats a question, whichever comes first."""
    for tool in tools:
        if effect == "deny" and tool == "*":
            server.enabled = False
        elif not any(wildcards.covers(blocked, tool) for blocked in server.blocked_tools):
            asked = [other for other in server.asked_tools if not wildcards.covers(tool, other)]
            server.asked_tools = [*asked, tool] if effect == "ask" else asked
            server.blocked_tools = [*server.blocked_tools, tool] if effect == "deny" else server.blocked_tools
            if tool != "*" and path != server.path:  # The copy will hold the tool's name.
                server.origins = [*server.origins, path]


def with_limits_of(server: Server, rival: Server) -> Server:
    """The server, with another's limits on tools added to its own."""
    server = replace(server)
    for rule in of_server(rival):
        if not is_enforced(rule, server):
            limit(server, rule.effect, [rule.pattern], rival.path)
    if rival.only_tools is not None:
        own = rival.only_tools if server.only_tools is None else server.only_tools
        server.only_tools = [tool for tool in own if tool in rival.only_tools]
    return server


def lost_limits(server: Server, loaded: Server, harness: str) -> Iterator[str]:
    """The gains of a server that another harness loads from the same file, as `loaded`."""
    if loaded.enabled and not server.enabled:
        yield f"it could run in {harness}, which does not know that it is switched off"
    elif tools := [rule.pattern for rule in of_server(server) if not is_enforced(rule, loaded)]:
        yield f"it could use its tools {', '.join(tools)} in {harness}, which loads it without your rules for them"
