"""`h2go show`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import click
from msgspec.structs import replace

from h2go_cli import output
from h2go_cli.options import choose, from_option, pick_option, session_argument
from h2go_cli.render import blocks, text
from h2go_core import files, portable
from h2go_core.convert.output import check_replaceable
from h2go_core.hub import Hub
from h2go_core.model import Session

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
    hub = Hub()
    source = choose(hub, reference, origin, pick)
    path = None if path == "-" else path
    form = form or _FORMATS.get(Path(path or "").suffix.lower(), "text")
    skipped = max(len(source.session.turns) - last, 0) if last else 0
    shown = replace(source.session, turns=source.session.turns[skipped:])
    if path:
        check_replaceable(hub, path, source.file, shown if form == "json" else None)
    if form == "json":
        _write([portable.dumps(shown)], path)
    elif form == "text" and path is None and sys.stdout.isatty():
        from h2go_cli.render import terminal  # Each format's libraries take 50 ms or more to import.

        terminal.display(blocks.page(shown, skipped, masked=not no_mask, full=full), pager=not no_pager)
    else:
        pieces = _render(shown, form, skipped, masked=not no_mask, full=full)
        _write((piece.encode(errors="replace") for piece in pieces), path)
    output.notices(notice for notice in source.notices if notice.is_loss)


def _render(session: Session, form: str, skipped: int, masked: bool, full: bool) -> Iterable[str]:
    page = blocks.page(session, skipped, masked=masked, full=full or form != "text")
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
