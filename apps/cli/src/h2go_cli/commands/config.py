from pathlib import Path

import click

from h2go_cli import options, output
from h2go_cli.config.review import Review
from h2go_core.config.inventory import Row, inventory
from h2go_core.config.model import KINDS, Kind, Scope
from h2go_core.config.plan import Planner
from h2go_core.errors import NotFoundError
from h2go_core.hub import Hub
from h2go_core.text.sanitising import one_line

SCOPE = click.Choice(["user", "project", "local"])

kind_option = click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Only these; repeatable.")
widen_option = click.option(
    "--widen", is_flag=True, help="Also copy what could do more in the target than in its source."
)
project_option = click.option(
    "--dir", "directory", type=options.FOLDER, default=".", metavar="DIR", help="The project. Default: this folder's."
)


@click.group("config")
def command() -> None:
    """List and copy MCP servers, agents, commands, skills, instructions, permission rules, hooks and memory."""


@command.command("list")
@click.option("--harness", "names", type=options.HARNESS, multiple=True, help="Only this one; repeatable.")
@click.option("--scope", type=SCOPE, help="Only this scope.")
@kind_option
@project_option
@options.json_option
def list_(names: tuple[str, ...], scope: Scope | None, kinds: tuple[Kind, ...], directory: str, as_json: bool) -> None:
    """Show what each harness has, side by side, and at which scope."""
    problems: list[str] = []
    harnesses = Hub().harnesses(dict.fromkeys(names) or None, problems)
    rows, failures = inventory(harnesses, Path(directory), scope, kinds or KINDS)
    problems += failures
    if as_json:
        for row in rows:
            output.record(row)
    elif rows:
        _table(rows, [harness.name for harness in harnesses])
    elif not problems:
        output.say("No config was found.")
    for problem in problems:
        output.fail(problem)
    if problems:
        raise SystemExit(1)


@command.command("copy")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--from", "origin", type=options.HARNESS, required=True, help="The harness to copy from.")
@click.option("--to", "destination", type=options.HARNESS, required=True, help="The harness to copy to.")
@click.option("--scope", type=SCOPE, help="Only this scope. Default: all, each to its like.")
@click.option("--to-scope", type=SCOPE, help="Put the copies in this scope.")
@kind_option
@project_option
@click.option("--exact", is_flag=True, help="Take that folder itself as the project, as for a subfolder's config.")
@click.option("-y", "--yes", is_flag=True, help="Copy all that is new without asking.")
@click.option("--overwrite", is_flag=True, help="With --yes, also replace what differs.")
@widen_option
@options.dry_run_option
@options.json_option
def copy(
    names: tuple[str, ...],
    origin: str,
    destination: str,
    scope: Scope | None,
    to_scope: Scope | None,
    kinds: tuple[Kind, ...],
    directory: str,
    exact: bool,
    widen: bool,
    **choices: bool,
) -> None:
    """Copy config to another harness: all of it, or the items with these NAMEs.

    Each item is shown as a diff with its secrets masked, and copied if you agree. `h2go undo` takes a copy back.
    """
    if origin == destination and to_scope in (None, scope):
        raise click.UsageError("--from and --to are the same harness. To copy between its scopes, give --to-scope.")
    hub = Hub()
    source = hub.harness(origin)
    planner = Planner(source, hub.harness(destination), Path(directory), widen, is_exact=exact)
    steps = planner.plan(scope, to_scope, kinds or KINDS, names)
    known = sorted({name for step in steps for name in (step.item.name, step.item.plugin) if name})
    if missing := [name for name in names if name not in known]:
        raise NotFoundError(f"{source.title} has no {missing[0]!r} here. It has: {', '.join(known) or 'nothing'}.")
    Review(hub, planner, **choices).run(
        [step for step in steps if not names or {step.item.name, step.item.plugin} & set(names)]
    )


def _table(rows: list[Row], harnesses: list[str]) -> None:
    cells: dict[tuple[str, str], dict[str, list[str]]] = {}
    for row in rows:
        state = "" if row.enabled else " (off)"
        cells.setdefault((row.kind, one_line(row.name)), {}).setdefault(row.harness, []).append(row.scope + state)
    lines = [["KIND", "NAME", *map(str.upper, harnesses)]]
    for (kind, name), scopes in cells.items():
        lines.append([kind, name, *(", ".join(dict.fromkeys(scopes.get(harness, "-"))) for harness in harnesses)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        output.result("  ".join(map(str.ljust, line, widths)).rstrip())
