"""What goes with a thread when it is deleted, and what forbids that."""

from contextlib import suppress
from pathlib import Path

from h2go_codex import paths
from h2go_codex.codec import lines, rollouts
from h2go_codex.codec.records import Meta
from h2go_codex.codec.rollouts import Rollout
from h2go_core.errors import H2goError, RefusedError
from h2go_core.processes.pids import is_locked


def family(home: Path, thread: str, headers: dict[str, Meta]) -> list[Rollout]:
    """Every file of the thread and of its subagents. Raises RefusedError if one is in use.

    `headers` is a cache by path, since a rollout's header never changes.
    """
    found = list(rollouts.in_home(home))
    children: dict[str, list[str]] = {}
    for rollout in found:
        if rollout.path not in headers:
            with suppress(OSError, H2goError):
                headers[rollout.path] = lines.identity(rollout.path)
        if (meta := headers.get(rollout.path)) and meta.parent:
            children.setdefault(meta.parent, []).append(rollout.thread)
    threads = [thread]
    for member in threads:
        threads += children.pop(member, ())
        if is_locked(paths.writer_lock(home, member)):
            raise RefusedError(
                f"Session {thread} is open in Codex. Close it, wait a minute for Codex to let go, and retry."
            )
    members = set(threads)
    own = [rollout for rollout in found if rollout.thread in members]
    names = {rollout.id for rollout in own}
    for rollout in found:
        base = meta.history_base if (meta := headers.get(rollout.path)) else None
        if base and base.thread_id in names and rollout.thread not in members:
            raise RefusedError(
                f"Codex session {rollout.thread} was forked from {thread} and needs it. Delete that first."
            )
    return own
