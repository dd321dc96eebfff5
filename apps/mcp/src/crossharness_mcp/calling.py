"""Calling the blocking library from a tool: off the event loop, cancellable, and with its errors told to the model."""

from collections.abc import Callable
from itertools import count
from threading import Event
from typing import TypeVar

import anyio
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

from h2go_core.errors import H2goError
from h2go_core.text.sanitising import printable
from h2go_core.text.secrets import mask

T = TypeVar("T")

HEARTBEAT = 10
"""Seconds between progress notifications, which keep clients from giving up on a long call."""


def shareable(message: object) -> str:
    """Without credentials or control characters, since an error, notice or title may quote any chat."""
    return mask(printable(str(message)))


async def run(work: Callable[[], T]) -> T:
    try:
        return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
    except (H2goError, OSError) as error:
        raise ToolError(shareable(error)) from error  # The text of any other exception is kept from the model.


async def wait(context: Context, work: Callable[[Event], T]) -> T:
    """For slow work. Its event is set when the client cancels or goes away."""
    cancelled = Event()
    async with anyio.create_task_group() as group:
        group.start_soon(_heartbeat, context)
        try:
            return await run(lambda: work(cancelled))
        except ToolError as error:
            failure = error  # Raised outside the group, which would wrap it.
        finally:
            cancelled.set()
            group.cancel_scope.cancel()
    raise failure


async def _heartbeat(context: Context) -> None:
    for beat in count(1):
        await anyio.sleep(HEARTBEAT)
        await context.report_progress(beat, message=f"Waiting for {beat * HEARTBEAT} s")
