"""What is wrong with a transcript's rows, and is mended without a trace when they are read."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from h2go_claude.codec.reader import trace
from h2go_claude.codec.records import ROW, UNSTATED, Block
from h2go_core import jsonl
from h2go_core.notices import Notices
from h2go_core.store import Entry, Fault, FaultKind


def faults(entry: Entry) -> Iterator[Fault]:
    reading = trace(Path(entry.path), Notices())
    branch, known = reading.branch, reading.log.main.index
    starts = sorted((position, turn + 1) for turn, position in reading.starts.items())
    first = max((at for at, node in enumerate(branch) if node.role == "boundary"), default=0)
    later = {node.uuid: at for at, node in enumerate(branch)}
    for at, line in enumerate(reading.log.lines(branch[first:]), first):
        for row in jsonl.decodable(ROW, [line]):
            found = [fault for block in row.blocks if (fault := _of_block(block))]
            if row.type in ("user", "assistant") and not row.blocks:
                found.append(("empty", "a message without content"))
            parent = row.parent_uuid
            if at > first and parent and parent != UNSTATED and (parent not in known or later.get(parent, 0) >= at):
                found.append(("chain", "a break in the chain of records, which hides all before it from Claude Code"))
            number = starts[before - 1][1] if (before := bisect_right(starts, (at, len(branch)))) else 1
            yield from (Fault(kind, f"Turn {number} has {what}", number) for kind, what in found)


def _of_block(block: Block) -> tuple[FaultKind, str] | None:
    if block.type == "text" and not (block.text or "").strip():
        return "empty", "an empty text block"
    if block.type == "tool_use" and not isinstance(block.input, dict):
        return "calls", "a tool call whose input is not an object"
    return None
