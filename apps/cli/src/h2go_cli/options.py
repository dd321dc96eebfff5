"""Arguments and options that several commands take, and how a SESSION is found."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from h2go_cli import output
from h2go_core.catalog import Catalog, activity, registry
from h2go_core.catalog.source import Source
from h2go_core.errors import H2goError, NotFoundError
from h2go_core.files import git
from h2go_core.harness.budgets import BUDGET
from h2go_core.hub import Hub
from h2go_core.store import Summary

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from h2go_core.transcript.ranges import TurnRange


class HarnessName(click.ParamType[str]):
    name = "harness"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return Hub().harness(value).name
        except NotFoundError as error:
            self.fail(str(error), param, ctx)

    def get_missing_message(self, param: click.Parameter, ctx: click.Context | None) -> str:
        return f"Choose from: {', '.join(registry.names())}."

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        return [CompletionItem(name) for name in registry.names() if name.startswith(incomplete)]


def _session_ids(ctx: click.Context, param: click.Parameter, incomplete: str) -> "list[CompletionItem]":
    from h2go_cli.completion import session_ids

    return session_ids(ctx, param, incomplete)


def _turn_range(ctx: click.Context, param: click.Parameter, value: str | None) -> "TurnRange | None":
    if value is None:
        return None
    from h2go_core.transcript.ranges import TurnRange

    try:
        return TurnRange.parse(value)
    except H2goError as error:
        raise click.BadParameter(str(error)) from None


HARNESS = HarnessName()
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True)

session_argument = click.argument("reference", metavar="[SESSION]", required=False, shell_complete=_session_ids)
pick_option = click.option("--pick", is_flag=True, help="Choose the session from a list.")
from_option = click.option("--from", "origin", type=HARNESS, help="Look only in this harness.")
dir_option = click.option("--dir", "directory", type=FOLDER, metavar="DIR", help="The project folder of the copy.")
budget_option = click.option(
    "--budget",
    type=click.IntRange(1000),
    metavar="N",
    help="Tokens of history that the model gets; older turns reach it as a digest. "
    f"Default: {BUDGET:,}, or less if the target's model has a small window.",
)
turns_option = click.option(
    "--turns",
    callback=_turn_range,
    metavar="A:B",
    help="Only turns A to B, counted from 1. Also 3:, :7, 3, or -2: for the last two.",
)
redact_option = click.option("--redact", is_flag=True, help="Mask credentials in the copy.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
strict_option = click.option("--strict", is_flag=True, help="Fail, and write nothing, if anything would be lost.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def find(hub: Catalog, reference: str, harness: str | None) -> Summary:
    try:
        return hub.find(reference, harness)
    except NotFoundError as error:
        from h2go_cli import hints

        raise NotFoundError(f"{error}{hints.for_session(reference, click.get_current_context().info_name)}") from None


def choose(hub: Hub, reference: str | None, harness: str | None = None, pick: bool = False) -> Source:
    """The session that a SESSION argument means."""
    source = _chosen(hub, reference, harness, pick)
    click.get_current_context().meta["source"] = source  # Held to the end of the process, which frees it at once.
    return source


def _chosen(hub: Hub, reference: str | None, harness: str | None, pick: bool) -> Source:
    if reference and pick:
        raise click.UsageError("Give a SESSION or --pick, not both.")
    if reference == "-":
        return Source.of_stream(hub, sys.stdin.buffer, harness)
    if reference and os.path.isfile(reference):
        return Source.of_file(hub, reference, harness)
    if reference and (os.sep in reference or "/" in reference or reference.endswith((".json", ".jsonl", ".h2go"))):
        if not os.path.exists(reference) or os.path.isdir(reference):
            raise NotFoundError(f"There is no file {reference}.")
        with open(reference, "rb") as pipe:
            return Source.of_stream(hub, pipe, harness)
    if reference:
        return Source(hub, find(hub, reference, harness))
    return _unnamed(hub, [harness] if harness else None, pick)


def _unnamed(hub: Hub, names: list[str] | None, pick: bool) -> Source:
    from h2go_core.convert import conversations, default_session

    folders = project_folders(hub)
    for sentence in hub.elsewhere(names[0], folders) if names else ():
        output.say(sentence)
    if pick:
        found = hub.sessions(names, folders).sessions or hub.sessions(names).sessions
        if not found:
            raise NotFoundError("No session was found to pick from. `h2go doctor` says where h2go looks.")
        listed = set(found)
        grouped = conversations.distinct(conversations.group(hub, found, conversations.links(hub)))
        choices = [replace(each, sessions=[s for s in each.sessions if s in listed]) for each in grouped]
        heading = ""
    elif own := default_session.own_session(hub, names):
        return Source(hub, own)
    else:
        recent = default_session.recent(hub, folders, names)
        choices = [recent[0], *(default_session.rivals(hub, recent) if can_ask() else ())]
        heading = "Several conversations are open or were just worked on. Which one do you mean?"
    if pick or len(choices) > 1:
        from h2go_cli import picker

        choices = [picker.pick(hub, choices, heading)]
    return default_session.source_of(hub, choices[0])


def project_folders(hub: Hub) -> list[str]:
    return git.project_folders(Path.cwd().resolve(), hub.environment)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def is_working(hub: Hub, source: Source) -> bool:
    """Whether the source's agent is in a turn, other than the one that runs this command. If so, the user is told."""
    if not source.summary or activity(hub, [source.summary]).get(source.summary) != "working":
        return False
    harness = hub.harness(source.harness)
    if harness.calling_session() == source.id:
        return False
    output.say(
        f"{harness.title} is still working in this session. What it does from now on is not copied.", fg="yellow"
    )
    return True
