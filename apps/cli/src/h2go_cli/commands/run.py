"""h2go run"""

import sys
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from h2go_cli import completion, options, output, relaying, report
from h2go_core.catalog.source import Source
from h2go_core.hub import Hub, new_converter
from h2go_core.relay import Agent, Relay
from h2go_core.text.quoting import shell_command

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class AgentWords(click.ParamType[Agent]):
    name = "harness"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Agent:
        try:
            agent = Agent.parse(value)
        except ValueError as error:
            self.fail(f"{error} in {value!r}.", param, ctx)
        return replace(agent, harness=options.HARNESS.convert(agent.harness, param, ctx))

    def get_missing_message(self, param: click.Parameter, ctx: click.Context | None) -> str:
        return "Name the harnesses in the order in which to use them."

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> "list[CompletionItem]":
        return options.HARNESS.shell_complete(ctx, param, incomplete)


class Quoting(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            hint = f'A harness\'s own options go in quotes with its name: h2go run "HARNESS {error.option_name}"'
            ctx.fail(f"{error.format_message()}\n{hint}")


@click.command("run", cls=Quoting)
@click.argument("agents", metavar="HARNESS...", type=AgentWords(), nargs=-1, required=True)
@click.option(
    "--session",
    "reference",
    metavar="SESSION",
    shell_complete=completion.session_ids,
    help="Go on with this session, of any harness. Default: a new chat.",
)
@click.option("--prompt", metavar="TEXT", help="Do this unattended, and print the answer. - reads standard input.")
@click.option("--interactive", is_flag=True, help="With --prompt, open the agents in this terminal all the same.")
@options.budget_option
@options.dry_run_option
@options.json_option
def command(
    agents: tuple[Agent, ...],
    reference: str | None,
    prompt: str | None,
    interactive: bool,
    budget: int | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Run agents in turn: when one hits its limit, the next carries on.

    Starts the first HARNESS in this terminal. When a turn ends on a usage or rate limit, h2go closes that agent, hands
    the conversation to the next, and tells it to carry on. No other failure switches, and no permission is added.

    A harness's own options go in its quotes: h2go run "claude --model opus" codex
    """
    is_unattended = prompt is not None and not interactive
    if as_json and not is_unattended:
        raise click.UsageError("--json is for an unattended run. Give --prompt, and leave out --interactive.")
    if prompt == "-" and (interactive or reference == "-"):
        raise click.UsageError("Standard input is taken. Give the text itself to --prompt.")
    if prompt == "-":
        prompt = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    if prompt is not None and not prompt.strip():
        raise click.UsageError("The prompt is empty.")
    hub = Hub()
    relay = Relay(agents, hub, unattended=is_unattended, budget=budget, listener=relaying.Narrator(hub))
    if dry_run:
        return _rehearse(hub, relay, prompt or "", _session(hub, reference))
    outcome = relay.run(prompt or "", _session(hub, reference))
    if as_json:
        for leg in outcome.legs:
            output.record(leg)
        output.record({"finished": outcome.is_finished, "answer": outcome.answer, "error": outcome.error})
    elif outcome.answer:
        output.result(outcome.answer)
    relaying.conclude(hub, outcome, is_unattended)


def _session(hub: Hub, reference: str | None) -> Source | None:
    if reference is None:
        return None
    source = options.choose(hub, reference)
    del click.get_current_context().meta["source"]  # A long session need not stay in memory for hours.
    return source


def _rehearse(hub: Hub, relay: Relay, prompt: str, source: Source | None) -> None:
    relay.rehearse(prompt, source)
    if source:
        converter = new_converter(hub, relay.agents[0].harness, budget=relay.budget, dry_run=True)
        report.summarise(converter, source, converter.convert(source))
    names = (shell_command([agent.harness, *agent.options]) for agent in relay.agents)
    output.say(f"Would run {', then '.join(names)}. Nothing was started.")
