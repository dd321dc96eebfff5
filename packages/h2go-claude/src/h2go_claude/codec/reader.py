"""Reading a transcript, with its subagents and long outputs."""

import re
from pathlib import Path

from msgspec import Struct

from h2go_claude import tasks
from h2go_claude.codec import content, labels, status
from h2go_claude.codec.conversation import CallSite, Conversation
from h2go_claude.codec.log import Log
from h2go_claude.codec.records import LABEL, Details
from h2go_claude.codec.sidefiles import Agent, SideFiles
from h2go_claude.codec.tree import Node, Tree
from h2go_core import jsonl
from h2go_core.errors import FormatError
from h2go_core.model import Result, Session, Text
from h2go_core.notices import Notices
from h2go_core.store import Entry, readings
from h2go_core.transcript import MAX_DEPTH

_UUID = re.compile(r"\w{8}(-\w{4}){3}-\w{12}")
_NO_CALL = "A subagent that no Agent call started, such as a skill's, is left out"


class Reading(Struct):
    """A session, and where each piece of it came from, which is what a fork needs."""

    session: Session
    log: Log
    branch: list[Node]
    starts: dict[int, int]
    """Where in the branch each turn starts."""
    approvals: dict[int, list[int]]
    """By turn, the nodes before its start that hold its prompt beside a tool's result."""
    agent: Agent | None = None
    children: dict[int, "Reading"] = {}
    spills: dict[int, tuple[str, Path]] = {}
    """Both by the identity of the call. A spill is the path that the session names, and the file."""


def read(path: Path, notices: Notices) -> Session:
    return readings.keep(path, reading := trace(path, notices), reading.session)


def recall(path: Path) -> Reading:
    return readings.recall(path, Reading) or trace(path, Notices())


def read_from(entry: Entry, offset: int, notices: Notices) -> Session | None:
    reading = trace(Path(entry.path), notices, offset)
    has_tasks = any(call.name in tasks.NAMES for call in reading.session.calls())  # Their list began earlier.
    return reading.session if reading.log.main.stands_alone(reading.branch) and not has_tasks else None


def trace(path: Path, notices: Notices, start: int = 0) -> Reading:
    file = Log(path, notices, start)
    id = path.stem
    if not id.startswith("agent-") and not _UUID.fullmatch(id):  # It was saved under another name.
        id = next((label.session_id for label in jsonl.decodable(LABEL, file.lines(file.main.nodes[:1]))), "") or id
    title = labels.title(file.labels, file.main.index.__contains__)
    side = SideFiles(path)
    reading = _Reader(side, notices).read(file, file.main, id, title, "", 0)
    reading.session.is_named = any(label.custom_title.strip() for label in file.labels)
    if (found := status.of(reading.session.turns, file.mode)) != reading.session.status:
        reading.session.status = found
    if strays := side.unclaimed():
        live = {"", *(call.id for call in reading.session.calls())}
        for _ in (agent for agent in strays if agent.meta.agent_type and agent.meta.tool_use_id in live):
            notices.add("unsupported", _NO_CALL)
    return reading


