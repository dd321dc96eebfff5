"""Reading the live branch of a session."""

import re
from datetime import datetime
from pathlib import Path

from h2go_core import clock, store
from h2go_core.errors import FormatError
from h2go_core.model import Media, Mode, PromptPart, Reasoning, Result, Session, Status, Text, ToolCall
from h2go_core.notices import Notices
from h2go_core.store import readings
from h2go_core.transcript import MAX_DEPTH, Transcript
from h2go_pi.codec import prompts, records
from h2go_pi.codec.records import Block, Content, Entry, Extra, Message
from h2go_pi.codec.tree import Tree
from h2go_pi.tools import READING, TOOLS

_BOOKKEEPING = {"model_change", "thinking_level_change", "label", "usage", "custom"}
_LIMIT = re.compile(r"^(402|429)\b|(usage|rate).?limit|quota|credit balance|out of extra usage", re.IGNORECASE)
"""Pi keeps only the text of an error."""
_OTHER_BRANCH = "A turn on another branch is left out, as after /tree or when a second Pi added it. /tree shows it"
"""The file looks the same for both, so this cannot count as a loss."""


def read(path: Path, notices: Notices) -> Session:
    tree = Tree.load(path, notices)
    if not (tree.header.id or any(node.entry.message for node in tree.nodes)):
        raise FormatError(f"{path} is not a Pi session: it has neither a header nor a message.")
    return readings.keep(path, reader := Reader(tree, notices), reader.session)


def read_from(stored: store.Entry, offset: int, notices: Notices) -> Session | None:
    tree = Tree.load(Path(stored.path), notices, offset)
    return Reader(tree, notices).session if tree.stands_alone() else None


