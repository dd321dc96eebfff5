"""What the user is told between two agents, and at the end."""

import sys
from contextlib import suppress
from typing import NoReturn

import click

from h2go_cli import options, output, report
from h2go_core.catalog import Catalog
from h2go_core.catalog.source import Source
from h2go_core.convert.conversion import Conversion
from h2go_core.convert.converter import Converter
from h2go_core.relay import Agent, Leg, Listener, Outcome
from h2go_core.text.quoting import shell_command
from h2go_core.text.sanitising import one_line


class Narrator(Listener):
    def __init__(self, hub: Catalog) -> None:
        self._hub = hub

    def ended(self, leg: Leg) -> None:
        if leg.ending == "limit":
            output.say(f"{self._hub.harness(leg.harness).title} hit its limit.", fg="yellow")

    def converted(self, converter: Converter, source: Source, conversion: Conversion) -> None:
        report.summarise(converter, source, conversion)

    def typing(self) -> None:
        output.say("The agent has been closed, so what you type now is discarded. h2go waits until you stop.")

    def reopening(self, leg: Leg, error: str) -> None:
        output.fail(f"The conversation was not handed on. {error}")
        # The agent's screen would hide the error at once.
        question = f"Press Enter to go back to {self._hub.harness(leg.harness).title}"
        if options.can_ask():
            click.prompt(question, default="", show_default=False, prompt_suffix=".", err=True)

    def allows(self, agent: Agent, directory: str | None) -> bool:
        output.say(f"The swap asks for: {shell_command([agent.harness, *agent.options], directory or '')}")
        with suppress(click.Abort):
            return options.can_ask() and click.confirm("Start it so? Otherwise it starts plainly.", err=True)
        return False


def conclude(hub: Catalog, outcome: Outcome, is_unattended: bool = False) -> NoReturn:
    """Exit as the last agent did if its user quit it. Otherwise say why the work stopped, and how to go on."""
    last = outcome.legs[-1]
    if outcome.is_finished:
        sys.exit(0)
    with suppress(OSError):  # After a hang-up there is nobody to tell.
        if outcome.error:
            output.fail(f"The conversation was not handed on. {outcome.error}")
        elif last.ending == "limit":
            output.say("Every harness has hit its limit.", bold=True)
        for leg in [*(leg for leg in outcome.spent if leg is not last), *([last] if last.message else [])]:
            text = leg.message if leg.ending == "failed" else one_line(leg.message)
            output.say(f"  {hub.harness(leg.harness).title}: {text}")
        newest = next((leg for leg in reversed(outcome.legs) if leg.id), None)
        if newest and (is_unattended or outcome.error or last.ending == "limit" or len(outcome.legs) > 1):
            output.say("The conversation is safe. Go on with it in any harness, or where it is:")
            output.say(f"  h2go to HARNESS {newest.harness}:{newest.id}")
            output.say(f"  {shell_command(newest.resume, newest.directory)}")
    sys.exit(1 if is_unattended or outcome.error else last.status or 1)
