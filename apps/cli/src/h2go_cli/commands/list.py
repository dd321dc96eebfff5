"""`h2go list`. It runs often, so it imports nothing that draws."""

import os
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from h2go_cli import filters, layout, output
from h2go_core import clock, ids
from h2go_core.catalog import locations
from h2go_core.hub import Hub
from h2go_core.store import Summary
from h2go_core.text.sanitising import one_line

if TYPE_CHECKING:
    from h2go_core.convert.conversations import Conversation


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
    """List the sessions of this repository, or outside one of this folder and below, newest first.

    A terminal gets a row for each conversation. In a pipe, each session has a line with its harness, id, time, title
    and folder, separated by tabs.
    """
    hub = Hub()
    names, under = list(dict.fromkeys(harnesses)) or None, filters.folders(hub, everywhere, directory)
    print_sessions(hub, names, under, since, limit, as_json)


def print_sessions(
    hub: Hub,
    harnesses: Sequence[str] | None,
    under: list[str] | None,
    since: datetime | None = None,
    limit: int | None = None,
    as_json: bool = False,
) -> None:
    listing = hub.sessions(harnesses, under, since, limit + 1 if limit else None)
    sessions = listing.sessions[: limit or None]
    has_more = len(sessions) < len(listing.sessions)
    if not sessions and listing.problems:
        output.say(f"Nothing was found{filters.scope(under, since)}, but not every store could be read:")
    elif not sessions:
        _explain_nothing(hub, harnesses, under, since)
    elif as_json:
        for summary, conversation in zip(sessions, _conversations(hub, sessions), strict=True):
            others = [f"{copy.harness}:{copy.id}" for copy in conversation.sessions if copy != summary]
            newest = max(conversation.sessions, key=lambda copy: (copy.updated, copy.entry.written))
            output.record({**fields(summary), "copies": others, "newest": newest == summary})
    elif sys.stdout.isatty():
        rows, asked = _rows(hub, listing.sessions), len(sessions) + 1
        while limit and len(rows) <= limit and len(listing.sessions) == asked:  # Copies have taken up rows.
            listing = hub.sessions(harnesses, under, since, asked := asked * 4)
            rows = _rows(hub, listing.sessions)
        has_more = bool(limit) and len(rows) > (limit or 0)
        click.echo("\n".join(_table(hub, rows[: limit or None], under)), color=layout.has_colour())
    else:
        output.result("\n".join(line(summary, layout.title(summary.title)) for summary in sessions))
    if has_more:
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


def _explain_nothing(
    hub: Hub, harnesses: Sequence[str] | None, under: list[str] | None, since: datetime | None
) -> None:
    if hub.sessions(harnesses, limit=1).sessions:  # So the stores are where h2go looks.
        ways = ["Add --all for every folder"] * bool(under) + ["leave out --since"] * bool(since)
        output.say(f"No sessions{filters.scope(under, since)}. {', or '.join(ways).capitalize()}.")
        if under and not (since and hub.sessions(harnesses, under, limit=1).sessions):
            _suggest_move(hub, harnesses, under[0])
        return
    output.say(f"No sessions{filters.scope(under, since)}, nor any others. Looked in:")
    for harness in hub.harnesses(harnesses):
        first, *others = locations(harness) or ["nowhere"]
        more = f" and {output.count(len(others), 'other place')}" if others else ""
        output.say(f"  {harness.title}: {layout.folder(first)}{more}")
    output.say("`h2go doctor` checks each harness.")


def _suggest_move(hub: Hub, harnesses: Sequence[str] | None, here: str) -> None:
    from h2go_core.convert.projects import former_places
    from h2go_core.text.quoting import shell_command

    for old in former_places(hub, here, harnesses)[:3] if os.path.isdir(here) else ():
        command = shell_command(["h2go", "move", old, *([] if here == os.getcwd() else [here])])
        output.say(f"There are sessions of {old}, which is gone. If it is this folder now, run: {command}")


def _conversations(hub: Hub, sessions: list[Summary]) -> "list[Conversation]":
    from h2go_core.convert.conversations import group, links

    return group(hub, sessions, links(hub))


def _rows(hub: Hub, sessions: list[Summary]) -> list[tuple[Summary, list[str]]]:
    """Of each conversation, the listed session with its latest work, and the harnesses in which it has been."""
    listed, conversations = set(sessions), {id(each): each for each in _conversations(hub, sessions)}
    return [(next(s for s in each.sessions if s in listed), each.trail) for each in conversations.values()]


def _table(hub: Hub, rows: list[tuple[Summary, list[str]]], under: list[str] | None) -> list[str]:
    sessions = [summary for summary, _ in rows]
    with_folder = any([summary.directory] != under for summary in sessions)
    known = sorted(entry.id for _, entry in hub.scan(None, None, "", []))
    table = {
        "HARNESS": [s.harness for s in sessions],
        "ID": [ids.shorten(s.id, hub.harness(s.harness).short_id, known) for s in sessions],
        "AGE": [layout.age(s.updated) for s in sessions],
        "TITLE": [layout.title(s.title) for s in sessions],
        "HAS BEEN IN": [layout.trail(trail, 4) if len(trail) > 1 else "" for _, trail in rows],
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
                dim=name in ("AGE", "FOLDER"),
            )
            for name, width in widths.items()
        )
        lines.append("  ".join(cells))
    return lines
