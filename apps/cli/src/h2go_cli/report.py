"""Telling the user how a conversion went."""

import sys
from collections import Counter
from collections.abc import Iterable

import click

from h2go_cli import output
from h2go_cli.output import count
from h2go_core.catalog.source import Source
from h2go_core.convert.conversion import Conversion, Moved
from h2go_core.convert.converter import Converter
from h2go_core.errors import EmptySessionError, H2goError
from h2go_core.store import Summary
from h2go_core.text.quoting import shell_command
from h2go_core.text.titles import label

Outcome = tuple[Summary, Conversion | H2goError]


def summarise(converter: Converter, source: Source, done: Conversion) -> None:
    """What was taken, what moved and what did not."""
    hub, target, would = converter.catalog, converter.target.title, converter.dry_run
    origin = hub.harness(source.harness) if source.harness in hub.names else None
    where = (
        f" from {origin.title} ({source.id[: origin.short_id]})" if origin and (source.whole or source).summary else ""
    )
    output.say(f'Session "{label(done.title)}"{where}', bold=True)
    outcome(done, target, would)


def outcome(done: Conversion, target: str, would: bool) -> None:
    if done.action == "reused":
        output.say(f"Nothing is new: {target} already has it.")
    elif done.action == "ahead":
        output.say(f"{target} already has it, with newer turns.")
    elif done.action == "written":
        output.say(f"{'Would write' if would else 'Wrote'} a {target} file: {_moved(done.moved)}.")
    else:
        output.say(f"{'Would copy' if would else 'Copied'} to {target}: {_moved(done.moved)}.")
    if native := done.moved.native_turns:
        output.say(
            f"  - {'The first turn is' if native == 1 else f'The first {native} turns are'} {target}'s own, unchanged"
        )
    if done.mode:
        output.say(f"  - The chat stays {'in plan mode' if done.mode == 'plan' else 'read-only'}")
    output.notices(done.notices)


def one(converter: Converter, source: Source, done: Conversion, as_json: bool) -> None:
    if as_json:
        return output.record(done)
    summarise(converter, source, done)
    resume(done)
    if done.path and not (done.resume or converter.dry_run):
        output.result(done.path)


def resume(done: Conversion) -> None:
    if done.resume:
        output.say("Resume it with:")
        output.result(shell_command(done.resume, done.directory))


def many(converter: Converter, summaries: list[Summary], unreadable: list[str], as_json: bool) -> None:
    """Convert them all behind a progress bar. Exits 1 at the end if any failed."""
    tally = each(with_progress(converter.convert_all(summaries), len(summaries), "Converting"), unreadable, as_json)
    total(tally, f"for {converter.target.title}", converter.dry_run)
    if tally["failed"]:
        sys.exit(1)


def with_progress(outcomes: Iterable[Outcome], length: int, verb: str) -> list[Outcome]:
    hidden = not (length and sys.stderr.isatty())
    with click.progressbar(outcomes, length, verb, show_pos=True, file=sys.stderr, hidden=hidden) as bar:
        return list(bar)


def each(outcomes: list[Outcome], unreadable: list[str], as_json: bool) -> Counter[str]:
    """Print a line for each session, and count them by how they went."""
    tally: Counter[str] = Counter()
    for problem in unreadable:
        tally["failed"] += 1
        output.say(f"Failed: {problem}", fg="red")
    for summary, done in outcomes:
        name = f'{summary.harness}:{summary.id} "{label(summary.title)}"'
        if not isinstance(done, Conversion):
            is_empty = isinstance(done, EmptySessionError)
            tally["empty" if is_empty else "failed"] += 1
            output.say(f"{'Skipped' if is_empty else 'Failed'} {name}: {done}", fg=None if is_empty else "red")
            continue
        tally[done.action] += 1
        if as_json:
            output.record(done)
            continue
        output.result(f"{done.action:9}{name}" + (f" -> {done.harness}:{done.id}" if done.id else ""))
        output.notices(
            notice for notice in done.notices if notice.is_loss or notice.kind in ("lineage", "store", "credentials")
        )
    return tally


def total(tally: Counter[str], place: str, dry_run: bool, also: str = "") -> None:
    totals = "".join(f", {number:,} {action}" for action, number in tally.items()).replace(",", ":", 1)
    ending = " Nothing was written." if dry_run else ""
    output.say(f"{count(tally.total(), 'session')} {place}{totals}.{also}{ending}", bold=True)


def _moved(moved: Moved) -> str:
    amounts = {
        "tool call": moved.tool_calls,
        "reasoning step": moved.reasoning,
        "image": moved.images,
        "subagent": moved.subagents,
    }
    return ", ".join([count(moved.turns, "turn"), *(count(number, noun) for noun, number in amounts.items() if number)])


def missing_config(converter: Converter, source: Source, done: Conversion) -> None:
    if source.harness in converter.catalog.names and source.harness != done.harness:
        from h2go_cli.config.offer import mention

        mention(converter.catalog.harness(source.harness), converter.target, done.directory)
