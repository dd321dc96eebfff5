"""Carrying out planned steps, and recording enough to take them back. The record holds no values."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from h2go_core import files
from h2go_core.config import writing
from h2go_core.config.edits import Edit, Entry, Member, Slot
from h2go_core.errors import RefusedError
from h2go_core.hub import Hub

if TYPE_CHECKING:
    from h2go_core.config.plan import Step


class Change(Struct):
    path: str
    slot: Slot
    digest: str
    backup: str = ""
    """The file as it was before the first change to it; empty if there was none."""
    replaced: bool = False
    new_file: bool = False
    new_containers: list[Entry] = []
    new_folders: list[str] = []
    """What was made to hold it, innermost first."""


class Copied(Struct):
    title: str
    changes: list[Change]


def digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


class Copier:
    def __init__(self, backups: Path) -> None:
        self.backups = backups
        self.copied: list[Copied] = []
        self._saved: dict[Path, str] = {}

    def apply(self, step: "Step") -> None:
        copied = Copied(f"{step.item.kind} {step.item.name}", [])
        self.copied.append(copied)
        for edit, held in zip(step.edits, step.held, strict=True):
            if held != edit.value:
                copied.changes.append(self._make(edit, held, step.scope != "project" or step.has_secret))

    def _make(self, edit: Edit, held: object, is_private: bool) -> Change:
        path, slot = edit.path, edit.slot
        change = Change(str(path), slot, digest(edit.value), replaced=held is not None)

        def edited(data: bytes | None) -> bytes | None:
            if slot.get(data, path) != held:
                raise RefusedError(f"{path}{slot.title} changed after the preview, and was left as it is. Try again.")
            after = slot.put(data, path, edit.value)
            change.new_file, change.backup = data is None, self._back_up(path, data)
            change.new_containers = _missing_containers(data, path, slot)
            return after

        change.new_folders = [str(folder) for folder in path.parents if not os.path.lexists(folder)]
        for folder in reversed(change.new_folders):
            os.mkdir(folder, 0o700 if is_private else 0o777)
        writing.change(path, edited, (0o777 if edit.is_executable else 0o666) & (0o700 if is_private else 0o777))
        return change

    def _back_up(self, path: Path, data: bytes | None) -> str:
        """In h2go's own folder: beside the file, it could be committed with its secrets."""
        if path not in self._saved:
            backup = self.backups / f"{len(self._saved) + 1}-{path.name}"
            if data is not None:
                with files.publish(backup) as file:
                    file.write(data)
            self._saved[path] = "" if data is None else str(backup)
        return self._saved[path]


@contextmanager
def copying(hub: Hub) -> Iterator[Copier]:
    """One batch for `h2go undo`, which is recorded even if it is cut short."""
    copier = Copier(hub.folder("data") / "backups" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}")
    try:
        yield copier
    finally:
        if copied := [item for item in copier.copied if item.changes]:
            hub.ledger.remember_config(msgspec.json.encode(copied).decode())


def _missing_containers(data: bytes | None, path: Path, slot: Slot) -> list[Entry]:
    keys = slot.keys[:-1] if isinstance(slot, Entry) else slot.keys if isinstance(slot, Member) else ()
    containers = (Entry(keys[:length]) for length in range(len(keys), 0, -1))
    return [container for container in containers if container.get(data, path) is None]
