import os
import sys

import click

from h2go_cli import options, output, report
from h2go_core.errors import NotFoundError
from h2go_core.hub import Hub, new_converter
from h2go_core.text.quoting import shell_command
from h2go_core.transcript.ranges import TurnRange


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
    """
    hub = Hub()
    converter = new_converter(hub, target, directory, budget, dry_run, strict, redact)
    harness = converter.target
    if not hub.environment.program(harness.name, harness.program):
        raise NotFoundError(
            f"{harness.title} is not installed: there is no `{harness.program}` on PATH. Nothing was written.\n"
            f"Install it, or run `h2go convert --to {harness.name}` to make the copy without starting it."
        )
    source = options.choose(hub, reference, origin, pick)
    # A terminal that an agent gave to its shell tool is not the user's.
    is_inside = any(each.calling_session() is not None for each in hub.harnesses())
    can_start = sys.stdin.isatty() and sys.stdout.isatty() and not is_inside
    is_working = options.is_working(hub, source)
    if is_working and can_start and not dry_run:
        click.confirm("Two agents would work on the same files. Go on?", abort=True, err=True)
    done = converter.convert(source.select(turns), is_handoff=True, is_working=is_working)
    report.summarise(converter, source, done)
    report.missing_config(converter, source, done)
    if dry_run:
        return
    arguments = _with_passed(
        done.resume, harness.store.mode_arguments(done.mode) if done.mode else [], ctx.meta["passed"]
    )
    if not can_start:
        output.say(f"There is no terminal to start {harness.title} in. Run this in one:")
        return output.result(shell_command(arguments, done.directory))
    output.say(f"Starting: {shell_command(arguments)}")
    _start(hub.environment.program(harness.name, arguments[0]) or arguments[0], arguments, done.directory)


def _with_passed(resume: list[str], for_mode: list[str], passed: list[str]) -> list[str]:
    """An option that the user gave takes the place of h2go's own, since some programs refuse it twice."""
    given = {argument.partition("=")[0] for argument in passed}
    is_overruled = any(argument.startswith("-") and argument.partition("=")[0] in given for argument in for_mode)
    return [*(resume[: -len(for_mode)] if is_overruled else resume), *passed]


def _start(program: str, arguments: list[str], directory: str) -> None:
    program = os.path.abspath(program)
    os.chdir(directory)
    os.environ["PWD"] = directory  # OpenCode trusts this over the real working folder.
    if sys.platform == "win32":  # There, exec would hand the console back to the shell.
        import signal
        import subprocess

        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([program, *arguments[1:]]))
    os.execv(program, arguments)
