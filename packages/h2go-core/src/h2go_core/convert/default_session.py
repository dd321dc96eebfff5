"""Which session is meant when none is named."""

import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from h2go_core import ids
from h2go_core.catalog import Catalog, activity, describe
from h2go_core.catalog.source import Source
from h2go_core.convert.conversations import Conversation, distinct, group, links, look_up
from h2go_core.convert.lineage.ledger import Ledger
from h2go_core.convert.lineage.member import Member
from h2go_core.convert.lineage.plan import Match
from h2go_core.errors import H2goError, NotFoundError, blame
from h2go_core.files.folders import Area
from h2go_core.store import Summary

RECENT = 600
"""Seconds for which a conversation that was worked on may still be the one meant."""
_CANDIDATES = 12


def own_session(catalog: Catalog, harnesses: Sequence[str] | None = None) -> Summary | None:
    """The chat of the agent that runs this process, if one does and names it."""
    named = []
    for harness in catalog.harnesses(harnesses):
        with suppress(H2goError, OSError), blame(harness.name):
            if (id := harness.calling_session()) and ids.is_safe(id):
                entry = harness.store.get(id)
                named.append((harness, describe(harness, entry) if entry else None))
    # An agent that another agent started inherits that one's variables too. The inner one wrote last.
    if found := [summary for _, summary in named if summary]:
        return max(found, key=lambda summary: summary.entry.written)
    for harness, _ in named:
        raise NotFoundError(
            f"This {harness.title} chat has no messages yet. To take another, name it; `h2go list` shows their ids."
        )
    return None


def recent(catalog: Catalog, folders: Sequence[str], harnesses: Sequence[str] | None = None) -> list[Conversation]:
    """The project's conversations that were most recently worked on or handed off, likeliest first.

    Each has only its sessions in these folders and harnesses. There is at least one.
    """

    area = Area(folders)

    def is_wanted(summary: Summary) -> bool:
        return summary.harness in (harnesses or catalog.names) and summary.directory in area

    listing = catalog.sessions(harnesses, folders, limit=_CANDIDATES)
    if all(summary.is_scripted for summary in listing.sessions):  # A script may have run any number of times since.
        listing = catalog.sessions(harnesses, folders)
    known = links(catalog)
    floor = min((summary.updated.timestamp() for summary in listing.sessions), default=0)
    moved = sorted((key for key, link in known.items() if link.handed_off > floor), key=lambda k: -known[k].handed_off)
    listed = {(summary.harness, summary.id): summary for summary in listing.sessions}
    others = look_up(catalog, [key for key in moved[:_CANDIDATES] if key not in listed])
    conversations = [
        replace(conversation, sessions=sessions)
        for conversation in distinct(group(catalog, [*listed.values(), *others.values()], known))
        if (sessions := list(filter(is_wanted, conversation.sessions)))
    ]
    if not conversations:
        titles = ", ".join(harness.title for harness in catalog.harnesses(harnesses))
        opening = "No session could be found" if listing.problems else "There is no session"
        sentences = [f"{opening} for {folders[0]} in {titles}.", *listing.problems]
        raise NotFoundError(" ".join([*sentences, "`h2go list --all` shows those of other folders."]))
    return sorted(conversations, key=lambda conversation: (conversation.is_scripted, -conversation.time))[:_CANDIDATES]


def rivals(catalog: Catalog, conversations: list[Conversation]) -> list[Conversation]:
    """Those after the first that could be meant as well, because they are open or were worked on minutes ago."""
    others = [conversation for conversation in conversations[1:] if not conversation.is_scripted]
    active = activity(catalog, [summary for conversation in others for summary in conversation.sessions])
    return [c for c in others if time.time() - c.time < RECENT or any(summary in active for summary in c.sessions)]


def source_of(catalog: Catalog, conversation: Conversation) -> Source:
    """The session with the conversation's latest work. An untouched copy stands for the session that it came from."""
    if len(conversation.sessions) == 1:
        return Source(catalog, conversation.sessions[0])
    copy = None
    for summary in conversation.sessions:
        source = Source(catalog, summary)
        with suppress(H2goError):
            with Ledger(catalog.environment).reading() as book:
                record = book.get(summary.harness, summary.id)
            if record is None or record.is_outdated:
                return source
            member = Member(source, record)
            is_moved_work = bool(member.history.moved_from) and member.authors[-1:] == [summary.harness]
            if is_moved_work or not member.is_untouched_copy:
                # The copy may be all that is left of later turns, if the session that had them was deleted.
                return copy.source if copy and Match(member, copy).action == "ahead" else source
            copy = copy or member
    return Source(catalog, conversation.sessions[0])
