"""`h2go show`."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click

from h2go_cli import output
from h2go_cli.options import choose, from_option, pick_option, session_argument, turns_option
from h2go_cli.render import blocks, text
from h2go_core import files, portable
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.member import Member
from h2go_core.convert.output import check_replaceable
from h2go_core.errors import H2goError
from h2go_core.hub import Hub
from h2go_core.transcript.ranges import TurnRange, select

_FORMATS = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html", ".json": "json"}


@click.command("show")
@session_argument
@pick_option
@from_option
@click.option(
    "--format",
    "-f",
    "form",
    type=click.Choice(["text", "markdown", "html", "json"], case_sensitive=False),
    help="By default text, or what the name of --output says.",
)
@turns_option
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N turns.")
@click.option("--full", is_flag=True, help="In text, unfold tool calls, reasoning and subagents.")
@click.option("--output", "-o", "path", type=click.Path(dir_okay=False, allow_dash=True), help="Write to this file.")
@click.option("--no-mask", is_flag=True, help="Show credentials as they are. JSON always does.")
@click.option("--no-pager", is_flag=True, help="Print straight to the terminal.")
def command(
    reference: str | None,
    pick: bool,
    origin: str | None,
    form: str | None,
    turns: TurnRange | None,
    last: int | None,
    full: bool,
    path: str | None,
    no_mask: bool,
    no_pager: bool,
) -> None:
    """Print a session as text, Markdown, one self-contained HTML page, or the JSON that `h2go convert` reads.

    SESSION is an id, a unique prefix, harness:id, a file, or - for standard input. Left out, it is this
    folder's newest.
    """
    if turns and last:
        raise click.UsageError("Give --turns or --last, not both.")
    hub = Hub()
    source = choose(hub, reference, origin, pick)
    path = None if path == "-" else path
    form = form or _FORMATS.get(Path(path or "").suffix.lower(), "text")
    if last and source.session.turns:
        turns = TurnRange(-last)
    shown, part = select(source.session, turns)
    if path:
        check_replaceable(hub, path, source.file, shown if form == "json" else None)
    if form == "json":
        _write([portable.dumps(shown, part)], path)
        if any(turn.is_signed for turn in shown.turns):
            output.say("JSON leaves out the session's signed thinking. `h2go export` keeps it.", dim=True)
    else:
        authors = _authors(hub, source)[slice(part.first - 1, part.last) if part else slice(None)]
        page = blocks.page(shown, part, authors, masked=not no_mask, full=full or form != "text")
        if form == "text" and path is None and sys.stdout.isatty():
            from h2go_cli.render import terminal  # Only text needs no library that is slow to import.

            terminal.display(page, pager=not no_pager)
        else:
            _write((piece.encode(errors="replace") for piece in _render(page, form)), path)
    output.notices(notice for notice in source.notices if notice.is_loss)


def _authors(hub: Hub, source: Source) -> list[str]:
    """The title of the harness that wrote each turn, or "" where that is not known."""
    try:
        with hub.ledger.reading() as book:
            record = book.get(source.harness, source.id)
    except (H2goError, OSError):
        return []
    names = Member.of(source, record).authors if record else []
    names += [source.harness] * (len(source.session.turns) - len(names))
    if record and record.is_outdated:  # The first format of the ledger says only how many turns were copied.
        names = ["" if at < (record.written or 0) else name for at, name in enumerate(names)]
    titles = {name: name for name in names}
    for name in titles.keys() & hub.names:
        with suppress(H2goError):
            titles[name] = hub.harness(name).title
    return [titles[name] for name in names]


def _render(page: blocks.Page, form: str) -> Iterable[str]:
    if form == "html":
        from h2go_cli.render.html import render
    elif form == "markdown":
        from h2go_cli.render.markdown import render
    else:
        return text.render(page)
    return render(page)


def _write(pieces: Iterable[bytes], path: str | None) -> None:
    if path is None:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    elif os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe cannot be renamed over.
        with open(path, "wb") as stream:
            stream.writelines(pieces)
    else:
        with files.publish(Path(path).resolve()) as file:
            file.writelines(pieces)
        output.say(f"Wrote {path}")
