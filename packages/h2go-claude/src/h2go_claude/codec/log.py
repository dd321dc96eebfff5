"""One transcript file: its trees, and what it says of the session as a whole."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from sys import intern

from msgspec import DecodeError

from h2go_claude.codec import prompts, status
from h2go_claude.codec.content import ATTACHED, needs_details
from h2go_claude.codec.records import ABSENT, BOOKKEEPING, CHAIN, LABEL, LABELS, ROW, Label, Message, Row
from h2go_claude.codec.tree import CAVEAT, PROGRESS, Node, Role, Tree
from h2go_core import jsonl
from h2go_core.errors import FormatError
from h2go_core.model import Mode
from h2go_core.notices import Notices

HELD = 256 << 20
"""Which rows are live is known only at the end. Rows past this offset are freed, and read again if live."""


class Log:
    def __init__(self, path: Path, notices: Notices, start: int = 0) -> None:
        """`start` is the byte from which to read."""
        self.path, self.notices, self.start = path, notices, start
        self._report = partial(_report_repair, path, notices)  # A bound method would make a cycle that holds every row.
        self.main = Tree(self._report)
        self.sidechains: list[Tree] = []
        """In older versions, subagents wrote into their parent's file."""
        self.labels: list[Label] = []
        self.directory = ""
        self.mode: Mode = ""
        """As last recorded. A rewind does not change it."""
        self._sidechain_of: dict[str | None, Tree] = {}
        self._read()
        if not self.main.nodes and self.sidechains:  # A subagent's own file.
            self.main = max(self.sidechains, key=lambda tree: len(tree.nodes))
            self.sidechains.remove(self.main)

    def live(self, tree: Tree) -> list[Node]:
        """The live branch, in which every node that says something has its row."""
        branch = tree.live()
        if tree.has_second_window:
            self.notices.add("unsupported", "Turns from a second window are left out: Claude Code does not resume them")
        released = [node for node in branch if node.row is None and node.role != "other"]
        try:
            for node, line in zip(released, self.lines(released), strict=False):
                node.row = node_of(jsonl.decode(ROW, line)).row
        except DecodeError:
            raise FormatError(f"{self.path} was rewritten while it was being read. Try again.") from None
        return branch

    def lines(self, nodes: Iterable[Node]) -> Iterator[bytes]:
        with open(self.path, "rb", jsonl.BUFFER) as file:
            for node in nodes:
                file.seek(node.offset)
                yield file.read(node.size)

    def _read(self) -> None:
        with open(self.path, "rb", jsonl.BUFFER) as file:
            add, end, expected, held = self.main.add, file.seek(self.start), 1, self.start + HELD
            for number, line, row in jsonl.records(ROW, file, self.path, self.notices):
                offset = end if number == expected else file.tell() - len(line)
                end, expected = offset + len(line), number + 1
                if (row.permission_mode or row.attachment) and not row.is_sidechain:
                    self.mode = status.mode_after(row, self.mode)
                if row.type not in CHAIN:
                    self._outside_chain(row, number, line)
                    if row.uuid is None:
                        continue
                if not self.directory:
                    self.directory = row.cwd or ""
                node = node_of(row, number, offset, end - offset)
                if offset >= held:
                    node.row = None
                if row.is_sidechain:
                    self._sidechain(row).add(node, row)
                else:
                    add(node, row)
                row.cwd = row.parent_uuid = None  # Every row repeats these, which adds up to a twentieth of the memory.

    def _outside_chain(self, row: Row, number: int, line: bytes) -> None:
        if row.type in LABELS:
            try:
                label = jsonl.decode(LABEL, line)
            except DecodeError as error:
                return jsonl.damaged(self.notices, self.path, number, error)
            if label.type != "last-prompt":
                self.labels.append(label)
            elif label.leaf_uuid:
                (self._sidechain_of.get(label.leaf_uuid) or self.main).hint(label.leaf_uuid, label.explicit)
        elif not row.type:
            jsonl.damaged(self.notices, self.path, number, "it has no type")
        elif row.type not in BOOKKEEPING:
            self.notices.unknown(row.type)

    def _sidechain(self, row: Row) -> Tree:
        tree = self._sidechain_of.get(row.parent_uuid) or self._sidechain_of.get(row.uuid)
        if tree is None:
            is_root = row.type == "user" and (row.parent_uuid is None or row.parent_uuid in self.main.index)
            if is_root or not self.sidechains:
                self.sidechains.append(Tree(self._report))
            tree = self.sidechains[-1]
        if row.uuid:
            self._sidechain_of[row.uuid] = tree
        return tree


def _report_repair(path: Path, notices: Notices, number: int, fault: str) -> None:
    notices.add("repaired", f"{path}{f':{number}' if len(notices) < 100 else ''}: {fault}")


def node_of(row: Row, line: int = 0, offset: int = 0, size: int = 0) -> Node:
    """Classify a row, and free the parts of it that will not be read."""
    kind, message = row.type, row.message
    row.type = intern(kind)  # All rows are held at once, and the words that they repeat are a twentieth of that.
    if kind == "assistant":
        if type(message) is not Message:
            return Node(row, "reply", None, line, offset, size)
        message.model = message.model and intern(message.model)
        for block in message.content if type(message.content) is list else ():
            block.type = intern(block.type)
        return Node(row, "reply", message.id, line, offset, size)
    if kind == "user":
        details, row.tool_use_result = row.tool_use_result, ABSENT
        for block in row.blocks:
            if block.type == "tool_result":
                if row.hint or needs_details(block, details):
                    row.tool_use_result = details.copy()
                return Node(row, "result", block.tool_use_id, line, offset, size)
            if row.is_meta and (block.text or "").startswith(prompts.CAVEAT):
                return Node(row, "aside", CAVEAT, line, offset, size)
        role: Role = "summary" if row.is_compact_summary else "aside" if row.is_meta else "input"
    elif row.attachment and row.attachment.type in ATTACHED:
        role = "input" if row.attachment.type == "queued_command" else "aside"
    elif row.subtype == "compact_boundary":
        role = "boundary"
    else:
        return Node(None, "other", PROGRESS if kind == "progress" else None, line, offset, size)
    return Node(row, role, None, line, offset, size)
