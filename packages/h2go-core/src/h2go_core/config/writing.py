"""Changing a user's file: under a lock, atomically, through any link, and with its mode and owner."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from h2go_core.config import documents
from h2go_core.errors import StoreError

STALE = 10
"""Seconds after which a lock counts as abandoned."""
_ATTEMPTS = 20


def change(path: Path, edit: Callable[[bytes | None], bytes | None], new_mode: int = 0o600) -> None:
    """Give a file the content that `edit` makes of its present one. None is no file."""
    real = path.resolve()
    try:
        with _locked(path):
            for _ in range(_ATTEMPTS):
                before = documents.read_bytes(real)
                after = edit(before)
                if after == before or _swap(real, before, after, new_mode):
                    return
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}. It was not changed.") from error
    raise StoreError(f"Another program keeps changing {path}. It was not changed; try again.")


def _swap(path: Path, before: bytes | None, after: bytes | None, new_mode: int) -> bool:
    """False if a program that takes no lock has written in the meantime."""
    if after is None:
        path.unlink()
        return True
    if before is not None and not os.access(path, os.W_OK):
        raise PermissionError(13, "It is read-only")
    draft = path.with_name(f".h2go-{os.urandom(6).hex()}.tmp")
    mode = new_mode if before is None else 0o600
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(after)
            file.flush()
            os.fsync(file.fileno())
        if before is not None:
            status = path.stat()
            with suppress(OSError, AttributeError):
                os.chown(draft, status.st_uid, status.st_gid)
            draft.chmod(status.st_mode & 0o7777)
        if documents.read_bytes(path) != before:
            return False
        draft.replace(path)
        return True
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """A folder named FILE.lock, as npm's proper-lockfile has it. A harness that rewrites its file takes the same."""
    lock, deadline = path.with_name(f"{path.name}.lock"), time.monotonic() + 2 * STALE
    while not lock.is_file():  # Such as a package manager's, in a skill.
        try:
            lock.mkdir()
        except FileExistsError:
            with suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime > STALE:
                    lock.rmdir()
            if time.monotonic() > deadline:
                raise StoreError(f"Another program holds {lock}. {path.name} was not changed; try again.") from None
            time.sleep(0.02)
        else:
            break
    try:
        yield
    finally:
        with suppress(OSError):
            lock.rmdir()
