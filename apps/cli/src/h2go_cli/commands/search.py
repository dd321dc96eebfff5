"""`h2go search`."""

import os
import sys
import time
from datetime import datetime

import click

from h2go_cli import filters, layout, output
from h2go_cli.commands.list import fields, line
from h2go_core import ids
from h2go_core.hub import Hub
from h2go_core.model import Json
from h2go_core.search import Hit, Snippet, search


@click.command("search")
@click.argument("words", nargs=-1, required=True)
@click.option("--tools", is_flag=True, help="Also search tool calls, their output, and subagents.")
@click.option("--no-mask", is_flag=True, help="Show credentials as they are.")
@filters.options
def command(
    words: tuple[str, ...],
    tools: bool,
    no_mask: bool,
    harnesses: tuple[str, ...],
    everywhere: bool,
    directory: str | None,
    since: datetime | None,
    limit: int,
    as_json: bool,
) -> None:
    """Find the sessions whose title, prompts and answers hold all of WORDS, best first.

    Order, case and accents do not matter, and the start of a word is enough. Quote a phrase.
    Put -- before a word that starts with a dash.

    \b
      h2go search flaky checkout
      h2go search "connection pool" --all
      h2go search --tools src/cart.py
    """
    hub = Hub()
    under, names = filters.folders(hub, everywhere, directory), list(dict.fromkeys(harnesses)) or None
    # The shell has taken the quotes off a phrase.
    query = " ".join(f'"{word}"' if len(word.split()) > 1 and '"' not in word else word for word in words)
    cores = min(os.cpu_count() or 1, 6)
    results = search(
        hub, query, names, under, since, limit, tools=tools, masked=not no_mask, progress=_Progress(), processes=cores
    )
    short_ids = [ids.shorten(h.summary.id, hub.harness(h.summary.harness).short_id, results.ids) for h in results.hits]
    for hit, short_id in zip(results.hits, short_ids, strict=True):
        if as_json:
            found: Json = {"snippet": hit.snippet.text, "source": hit.snippet.source, "matches": hit.snippet.spans}
            found |= {"turn": hit.snippet.turn, "show": _show(hit, f"{hit.summary.harness}:{hit.summary.id}")}
            output.record({**fields(hit.summary), **found, "copies": [f"{c.harness}:{c.id}" for c in hit.copies]})
        elif sys.stdout.isatty():
            click.echo(
                _card(hub, hit, short_id, with_folder=[hit.summary.directory] != under), color=layout.has_colour()
            )
        else:
            output.result(f"{line(hit.summary, layout.title(hit.summary.title, not no_mask))}\t{hit.snippet.text}")
    if not results.hits:
        ways = {
            "--all for every folder": under,
            "--tools for tool calls and output": not tools,
            "no quotes for any order": '"' in query,
        }
        hint = ", or ".join(way for way, applies in ways.items() if applies)
        output.say(f"No session matches{filters.scope(under, since)}.{f' Try {hint}.' if hint else ''}")
    elif len(results.hits) < results.total:
        output.say(f"These are the best {limit} of {results.total:,}; --limit 0 lists them all.", dim=True)
    if results.hits and not as_json:
        # On a terminal, each hit has its command beside it.
        for hit, short_id in zip(results.hits[: 1 if sys.stdout.isatty() else None], short_ids, strict=False):
            output.say(f"Read it:   {' '.join(_show(hit, short_id))}")
        name = results.hits[0].summary.harness
        target = f"{name} " if hub.harness(name).is_writable else f"HARNESS {name}:"
        output.say(f"Carry on:  h2go to {target}{short_ids[0]}")
    filters.warn(hub, names, under, results.problems)


def _show(hit: Hit, reference: str) -> list[str]:
    """The command that prints the turn in which it was found."""
    turn = ["--turns", str(hit.snippet.turn)] if hit.snippet.turn else []
    return ["h2go", "show", reference, *turn, *["--full"] * (hit.snippet.source == "tool")]


class _Progress:
    """Speaks up once indexing takes long enough to notice: a counter on a terminal, else one line."""

    def __init__(self) -> None:
        self._due = time.monotonic() + 0.5
        self._has_spoken = False

    def __call__(self, done: int, total: int) -> None:
        is_live = sys.stderr.isatty()
        if done == total:
            if is_live and self._has_spoken:
                click.echo(f"\r{' ' * 50}\r", err=True, nl=False)
        elif time.monotonic() >= self._due:
            if is_live:
                click.echo(f"\rIndexing sessions: {done:,} of {total:,}", err=True, nl=False)
            elif not self._has_spoken:
                output.say(f"Indexing {output.count(total, 'session')}. Later searches read only what changed.")
            self._due, self._has_spoken = time.monotonic() + 0.1, True


def _card(hub: Hub, hit: Hit, short_id: str, with_folder: bool) -> str:
    summary, room = hit.summary, layout.columns()
    age = layout.age(summary.updated)
    title = layout.title(summary.title, masked=False)
    title = layout.clip_title(title, room - len(summary.harness + short_id + age) - 6)
    harness = click.style(summary.harness, fg=layout.colour(hub, summary.harness))
    lines = [f"{harness}  {short_id}  {click.style(age, dim=True)}  {click.style(title, bold=True)}"]
    lines.append(f"  {click.style(f'{hit.snippet.source:<6}', dim=True)}  {_highlighted(hit.snippet, room - 10)}")
    if hit.snippet.turn:
        lines.append(click.style(f"  turn {hit.snippet.turn}: {' '.join(_show(hit, short_id))}", dim=True))
    copies = ", ".join(dict.fromkeys(copy.harness for copy in hit.copies))
    notes = [layout.folder(summary.directory) if with_folder else "", copies and f"also in {copies}"]
    if any(notes):
        lines.append(click.style(f"  {layout.clip_start(' · '.join(filter(None, notes)), room - 2)}", dim=True))
    return "\n".join([*lines, ""])


def _highlighted(snippet: Snippet, room: int) -> str:
    first = snippet.spans[0][0] if snippet.spans else 0
    lead = (
        snippet.text[:first]
        if layout.width(snippet.text) <= room
        else layout.clip_start(snippet.text[:first], room // 3)
    )
    text, shift = layout.clip(lead + snippet.text[first:], room), len(lead) - first
    pieces, done = [], 0
    for start, end in snippet.spans:
        pieces += [text[done : start + shift], click.style(text[start + shift : end + shift], fg="red", bold=True)]
        done = end + shift
    return "".join([*pieces, text[done:]])
