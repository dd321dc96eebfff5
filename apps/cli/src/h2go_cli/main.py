"""The group of commands. It imports only click, so that `h2go --help` is instant."""

from importlib import import_module

import click

from h2go_cli.libraries import import_for_commands
from h2go_cli.table import COMMANDS, PAIRS, SETTINGS


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        import_for_commands()
        if cmd_name in COMMANDS:
            command: click.Command = import_module(f"h2go_cli.commands.{cmd_name}").command
            return command
        if "2" in cmd_name:
            from h2go_cli.commands.pairs import group

            return group(cmd_name)
        return None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (ctx.resilient_parsing or args[0].startswith("-") or self.get_command(ctx, args[0])):
            from h2go_cli import hints

            ctx.fail(f"No such command {args[0]!r}.{hints.for_command(args[0])}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*COMMANDS.items(), PAIRS])


@click.group(cls=Commands, context_settings=SETTINGS)
@click.version_option("0.1.0", "-V", "--version", prog_name="h2go")
def h2go() -> None:
    """Move coding-agent conversations and their config between harnesses.

    When one agent hits its limit, `h2go to codex` opens another on the same conversation.
    """
    from h2go_core.catalog import registry

    if not registry.names():
        raise click.ClickException("No harness package is installed beside h2go. Install one, such as h2go-claude.")
