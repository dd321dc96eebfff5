"""Sessions grouped into conversations: a session with all its copies."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from h2go_core.catalog import Catalog, describe
from h2go_core.convert.lineage.ledger import Ledger, Link
from h2go_core.errors import StoreError
from h2go_core.store import Summary


class Conversation(Struct):
    sessions: list[Summary]
    """Those that still exist, newest message first. Of two that are as new, the original comes before its copy."""
    trail: list[str]
    """The harnesses in which it has been, in order."""
    handed_off: float
    """When it was last handed to a harness, in epoch seconds."""

    @property
    def time(self) -> float:
        """When it was last worked on or handed off."""
        return max(self.handed_off, self.sessions[0].updated.timestamp())

    @property
    def is_scripted(self) -> bool:
        return not self.handed_off and all(summary.is_scripted for summary in self.sessions)


def links(catalog: Catalog) -> dict[tuple[str, str], Link]:
    """Empty if the ledger cannot be read."""
    with suppress(StoreError), Ledger(catalog.environment).reading() as book:
        return book.links()
    return {}


def group(catalog: Catalog, sessions: Sequence[Summary], known: dict[tuple[str, str], Link]) -> list[Conversation]:
    """The conversation of each of these sessions in turn, with its other sessions, wherever they are."""
    found = {(summary.harness, summary.id): summary for summary in sessions}
    wanted = {known[key].family for key in found if key in known}
    found |= look_up(catalog, [key for key, link in known.items() if link.family in wanted and key not in found])
    families: dict[object, list[Summary]] = {}
    for key, summary in found.items():
        families.setdefault(known[key].family if key in known else key, []).append(summary)
    conversations: dict[Summary, Conversation] = {}
    for members in families.values():
        history = {member: known.get((member.harness, member.id), Link("", 0, 0)) for member in members}
        # After a move, the sessions at the old place only repeat those at the new one.
        present = [member for member in members if len(members) == 1 or os.path.isdir(member.directory)] or members[:]
        trail = [member.harness for member in sorted(present, key=lambda member: history[member].batch)]
        members.sort(key=lambda m: (-int(m.updated.timestamp()), m not in present, history[m].batch))
        conversation = Conversation(
            members,
            [name for at, name in enumerate(trail) if trail[at - 1 : at] != [name]],
            max(link.handed_off for link in history.values()),
        )
        conversations |= dict.fromkeys(members, conversation)
    return [conversations[summary] for summary in sessions]


def distinct(conversations: Iterable[Conversation]) -> list[Conversation]:
    return list({id(conversation): conversation for conversation in conversations}.values())


def look_up(catalog: Catalog, keys: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Summary]:
    """Those of the sessions that exist, by harness and id."""
    wanted = set(keys)
    entries = catalog.scan({name for name, _ in wanted} & set(catalog.names), None, "", [])
    found = (describe(harness, entry) for harness, entry in entries if (harness.name, entry.id) in wanted)
    return {(summary.harness, summary.id): summary for summary in found if summary}
