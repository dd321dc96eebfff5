"""Keeping instructions within what a target reads, and within what it can send with every request."""

from pathlib import Path

from h2go_core.config.edits import Block
from h2go_core.config.kinds import instructions
from h2go_core.config.model import (
    Instructions,
    Layer,
)
from h2go_core.config.plan import preview
from h2go_core.config.plan.side import Side
from h2go_core.config.plan.steps import Step, held_by
from h2go_core.config.syntax import documents


def cap_scoped_rules(target: Side, steps: list[Step]) -> None:
    """Skip the rules for certain files that would swell every request of a target that always sends them."""
    sizes = [(step, size) for step in steps if step.edits and (size := instructions.always_sent(step.edits[0]))]
    held = target.loaded("instructions")
    total = sum(len(item.text) for item in held if isinstance(item, Instructions) and item.globs) if sizes else 0
    for step, size in sizes:
        if step.status == "new" and total + size > instructions.MOST_SCOPED:
            most = f"{instructions.MOST_SCOPED >> 10} KiB"
            step.skip(f"{target.title} would send it with every prompt, and such rules may take only {most}")
        elif step.status == "new":
            total += size


def make_room(target: Side, steps: list[Step]) -> None:
    """Let the target read all of each instructions file, at the size that these steps give it together."""
    sharing: dict[Path, list[Step]] = {}
    for step in (step for step in steps if isinstance(step.item, Instructions)):
        if step.status == "shared" or (step.edits and isinstance(step.edits[0].slot, Block)):
            sharing.setdefault(step.edits[0].path if step.edits else step.item.path, []).append(step)
    for path, some in sharing.items():
        data = documents.read_bytes(path)
        for edit in (step.edits[0] for step in some if step.edits):
            data = edit.slot.put(data, path, edit.value)
        notes: list[str] = []
        edits = target.config.make_room(path, len(data or b""), Layer(some[0].scope, target.directory), notes)
        held = held_by(edits)
        for step in some:
            step.notes += notes
            step.edits, step.held = step.edits + edits, step.held + held
            step.diff += preview.diff(edits, held)
            step.status = "new" if edits and step.status == "shared" else step.status
