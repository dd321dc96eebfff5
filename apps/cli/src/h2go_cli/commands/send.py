"""h2go send"""

import signal
import sys

import click

from h2go_cli import completion, options, output
from h2go_core.live import Switchboard
from h2go_core.live.delivery import footer
from h2go_core.live.switchboard import Rehearsal


@click.command("send")
@click.argument("words", metavar="[SESSION] MESSAGE", nargs=-1, shell_complete=completion.session_ids)
@options.from_option
@click.option("--new", type=options.HARNESS, help="Start a new chat in this harness, in place of a SESSION.")
@click.option(
    "--dir", "directory", type=options.FOLDER, metavar="DIR", help="The new chat's folder. Default: this one."
)
@click.option(
    "--read-only", is_flag=True, help="Let the new chat change nothing; refused where that cannot be enforced."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=300,
    metavar="SECONDS",
    help="Stop the agent's turn after this long. Default: 300.",
)
@options.dry_run_option
@options.json_option
def command(
    words: tuple[str, ...],
    origin: str | None,
    new: str | None,
    directory: str | None,
    read_only: bool,
    timeout: float,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Message a session's own agent, or a new one, and print the reply.

    The agent answers with its history, model and permissions, and keeps the exchange in its transcript. Nothing is
    approved for it. A MESSAGE of - is read from standard input; put -- before any other that starts with a dash.
    """
    if len(words) != (1 if new else 2):
        raise click.UsageError(
            "Give a SESSION or --new HARNESS, and then one MESSAGE. Quote a message of several words."
        )
    if origin if new else directory or read_only:
        raise click.UsageError("--dir and --read-only go only with --new, and --from only without it.")
    if (message := words[-1]) == "-":
        message = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    for name in ("SIGTERM", "SIGHUP"):  # As Ctrl-C does, these must stop the agent too.
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    switchboard = Switchboard()
    chat = None if new else options.find(switchboard.hub, words[0], origin)
    harness, id = (chat.harness, chat.id) if chat else (switchboard.hub.harness(new or "").name, None)
    if dry_run:
        _report_dry_run(
            harness, id, switchboard.rehearse(harness, id, message, directory, read_only=read_only), as_json
        )
        return
    started = {}
    if id:
        answer = switchboard.send(harness, id, message, timeout)
    else:
        answer = switchboard.start(harness, message, directory, timeout, read_only=read_only)
        started = {"harness": harness, "id": answer.chat}
    if as_json:
        output.record({"reply": answer.text, "transport": answer.transport, "notes": answer.notes} | started)
    else:
        output.result(answer.text)
        output.say(footer(answer.transport, answer.notes), dim=True)
        if started:
            output.say(f"Follow up with: h2go send {started['harness']}:{answer.chat} MESSAGE")


def _report_dry_run(harness: str, id: str | None, tried: Rehearsal, as_json: bool) -> None:
    if as_json:
        about = {"dry_run": True, "harness": harness, "id": id, "directory": tried.directory}
        output.record(about | {"read_only": tried.read_only, "message": tried.text})
    else:
        action = f"message {harness}:{id}" if id else f"start a chat of {harness}"
        output.result(f"Would {action} in {tried.directory}{', read-only' * tried.read_only}:\n{tried.text}")
