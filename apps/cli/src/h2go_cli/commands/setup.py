"""h2go setup"""

import os
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import click

from h2go_cli import options, output
from h2go_cli.config.review import show_changes
from h2go_core.config import setup
from h2go_core.config.apply import copying
from h2go_core.config.inventory import config_of
from h2go_core.config.plan.steps import Step
from h2go_core.environment import Environment
from h2go_core.errors import H2goError, NotFoundError, RefusedError, blame
from h2go_core.harness import Harness
from h2go_core.hub import Hub
from h2go_core.text.sanitising import one_line


@click.command("setup")
@click.argument("names", metavar="[HARNESS]...", nargs=-1, type=options.HARNESS)
@click.option("--remove", is_flag=True, help="Take the server and the commands out again.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.dry_run_option
@options.json_option
def command(names: tuple[str, ...], remove: bool, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Let each agent reach the others: register the MCP server, /handoff and /ask.

    This covers every installed harness, or those named, at user scope. It shows the changes and asks first. No tool is
    approved, and `h2go undo` takes it all back.
    """
    hub = Hub()
    problems: list[str] = []
    steps = _plan(hub, names, remove, problems)
    changes = [(harness, step) for harness, step in steps if step.edits]
    for harness, step in changes if not as_json else ():
        output.say(f"\n{_title(harness, step)}", bold=True)
        show_changes(step)
    if changes and not (yes or dry_run):
        if not options.can_ask():
            raise click.ClickException("There is no terminal to ask in. Nothing was changed; add --yes to go ahead.")
        click.confirm("\nRemove these?" if remove else "\nMake these changes?", True, abort=True, err=True)
    with copying(hub) as copier:
        for harness, step in steps:
            try:
                if not dry_run:
                    copier.apply(step)
            except H2goError as error:
                problems.append(str(error))
            else:
                _report(harness, step, _action(step, remove, dry_run), as_json)
    if copier.copied:
        output.say("Restart the agents that are open. `h2go undo` takes this back.", bold=True)
    else:
        output.say("Nothing was changed.")
    for problem in dict.fromkeys(problems):
        output.fail(problem)
    sys.exit(1 if problems else 0)


def _plan(hub: Hub, names: tuple[str, ...], remove: bool, problems: list[str]) -> list[tuple[Harness, Step]]:
    """One harness whose files cannot be read does not stop the others."""
    harnesses = hub.harnesses(dict.fromkeys(names) or None, problems)
    harnesses = [harness for harness in harnesses if names or harness.is_writable]
    if not (names or remove or (harnesses := list(filter(_is_installed, harnesses)))):
        raise NotFoundError("No harness was found: none is on PATH, and none has sessions. Name one to set it up.")
    program, variables = "" if remove else _program(), setup.needed_variables(hub.harnesses())
    steps = []
    for harness in harnesses:
        try:
            with blame(harness.name):
                harness.check_writable()
                if config := config_of(harness) if names else harness.config():
                    planned = setup.plan_removal(config) if remove else setup.plan(config, program, variables)
                    steps += [(harness, step) for step in planned]
        except H2goError as error:
            problems.append(str(error))
    return steps


def _is_installed(harness: Harness) -> bool:
    """An editor's program is often not on PATH."""
    with suppress(H2goError, OSError), blame(harness.name):
        return bool(harness.find_program() or next(iter(harness.store.scan()), None))
    return False


def _program() -> str:
    """The server that was installed with this h2go. Its path is absolute, since a harness may have another PATH."""
    beside = os.path.abspath(os.path.dirname(sys.argv[0])) if os.path.dirname(sys.argv[0]) else ""
    folders = os.pathsep.join([beside, sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if not (found := Environment({"PATH": folders}).which(setup.PROGRAM)):
        raise NotFoundError(f"Cannot find {setup.PROGRAM}. Install that package beside h2go.")
    path = Path(found)
    # uv gives every environment such a tag, so only one above the environment counts.
    if any((folder / "CACHEDIR.TAG").exists() for folder in path.parents[2:]):
        raise RefusedError(f"{path} is in a cache, which gets cleared. Install h2go first, as with `uv tool install`.")
    return str(path)


def _action(step: Step, remove: bool, dry_run: bool) -> str:
    if not step.edits:
        return step.status
    done = "removed" if remove else "added" if step.status == "new" else "updated"
    return f"would be {done}" if dry_run else done


def _report(harness: Harness, step: Step, action: str, as_json: bool) -> None:
    if as_json:
        about = {"harness": harness.name, "kind": step.item.kind, "name": step.item.name, "action": action}
        output.record(about | {"reason": step.reason, "paths": [str(edit.path) for edit in step.edits]})
    else:
        words = "already there" if action == "present" else action
        output.result(": ".join(filter(None, [_title(harness, step), words, one_line(step.reason)])))


def _title(harness: Harness, step: Step) -> str:
    return f"{harness.title}, {step.item.kind} {one_line(step.item.name)}"
