"""Finding sessions by what was said in them: `search(hub, 'flaky "connection pool"')`."""

from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from h2go_core.catalog import Catalog, Folders
from h2go_core.convert.lineage.ledger import Ledger
from h2go_core.files.folders import Area
from h2go_core.search import passages, words
from h2go_core.search.index import Index, using
from h2go_core.search.passages import Snippet
from h2go_core.search.refresh import Progress, Refresh
from h2go_core.store import Summary
from h2go_core.text import secrets

__all__ = ["Hit", "Progress", "Results", "Snippet", "search"]


class Hit(Struct, frozen=True):
    summary: Summary
    """Of the matching copies of a conversation, the newest."""
    snippet: Snippet
    copies: list[Summary]
    """The others that match."""


class Results(Struct, frozen=True):
    hits: list[Hit]
    """Best first."""
    total: int
    """How many there are without the limit."""
    problems: list[str]
    """Stores and sessions that could not be read."""
    ids: list[str] = []
    """Of every session in every store, sorted for `ids.shorten`."""


def search(
    hub: Catalog,
    query: str,
    harnesses: Iterable[str] | None = None,
    under: Folders = None,
    since: datetime | None = None,
    limit: int | None = 20,
    *,
    tools: bool = False,
    masked: bool = True,
    progress: Progress | None = None,
    processes: int = 1,
) -> Results:
    """The sessions whose title, prompts and answers hold every word and "quoted phrase" of the query.

    The filters are those of `Hub.sessions`. `tools` adds tool calls, their output and subagents, which are many times
    larger, and so have an index of their own. `masked` hides credentials in titles and snippets. More
    `processes` speed up a large build; as `multiprocessing` starts them, the main module must be safe to import.
    """
    terms = words.parse(query)
    if not terms:
        return Results([], 0, [])
    earliest = since.timestamp() if since else float("-inf")
    area = None if under is None else Area(under)
    refresh = Refresh(hub, harnesses, tools, processes)
    families = Ledger(hub.environment).families()

    def answer(index: Index) -> Results:
        refresh.apply(index, under, since, progress)
        index.hold()
        groups: dict[object, list[Summary]] = {}
        matches = {match.key: match for match in index.matches(terms)}
        for match in matches.values():
            entry = refresh.entries.get(match.key)
            is_wanted = match.key[0] in refresh.names and match.updated >= earliest
            if entry and is_wanted and (area is None or match.directory in area):
                summary = Summary(
                    match.key[0], entry, match.title, match.directory, datetime.fromtimestamp(match.updated, UTC)
                )
                groups.setdefault(families.get(match.key, match.key), []).append(summary)
        hits = []
        for group in list(groups.values())[: limit or None]:
            newest, *copies = sorted(group, key=lambda s: (s.updated, s.entry.written), reverse=True)
            pieces = index.pieces(matches[newest.harness, newest.id].pieces)
            if snippet := passages.snippet(pieces, terms, masked):
                if masked:
                    newest = replace(newest, title=secrets.mask(newest.title))
                hits.append(Hit(newest, snippet, copies))
        return Results(hits, len(groups), refresh.problems, sorted(id for _, id in refresh.entries))

    said, everything = (hub.folder("cache") / name for name in ("search.db", "search-tools.db"))
    used, other = (everything, said) if tools else (said, everything)
    if other.exists():
        using(other, refresh.forget)
    return using(used, answer)
