"""`h2go list`. It runs often, so it imports nothing that draws."""

import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from h2go_cli import filters, layout, output
from h2go_core import clock, ids
from h2go_core.catalog import describe, locations
from h2go_core.hub import Hub
from h2go_core.store import Summary
from h2go_core.text.sanitising import one_line


@click.command("list")
@filters.options
def command(
    harnesses: tuple[str, ...],
    everywhere: bool,
    directory: str | None,
    since: datetime | None,
    limit: int,
    as_json: bool,
) -> None:
    """List the sessions of this folder and below, newest first.

    In a pipe, each line holds the harness, id, time, title and folder, separated by tabs.
    """
    print_sessions(
        Hub(), list(dict.fromkeys(harnesses)) or None, filters.folder(everywhere, directory), since, limit, as_json
    )


def print_sessions(
    hub: Hub,
    harnesses: Sequence[str] | None,
    under: str | None,
    since: datetime | None = None,
    limit: int | None = None,
    as_json: bool = False,
) -> None:
    listing = hub.sessions(harnesses, under, since, limit + 1 if limit else None)
    sessions = listing.sessions[: limit or None]
    if not sessions:
        _explain_nothing(hub, harnesses, under, since)
    elif as_json:
        for summary, family in zip(sessions, _families(hub, sessions), strict=True):
            others = [f"{copy.harness}:{copy.id}" for copy in family if copy is not summary]
            output.record({**fields(summary), "copies": others, "newest": family[0] is summary})
    elif sys.stdout.isatty():
        click.echo("\n".join(_table(hub, sessions, under)), color=layout.has_colour())
    else:
        output.result("\n".join(line(summary, layout.title(summary.title)) for summary in sessions))
    if len(sessions) < len(listing.sessions):
        output.say(f"These are the newest {limit}; --limit 0 lists them all.", dim=True)
    filters.warn(hub, harnesses, under, listing.problems)


def fields(summary: Summary) -> dict[str, Any]:
    return {
        "harness": summary.harness,
        "id": summary.id,
        "title": summary.title,
        "directory": summary.directory,
        "updated": clock.iso(summary.updated),
        "path": summary.entry.path,
    }


def line(summary: Summary, title: str) -> str:
    return "\t".join([summary.harness, summary.id, clock.iso(summary.updated), title, one_line(summary.directory)])


def _explain_nothing(hub: Hub, harnesses: Sequence[str] | None, under: str | None, since: datetime | None) -> None:
    if hub.sessions(harnesses, limit=1).sessions:  # So the stores are where h2go looks.
        ways = ["Add --all for every folder"] * bool(under) + ["leave out --since"] * bool(since)
        return output.say(f"No sessions{filters.scope(under, since)}. {', or '.join(ways).capitalize()}.")
    output.say(f"No sessions{filters.scope(under, since)}, nor any others. Looked in:")
    for harness in hub.harnesses(harnesses):
        first, *others = locations(harness) or ["nowhere"]
        more = f" and {output.count(len(others), 'other place')}" if others else ""
        output.say(f"  {harness.title}: {layout.folder(first)}{more}")
    output.say("`h2go doctor` checks each harness.")


def _families(hub: Hub, sessions: list[Summary]) -> list[list[Summary]]:
    """For each session, all copies of its conversation that still exist, listed or not, newest first."""
    family_of = hub.ledger.families()
    known = {(summary.harness, summary.id): summary for summary in sessions}
    wanted = {family_of[key] for key in known if key in family_of}
    unlisted = {key for key, family in family_of.items() if family in wanted and key not in known}
    for harness, entry in hub.scan({name for name, _ in unlisted} & set(hub.names), None, "", []):
        if (harness.name, entry.id) in unlisted and (copy := describe(harness, entry)):
            known[harness.name, entry.id] = copy
    members: dict[object, list[Summary]] = {}
    for key, summary in sorted(known.items(), key=lambda item: (item[1].updated, item[1].entry.written), reverse=True):
        members.setdefault(family_of.get(key, key), []).append(summary)
    return [members[family_of.get((s.harness, s.id), (s.harness, s.id))] for s in sessions]


def _marks(hub: Hub, sessions: list[Summary]) -> list[str]:
    """How each session stands to the newest copy of its conversation."""
    marks = []
    for summary, (newest, *others) in zip(sessions, _families(hub, sessions), strict=True):
        if summary is newest:
            marks.append("newest" if others else "")
        else:
            from h2go_core.convert.lineage.sameness import are_same

            is_older = (newest.updated - summary.updated).total_seconds() >= 1
            marks.append("same" if are_same(hub, summary, newest) else "older" if is_older else "other")
    return marks


def _table(hub: Hub, sessions: list[Summary], under: str | None) -> list[str]:
    with_folder = any(summary.directory != under for summary in sessions)
    known = sorted(entry.id for _, entry in hub.scan(None, None, "", []))
    table = {
        "HARNESS": [s.harness for s in sessions],
        "ID": [ids.shorten(s.id, hub.harness(s.harness).short_id, known) for s in sessions],
        "AGE": [layout.age(s.updated) for s in sessions],
        "TITLE": [layout.title(s.title) for s in sessions],
        "COPY": _marks(hub, sessions),
        "FOLDER": [layout.folder(s.directory) if with_folder else "" for s in sessions],
    }
    widths = {name: layout.widest([name, *cells]) for name, cells in table.items() if any(cells)}
    room = layout.columns() + 2 - sum(2 + (0 if name in ("TITLE", "FOLDER") else widths[name]) for name in widths)
    if "FOLDER" in widths:
        widths["FOLDER"] = max(min(widths["FOLDER"], max(room // 3, room - widths["TITLE"])), 6)
        table["FOLDER"] = [layout.clip_start(cell, widths["FOLDER"]) for cell in table["FOLDER"]]
    widths["TITLE"] = max(min(widths["TITLE"], room - widths.get("FOLDER", 0)), 5)
    lines = [click.style("  ".join(name.ljust(width) for name, width in widths.items()).rstrip(), bold=True)]
    for row, summary in enumerate(sessions):
        cells = (
            click.style(
                layout.pad(table[name][row], width),
                fg=layout.colour(hub, summary.harness) if name == "HARNESS" else None,
                dim=name in ("AGE", "FOLDER") or table["COPY"][row] == "older",
            )
            for name, width in widths.items()
        )
        lines.append("  ".join(cells))
    return lines
