"""harness2go's spelling, `A2B list|convert|import-global`, built for any pair of harnesses."""

from pathlib import Path
from typing import Any

import click

from h2go_cli import options, report
from h2go_cli.table import SETTINGS
from h2go_core.errors import NotFoundError
from h2go_core.harness import Harness
from h2go_core.hub import Hub, new_converter


def group(name: str) -> click.Group | None:
    """The commands of a name such as `claude2opencode`; None if it names no pair."""
    hub = Hub()
    for cut in (at for at, letter in enumerate(name) if letter == "2"):
        try:
            return _group(name, hub.harness(name[:cut]), hub.harness(name[cut + 1 :]))
        except NotFoundError:
            continue
    return None


def _group(name: str, source: Harness, target: Harness) -> click.Group:
    locations: dict[str, Path] = {}

    def remember(ctx: click.Context, parameter: click.Parameter, path: Path | None) -> None:
        if path:
            locations[(parameter.name or "").removesuffix("_location")] = path

    # As in harness2go, these go before or after the subcommand.
    flags = [
        click.Option(
            [f"{harness.name}_location", *harness.location_flags],
            type=click.Path(path_type=Path, resolve_path=True),
            callback=remember,
            expose_value=False,
            help=f"Where {harness.title} keeps its sessions.",
        )
        for harness in {source.name: source, target.name: target}.values()
        if harness.location_flags
    ]

    @click.group(
        name, context_settings=SETTINGS, help=f"Move sessions and config from {source.title} to {target.title}."
    )
    def pair() -> None: ...

    @pair.command("list", help=f"List the {source.title} sessions of every folder.")
    @options.json_option
    def list_(as_json: bool) -> None:
        from h2go_cli.commands.list import print_sessions

        print_sessions(Hub(locations=locations), [source.name], None, as_json=as_json)

    @pair.command(help=f"Copy a session to {target.title}.")
    @options.session_argument
    @click.option("--all", "everything", is_flag=True, help="Convert every session.")
    @click.option("--directory", "--dir", type=options.FOLDER, metavar="DIR", help="The project folder of the copy.")
    @click.option(
        "--wizard",
        type=click.Choice(["auto", "always", "never"]),
        default="auto",
        help="Offer the project's MCP servers and agents afterwards. Auto does so in a terminal.",
    )
    @options.budget_option
    @options.dry_run_option
    @options.strict_option
    @options.json_option
    def convert(reference: str | None, everything: bool, wizard: str, as_json: bool, **settings: Any) -> None:
        from h2go_cli.commands.convert import convert_all

        hub = Hub(locations=locations)
        converter = new_converter(hub, target.name, **settings)
        if everything and reference:
            raise click.UsageError("Give a SESSION or --all, not both.")
        if everything:
            return convert_all(converter, source.name, as_json)
        chosen = options.choose(hub, reference, source.name)
        done = converter.convert(chosen)
        report.one(converter, chosen, done, as_json)
        if wizard != "never" and not (converter.dry_run or as_json):
            from h2go_cli.config.offer import offer

            offer(hub, hub.harness(source.name), converter.target, chosen.session, done.directory, wizard)

    @pair.command("import-global", help="Copy the user's own MCP servers, agents, commands, skills and instructions.")
    @click.option("-y", "--yes", is_flag=True, help="Copy all that is new without asking.")
    @click.option("--widen", is_flag=True, help="Also copy what could do more in the target than in its source.")
    @options.dry_run_option
    def import_global(yes: bool, widen: bool, dry_run: bool) -> None:
        from h2go_cli.config import offer

        hub = Hub(locations=locations)
        offer.import_global(hub, hub.harness(source.name), hub.harness(target.name), yes, widen, dry_run)

    for command in (pair, *pair.commands.values()):
        command.params += flags
    return pair
