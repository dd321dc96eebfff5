"""A session is a tree, and its live branch runs from the last line up."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import UNSET, Struct

from h2go_core import jsonl
from h2go_core.notices import Notices
from h2go_pi.codec.records import ENTRY, Entry

ROOT = -1


class Node(Struct, gc=False):
    entry: Entry
    line: int
    index: int
    parent: int
    is_orphan: bool
    anchor: int | None = None
    """The first entry that a compaction keeps, or the entry that an edit changes."""
    turn: int = 0
    """The reader sets this."""


class Tree:
    """Pi loses all that comes before a damaged line. Here an entry whose parent is missing follows the one above it."""

    def __init__(self, entries: Iterable[tuple[int, Entry]]) -> None:
        self.header, self.info = Entry("session"), Entry("session_info")
        self.nodes: list[Node] = []
        self.has_repeated_id = False
        known: dict[str, int] = {}
        for line, entry in entries:
            if entry.type == "session":
                self.header = self.header if self.header.id else entry
                continue
            if (message := entry.message) and isinstance(message.details, dict):
                message.details.pop("diff", None)  # It is only for the screen, and all entries are held at once.
            index = len(self.nodes)
            self.has_repeated_id |= entry.id in known
            if entry.id in known and self.nodes[known[entry.id]].entry == entry:
                continue
            parent = entry.parent_id
            above = ROOT if parent is None else index - 1 if parent is UNSET else known.get(parent, index - 1)
            node = Node(entry, line, index, above, isinstance(parent, str) and parent not in known)
            if entry.type in ("compaction", "context_edit"):
                place = entry.first_kept_entry_index  # Version 1 counts entries from the header.
                node.anchor = known.get(entry.first_kept_entry_id or entry.target_id, place - 1 if place > 0 else None)
            elif entry.type == "session_info":
                self.info = entry  # The last one counts, on whatever branch.
            if entry.id:
                known[entry.id] = index
            self.nodes.append(node)

    @classmethod
    def load(cls, path: Path, notices: Notices, start: int = 0) -> "Tree":
        """`start` is the byte from which to read."""
        with open(path, "rb", jsonl.BUFFER) as file:
            file.seek(start)
            return cls((line, entry) for line, _, entry in jsonl.records(ENTRY, file, path, notices))

    def stands_alone(self) -> bool:
        """Whether every entry after the first, which may follow unread ones, leaves all before that as it is."""
        return not any(node.is_orphan or node.parent == ROOT or _reaches_back(node) for node in self.nodes[1:])

    def left_prompts(self, branch: list[Node]) -> int:
        """How many are off this branch, but for those that `/tree` left with a summary."""
        live = {node.index for node in branch}
        summarised = {node.parent for node in branch if node.entry.type == "branch_summary"}
        forks: dict[int, int] = {}
        """For each entry off the branch, the last one before it that is on it."""
        for node in (node for node in self.nodes if node.index not in live):
            forks[node.index] = forks.get(node.parent, node.parent)
        left = (self.nodes[index].entry.message for index, fork in forks.items() if fork not in summarised)
        return sum(message is not None and message.role == "user" for message in left)

    def branch(self) -> list[Node]:
        """Oldest first, with each compaction before the entries that it keeps, and each edit before its target."""
        found, index = [], len(self.nodes) - 1
        while index != ROOT:
            found.append(self.nodes[index])
            index = found[-1].parent
        found.reverse()
        if all(node.anchor is None for node in found):
            return found
        live, compacted = {node.index for node in found}, 0
        places: dict[int, tuple[int, int]] = {}
        for node in found:
            if node.anchor not in live or (node.anchor or 0) >= node.index:
                node.anchor = None
            place = node.index if node.anchor is None else node.anchor
            if node.entry.type == "compaction":
                compacted = max(compacted, place)  # The last one counts, so they must stay in order.
                places[node.index] = compacted, 0
            else:
                places[node.index] = place, 2 if node.anchor is None else 1
        return sorted(found, key=lambda node: places[node.index])


def _reaches_back(node: Node) -> bool:
    """A compaction goes before its anchor, and so into the turn before it."""
    entry = node.entry
    names_another = (entry.first_kept_entry_id or entry.target_id) not in ("", entry.id)
    return entry.first_kept_entry_index > 0 or (names_another and not node.anchor)
