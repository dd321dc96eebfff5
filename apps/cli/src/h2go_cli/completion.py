"""Shell completion of session ids. click itself completes commands, options and choices."""

import os
from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from h2go_cli import layout
from h2go_core import ids
from h2go_core.errors import H2goError
from h2go_core.hub import Hub

_MOST = 40


def session_ids(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    """This folder's newest sessions; once something is typed, any folder's. Otherwise a file."""
    hub = Hub()
    name, colon, prefix = incomplete.rpartition(":")
    chosen = name or ctx.params.get("origin")
    summaries = []
    with suppress(H2goError, OSError):  # A completion has nowhere to complain.
        harnesses = hub.harnesses([chosen] if chosen else None)
        if not prefix:
            summaries = hub.sessions([harness.name for harness in harnesses], os.getcwd(), limit=_MOST).sessions
        for harness in harnesses if prefix else ():
            with suppress(H2goError, OSError):
                entries = sorted(harness.store.scan(prefix=prefix), key=lambda entry: -entry.written)[:_MOST]
                summaries += filter(None, (harness.store.describe(e) for e in entries if ids.is_safe(e.id)))
    items = [
        CompletionItem(f"{name}{colon}{s.id}", help=f"{s.harness}, {layout.age(s.updated)}: {layout.title(s.title)}")
        for s in sorted(summaries, key=lambda summary: summary.updated, reverse=True)
    ]
    return items or [CompletionItem(incomplete, type="file")]
