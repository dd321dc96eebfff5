import sys

import click

from h2go_cli import options, output
from h2go_core.hub import Hub
from h2go_core.lineage.ledger import Batch, Record
from h2go_core.lineage.undo import Outcome, Undo, last_batch, named_copy
from h2go_core.safety import one_line


@click.command("undo")
@options.session_argument
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.dry_run_option
def command(reference: str | None, yes: bool, dry_run: bool) -> None:
    """Take back the last thing that h2go wrote: a copy, a whole --all batch, or config entries.

    With SESSION, remove that copy. A copy always stays if it has new turns, is open, is the last one left,
    or another session depends on it.
    """
    hub = Hub()
    if reference:
        return _sessions(hub, [named_copy(hub, reference)], yes, dry_run)
    batch = last_batch(hub)
    if batch.config is None:
        _sessions(hub, batch.copies, yes, dry_run)
    else:
        _config(hub, batch, batch.config, yes, dry_run)


def _sessions(hub: Hub, copies: list[Record], yes: bool, dry_run: bool) -> None:
    undo = Undo(hub)
    if dry_run or not yes:
        outcomes = undo.check(copies)
        _print(outcomes, "Would remove")
        copies = [copy for copy, outcome in zip(copies, outcomes, strict=True) if not outcome.refusal]
        if dry_run or not copies:
            sys.exit(len(copies) < len(outcomes))
        _confirm()
    else:
        outcomes = []
    removed = undo.remove(copies)
    _print(removed, "Removed")
    if any(outcome.refusal for outcome in (*outcomes, *removed)):
        sys.exit(1)


def _config(hub: Hub, batch: Batch, detail: str, yes: bool, dry_run: bool) -> None:
    from h2go_core.config import undo

    if dry_run or not yes:
        for line in undo.describe(hub, detail):
            output.say(line)
        if dry_run:
            return
        _confirm()
    with hub.ledger.writing() as book:
        for line in undo.revert(hub, detail):
            output.result(line)
        book.forget_batch(batch)


def _print(outcomes: list[Outcome], verb: str) -> None:
    for outcome in outcomes:
        name = f'{outcome.reference} "{one_line(outcome.title)}"'
        if outcome.refusal:
            output.say(f"Not removing {name}. {outcome.refusal}", fg="red")
        else:
            output.result(f"{verb} {name}")


def _confirm() -> None:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise click.ClickException("There is no terminal to ask in. Nothing was removed; add --yes to go ahead.")
    click.confirm("Go ahead?", abort=True, err=True)