class _Reader:
    def __init__(self, side: SideFiles, notices: Notices) -> None:
        self.side, self.notices = side, notices

    def read(self, file: Log, tree: Tree, id: str, title: str, agent: str, depth: int) -> Reading:
        conversation, branch = Conversation(self.notices), file.live(tree)
        conversation.take(branch)
        directory = labels.directory(file.labels, file.directory)
        session = conversation.transcript.session("claude", id, title=title, directory=directory, agent=agent)
        reading = Reading(session, file, branch, conversation.starts, conversation.approvals)
        inline = _by_prompt(file) if tree is file.main else {}
        for key, site in conversation.sites.items():
            details = content.try_decode(Details, site.answer.tool_use_result) if site.answer else None
            if site.call.result and (spill := self._complete(site, site.call.result, details)):
                reading.spills[key] = spill
            if site.call.kind == "task" and (child := self._child(site, details, reading, inline, depth + 1)):
                site.call.child, reading.children[key] = child.session, child
        for _ in _without_call(inline, tree):
            self.notices.add("unsupported", _NO_CALL)
        return reading

    def _complete(self, site: CallSite, result: Result, details: Details | None) -> tuple[str, Path] | None:
        """Put the whole output in place of what the model got."""
        if site.answer is None:
            return None
        if result.output.startswith(content.SPILLED):
            named, path = self.side.spilled(result.output)
            if path:
                if path.stat().st_size > jsonl.MAX_RECORD:
                    raise FormatError(f"{path} is over the limit of {jsonl.MAX_RECORD >> 20} MiB for one output.")
                result.output = path.read_bytes().decode(errors="replace")
                return named, path
            self.notices.add("damaged", "The file with a long tool output is missing, so only its start is kept")
            result.output = max(result.output, content.displayed_output(site.answer.tool_use_result), key=len)
        elif site.answer.hint == "excerpt":
            result.output = content.displayed_output(site.answer.tool_use_result) or result.output
        elif site.call.kind == "task" and details and (report := content.content_in(details.content)):
            # Without ids, usage and advice, but with the place where the subagent left its work.
            footer = result.output.rpartition("agentId: ")[2].split("\n")
            worktree = [line for line in footer if line.startswith(("worktreePath: ", "worktreeBranch: "))]
            result.output = "\n".join([content.result_of(report, False, self.notices).output, *worktree])
        return None

    def _child(
        self, site: CallSite, details: Details | None, parent: Reading, inline: dict[str, list[Tree]], depth: int
    ) -> Reading | None:
        call, arguments = site.call, site.call.arguments
        title, name = str(arguments.get("description") or ""), str(arguments.get("agent") or "")
        waiting = inline.get(arguments["prompt"], [])
        while waiting and waiting[-1].nodes[0].line < site.line:  # Those are of calls that were rewound.
            waiting.pop()
        if waiting:
            tree = waiting.pop()
            child = self.read(parent.log, tree, f"agent-{tree.nodes[0].line}", title, name, depth)
        elif agent := self.side.claim(call.id, details and details.agent_id, arguments["prompt"]):
            if depth > MAX_DEPTH:
                self.notices.add("oversized", f"A subagent more than {MAX_DEPTH} levels down is left out")
                return None
            file, meta = Log(agent.path, self.notices), agent.meta
            title, name = meta.description or title, meta.agent_type or name
            child = self.read(file, file.main, f"agent-{agent.id}", title, name, depth)
            child.agent = agent
        else:
            return None
        child.session.directory = child.session.directory or parent.session.directory
        for first in child.session.turns[:1]:
            if 0 not in child.starts:  # Some versions left it out of the subagent's file.
                first.prompt.append(Text(arguments["prompt"]))
        return child if child.session.turns else None


def _without_call(inline: dict[str, list[Tree]], main: Tree) -> list[Tree]:
    """The inline subagents that are left over, less those of rewound calls and Claude Code's own warm-up."""
    if not any(inline.values()):
        return []
    inputs = (block.input for node in main.nodes if node.row for block in node.row.blocks)  # Live rows were let go.
    rewound = [input.get("prompt") for input in inputs if isinstance(input, dict)]
    return [tree for prompt, trees in inline.items() if prompt not in ("Warmup", *rewound) for tree in trees]


def _by_prompt(file: Log) -> dict[str, list[Tree]]:
    """Inline subagents, newest first. Nothing but its prompt ties one to its call."""
    found: dict[str, list[Tree]] = {}
    for tree in reversed(file.sidechains):
        if row := next((node.row for node in file.live(tree) if node.role == "input"), None):
            found.setdefault("".join(block.text or "" for block in row.blocks), []).append(tree)
    return found
