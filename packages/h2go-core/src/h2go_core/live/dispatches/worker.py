"""The process that delivers one dispatch, so that the turn and its reply outlive whoever asked for them."""

import signal
import sys
from contextlib import suppress
from pathlib import Path

from msgspec.json import decode

from h2go_core.catalog import registry
from h2go_core.environment import Environment
from h2go_core.live.delivery import Delivery
from h2go_core.live.dispatches import Job, run


def main() -> None:
    job = decode(sys.stdin.buffer.read(), type=Job)
    location = Path(job.location) if job.location else None
    messenger = registry.load(job.chat.harness)(Environment(job.settings), location).messenger()
    assert messenger
    chat = f"{job.chat.harness}:{job.chat.id}"
    delivery = Delivery(job.text, job.timeout, job.variables, Path(job.folder), chat, job.is_new, job.read_only)
    delivery.sender = job.sender
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):  # The agent has been stopped, and `check` will tell.
        run(job.id, messenger, job.chat, delivery, job.route)


if __name__ == "__main__":
    main()
