"""How `h2go to`, run inside an agent, asks the h2go that started that agent to swap it.

They talk through files in the temporary folder, which most agents' sandboxes let a command write to.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import DecodeError, Struct
from msgspec.json import decode, encode

from h2go_core import files
from h2go_core.environment import RUN_VARIABLE, Environment
from h2go_core.errors import RefusedError, StoreError
from h2go_core.processes.pids import is_locked
from h2go_core.relay.legs import Agent
from h2go_core.transcript.ranges import TurnRange

TIMEOUT = 10.0
"""Seconds to wait for an answer."""
_PREFIX, _LOCK, _ASKED = "h2go-run-", "lock", ".asked"


class Swap(Struct, frozen=True):
    to: Agent
    harness: str = ""
    id: str = ""
    """With `harness`, the chat that asks. Empty if its harness does not say."""
    directory: str | None = None
    budget: int | None = None
    strict: bool = False
    turns: TurnRange | None = None
    redact: bool = False


class Request(Struct, frozen=True):
    swap: Swap
    is_descendant: bool
    """Whether the asker inherited this launch's variable."""


def ask(environment: Environment, swap: Swap) -> bool:
    """Whether an h2go has taken it on. The swap comes once the agent's turn has ended.

    Raises RefusedError if that h2go cannot start the target. It decides, since a login shell may have another PATH.
    """
    if sys.platform == "win32":
        return False
    own = environment.path(RUN_VARIABLE)
    # A server that windows share runs their commands with the environment of whichever started it.
    others = sorted(Path(tempfile.gettempdir()).glob(f"{_PREFIX}*")) if swap.id else []
    for folder in dict.fromkeys([*([own] if own else []), *others]):
        with suppress(OSError, StoreError):
            is_live = folder.stat().st_uid == os.getuid() and is_locked(folder / _LOCK)
            if is_live and _ask(folder, Request(swap, folder == own)):
                return True
    return False


def _ask(folder: Path, request: Request) -> bool:
    path = folder / f"{os.urandom(6).hex()}{_ASKED}"
    with files.publish(path) as file:
        file.write(encode(request))
    deadline = time.monotonic() + TIMEOUT
    while path.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    path.unlink(missing_ok=True)  # The other side accepts by renaming it, so only one of the two can win.
    with suppress(FileNotFoundError):
        raise RefusedError(path.with_suffix(".refused").read_text("utf-8", "replace"))
    return path.with_suffix(".accepted").exists()


@contextmanager
def mailbox() -> Iterator[Path]:
    """A private folder that is locked for as long as somebody reads it."""
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        open(os.path.join(folder, _LOCK), "wb") as lock,
    ):
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        yield Path(folder)


def waiting(folder: Path) -> Iterator[tuple[Path, Request]]:
    """Each needs an `answer`."""
    for path in (Path(entry.path) for entry in files.entries(folder) if entry.name.endswith(_ASKED)):
        try:
            yield path, decode(path.read_bytes(), type=Request)
        except (OSError, DecodeError):
            answer(path, False)


def refuse(path: Path, cause: str) -> None:
    with files.publish(path.with_suffix(".refused")) as file:
        file.write(cause.encode(errors="replace"))


def answer(path: Path, is_accepted: bool) -> bool:
    """Whether it is accepted and the asker will learn so."""
    with suppress(OSError):
        path.rename(path.with_suffix(".accepted" if is_accepted else ".declined"))
        return is_accepted
    return False
