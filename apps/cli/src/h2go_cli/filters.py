"""The options that `list` and `search` share, and what both say when nothing passes them."""

import os
import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

import click

from h2go_cli import output
from h2go_cli.options import HARNESS, json_option, project_folders
from h2go_core.hub import Hub

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Since(click.ParamType[datetime]):
    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        text, now = str(value).strip().lower(), datetime.now()
        try:
            if text in ("today", "yesterday"):
                time = datetime(now.year, now.month, now.day) - timedelta(days=text == "yesterday")
            elif age := re.fullmatch(r"(\d+) ?(m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)(?: ago)?", text):
                time = now.astimezone() - timedelta(**{_UNITS[age[2][0]]: int(age[1])})
            else:
                time = datetime.fromisoformat(text.upper())
            return time.astimezone()
        except (ValueError, OverflowError, OSError):
            self.fail(
                f"{value!r} is not a time. Give an age (30m, 6h, 2d, 1w), today, yesterday or a date.", param, ctx
            )


def options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed([
        click.option("--harness", "harnesses", type=HARNESS, multiple=True, help="Only this harness. May be repeated."),
        click.option("--all", "-a", "everywhere", is_flag=True, help="Every folder, not only this repository."),
        click.option("--dir", "directory", type=click.Path(file_okay=False), help="This folder and below."),
        click.option("--since", type=Since(), help="An age (30m, 6h, 2d, 1w), today, yesterday, or an ISO date."),
        click.option("--limit", "-n", type=click.IntRange(0), default=20, metavar="N", help="Default: 20. 0 is all."),
        json_option,
    ]):  # fmt: skip
        command = option(command)
    return command


def folders(hub: Hub, everywhere: bool, directory: str | None) -> list[str] | None:
    if everywhere and directory is not None:
        raise click.UsageError("Give --all or --dir, not both.")
    return None if everywhere else [os.path.realpath(directory)] if directory else project_folders(hub)


def scope(under: list[str] | None, since: datetime | None) -> str:
    """The end of a sentence."""
    place = f" in {under[0]} or below" if under else " in any folder"
    return place + (f" since {since:%Y-%m-%d %H:%M}" if since else "")


def warn(hub: Hub, harnesses: Sequence[str] | None, under: list[str] | None, problems: Sequence[str]) -> None:
    """Why sessions may be missing."""
    for problem in problems[:5]:
        output.say(problem, fg="yellow")
    if len(problems) > 5:
        output.say(f"And {len(problems) - 5} more could not be read.", fg="yellow")
    if harnesses and len(harnesses) == 1:
        for sentence in hub.elsewhere(harnesses[0], under):
            output.say(sentence)
