import sys

import click

from h2go_cli import options, output, report
from h2go_core.convert.move import MovedFile, Mover
from h2go_core.errors import NotFoundError
from h2go_core.hub import Hub


@click.command("move")
@click.argument("old", type=click.Path(file_okay=False))
@click.argument("new", type=options.FOLDER, default=".")
@click.option("--harness", "harnesses", type=options.HARNESS, multiple=True, help="Only this harness. May be repeated.")
@options.dry_run_option
@options.json_option
def command(old: str, new: str, harnesses: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Take a renamed folder's sessions to its new place.

    Every session of OLD and below, in every harness, gets an exact copy in NEW, by default this folder. So does the
    project's memory, but no trust or permission. The originals stay, and one `h2go undo` takes it all back.
    """
    hub = Hub()
    mover = Mover(hub, old, new, harnesses or None, dry_run)
    outcomes = report.with_progress(mover.copy_sessions(), len(mover.sessions), "Moving")
    copied = mover.copy_files()
    if not (outcomes or copied or mover.read_only):
        opening = "No session could be found" if mover.problems else "There are no sessions"
        sentences = [f"{opening} in {mover.old} or below.", *mover.problems]
        raise NotFoundError(" ".join([*sentences, "`h2go list --all` shows every session's folder."]))
    tally = report.each(outcomes, [], as_json)
    for problem in mover.problems:
        output.say(f"Not moved: {problem}", fg="red")
    for file in copied:
        _print_file(file, as_json)
    for title in sorted({hub.harness(summary.harness).title for summary in mover.read_only}):
        output.say(f"h2go cannot write {title}'s sessions, so they stay in {mover.old}.", fg="yellow")
    written = sum(file.action == "created" for file in copied)
    also = f" Also {output.count(written, 'file')} of the project's, such as memory." if written else ""
    report.total(tally, f"for {mover.new}", dry_run, also)
    if tally["failed"] or mover.problems or any(file.error for file in copied):
        sys.exit(1)


def _print_file(file: MovedFile, as_json: bool) -> None:
    if as_json:
        output.record(file)
    elif file.action == "kept":
        output.say(f"Keeping {file.path}, which differs from {file.source}. Merge them by hand.", fg="yellow")
    elif file.error:
        output.say(f"Failed {file.source}: {file.error}", fg="red")
    else:
        output.result(f"{file.action:9}{file.path}")
