"""Shell completion of session ids. click itself completes commands, options and choices."""

import os
from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from h2go_cli import layout
from h2go_core.catalog import describe
from h2go_core.errors import H2goError
from h2go_core.hub import Hub

_MAX_ITEMS = 40


def session_ids(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    """This folder's newest sessions; once something is typed, any folder's. Otherwise a file."""
    hub = Hub()
    name, colon, prefix = incomplete.rpartition(":")
    chosen = name or ctx.params.get("origin")
    summaries = []
    with suppress(H2goError, OSError):  # A completion has nowhere to complain.
        names = [chosen] if chosen else None
        if prefix:
            entries = sorted(hub.scan(names, None, prefix, []), key=lambda pair: -pair[1].written)[:_MAX_ITEMS]
            summaries = [summary for pair in entries if (summary := describe(*pair))]
        else:
            summaries = hub.sessions(names, os.getcwd(), limit=_MAX_ITEMS).sessions
    items = [
        CompletionItem(f"{name}{colon}{s.id}", help=f"{s.harness}, {layout.age(s.updated)}: {layout.title(s.title)}")
        for s in sorted(summaries, key=lambda summary: summary.updated, reverse=True)
    ]
    return items or [CompletionItem(incomplete, type="file")]
