"""The rows of a transcript form a tree. This finds the branch that the user is on."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from h2go_claude.codec.records import UNSTATED, Preserved, Row

Role = Literal["input", "aside", "reply", "result", "boundary", "summary", "other"]
"""An aside is input that nobody typed. Other rows say nothing, but are links of the chain."""
ROOT = -1
CAVEAT = "caveat"
"""Version 1.0 wrote its caveat about local commands once, and hung every later command on it. That is no rewind."""
PROGRESS = "progress"
"""The key of a row that only told the screen how a call or a hook was getting on."""
_ANSWERS = ("reply", "result")


class Node(Struct, gc=False):
    row: Row | None
    """None if the row says nothing, or was freed to save memory."""
    role: Role
    key: str | None
    """For a reply: the id of the API response. For a result: the id of its call."""
    line: int
    offset: int
    size: int = 0
    uuid: str = ""
    parent: int = ROOT
    """An index, since freeing a long chain of references would overflow the stack."""


class Tree:
    def __init__(self, report: Callable[[int, str], None]) -> None:
        """`report` takes the line and the description of a fault that was repaired."""
        self.nodes: list[Node] = []
        self.index: dict[str, int] = {}
        self._report = report
        self._dangling: list[tuple[int, str]] = []
        self._hint: tuple[str, int] = ("", 0)
        self._ends: list[str] = []
        """The rows at which a window said that it stood, since the last rewind."""
        self._rewound_at = 0
        self.has_second_window = False
        """Whether `live` left out turns that were typed in another window, not rewound."""
        self._preserved: dict[int, Preserved] = {}
        """By the boundary's line."""
        self._newest = ROOT
        """The last message so far."""
        self._banners: set[int] = set()
        """The replies that only report an API error."""

    def add(self, node: Node, row: Row) -> None:
        index, at = self.index, len(self.nodes)
        node.uuid = uuid = row.uuid or ""
        # Nearly every row is a new reply or result that follows the message before it.
        if node.role in _ANSWERS and index.get(row.parent_uuid or "") == self._newest == at - 1 and uuid not in index:
            node.parent = self._newest
        elif placed := self._place(node, row):
            node = placed
        else:
            return
        if row.is_api_error_message:
            self._banners.add(at)
        elif node.role != "other":
            self._newest = at
        if uuid:
            index[uuid] = at
        self.nodes.append(node)

    def _place(self, node: Node, row: Row) -> Node | None:
        """The node with its parent, or None if the tree has it already."""
        nodes, index = self.nodes, self.index
        at, wanted, uuid = len(nodes), row.parent_uuid, node.uuid
        if node.role == "boundary":
            wanted = self._before_boundary(node, row)
        elif node.role == "summary" and nodes:
            preserved = self._preserved.get(nodes[_before_attachments(nodes)].line)
            if preserved and preserved.last in index:
                index[preserved.last] = at  # What hangs on those rows from now on comes after the compaction.
        node.parent = parent = index.get(wanted, ROOT) if wanted else ROOT
        if uuid in index:
            first = nodes[index[uuid]]
            if first.uuid != uuid:  # A preserved row, written again.
                return None
            if first.role == node.role and _is_same(first, row, parent):
                if first.parent == parent:
                    return None  # Resuming can write the whole history again.
                node = replace(first, parent=parent)
        elif parent != at - 1 and parent != ROOT and nodes[parent].key == CAVEAT:
            node.parent = at - 1
        elif parent != self._newest and wanted and node.role != "other" and self._is_stale(parent, node.role):
            node.parent = index[wanted] = self._newest  # A later rewind to this prompt hangs on the same row.
        if wanted and parent == ROOT:
            self._dangling.append((at, wanted))
        return node

    def hint(self, leaf: str, explicit: bool) -> None:
        """Take a `last-prompt` row. An explicit leaf rules out the descendants that it has so far."""
        self._hint = leaf, len(self.nodes) if explicit else 0
        if explicit:
            self._ends, self._rewound_at = [], len(self.nodes)
        else:
            self._ends.append(leaf)

    def live(self) -> list[Node]:
        """The live branch, oldest first, with each compaction before the rows that it preserved."""
        nodes = self.nodes
        self._link_orphans()
        path = self._path(self._leaf())
        if len(self._ends) > 1 and len(path) < len(nodes):
            path = self._across_windows(path)
        branch = [nodes[at] for at in (path if len(path) == len(nodes) else self._with_parallel_calls(path))]
        if len(self.index) < len(nodes):
            branch = list({node.line: node for node in branch}.values())
        return self._with_early_compactions(branch) if self._preserved else branch

    def stands_alone(self, branch: list[Node]) -> bool:
        """For the end of a file: whether the live branch starts there, and no window or rewind points further back."""
        leaves = filter(None, [self._hint[0], *self._ends])
        return bool(branch) and branch[0] is self.nodes[0] and all(leaf in self.index for leaf in leaves)

    def has_replies_beside(self, branch: list[Node]) -> bool:
        lines = {node.line for node in branch}
        return any(node.role == "reply" and node.line not in lines for node in self.nodes)

    def _across_windows(self, path: list[int]) -> list[int]:
        """Two windows on one session each write a branch, and Claude Code resumes that of the one closed last.

        If that window only ran commands such as /model, the other one's branch is the conversation.
        """
        nodes, seen = self.nodes, set(path)
        responses = {nodes[at].key for at in path if nodes[at].role == "reply"}
        for end in reversed(self._ends):
            at = leaf = self.index.get(end, ROOT)
            has_answer = False
            while at != ROOT and at not in seen:
                seen.add(at)
                is_new = at >= self._rewound_at and at not in self._banners and nodes[at].key not in responses
                has_answer |= is_new and nodes[at].role == "reply"
                at = nodes[at].parent
            if has_answer:
                since = path[path.index(at) + 1 :] if at in path else path
                if since and all(_is_idle(nodes[each]) for each in since):
                    return self._across_windows(self._path(leaf))
                self.has_second_window = True
                break
        return path

    def _before_boundary(self, node: Node, row: Row) -> str:
        """A boundary has no parent, so that the model gets nothing older. A reader wants it all."""
        if row.uuid not in self.index:
            self._hint = ("", 0)
        candidates = [row.logical_parent_uuid or row.parent_uuid or UNSTATED]
        if preserved := row.preserved:
            self._preserved[node.line] = preserved
            candidates.append(preserved.last)
        return max(candidates, key=lambda uuid: self.index.get(uuid, ROOT))

    def _is_stale(self, parent: int, role: Role) -> bool:
        """Whether a message that hangs on `parent` would pass over later messages although nobody rewound.

        Claude Code can write a retry's error after the answer, or take an old progress row for the end of the
        conversation, and go on from there. A rewind differs in that it cuts just before a prompt.
        """
        nodes, banners = self.nodes, self._banners
        if role == "result" or parent == ROOT or not (nodes[parent].role == "other" or parent in banners):
            return False
        if self._hint[1] > self._newest:  # The user has just chosen a branch.
            return False
        own: list[int] = []
        passed: list[int] = []
        newest = self._newest
        while parent != newest:  # Up to the row that both descend from.
            side = own if parent > newest else passed
            side.append(at := max(parent, newest))
            above = min(nodes[at].parent, at - 1)
            parent, newest = (above, newest) if side is own else (parent, above)
        messages = [at for at in reversed(passed) if nodes[at].role not in ("other", "aside") and at not in banners]
        if not messages:
            return False
        response = nodes[parent].key if parent != ROOT else None
        for at in own:  # Parallel calls and their results may lie there, but no conversation of its own.
            node = nodes[at]
            if node.role not in ("other", "result") and at not in banners and not (node.key and node.key == response):
                return False
        if role == "reply" and all(nodes[at].role == "reply" for at in messages):
            return False  # A second try replaces an answer that broke off.
        first = messages[0]
        if nodes[first].role in ("reply", "result"):
            return True
        return any(nodes[at].key == PROGRESS and at < first and at != nodes[first].parent for at in own or [parent])

    def _link_orphans(self) -> None:
        """A parent may come later in the file. If it is missing, the row before becomes the parent."""
        for at, wanted in self._dangling:
            node = self.nodes[at]
            node.parent = self.index.get(wanted, at - 1)
            if at and wanted not in self.index and wanted != UNSTATED and node.role != "boundary":
                self._report(node.line, "a record's parent is missing, so it follows the record before it")
        self._dangling.clear()

    def _leaf(self) -> int:
        """The last message in the file; with a hint, the last that descends from it."""
        nodes, (uuid, since) = self.nodes, self._hint
        if uuid not in self.index:
            return next((at for at in reversed(range(len(nodes))) if nodes[at].role != "other"), ROOT)
        top = leaf = self.index[uuid]
        # After parallel calls the chain goes on from any one result, so all of that response counts as hinted.
        while not since and 0 <= (up := nodes[top].parent) < top and _is_one_response(nodes[up], nodes[top]):
            top = up
        below = {top}
        for at in range(max(top + 1, since), len(nodes)):
            if nodes[at].parent in below:
                below.add(at)
                leaf = leaf if nodes[at].role == "other" else max(at, leaf)
        is_stale = not since and nodes[leaf].role == "other" and self._is_stale(leaf, "input")
        return self._newest if is_stale else leaf

    def _path(self, at: int) -> list[int]:
        nodes, path, seen = self.nodes, [], bytearray(len(self.nodes))
        if [node.parent for node in nodes] == list(range(ROOT, at)):  # A session that never branched is a line.
            return list(range(at + 1))
        earliest = at
        while at != ROOT:
            path.append(at)
            seen[at] = True
            if at < earliest:
                earliest = at
            node = nodes[at]
            at = node.parent
            if at != ROOT and seen[at]:
                self._report(node.line, "a record is its own ancestor, so it follows the record before it")
                at = earliest - 1
        return path[::-1]

    def _with_parallel_calls(self, path: list[int]) -> list[int]:
        """Each result of parallel calls hangs on its own call, so all but one lie beside the path, as calls may."""
        nodes, on_path = self.nodes, set(path)
        keys = {(nodes[at].role, nodes[at].key) for at in path}
        siblings: dict[int, list[int]] = {}
        beside: set[int] = set()
        previous = path[0] if path else ROOT
        for at, node in enumerate(nodes):
            if at in on_path:
                previous = at
            elif node.parent in on_path or node.parent in beside:
                is_known = node.key is not None and (node.role, node.key) in keys
                if node.role == "other":
                    beside.add(at)
                elif (
                    (node.role == "reply" and is_known)
                    or (node.role == "result" and not is_known)
                    or (node.role == "aside" and node.parent in beside and nodes[node.parent].role == "result")
                ):
                    beside.add(at)
                    keys.add((node.role, node.key))
                    siblings.setdefault(previous, []).append(at)
        return [each for at in path for each in (at, *siblings.get(at, ()))] if siblings else path

    def _with_early_compactions(self, branch: list[Node]) -> list[Node]:
        moved: list[Node] = []
        # Not before the first prompt, where a compaction would be a turn of its own.
        floor = next((at + 1 for at, node in enumerate(branch) if node.role == "input"), 0)
        for node in branch:
            at = _before_attachments(moved) if node.role == "summary" and moved else None
            if at is not None and (preserved := self._preserved.get(moved[at].line)):
                compaction = [*moved[at:], node]
                del moved[at:]
                start = _start_of_tail(moved, floor, preserved)
                moved[start:start] = compaction
                floor = start + len(compaction)
            else:
                moved.append(node)
        return moved


