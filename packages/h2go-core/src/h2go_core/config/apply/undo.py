"""Taking back a copy of config: entry by entry, and only where it is as h2go left it."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from h2go_core.catalog import Catalog
from h2go_core.config.apply import Change, Copied, writing
from h2go_core.config.edits import digest
from h2go_core.config.syntax import documents
from h2go_core.errors import H2goError


def describe(hub: Catalog, detail: str) -> list[str]:
    """What `revert` would do."""
    return [_obstacle(item) or _line(item, "Would remove", "Would put back") for item in _load(detail)]


def revert(hub: Catalog, detail: str) -> list[str]:
    items = _load(detail)
    for item in items:
        if item.folder:
            writing.recover_folder(Path(item.folder))
    obstacles = [_obstacle(item) for item in items]  # First, so that a file which cannot be parsed stops it all.
    for item, obstacle in reversed(list(zip(items, obstacles, strict=True))):
        for change in item.changes:
            path = Path(change.path)
            if item.is_removal and not obstacle:
                writing.make_folder(path.parent, 0o700)
            if path.parent.is_dir() and not obstacle:
                writing.change(path, partial(_reverted, change))
            elif path.parent.is_dir():
                with suppress(H2goError):  # Taking the lock clears away what a killed run left.
                    writing.change(path, lambda data: data)
        item.remove_empty_folders()
    return [obstacle or _line(item, "Removed", "Put back") for item, obstacle in zip(items, obstacles, strict=True)]


def _load(detail: str) -> list[Copied]:
    return msgspec.json.decode(detail, type=list[Copied])


def _line(item: Copied, remove: str, put_back: str) -> str:
    first = item.changes[0]
    if first.replaced:
        return f"{put_back} the earlier {item.title} in {first.path}"
    return f"{remove} {item.title} from {first.path}"


def _obstacle(item: Copied) -> str:
    """An item of several files stays or goes as a whole. A run that was cut short may not have made every change."""
    values = [change.value() for change in item.changes]
    if item.is_removal and all(value is None for value in values):
        lost = [change.path for change in item.changes if not os.path.exists(change.backup)]
        return f"Left {item.title} out of {lost[0]}: its backup is gone" if lost else ""
    if all(value is None for value in values):
        return f"Already gone: {item.title} in {item.changes[0].path}"
    made = [(change, value) for change, value in zip(item.changes, values, strict=True) if value is not None]
    made = [(change, value) for change, value in made if not (change.replaced and value == _earlier(change))]
    for change, value in made:
        if digest(value) != change.digest:
            return f"Left {item.title} in {change.path}: it has changed since"
        if change.replaced and not os.path.exists(change.backup):
            return f"Left {item.title} in {change.path}: the backup of the earlier one is gone"
    return "" if made else f"Already as it was: {item.title} in {item.changes[0].path}"


def _earlier(change: Change) -> object:
    return change.slot.get(documents.read_bytes(Path(change.backup)), Path(change.path))


def _reverted(change: Change, data: bytes | None) -> bytes | None:
    path, slot = Path(change.path), change.slot
    if digest(slot.get(data, path)) != change.digest:
        return data
    if change.replaced:
        return slot.put(data, path, _earlier(change))
    data = slot.put(data, path, None)
    for container in change.new_containers:
        if container.get(data, path) in ({}, []):
            data = container.put(data, path, None)
    return None if change.new_file and (data or b"").strip() in (b"", b"{}") else data
