"""Copying the leading turns of a session as Pi wrote them."""

from pathlib import Path
from typing import IO

from msgspec import Raw
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.files import folders
from h2go_core.notices import Notices
from h2go_core.store import readings
from h2go_pi.codec.reader import Reader
from h2go_pi.codec.records import ENTRY, FOREIGN
from h2go_pi.codec.tree import Tree
from h2go_pi.codec.writer import Chain
from h2go_pi.settings import Model

_FIELDS = Decoder(dict[str, Raw])


def copy_turns(source: Path, turns: int, directory: str, file: IO[bytes], chain: Chain) -> Model | None:
    """Write the first `turns` turns as one chain in the current version, and return the model that they last chose."""
    reader = readings.recall(source, Reader) or Reader(Tree.load(source, Notices()), Notices())
    tree, branch, model = reader.tree, reader.branch, None
    # Extensions keep their state, approvals too, in `custom` entries. That holds only in its own folder.
    dropped = ("session_info",) if folders.is_same(tree.header.cwd or "", directory) else ("session_info", "custom")
    kept = {node.line: node for node in branch if node.turn < turns and node.entry.type not in dropped}
    ids: dict[int | None, str] = {}
    with open(source, "rb", jsonl.BUFFER) as lines:
        for number, line, entry in jsonl.records(ENTRY, lines, source, Notices()):
            if not (node := kept.get(number)):
                continue
            id = ids[node.index] = entry.id if entry.id and entry.id not in chain.taken else chain.new_id()
            fields: dict[str, object] = {**jsonl.decode(_FIELDS, line), "id": id, "parentId": chain.last}
            message = entry.message
            if entry.type == "compaction":
                fields["firstKeptEntryId"] = ids.get(node.anchor, id)
                fields.pop("firstKeptEntryIndex", None)
            elif entry.type == "model_change":
                model = entry.provider, entry.model_id
            elif message and message.role == "hookMessage":
                fields["message"] = {**jsonl.decode(_FIELDS, jsonl.encode(fields["message"])), "role": "custom"}
            elif message and message.model and message.provider != FOREIGN and not model:
                model = message.provider, message.model  # Version 1 records no first choice.
            file.write(jsonl.encode(fields) + b"\n")
            chain.taken.add(id)
            chain.last = id
    return model
