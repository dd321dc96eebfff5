"""What is taken out of a session that came in an archive, and what would keep Pi from resuming one."""

from collections.abc import Iterator
from pathlib import Path

from h2go_core import jsonl
from h2go_core.jsonl.rewriting import rewrite
from h2go_core.model import Json
from h2go_core.notices import Notices
from h2go_core.store import Entry, Fault
from h2go_pi.codec import reader, records
from h2go_pi.codec.tree import Tree


def unpack(id: str, transcript: Path, notices: Notices) -> Entry:
    session = reader.read(transcript, Notices())
    rewrite(transcript, _without_rights, notices)
    if session.status.mode:  # It showed in the system messages, which are gone now.
        extra = records.Extra(is_named=session.is_named, mode=session.status.mode)
        with open(transcript, "ab") as file:
            file.write(jsonl.encode(records.Entry("session_info", name=session.title, h2go=extra)) + b"\n")
    return Entry.of_file(id, transcript)


def _without_rights(entry: Json) -> Json:
    """Pi replays system messages into its prompt and tools, and extensions keep approvals in `custom` entries."""
    message = entry.get("message")
    if entry.get("type") == "custom" or (isinstance(message, dict) and message.get("role") == "system"):
        links: Json = {key: entry[key] for key in ("id", "parentId", "timestamp") if key in entry}
        return {"type": "custom", "customType": "h2go", **links}
    entry.pop("systemMessage", None)
    return entry


def faults(entry: Entry) -> Iterator[Fault]:
    tree = Tree.load(Path(entry.path), Notices())
    if tree.has_repeated_id:
        yield Fault("chain", "Two entries have the same id, on which Pi can hang", None)
    if any(node.is_orphan for node in tree.branch()):
        yield Fault("chain", "An entry's parent is missing, so Pi forgets all that came before it", None)
