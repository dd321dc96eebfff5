"""Carrying out planned steps. Each is recorded before it is made, so that `undo` knows it wherever a run ends.

The record holds no values.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from h2go_core import files
from h2go_core.catalog import Catalog
from h2go_core.config.apply import writing
from h2go_core.config.edits import Edit, Entry, Member, Slot, digest
from h2go_core.config.plan.steps import Step
from h2go_core.config.syntax import documents
from h2go_core.convert.lineage.ledger import MANY, Ledger
from h2go_core.errors import H2goError, RefusedError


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
    """The folders that were made to hold it, innermost first."""

    def value(self) -> Any:
        """What its slot holds now."""
        return self.slot.get(documents.read_bytes(Path(self.path)), Path(self.path))


class Copied(Struct):
    title: str
    changes: list[Change]
    folder: str = ""
    """For a skill: the folder that is put in place whole."""

    @property
    def is_removal(self) -> bool:
        return self.changes[0].digest == digest(None)

    def remove_empty_folders(self) -> None:
        for folder in sorted({f for change in self.changes for f in change.new_folders}, key=len, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)


class Copier:
    def __init__(self, backups: Path, record: Callable[[list[Copied]], None] = lambda copied: None) -> None:
        self.backups, self._record = backups, record
        self.copied: list[Copied] = []
        self._saved: dict[Path, str] = {}

    def apply(self, step: Step) -> None:
        """The first edit is the item itself. It is made last, so that what limits or supports it is there first."""
        if folder := _skill_folder(step.edits) if step.edits else None:
            writing.recover_folder(folder)
        pending = [(edit, held) for edit, held in zip(step.edits, step.held, strict=True) if not _is_made(edit)]
        if not pending:
            return
        changes = [self._intend(edit, held) for edit, held in pending]
        copied = Copied(f"{step.item.kind} {step.item.name}", changes, str(folder or ""))
        self._record([*self.copied, copied])
        self.copied.append(copied)
        mode = 0o700 if step.scope != "project" or step.has_secret else 0o777
        try:
            if folder:
                _make_skill(folder, pending, mode)
            else:
                for edit, held in reversed(pending):
                    writing.make_folder(edit.path.parent, mode)
                    writing.change(edit.path, partial(_edited, edit, held), _mode(edit, mode))
        except BaseException:
            self._withdraw(copied)
            raise
        if copied.is_removal and step.edits[0].path.name == "SKILL.md":
            for edit in reversed(step.edits):
                with suppress(OSError):
                    edit.path.parent.rmdir()

    def _intend(self, edit: Edit, held: object) -> Change:
        data = documents.read_bytes(edit.path)
        _edited(edit, held, data)  # An edit that will be refused is not recorded.
        return Change(
            str(edit.path),
            edit.slot,
            digest(edit.value),
            self._back_up(edit.path, data),
            replaced=held is not None,
            new_file=data is None,
            new_containers=_missing_containers(data, edit.path, edit.slot),
            new_folders=[str(folder) for folder in edit.path.parents if not os.path.lexists(folder)],
        )

    def _withdraw(self, copied: Copied) -> None:
        """Take what was not made out of the record. If that fails too, `undo` finds it unmade and leaves it."""
        copied.remove_empty_folders()
        with suppress(H2goError):
            copied.changes = [change for change in copied.changes if digest(change.value()) == change.digest]
            self.copied = [item for item in self.copied if item.changes]
            self._record(self.copied)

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
def copying(hub: Catalog) -> Iterator[Copier]:
    """One batch for `h2go undo`."""
    batch: int | None = None

    def record(copied: list[Copied]) -> None:
        nonlocal batch
        if len(copied) == MANY:
            stack.enter_context(Ledger(hub.environment).batch(MANY))
        if copied:
            batch = Ledger(hub.environment).remember_config(msgspec.json.encode(copied).decode(), batch)
            return
        with Ledger(hub.environment).writing() as book:
            if last := next((known for known in book.batches() if known.id == batch), None):
                book.forget_batch(last)

    backups = hub.folder("data") / "backups" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    with ExitStack() as stack:
        yield Copier(backups, record)


def _is_made(edit: Edit) -> bool:
    """An earlier step may have made the same edit."""
    return bool(edit.slot.get(documents.read_bytes(edit.path), edit.path) == edit.value)


def _edited(edit: Edit, held: object, data: bytes | None) -> bytes | None:
    if edit.slot.get(data, edit.path) != held:
        raise RefusedError(f"{edit.path}{edit.slot.title} changed after the preview, and was left as it is. Try again.")
    return edit.slot.put(data, edit.path, edit.value)


def _mode(edit: Edit, most: int) -> int:
    return (0o777 if edit.is_executable else 0o666) & most


def _skill_folder(edits: list[Edit]) -> Path | None:
    folder = edits[0].path.parent
    is_whole = all(isinstance(edit.value, bytes) and edit.path.is_relative_to(folder) for edit in edits)
    return folder if is_whole and edits[0].path.name == "SKILL.md" else None


def _make_skill(folder: Path, pending: list[tuple[Edit, object]], mode: int) -> None:
    def contents() -> Iterator[tuple[Path, bytes, int]]:
        for edit, held in pending:
            _edited(edit, held, documents.read_bytes(edit.path))
            yield edit.path.relative_to(folder), edit.value, _mode(edit, mode)

    writing.make_folder(folder.parent, mode)
    writing.change_folder(folder, contents(), mode)


def _missing_containers(data: bytes | None, path: Path, slot: Slot) -> list[Entry]:
    keys = slot.keys[:-1] if isinstance(slot, Entry) else slot.keys if isinstance(slot, Member) else ()
    containers = (Entry(keys[:length]) for length in range(len(keys), 0, -1))
    return [container for container in containers if container.get(data, path) is None]
