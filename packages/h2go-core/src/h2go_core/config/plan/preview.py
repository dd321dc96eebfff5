"""Showing edits as a diff. It holds only their slots, since the lines around those may hold other secrets."""

import json
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from pathlib import Path

from h2go_core.config.edits import Edit, File
from h2go_core.config.syntax import toml_edit
from h2go_core.text.secrets import mask


def diff(edits: Sequence[Edit], held: Sequence[object]) -> Iterator[str]:
    """`held` is what each edit's slot holds now. Of an item's further files, only the size is shown."""
    for number, (edit, before) in enumerate(zip(edits, held, strict=False)):
        if before == edit.value:
            continue
        yield f"@@ {edit.path}{edit.slot.title}"
        if number and isinstance(edit.slot, File):
            yield f"{'+' if before is None else '!'}({len(edit.value):,} bytes)"
        else:
            was, now = (mask(text(value, edit.path)).splitlines() for value in (before, edit.value))
            yield from list(unified_diff(was, now, lineterm=""))[3:]


def text(value: object, path: Path | None = None) -> str:
    """The value of a slot, in the notation of its file."""
    if isinstance(value, dict):
        is_toml = path and path.suffix == ".toml"
        return toml_edit.dumps(value) if is_toml else json.dumps(value, indent=2, ensure_ascii=False)
    return value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)
