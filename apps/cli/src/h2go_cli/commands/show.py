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
from h2go_core.catalog.endings import Endings
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.member import Member, authors_of
from h2go_core.convert.output import check_replaceable
from h2go_core.errors import H2goError
from h2go_core.hub import Hub
from h2go_core.model import Session, Turn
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

    SESSION is an id, a unique prefix, harness:id, a file, or - for standard input. Left out, it is the
    conversation last worked on in this repository.
    """
    if turns and last:
        raise click.UsageError("Give --turns or --last, not both.")
    hub = Hub()
    source = choose(hub, reference, origin, pick)
    path = None if path == "-" else path
    form = form or _FORMATS.get(Path(path or "").suffix.lower(), "text")
    wanted = TurnRange(-last) if last else turns
    session, skipped = _read(hub, source, None if form == "json" else wanted)
    shown, part = select(session, wanted if session.turns or not last else None, skipped)
    if path:
        check_replaceable(hub, path, source.file, shown if form == "json" else None)
    if form == "json":
        _write([portable.dumps(shown, part)], path)
        if any(turn.is_signed for turn in shown.turns):
            output.say("JSON leaves out the session's signed thinking. `h2go export` keeps it.", dim=True)
    else:
        authors = _authors(hub, source, shown.turns, part.first - 1 if part else 0)
        page = blocks.page(shown, part, authors, masked=not no_mask, full=full or form != "text")
        if form == "text" and path is None and sys.stdout.isatty():
            from h2go_cli.render import terminal  # Only text needs no library that is slow to import.

            terminal.display(page, pager=not no_pager)
        else:
            _write((piece.encode(errors="replace") for piece in _render(page, form)), path)
    output.notices(notice for notice in source.notices if notice.is_loss)


def _read(hub: Hub, source: Source, turns: TurnRange | None) -> tuple[Session, int]:
    """The session, or just enough of its end; and how many turns that skips."""
    if not (turns and source.summary):
        return source.session, 0

    def is_enough(skipped: int, before: int, end: Session) -> bool:
        return turns.numbers(skipped + len(end.turns)).start > skipped

    ending = Endings(hub, "turns").read(source.summary, is_enough, source.notices)
    return ending.session, ending.skipped


def _authors(hub: Hub, source: Source, turns: list[Turn], skipped: int) -> list[str]:
    """The title of the harness that wrote each turn, or "" where that is not known."""
    try:
        with hub.ledger.reading() as book:
            record = book.get(source.harness, source.id)
    except (H2goError, OSError):
        return []
    if record and not source.summary:
        record = Member.of(source, record).record
    names = authors_of(record, turns, skipped) if record else [source.harness] * len(turns)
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
