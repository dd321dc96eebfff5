"""Config as it comes up around a conversion. This is on the path of every one, so it imports the rest late."""

import os
import sys
from itertools import takewhile
from pathlib import Path

from h2go_cli import output
from h2go_core.errors import H2goError
from h2go_core.files import git
from h2go_core.harness import Harness
from h2go_core.hub import Hub
from h2go_core.model import Session
from h2go_core.text.sanitising import one_line


def mention(source: Harness, target: Harness, directory: str) -> None:
    """One line, if the target lacks some of the project's servers or agents."""
    try:
        if directory and _has_project_files(source, directory):
            from h2go_core.config.plan import Planner

            # Nothing is copied here, and the command that it names asks about wider rights.
            steps = Planner(source, target, Path(directory), widen=True, others=()).for_session([])
            if names := [one_line(f"{step.item.kind} {step.item.name}") for step in steps if step.status == "new"]:
                more = f" and {len(names) - 3} more" if len(names) > 3 else ""
                command = f"h2go config copy --from {source.name} --to {target.name}"
                output.say(f"{target.title} lacks this project's {', '.join(names[:3])}{more}. Run: {command}")
    except (H2goError, OSError, ValueError, RuntimeError):
        pass  # The conversion is done, and `h2go config` says what is wrong with a file.


def offer(hub: Hub, source: Harness, target: Harness, session: Session, directory: str, wizard: str) -> None:
    """Ask about the project's servers and agents, and the agents that the session used."""
    if wizard == "never" or not (source.config() and target.config()):
        return
    if wizard == "auto" and not (sys.stdin.isatty() and sys.stderr.isatty()):
        return mention(source, target, directory)
    import click

    from h2go_cli.config.review import Review
    from h2go_core.config.kinds import stubs
    from h2go_core.config.plan import Planner

    try:
        planner = Planner(source, target, Path(directory) if os.path.isdir(directory) else hub.environment.home)
        if steps := planner.for_session(stubs.from_session(session)):
            Review(hub, planner, choose_scope=True).run(steps)
    except click.Abort:
        output.say("\nThe session is converted; the rest of the config was not copied.")
    except (H2goError, click.ClickException) as error:
        output.say(f"The session is converted, but not all config: {error}", fg="yellow")


def import_global(hub: Hub, source: Harness, target: Harness, yes: bool, widen: bool, dry_run: bool) -> None:
    from h2go_cli.config.review import Review
    from h2go_core.config.plan import Planner

    planner = Planner(source, target, hub.environment.home, widen)
    Review(hub, planner, yes=yes, dry_run=dry_run).run(planner.plan("user"))


def _has_project_files(harness: Harness, directory: str) -> bool:
    """In the folder or above it, up to the git root."""
    home = harness.environment.home
    folders = takewhile(lambda folder: folder not in (home, folder.parent), git.up_to_root(Path(directory)))
    return any(os.path.exists(folder / name) for folder in folders for name in harness.config_files)
