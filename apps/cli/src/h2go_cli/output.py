"""Results go to standard output and talk to standard error. No control character from a session reaches either."""

from collections.abc import Iterable
from typing import Any

import click

from h2go_core import jsonl
from h2go_core.notices import Notice
from h2go_core.text.sanitising import one_line, printable


def result(text: str) -> None:
    click.echo(printable(text))


def record(value: Any) -> None:
    """One line of `--json`."""
    click.echo(jsonl.encode(value))


def say(text: str, **style: Any) -> None:
    click.secho(printable(text), err=True, **style)


def fail(error: object) -> None:
    say(f"Error: {error}", fg="red")


def notices(notices: Iterable[Notice], most: int = 12) -> None:
    """Losses and credentials first."""
    ordered = sorted(notices, key=lambda notice: not _is_urgent(notice))
    for notice in ordered[:most]:
        is_urgent = _is_urgent(notice)
        say(f"  {'!' if is_urgent else '-'} {one_line(str(notice))}", fg="yellow" if is_urgent else None)
    if len(ordered) > most:
        say(f"  - and {len(ordered) - most} more; --json lists them all")


def _is_urgent(notice: Notice) -> bool:
    return notice.is_loss or notice.kind == "credentials"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
