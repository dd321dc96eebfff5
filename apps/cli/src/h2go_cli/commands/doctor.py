"""h2go doctor"""

import sys
from collections.abc import Iterator
from itertools import chain
from os.path import exists
from textwrap import indent

import click

from h2go_cli import options, output
from h2go_core.catalog import health
from h2go_core.config import setup
from h2go_core.errors import H2goError, blame
from h2go_core.harness import Harness
from h2go_core.hub import Hub
from h2go_core.live import Switchboard
from h2go_core.live.status import Status

FOLDERS = {"data": "which session is a copy of which", "cache": "the search index", "state": "replies, locks and logs"}


@click.command("doctor")
@options.json_option
def command(as_json: bool) -> None:
    """Check each harness, and say what to do about a problem.

    Exits 1 if there is one. A harness that is not installed is no problem.
    """
    hub = Hub()
    statuses = Switchboard(hub).status()
    harnesses = {harness.name: harness for harness in hub.harnesses()}
    tried: dict[str, str] = {}
    absent: list[str] = []
    for status in statuses:
        status.problems += health.problems(harnesses[status.harness]) if status.harness in harnesses else []
        registration = _registration(harnesses[status.harness], status, tried) if status.available else ""
        if as_json:
            output.record(status)
        elif not (status.available or status.problems or any(map(exists, status.locations))):
            absent.append(status.title)
        else:
            _section(f"{status.title} ({status.harness})", _facts(status, registration))
    if absent:
        output.result(f"Not found: {', '.join(absent)}. `h2go doctor --json` says where h2go looked.\n")
    own = hub.ledger.problems()
    if not as_json:
        places = ((name, f"{hub.folder(name)} ({holds})") for name, holds in FOLDERS.items())
        _section("h2go", chain(places, _problems(own)))
    elif own:
        output.record(Status("h2go", "h2go", locations=[str(hub.ledger.path)], problems=own))
    if not any(status.available for status in statuses):
        output.say("No harness was found: none is on PATH, and none has sessions.", fg="yellow")
    problems = len(own) + sum(len(status.problems) for status in statuses)
    output.say(f"{output.count(problems, 'problem')} found.", fg="red" if problems else "green")
    sys.exit(1 if problems else 0)


def _registration(harness: Harness, status: Status, tried: dict[str, str]) -> str:
    """How the MCP server is registered, in words. `tried` has the outcome of each command that was started."""
    try:
        with blame(harness.name):
            if not (config := harness.is_writable and harness.config()):
                return ""
            server = setup.registration(config)
    except H2goError as error:
        status.problems.append(str(error))
        return ""
    if server is None:
        return "not registered; `h2go setup` does that"
    status.registered = str(server.path)
    if not server.enabled:
        return f"registered in {server.path}, and switched off"
    if (command := str(server.command)) not in tried:
        tried[command] = setup.problem(server, harness.environment)
    if tried[command]:
        status.problems.append(f"The MCP server in {server.path} does not start: {tried[command]}. Run `h2go setup`.")
    return f"registered in {server.path}, and {'does not start' if tried[command] else 'starts'}"


def _facts(status: Status, registration: str) -> Iterator[tuple[str, str]]:
    yield "program", f"{status.version or 'unknown version'} at {status.program}" if status.program else "not on PATH"
    present = [place for place in status.locations if exists(place)]
    yield "store", "\n".join(present or [f"{place} (not there)" for place in status.locations]) or "none"
    yield "sessions", f"{status.sessions:,}"
    if status.expiring:
        warning = (
            f"{status.title} will delete {output.count(status.expiring, 'session')} within a week. To keep a copy:"
        )
        yield "WARNING", f"{warning}\nh2go export --all --from {status.harness} --output ~/h2go-backup"
    if status.available:
        yield "messages", "can be sent" if status.messaging else "cannot be sent"
        if status.server:
            yield "server", str(status.server)
        if registration:
            yield "MCP", registration
    yield from _problems(status.problems)


def _problems(problems: list[str], most: int = 12) -> Iterator[tuple[str, str]]:
    yield from (("PROBLEM", problem) for problem in problems[:most])
    if len(problems) > most:
        yield "", f"and {len(problems) - most:,} more; --json lists them all"


def _section(title: str, facts: Iterator[tuple[str, str]]) -> None:
    output.result("\n".join([title, *(f"  {name:<10}{indent(text, ' ' * 12).lstrip()}" for name, text in facts), ""]))
