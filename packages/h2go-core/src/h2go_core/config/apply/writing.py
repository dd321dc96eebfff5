"""Changing a user's file: under a lock, atomically, through any link, and with its mode and owner."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zlib import crc32

from h2go_core.config.syntax import documents
from h2go_core.errors import RefusedError, StoreError
from h2go_core.files import rename

STALE = 10
"""Seconds after which a lock counts as abandoned."""
_ATTEMPTS = 20


def change(path: Path, edit: Callable[[bytes | None], bytes | None], new_mode: int = 0o600) -> None:
    """Give a file the content that `edit` makes of its present one. None is no file."""
    real = path.resolve()
    try:
        with _locked(path):
            _draft(real).unlink(missing_ok=True)
            for _ in range(_ATTEMPTS):
                before = documents.read_bytes(real)
                after = edit(before)
                if after == before or _swap(real, before, after, new_mode):
                    return
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}. It was not changed.") from error
    raise StoreError(f"Another program keeps changing {path}. It was not changed; try again.")


def change_folder(folder: Path, contents: Iterable[tuple[Path, bytes, int]], mode: int) -> None:
    """Put files, each a relative path with its bytes and mode, into a skill's folder: all of them or none."""
    real = folder.resolve()
    new, old = _draft(real) / "new", _draft(real) / "old"
    try:
        with _locked(real):
            _clear_draft(real)
            try:
                _draft(real).mkdir(0o700)
                (_draft(real) / ".gitignore").write_text("*")
                _fill(new, real, contents, mode)
                if real.exists():
                    rename(real, old)
                rename(new, real)
            finally:
                _clear_draft(real)
    except OSError as error:
        raise StoreError(f"Cannot write {folder}: {error.strerror or error}.") from error


def recover_folder(folder: Path) -> None:
    """Finish, or clear away, what a killed `change_folder` left."""
    real = folder.resolve()
    try:
        if _draft(real).exists() or _lock(real).exists():
            with _locked(real):
                _clear_draft(real)
    except OSError as error:
        raise StoreError(f"Cannot write {folder}: {error.strerror}.") from error


def make_folder(folder: Path, mode: int) -> None:
    """Like `mkdir -p`, with that mode for every new level."""
    try:
        for missing in reversed([path for path in (folder, *folder.parents) if not os.path.lexists(path)]):
            missing.mkdir(mode, exist_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot create {folder}: {error.strerror}.") from error


def _draft(path: Path) -> Path:
    """Its name follows from the path, so that whoever next holds the lock finds what a killed run left."""
    return path.with_name(f".h2go-{crc32(os.fsencode(path.name)):08x}.tmp")


def _lock(path: Path) -> Path:
    return path.with_name(f"{path.name}.lock")


def _clear_draft(folder: Path) -> None:
    draft = _draft(folder)
    if (draft / "old").exists() and (draft / "new").exists() and not folder.exists():  # It ended between two renames.
        rename(draft / "new", folder)
    for definition in list(draft.rglob("SKILL.md")):  # Some harnesses load skills from hidden folders too.
        definition.unlink()
    if draft.exists():
        shutil.rmtree(draft)


def _fill(draft: Path, folder: Path, contents: Iterable[tuple[Path, bytes, int]], mode: int) -> None:
    """Make a draft of a skill from its present folder and new files. It has no SKILL.md until it is whole."""
    files = {name: (data, file_mode) for name, data, file_mode in contents}
    definition = Path("SKILL.md")
    if linked := [name for name in files if (folder / name).resolve() != folder / name]:
        raise RefusedError(f"{folder / linked[0]} is behind a link, so the skill was left as it is.")
    if folder.exists():
        shutil.copytree(folder, draft, True, lambda parent, _: [definition.name] if Path(parent) == folder else [])
    if definition not in files:
        files[definition] = (folder / definition).read_bytes(), 0o600
    for name in sorted(files, key=lambda name: name == definition):
        make_folder((draft / name).parent, mode)
        data, file_mode = files[name]
        _write(_draft(draft), data, file_mode, folder / name)
        rename(_draft(draft), draft / name)


def _write(draft: Path, data: bytes, new_mode: int, earlier: Path) -> None:
    """Write a new file, with the mode and owner of the earlier one if there is one."""
    exists = earlier.exists()
    if exists and not os.access(earlier, os.W_OK):
        raise PermissionError(13, "It is read-only")
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if exists else new_mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if exists:
        status = earlier.stat()
        with suppress(OSError, AttributeError):
            os.chown(draft, status.st_uid, status.st_gid)
        draft.chmod(status.st_mode & 0o7777)


def _swap(path: Path, before: bytes | None, after: bytes | None, new_mode: int) -> bool:
    """False if a program that takes no lock has written in the meantime."""
    if after is None:
        path.unlink()
        return True
    draft = _draft(path)
    try:
        _write(draft, after, new_mode, path)
        if documents.read_bytes(path) != before:
            return False
        rename(draft, path)
        return True
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """A folder named FILE.lock, as npm's proper-lockfile has it. A harness that rewrites its file takes the same."""
    lock, deadline = _lock(path), time.monotonic() + 2 * STALE
    while not lock.is_file():  # A file of that name is no lock of this kind, but such as a skill's uv.lock.
        try:
            lock.mkdir()
        except FileExistsError:
            with suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime > STALE:
                    lock.rmdir()
                    continue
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
