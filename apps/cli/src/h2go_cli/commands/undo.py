import sys

import click

from h2go_cli import options, output
from h2go_core.convert.lineage.ledger import Batch
from h2go_core.convert.lineage.record import CopiedFile, Record
from h2go_core.convert.lineage.undo import Outcome, Undo, last_batch, named_copy, settle
from h2go_core.hub import Hub
from h2go_core.text.titles import label


@click.command("undo")
@options.session_argument
@click.option("--config", is_flag=True, help="Take back the last config copy, even if sessions were copied since.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.dry_run_option
@options.json_option
def command(reference: str | None, config: bool, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Take back the last thing that h2go wrote: a copy, a move, an --all batch, or config entries.

    With SESSION, remove that copy. A copy always stays if it has new turns, is open, is the last one left,
    or another session depends on it.
    """
    hub = Hub()
    if reference and config:
        raise click.UsageError("Give a SESSION or --config, not both.")
    if as_json and not (yes or dry_run):
        raise click.UsageError("--json cannot ask first. Add --yes or --dry-run.")
    if not dry_run:
        settle(hub)
    if reference:
        return _sessions(hub, [named_copy(hub, reference)], yes, dry_run, as_json)
    batch = last_batch(hub, config)
    if batch.config is None:
        advice = "To take back something earlier, name its SESSION or give --config."
        _sessions(hub, [*batch.copies, *batch.files], yes, dry_run, as_json, advice)
    else:
        _config(hub, batch, batch.config, yes, dry_run, as_json)


def _sessions(
    hub: Hub, copies: list[Record | CopiedFile], yes: bool, dry_run: bool, as_json: bool, advice: str = ""
) -> None:
    undo = Undo(hub)
    outcomes: list[Outcome] = []
    if dry_run or not yes:
        outcomes = undo.check(copies)
        _print(outcomes, "Would remove", as_json)
        copies = [copy for copy, outcome in zip(copies, outcomes, strict=True) if not outcome.refusal]
    if copies and not dry_run:
        if not yes:
            _confirm()
        removed = undo.remove(copies)
        _print(removed, "Removed", as_json)
        outcomes += removed
    if advice and all(outcome.refusal for outcome in outcomes):
        output.say(advice)
    if any(outcome.refusal for outcome in outcomes):
        sys.exit(1)


def _config(hub: Hub, batch: Batch, detail: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    from h2go_core.config.apply.undo import describe, revert

    if dry_run or not yes:
        for line in describe(hub, detail):
            output.record({"config": line}) if as_json else output.say(line)
        if dry_run:
            return
        _confirm()
    with hub.ledger.writing() as book:
        for line in revert(hub, detail):
            output.record({"config": line}) if as_json else output.result(line)
        book.forget_batch(batch)


def _print(outcomes: list[Outcome], verb: str, as_json: bool) -> None:
    for outcome in outcomes:
        name = f'{outcome.reference} "{label(outcome.title)}"' if outcome.title else outcome.reference
        if as_json:
            output.record(outcome)
        elif outcome.refusal:
            output.say(f"Not removing {name}. {outcome.refusal}", fg="red")
        else:
            output.result(f"{verb} {name}")


def _confirm() -> None:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise click.ClickException("There is no terminal to ask in. Nothing was removed; add --yes to go ahead.")
    click.confirm("Go ahead?", abort=True, err=True)
