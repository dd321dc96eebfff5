"""h2go export"""

import sys
from collections import Counter
from types import SimpleNamespace
from typing import IO, cast

import click

from h2go_cli import options, output, report
from h2go_core import archives
from h2go_core.catalog import health
from h2go_core.errors import EmptySessionError
from h2go_core.hub import Hub
from h2go_core.text.titles import label
from h2go_core.transcript.ranges import TurnRange


@click.command("export")
@options.session_argument
@click.option(
    "-o",
    "--output",
    "path",
    required=True,
    metavar="FILE",
    type=click.Path(allow_dash=True),
    help="The archive to write, or - for standard output. With --all, a folder.",
)
@click.option("--all", "everything", is_flag=True, help="Back up every session. Only what changed is written.")
@options.from_option
@options.pick_option
@options.turns_option
@options.redact_option
@options.dry_run_option
@options.json_option
def command(
    reference: str | None,
    path: str,
    everything: bool,
    origin: str | None,
    pick: bool,
    turns: TurnRange | None,
    redact: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Save a session in an archive, for another machine or as a backup.

    SESSION is as for `h2go convert`. `h2go import` brings the archive back exactly, and convert, to and show read it.
    With --turns or --redact it holds none of the harness's own records.
    """
    hub = Hub()
    if everything:
        if reference or pick or turns or redact or path == "-":
            raise click.UsageError(
                "--all backs up whole sessions in a folder: no SESSION, --pick, --turns or --redact."
            )
        return _back_up(hub, origin, path, dry_run, as_json)
    if path == "-" and as_json:
        raise click.UsageError("With --output -, standard output holds the archive. Leave out --json.")
    if path == "-" and sys.stdout.isatty():
        raise click.UsageError("An archive is not text. Pipe it to a command, or give --output a file name.")
    source = options.choose(hub, reference, origin, pick)
    options.is_working(hub, source)
    done = archives.export(hub, source, _stream() if path == "-" else path, turns, redact, dry_run)
    sys.stdout.buffer.flush()
    if as_json:
        return output.record(done)
    output.say(f'Session "{label(done.title)}"', bold=True)
    exact = f", as {hub.harness(source.harness).title} wrote them" if done.is_exact else ""
    output.say(f"{'Would export' if dry_run else 'Exported'} {output.count(done.turns, 'turn')}{exact}.")
    output.notices(done.notices)
    if done.path and not dry_run:
        output.result(done.path)


def _back_up(hub: Hub, origin: str | None, folder: str, dry_run: bool, as_json: bool) -> None:
    """Exits 1 at the end if any session failed."""
    names = [origin] if origin else None
    listing, tally = hub.sessions(names), Counter[str]()
    listed, problems = {(summary.harness, summary.id) for summary in listing.sessions}, listing.problems
    entries = [pair for pair in hub.scan(names, None, "", []) if (pair[0].name, pair[1].id) not in listed]
    for harness in hub.harnesses(names):
        problems += health.unreadable(harness, [entry for owner, entry in entries if owner is harness])
    for problem in problems:
        tally["failed"] += 1
        output.say(f"Failed: {problem}", fg="red")
    for summary, done in archives.back_up(hub, listing.sessions, folder, dry_run):
        name = f'{summary.harness}:{summary.id} "{label(summary.title)}"'
        if isinstance(done, EmptySessionError):
            tally["empty"] += 1
        elif not isinstance(done, archives.Export):
            tally["failed"] += 1
            output.say(f"Failed {name}: {done}", fg="red")
        else:
            tally[done.action] += 1
            if as_json:
                output.record(done)
            elif done.action != "unchanged":
                output.result(f"{done.action:9}{name}")
                output.notices(done.notices)
    for path in archives.damaged(folder, listing.sessions, origin):
        tally["failed"] += 1
        output.say(f"Failed: {path} is damaged, and its session is gone. Replace or delete the file.", fg="red")
    report.total(tally, f"for {folder}", dry_run)
    sys.exit(1 if tally["failed"] else 0)


def _stream() -> IO[bytes]:
    """Standard output, without seeking. A device or a file that is appended to pretends to seek, and does not."""
    return cast(IO[bytes], SimpleNamespace(write=sys.stdout.buffer.write, flush=sys.stdout.buffer.flush))
