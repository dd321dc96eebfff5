"""h2go repair"""

import click

from h2go_cli import options, output, report
from h2go_core.hub import Hub
from h2go_core.repair import repair
from h2go_core.text.sanitising import one_line
from h2go_core.text.titles import label


@click.command("repair")
@options.session_argument
@options.from_option
@options.pick_option
@options.dir_option
@options.budget_option
@options.dry_run_option
@options.json_option
def command(
    reference: str | None,
    origin: str | None,
    pick: bool,
    directory: str | None,
    budget: int | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Make a working copy of a session that its model's API refuses.

    SESSION is as for `h2go convert`. The copy is in the same harness, and the original stays as it is.
    """
    hub = Hub()
    done = repair(hub, options.choose(hub, reference, origin, pick), directory, budget, dry_run)
    if as_json:
        return output.record(done)
    output.say(f'Session "{label(done.title)}"', bold=True)
    for fault in done.faults:
        output.say(f"  * {one_line(fault.message)}", fg="yellow")
    if done.action in ("reused", "ahead"):
        output.say("It has been repaired already. If that copy is refused too, repair the copy.")
    report.outcome(done, hub.harness(done.harness).title, dry_run)
    report.resume(done)
