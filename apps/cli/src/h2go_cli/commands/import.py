"""h2go import"""

import os
import sys
from collections import Counter

import click

from h2go_cli import options, output, report
from h2go_core import archives
from h2go_core.archives.importing import SourceOnlyError
from h2go_core.convert.conversion import Conversion
from h2go_core.hub import Hub
from h2go_core.text.titles import label


@click.command("import")
@click.argument("path", metavar="FILE", type=click.Path(allow_dash=True))
@options.dir_option
@click.option("--from", "origin", type=options.HARNESS, help="Of a backup, restore only this harness's sessions.")
@options.dry_run_option
@options.strict_option
@options.json_option
def command(path: str, directory: str | None, origin: str | None, dry_run: bool, strict: bool, as_json: bool) -> None:
    """Add an archive's session to its harness, or restore a backup.

    FILE is an archive that `h2go export` wrote, or - for standard input. Given a backup's folder, it restores the
    sessions that are missing. No permission mode or approval comes in with an archive.
    """
    hub = Hub()
    if path != "-" and os.path.isdir(path):
        return _restore(hub, path, directory, origin, dry_run, strict, as_json)
    if origin:
        raise click.UsageError("--from is for a backup's folder. An archive names its own harness.")
    if path == "-" and sys.stdin.isatty():
        raise click.UsageError("Pipe an archive in, as in: ssh HOST h2go export ID --output - | h2go import -")
    done = archives.import_archive(hub, sys.stdin.buffer if path == "-" else path, directory, dry_run, strict)
    if as_json:
        return output.record(done)
    output.say(f'Session "{label(done.title)}"', bold=True)
    report.outcome(done, hub.harness(done.harness).title, dry_run)
    report.resume(done)


def _restore(
    hub: Hub, folder: str, directory: str | None, origin: str | None, dry_run: bool, strict: bool, as_json: bool
) -> None:
    tally: Counter[str] = Counter()
    only_read: set[str] = set()
    for path, done in archives.restore(hub, folder, directory, origin, dry_run, strict):
        if isinstance(done, SourceOnlyError) and not origin:
            tally["passed over"] += 1
            only_read.add(done.title)
            continue
        if not isinstance(done, Conversion):
            tally["failed"] += 1
            output.say(f"Failed: {done}" if path in str(done) else f"Failed {path}: {done}", fg="red")
            continue
        is_present = done.action in ("reused", "ahead")
        tally["present" if is_present else "restored"] += 1
        if as_json:
            output.record(done)
        elif not is_present:
            copy = f" -> {done.harness}:{done.id}" if done.id else ""
            output.result(f'restored {done.source} "{label(done.title)}"{copy}')
            output.notices(notice for notice in done.notices if notice.is_loss or notice.kind in ("lineage", "store"))
    for title in sorted(only_read):
        output.say(f"h2go cannot write {title}'s sessions. For one, run: h2go convert FILE --to HARNESS", fg="yellow")
    report.total(tally, "in the backup", dry_run)
    sys.exit(1 if tally["failed"] else 0)
