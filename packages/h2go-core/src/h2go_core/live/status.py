"""Whether a harness is installed, and what is wrong with it."""

import time
from pathlib import Path

from msgspec import Struct

from h2go_core.catalog import describe
from h2go_core.errors import H2goError, blame
from h2go_core.harness import Harness
from h2go_core.live import processes
from h2go_core.live.messenger import Messenger
from h2go_core.live.servers import Health
from h2go_core.store import PartlyReadError


class Status(Struct):
    harness: str
    title: str
    available: bool = False
    """Whether its program or any of its sessions is there."""
    program: str | None = None
    version: str | None = None
    locations: list[str] = []
    sessions: int = 0
    messaging: bool = False
    """Whether its chats can be sent to."""
    server: Health | None = None
    registered: str | None = None
    """The file that registers h2go's MCP server for the user. Only `h2go doctor` looks."""
    problems: list[str] = []
    expiring: int = 0
    """How many of its sessions the harness will delete within a week."""


def examine(harness: Harness, messenger: Messenger | None, folder: Path) -> Status:
    status = Status(harness.name, harness.title)
    try:
        with blame(harness.name):
            status.locations = harness.store.locations()
            entries, days = list(harness.store.scan()), harness.store.retention()
            status.sessions = len(entries)
            if days is not None:
                old = (entry for entry in entries if (time.time() - entry.written) / 86_400 > days - 7)
                status.expiring = sum(1 for entry in old if describe(harness, entry))
    except (H2goError, OSError) as error:
        status.problems.append(str(error))
        if isinstance(error, PartlyReadError):
            status.sessions = len(error.entries)
    chosen = messenger.chosen_program() if messenger else ""
    status.program = harness.environment.which(chosen) if chosen else harness.find_program()
    if status.program:
        status.version = processes.version(status.program, harness.environment.variables) or None
        if not status.version:
            status.problems.append(f"{status.program} does not name its version. Reinstall {harness.title}.")
    elif messenger and chosen:
        status.problems.append(f"{messenger.variable('binary')} names {chosen}, which is not a program. Correct it.")
    if messenger:
        try:
            with blame(harness.name):
                status.server = messenger.health(folder)
        except (H2goError, OSError) as error:
            status.problems.append(str(error))
        if status.server and status.server.state in ("WEDGED", "unusable"):
            status.problems.append(f"Its server is {status.server.state}. {status.server.detail}")
        status.messaging = bool(status.program or (status.server and status.server.state == "healthy"))
    status.available = bool(status.program or status.sessions or status.messaging)
    return status
