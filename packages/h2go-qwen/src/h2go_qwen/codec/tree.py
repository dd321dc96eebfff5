"""The live branch of a session file, whose lines each name the one before them."""

from pathlib import Path
from sys import intern

from msgspec import Raw, Struct
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.notices import Notices
from h2go_core.transcript import markers
from h2go_qwen.codec.records import OUTSIDE_THE_CHAIN, Record

RECORD = Decoder(Record)
_NOTHING = Raw()


class Node(Struct, gc=False):
    number: int
    """Of its line."""
    record: Record
    parent: int | None
    """An index into the nodes."""


class Tree:
    def __init__(self, path: Path, notices: Notices, start: int = 0) -> None:
        """`start` is the byte from which to read."""
        self.path = path
        self.title: Record | None = None
        """The last title counts, whichever branch it is on."""
        self._nodes: list[Node] = []
        self._has_orphan = False
        self._newest: dict[str, int] = {}
        with open(path, "rb", jsonl.BUFFER) as file:
            file.seek(start)
            for number, line, record in jsonl.records(RECORD, file, path, notices):
                if record.tool_call_result and not (record.h2go and markers.may_hold_excerpt(line)):
                    record.tool_call_result.result_display = _NOTHING  # It would keep its whole line in memory.
                if not record.subtype.startswith(OUTSIDE_THE_CHAIN):
                    self._add(number, record)
        self.branch: list[Node] = []
        at = len(self._nodes) - 1 if self._nodes else None
        while at is not None:
            self.branch.append(self._nodes[at])
            at = self._nodes[at].parent
        self.branch.reverse()

    def _add(self, number: int, record: Record) -> None:
        """A line that repeats a uuid continues that record. One whose parent is lost follows the line before it."""
        previous = len(self._nodes) - 1 if self._nodes else None
        parent = self._newest.get(record.uuid)
        if parent is None and record.parent_uuid:
            parent = self._newest.get(record.parent_uuid, previous)
            self._has_orphan |= previous is not None and record.parent_uuid not in self._newest
        self._newest[record.uuid] = len(self._nodes)
        # All records are held at once, and what each repeats would be a tenth of the memory.
        record.parent_uuid, record.session_id, record.cwd = None, intern(record.session_id), intern(record.cwd)
        record.type, record.model = intern(record.type), intern(record.model)
        self._nodes.append(Node(number, record, parent))
        if record.subtype == "custom_title":
            self.title = record

    @property
    def stands_alone(self) -> bool:
        """Whether the branch starts at the first line that was read, and no other line follows an unread one."""
        return self.branch[:1] == self._nodes[:1] and not self._has_orphan

    @property
    def left_prompts(self) -> int:
        """How many prompts are on other branches."""
        return _count(self._nodes, "user", "") - _count(self.branch, "user", "")

    @property
    def has_rewind(self) -> bool:
        return _count(self._nodes, "system", "rewind") > 0


def _count(nodes: list[Node], type: str, subtype: str) -> int:
    return sum(node.record.type == type and node.record.subtype == subtype for node in nodes)