def _before_attachments(nodes: list[Node]) -> int:
    """Where a summary's boundary is. Claude Code may write attachments between the two."""
    return next((at for at in reversed(range(len(nodes))) if nodes[at].role not in ("other", "aside")), 0)


def _start_of_tail(branch: list[Node], floor: int, preserved: Preserved) -> int:
    start, listed = len(branch), set(preserved.uuids)
    for at in reversed(range(floor, len(branch))):
        node = branch[at]
        if node.uuid in listed or node.uuid == preserved.head_uuid:
            start = at
        elif listed and node.role in ("reply", "result"):
            break
    return start


def _is_idle(node: Node) -> bool:
    """Whether the row is neither a prompt nor any part of an answer."""
    texts = [block.text or "" for block in node.row.blocks] if node.row and node.role == "input" else [""]
    return node.role in ("other", "aside") or "".join(texts).startswith(("<command-name>", "<local-command-"))


def _is_one_response(parent: Node, node: Node) -> bool:
    return parent.role == "reply" and (node.role == "result" or (node.role == "reply" and node.key == parent.key))


def _is_same(first: Node, row: Row, parent: int) -> bool:
    """Whether a row with a known uuid is a copy, and not another message that was given the same one."""
    if first.row is None:
        return True
    alike = (first.parent == parent, first.row.timestamp == row.timestamp, first.row.message == row.message)
    return sum(alike) >= 2
