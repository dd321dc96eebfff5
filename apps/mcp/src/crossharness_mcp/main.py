"""The `crossharness-mcp` command."""

import argparse
import gc
import os
import signal
from contextlib import suppress

from crossharness_mcp.server import VERSION, create_server
from h2go_core.live import Switchboard


def main() -> None:
    parser = argparse.ArgumentParser(
        "crossharness-mcp",
        description="Serve the chats of all coding agents to an MCP client, over standard input and output.",
        epilog="Register this command in a harness rather than running it by hand. Settings are environment variables.",
    )
    parser.add_argument("-V", "--version", action="version", version=f"%(prog)s {VERSION}")
    parser.parse_args()
    for name in [name for name, value in os.environ.items() if not value]:
        del os.environ[name]  # A harness that is told to pass on a variable gives an empty one if it is not set.
    switchboard = Switchboard()

    def stop(number: int, frame: object) -> None:
        switchboard.close()
        os._exit(128 + number)  # An orderly exit would wait for the thread that reads standard input.

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with suppress(AttributeError):
            signal.signal(getattr(signal, name), stop)
    server = create_server(switchboard)
    gc.freeze()  # Otherwise a call now and then pays for a scan of all that was imported.
    try:
        server.run()
    finally:
        switchboard.close()
