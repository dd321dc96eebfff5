import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from h2go_cli import options, output, report
from h2go_core.convert.converter import Converter
from h2go_core.hub import Hub, new_converter

if TYPE_CHECKING:
    from h2go_core.transcript.ranges import TurnRange


@click.command("convert")
@options.session_argument
@click.option("--to", "target", type=options.HARNESS, required=True, help="The harness that gets the copy.")
@options.from_option
@click.option("--all", "everything", is_flag=True, help="Convert every session of --from, in every folder.")
@click.option(
    "--under", type=click.Path(file_okay=False), metavar="DIR", help="With --all, only this folder and below."
)
@options.pick_option
@options.dir_option
@click.option(
    "-o",
    "--output",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a native file, and touch no store.",
)
@options.turns_option
@options.redact_option
@options.budget_option
@options.dry_run_option
@options.strict_option
@options.json_option
def command(
    reference: str | None,
    target: str,
    origin: str | None,
    everything: bool,
    under: str | None,
    pick: bool,
    directory: str | None,
    file: Path | None,
    turns: "TurnRange | None",
    redact: bool,
    budget: int | None,
    dry_run: bool,
    strict: bool,
    as_json: bool,
) -> None:
    """Copy a session to another harness, and print how to resume it.

    SESSION is an id, the start of one, harness:id, a file, or - for standard input. Left out, it is the
    conversation last worked on in this repository. Converting again makes a new copy only if there is something new.
    """
    hub = Hub()
    converter = new_converter(hub, target, directory, budget, dry_run, strict, redact)
    if everything:
        if not origin or reference or pick or file or turns:
            raise click.UsageError("--all needs --from, and takes no SESSION, --pick, --turns or --output.")
        return convert_all(converter, origin, as_json, under)
    if under is not None:
        raise click.UsageError("--under goes with --all.")
    source = options.choose(hub, reference, origin, pick)
    part = source.select(turns)
    done = converter.write(part, file) if file else converter.convert(part, is_working=options.is_working(hub, source))
    report.one(converter, source, done, as_json)
    if not (file or as_json):
        report.missing_config(converter, source, done)


def convert_all(converter: Converter, origin: str, as_json: bool, under: str | None = None) -> None:
    from h2go_core.catalog import health

    folders = None if under is None else [os.path.abspath(under)]
    listing = converter.catalog.sessions([origin], folders)
    if listing.problems and not listing.sessions:
        raise click.ClickException(" ".join(listing.problems))
    harness, listed = converter.catalog.harness(origin), {summary.id for summary in listing.sessions}
    # A session that cannot be read names no folder.
    entries = [] if folders else converter.catalog.scan([origin], None, "", [])
    unreadable = listing.problems + health.unreadable(harness, [each for _, each in entries if each.id not in listed])
    if folders and not listing.sessions:
        output.say(f"{harness.title} has no sessions in {under} or below. `h2go list --all` shows their folders.")
    elif not (listing.sessions or unreadable):
        output.say(f"{harness.title} has no sessions. `h2go doctor` says where h2go looks.")
    for sentence in converter.catalog.elsewhere(origin, folders):
        output.say(sentence)
    report.many(converter, listing.sessions, unreadable, as_json)
