"""Matching permission rules, hooks and memory across harnesses: by what they do, not by name."""

from h2go_core.config.kinds import permissions
from h2go_core.config.model import Hook, Item, Memory, Permission, Server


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
            is_same_trigger = (held.event, held.matcher) == (item.event, item.matcher)
            return bool(item.event) and is_same_trigger and held.command == item.command
        case Memory(), Memory():
            return bool(item.text) and held.text == item.text
    return False


def is_about(rule: Item, server: Item) -> bool:
    if isinstance(rule, Permission) and isinstance(server, Server):
        return permissions.plain_name(rule.server) == permissions.plain_name(server.name)
    return False
