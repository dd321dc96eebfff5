"""What planning must know of permission rules, hooks and memory. They are matched by what they do, not by name."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from h2go_core.config import documents, permissions
from h2go_core.config.model import Hook, Item, Memory, Permission, Server
from h2go_core.errors import FormatError

T = TypeVar("T", bound=Item)


def or_broken(kind: type[T], path: Path, read: Callable[[Path], Iterable[T]], name: str = "") -> list[T]:
    """The items of a file, or one that stands for them and says why it cannot be read."""
    try:
        if not name and os.path.lexists(path):
            documents.require(path)
        return list(read(path))
    except FormatError as error:
        return [kind(name=name or path.name, path=path, problem=str(error), is_broken=True)]


def is_same(held: Item, item: Item) -> bool:
    """Whether two harnesses have found one hook in one file."""
    is_hook = isinstance(held, Hook) and isinstance(item, Hook)
    return is_hook and not item.is_broken and (held.name, held.path.resolve()) == (item.name, item.path.resolve())


def covers(held: Item, item: Item) -> bool:
    """Whether one of the target's items already does what a copy would."""
    match held, item:
        case Permission(), Permission():
            return bool(item.pattern) and permissions.covers(held, item)
        case Server(), Permission():
            return is_about(item, held) and permissions.is_enforced(item, held)
        case Hook(), Hook():
            return bool(item.event) and (held.event, held.matcher, held.command) == (
                item.event,
                item.matcher,
                item.command,
            )
        case Memory(), Memory():
            return bool(item.text) and held.text == item.text
    return False


def is_about(rule: Item, server: Item) -> bool:
    is_pair = isinstance(rule, Permission) and isinstance(server, Server)
    return is_pair and permissions.plain_name(getattr(rule, "server", "")) == permissions.plain_name(server.name)


def with_limits_of(server: Server, rival: Server) -> Server:
    """The server, with another's limits on tools added to its own."""
    server = replace(server)
    for rule in permissions.of_server(rival):
        if not permissions.is_enforced(rule, server):
            permissions.limit(server, rule.effect, [rule.pattern], rival.path)
    if rival.only_tools is not None:
        own = rival.only_tools if server.only_tools is None else server.only_tools
        server.only_tools = [tool for tool in own if tool in rival.only_tools]
    return server


def lost_limits(server: Server, loaded: Server, harness: str) -> Iterator[str]:
    """The gains of a server that another harness loads from the same file, as `loaded`."""
    if loaded.enabled and not server.enabled:
        yield f"it could run in {harness}, which does not know that it is switched off"
    elif tools := [rule.pattern for rule in permissions.of_server(server) if not permissions.is_enforced(rule, loaded)]:
        yield f"it could use its tools {', '.join(tools)} in {harness}, which loads it without your rules for them"