class Reader:
    def __init__(self, tree: Tree, notices: Notices, depth: int = 0) -> None:
        self.notices, self.transcript, self._depth = notices, Transcript(notices), depth
        self._tools: set[str] = set()
        self._mode: Mode = ""
        self._is_copy_untouched = False
        self.tree, self.branch, edit = tree, tree.branch(), None
        for node in self.branch:
            if node.entry.type == "context_edit":
                edit = edit if node.anchor is None else node
            elif edit and edit.anchor == node.index:
                self._edited(node.entry, edit.entry, node.index)
            else:
                self._entry(node.entry, node.index)
            node.turn = max(len(self.transcript.turns) - 1, 0)
        for node in self.branch:
            if node.entry.type == "context_edit" and node.anchor is not None:
                node.turn = tree.nodes[node.anchor].turn
        if left := tree.left_prompts(self.branch):
            notices.add("lineage", _OTHER_BRANCH, left)
        header, info = tree.header, tree.info
        self.session = self.transcript.session("pi", header.id, title=records.title(info), directory=header.cwd or "")
        self.session.is_named = bool(records.title(info)) and (info.h2go is None or info.h2go.is_named)
        if self._tools and self._tools.issubset(READING) and not self._is_copy_untouched:
            self.session.status = Status(self._mode or "read_only")
        elif self._is_copy_untouched:
            self.session.status = Status(self._mode)

    def _entry(self, entry: Entry, index: int) -> None:
        transcript, time = self.transcript, clock.parse(entry.timestamp)
        if entry.type == "message" and entry.message:
            self._message(entry.message, entry.h2go, time, index)
        elif entry.type == "custom_message":
            self._context(entry.content)
        elif entry.type == "compaction" and transcript.turns:
            transcript.compaction(entry.summary, time)
        elif entry.type in ("compaction", "branch_summary"):  # Before any turn, a compaction replaces nothing.
            transcript.context(entry.summary)
        elif entry.type == "session_info":
            if entry.h2go:
                self._mode, self._is_copy_untouched = entry.h2go.mode, True
        elif entry.type not in _BOOKKEEPING:
            self.notices.unknown(entry.type)

    def _edited(self, entry: Entry, edit: Entry, index: int) -> None:
        """The next model gets no more than Pi's would, since an extension may have taken a secret out."""
        message, content = entry.message, edit.replacement.content if edit.replacement else None
        if not (message and message.stop_reason in ("error", "length")):  # Pi itself hides these, and tries again.
            self.notices.add("unsupported", "What an extension took out of the model's context is left out")
        if message:
            message.content = content
        entry.content = content
        if content is not None or not message or message.role != "user":
            self._entry(entry, index)

    def _message(self, message: Message, extra: Extra | None, time: datetime | None, index: int) -> None:
        match message.role:
            case "user":
                self.transcript.prompt(self._prompt(message.content, is_own=extra is not None), time)
            case "assistant":
                self._is_copy_untouched = False
                self._reply(message, time, index)
            case "toolResult":
                self._result(message, extra)
            case "bashExecution":
                ending = "was cancelled" if message.cancelled else f"exited with code {message.exit_code or 0}"
                text = f"The user ran <command>{message.command}</command>, which {ending}:\n{message.output}"
                self.transcript.context(text, ambient=message.exclude_from_context)  # `!!` keeps it from any model.
            case "custom" | "hookMessage":
                self._context(message.content)
            case "system":
                self._tools -= {tool.name for tool in message.tools_removed}
                self._tools |= {tool.name for tool in message.tools_added}
            case role:
                self.notices.unknown(role)

    def _prompt(self, content: Content | None, is_own: bool) -> list[PromptPart]:
        texts, media = self._split(content)
        return [*(part for text in texts for part in ([Text(text)] if is_own else prompts.parts_of(text))), *media]

    def _context(self, content: Content | None) -> None:
        texts, media = self._split(content)
        self.transcript.context("\n".join(texts))
        if media:
            self.notices.add("unsupported", "An image in an extension's message is left out", len(media))

    def _split(self, content: Content | None) -> tuple[list[str], list[Media]]:
        texts, media = [], []
        for block in records.blocks(content):
            if block.type == "text":
                texts.append(block.text)
            elif block.type == "image":
                media.append(Media(block.mime_type, block.data))
            else:
                self.notices.unknown(block.type)
        return texts, media

    def _reply(self, message: Message, time: datetime | None, index: int) -> None:
        transcript, blocks = self.transcript, records.blocks(message.content)
        for block in blocks:
            if part := self._part(block):
                transcript.reply(part, time, message.model or "", index)
            if block.thinking_signature:
                transcript.signed()
        if message.stop_reason not in ("error", "aborted"):
            return
        for block in blocks:
            if block.type == "toolCall":
                transcript.result(block.id, Result("The response broke off, so this call did not run.", is_error=True))
        if message.stop_reason == "aborted":
            transcript.interrupted()
        else:
            banner = message.error_message or "Unknown error"
            transcript.error(banner, is_limit=bool(_LIMIT.search(banner)))

    def _part(self, block: Block) -> Text | Reasoning | ToolCall | None:
        match block.type:
            case "text":
                return Text(block.text)
            case "thinking":
                return Reasoning(block.thinking)
            case "toolCall":
                return TOOLS.call(block.id, block.name, block.arguments)
        self.notices.unknown(block.type)
        return None

    def _result(self, message: Message, extra: Extra | None) -> None:
        texts, media = self._split(message.content)
        output = extra.output if extra and extra.output is not None else "\n".join(texts)
        call = self.transcript.result(message.tool_call_id, Result(output, bool(message.is_error), media))
        if call is None:
            return
        match message.details:
            case {"server": str(server), "tool": str(tool)} if call.name.startswith("mcp__"):
                call.kind, call.arguments = "mcp", {"server": server, "tool": tool, "input": call.input}
        if extra and extra.child and self._depth == MAX_DEPTH:
            self.notices.add("oversized", f"A subagent more than {MAX_DEPTH} levels deep is left out")
        elif extra and extra.child:
            call.child = Reader(Tree(enumerate(extra.child)), self.notices, self._depth + 1).session
            call.child.agent = extra.agent
