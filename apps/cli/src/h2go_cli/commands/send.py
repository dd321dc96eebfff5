"""h2go send"""

import signal
import sys

import click

from h2go_cli import completion, options, output
from h2go_core.live import Switchboard
from h2go_core.live.delivery import footer


@click.command("send")
@click.argument("reference", metavar="SESSION", shell_complete=completion.session_ids)
@click.argument("message")
@options.from_option
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=300,
    metavar="SECONDS",
    help="Stop the agent's turn after this long. Default: 300.",
)
@options.json_option
def command(reference: str, message: str, origin: str | None, timeout: float, as_json: bool) -> None:
    """Message a session's own agent, and print the reply.

    The agent answers with its history, model and permissions, and keeps the exchange in its transcript. Nothing is
    approved for it. A MESSAGE of - is read from standard input; put -- before any other that starts with a dash.
    """
    if message == "-":
        message = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    for name in ("SIGTERM", "SIGHUP"):  # As Ctrl-C does, these must stop the agent too.
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    switchboard = Switchboard()
    chat = options.find(switchboard.hub, reference, origin)
    answer = switchboard.send(chat.harness, chat.id, message, timeout)
    if as_json:
        output.record({"reply": answer.text, "transport": answer.transport, "notes": answer.notes})
    else:
        output.result(answer.text)
        output.say(footer(answer.transport, answer.notes), dim=True)
