"""Arguments and options that several commands take, and how a SESSION is found."""

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from h2go_cli import output
from h2go_core.catalog import Catalog, registry
from h2go_core.errors import NotFoundError
from h2go_core.harness.budgets import BUDGET
from h2go_core.hub import Hub

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from h2go_core.catalog.source import Source
    from h2go_core.store import Summary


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
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
strict_option = click.option("--strict", is_flag=True, help="Fail, and write nothing, if anything would be lost.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def find(hub: Catalog, reference: str, harness: str | None) -> "Summary":
    try:
        return hub.find(reference, harness)
    except NotFoundError as error:
        from h2go_cli import hints

        raise NotFoundError(f"{error}{hints.for_session(reference, click.get_current_context().info_name)}") from None


def choose(
    hub: Hub, reference: str | None, harness: str | None = None, pick: bool = False, exclude: str | None = None
) -> "Source":
    """The session that a SESSION argument means. One that is not named is never of the harness `exclude`."""
    source = _chosen(hub, reference, harness, pick, exclude)
    click.get_current_context().meta["source"] = source  # Held to the end of the process, which frees it at once.
    return source


def _chosen(hub: Hub, reference: str | None, harness: str | None, pick: bool, exclude: str | None) -> "Source":
    from h2go_core.catalog.source import Source

    if reference and pick:
        raise click.UsageError("Give a SESSION or --pick, not both.")
    if reference == "-":
        return Source.of_stream(hub, sys.stdin.buffer, harness)
    if reference and os.path.isfile(reference):
        return Source.of_file(hub, reference, harness)
    if reference and (os.sep in reference or "/" in reference or reference.endswith((".json", ".jsonl"))):
        if not os.path.exists(reference) or os.path.isdir(reference):
            raise NotFoundError(f"There is no file {reference}.")
        with open(reference, "rb") as pipe:
            return Source.of_stream(hub, pipe, harness)
    if reference:
        return Source(hub, find(hub, reference, harness))
    names = [harness] if harness else [name for name in hub.names if name != exclude]
    for sentence in hub.elsewhere(harness, os.getcwd()) if harness else ():
        output.say(sentence)
    if pick:
        from h2go_cli import picker

        found = hub.sessions(names, os.getcwd()).sessions or hub.sessions(names).sessions
        if not found:
            raise NotFoundError("There are no sessions to pick from. `h2go doctor` says where h2go looks.")
        return Source(hub, picker.pick(hub, found))
    from h2go_core.convert.default_session import newest

    source, remark = newest(hub, os.getcwd(), names)
    if remark:
        output.say(remark, fg="yellow")
    return source
