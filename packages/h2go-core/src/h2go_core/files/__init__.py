"""Writing files so that they appear whole or not at all, and reading side files without leaving a store."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from h2go_core.errors import StoreError

BUFFER = 1 << 18
DRAFT = ".h2go-"
"""How the name of a file that is still being written starts."""
_PAUSES = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 1, 2)


def make_folder(path: Path) -> None:
    """Like `mkdir -p`, with every new level private."""
    if not path.is_dir():
        if path.parent != path:  # A drive that is missing is its own parent.
            make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)


def rename(draft: Path, path: Path) -> None:
    """Put a file in another's place. On Windows that fails for as long as a virus scanner has either open."""
    for pause in _PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(pause)
    os.replace(draft, path)


@contextmanager
def publish(path: Path) -> Iterator[IO[bytes]]:
    """Write a private file under a name that no harness lists, and rename it once it is complete."""
    draft = path.with_name(f"{DRAFT}{path.stem[-50:]}-{os.urandom(6).hex()}.tmp")
    try:
        make_folder(path.parent)
        with open(draft, "xb", BUFFER, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
        rename(draft, path)
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def delete_named(folder: str | Path, mark: str, depth: int = 0) -> None:
    """Delete each file and folder whose name holds `mark`, exactly `depth` levels of folders further down."""
    import shutil

    for entry in entries(folder):
        if depth:
            delete_named(entry.path, mark, depth - 1)
        elif mark in entry.name:
            (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)


def inside(folder: Path, path: str | Path) -> Path | None:
    """The regular file that a session names, if it really lies in `folder`. Paths in sessions are not trusted."""
    with suppress(OSError, ValueError, RuntimeError):
        real = (folder / path).resolve()
        if real.is_relative_to(folder.resolve()) and real.is_file():
            return real
    return None


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What a folder holds; nothing if it is missing or closed to us."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError:
        return []


def is_under(path: str, folders: str | Sequence[str]) -> bool:
    """Whether `path` is one of the folders or lies below one, going by the names alone. See also `folders.Area`."""
    path = os.path.join(os.path.normcase(path), "") if path else ""
    names = [folders] if isinstance(folders, str) else folders
    return any(path.startswith(os.path.join(os.path.normcase(folder), "")) for folder in names)
