import os
import signal
import subprocess
import sys

import click

from h2go_cli import options, output, relaying, report
from h2go_core.catalog.source import Source
from h2go_core.convert import default_session
from h2go_core.environment import RUN_VARIABLE
from h2go_core.errors import NotFoundError
from h2go_core.hub import Hub, new_converter
from h2go_core.processes import programs
from h2go_core.relay import Agent, Relay, swaps
from h2go_core.relay.launch import inheritable
from h2go_core.relay.launcher import unless_given
from h2go_core.text.quoting import shell_command
from h2go_core.transcript.attempts import SWAP_FOLLOWS
from h2go_core.transcript.ranges import TurnRange

_OF_A_SWAP = ("target", "directory", "turns", "redact", "budget", "strict")
"""The parameters that a swap honours. With any other, the command converts as it does anywhere."""


class PassingOn(click.Command):
    """Sets aside what follows `--`, which click would take for the optional SESSION."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.meta["passed"] = args[cut + 1 :]
        try:
            return super().parse_args(ctx, args[:cut])
        except click.NoSuchOption as error:
            hint = f"The harness's own options go after two dashes: h2go to HARNESS -- {error.option_name}"
            ctx.fail(f"{error.format_message()}\n{hint}")

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS]"]


@click.command("to", cls=PassingOn)
@click.argument("target", metavar="HARNESS", type=options.HARNESS)
@options.session_argument
@options.from_option
@options.pick_option
@options.dir_option
@options.turns_option
@options.redact_option
@options.budget_option
@options.dry_run_option
@options.strict_option
@click.pass_context
def command(
    ctx: click.Context,
    target: str,
    reference: str | None,
    origin: str | None,
    pick: bool,
    directory: str | None,
    turns: TurnRange | None,
    redact: bool,
    budget: int | None,
    dry_run: bool,
    strict: bool,
) -> None:
    """Carry on the latest conversation in another harness.

    Converts the session as `h2go convert` does, then starts HARNESS on it in the session's folder.
    ARGS go to the harness. Without a terminal, it prints the command instead.

    Inside an agent that h2go started, `!h2go to HARNESS` swaps the program in that same terminal.
    """
    hub = Hub()
    converter = new_converter(hub, target, directory, budget, dry_run, strict, redact)
    harness = converter.target
    # A terminal that an agent gave to its shell tool is not the user's.
    is_inside = any(each.calling_session() is not None for each in hub.harnesses())
    agent = Agent(harness.name, tuple(ctx.meta["passed"]))
    can_swap = sys.platform != "win32" and harness.launcher() is not None
    may_swap = can_swap and (is_inside or RUN_VARIABLE in hub.environment.variables)
    if may_swap and not any(value for name, value in ctx.params.items() if name not in _OF_A_SWAP):
        own = default_session.own_session(hub)
        if own and (strict or turns):  # These must fail while the agent is still open.
            new_converter(hub, target, directory, budget, True, strict, redact).convert(Source(hub, own).select(turns))
        chat = (own.harness, own.id) if own else ("", "")
        swap = swaps.Swap(agent, *chat, directory, budget, strict, turns, redact)
        if swaps.ask(hub.environment, swap):
            return output.say(f"{harness.title} {SWAP_FOLLOWS}")
    if not harness.find_program():
        raise NotFoundError(
            f"{harness.why_not_found()} Nothing was written.\n"
            f"Install it, or run `h2go convert --to {harness.name}` to make the copy without starting it."
        )
    source = options.choose(hub, reference, origin, pick)
    can_start = sys.stdin.isatty() and sys.stdout.isatty() and not is_inside
    is_working = options.is_working(hub, source)
    if is_working and can_start and not dry_run:
        click.confirm("Two agents would work on the same files. Go on?", abort=True, err=True)
    done = converter.convert(source.select(turns), is_handoff=True, is_working=is_working)
    report.summarise(converter, source, done)
    report.missing_config(converter, source, done)
    if dry_run:
        return
    for_mode = harness.store.mode_arguments(done.mode) if done.mode else []
    arguments = [*done.resume[: -len(for_mode) or None], *unless_given(for_mode, agent.options), *agent.options]
    if not can_start:
        output.say(f"There is no terminal to start {harness.title} in. Run this in one:")
        return output.result(shell_command(arguments, done.directory))
    output.say(f"Starting: {shell_command(arguments)}")
    if not can_swap:
        return _become(hub, harness.name, arguments, done.directory)
    del source, ctx.meta["source"]  # A long session need not stay in memory for as long as the agent runs.
    relaying.conclude(hub, Relay([agent], hub, listener=relaying.Narrator(hub)).open(done))


def _become(hub: Hub, name: str, arguments: list[str], directory: str) -> None:
    if not (program := hub.environment.program(name, arguments[0])):
        raise NotFoundError(f"The copy is ready, but there is no `{arguments[0]}` on PATH. Open it from the harness.")
    variables = inheritable(hub, directory)
    os.chdir(directory)
    if sys.platform == "win32":  # There, exec would hand the console back to the shell.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(programs.command_line([program, *arguments[1:]], variables, directory), env=variables))
    os.execve(program, arguments, variables)
