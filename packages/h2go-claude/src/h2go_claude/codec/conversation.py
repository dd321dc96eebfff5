"""From the rows of a branch to turns."""

from datetime import datetime

from msgspec import Struct

from h2go_claude import tasks
from h2go_claude.codec import content, prompts, status
from h2go_claude.codec.records import FILLER, INTERRUPTION, SYNTHETIC, Attachment, Block, Message, Origin, Row
from h2go_claude.codec.tree import Node
from h2go_claude.tools import TOOLS
from h2go_core import clock
from h2go_core.model import Context, Media, PromptPart, Reasoning, Result, Text, ToolCall
from h2go_core.notices import Notices
from h2go_core.transcript import Transcript


class CallSite(Struct, gc=False):
    """A call that may have something in a side file, and the rows that made and answered it."""

    call: ToolCall
    line: int
    answer: Row | None = None


class _Command(Struct, gc=False):
    """A slash command. It is a prompt only if the model gets it, which the next rows tell."""

    parts: list[PromptPart]
    time: datetime | None
    position: int


class Conversation:
    def __init__(self, notices: Notices) -> None:
        self.notices, self.transcript = notices, Transcript(notices)
        self.starts: dict[int, int] = {}
        """For each turn that has a prompt, how many nodes came before it."""
        self.approvals: dict[int, list[int]] = {}
        """For each turn whose prompt was typed with approvals, the earlier nodes that hold it beside their results."""
        self.sites: dict[int, CallSite] = {}
        """By the identity of the call, since ids may repeat."""
        self._position = 0
        self._command: _Command | None = None
        self._typed: list[tuple[int, Row, list[Block]]] = []
        """Text typed with approvals. Its turn starts once all calls of that response have their results."""
        self._tasks = tasks.TaskList()
        self._last_result: Result | None = None
        self._response: str | None = None
        self._time: datetime | None = None

    def take(self, nodes: list[Node]) -> None:
        for position, node in enumerate(nodes, self._position):
            if (row := node.row) is None:
                continue
            self._position, node.row = position, None  # The turns can then take the rows' memory.
            if self._typed and node.role not in ("result", "aside") and node.key != (self._response or ""):
                self._typed_prompt()
            if node.role == "reply":
                self._reply(row, node)
            elif node.role == "result":
                self._results(row)
            elif node.role == "summary":
                summary = content.result_of(row.blocks, False, self.notices).output
                self.transcript.compaction(summary, clock.parse(row.timestamp))
                self._command = None
            elif row.attachment:
                self._attachment(row, row.attachment)
            else:
                self._input(row, row.blocks, bool(row.is_meta), _kind(row.origin))
        self._position += 1
        if self._typed:
            self._typed_prompt()

    def _reply(self, row: Row, node: Node) -> None:
        message, transcript = row.message, self.transcript
        model = message.model or "" if type(message) is Message else ""
        if row.is_api_error_message or model == SYNTHETIC:
            text = content.result_of(row.blocks, False, self.notices).output
            if text not in (FILLER, "(no content)"):
                self._run_command()
                transcript.error(text, is_limit=row.error in ("rate_limit", "billing_error"))
            return
        if self._command:
            self._run_command()
        response = node.key
        if response is None or response != self._response:
            self._response, self._time = response, clock.parse(row.timestamp)
        time = self._time
        for block in row.blocks:
            kind = block.type
            if kind == "tool_use" or kind == "server_tool_use" or kind == "mcp_tool_use":
                call = TOOLS.call(block.id, block.name, block.input)
                transcript.reply(call, time, model, response)
                if call.kind == "task":
                    self.sites[id(call)] = CallSite(call, node.line)
            elif kind == "text":
                text = block.text or ""
                if row.hint == "reasoning":
                    text = text.removeprefix(content.REASONING[0]).removesuffix(content.REASONING[1])
                    transcript.reply(Reasoning(text), time, model, response)
                elif text != "(no content)":
                    transcript.reply(Text(text), time, model, response)
            elif kind == "thinking":
                transcript.reply(Reasoning(block.thinking or ""), time, model, response)
                transcript.signed()
            elif kind == "redacted_thinking":
                transcript.signed()
            elif block.tool_use_id:  # The API ran the tool itself.
                self._result(row, block)
            elif kind != "fallback":
                self.notices.unknown(block.type)

    def _results(self, row: Row) -> None:
        others = []
        for block in row.blocks:
            if block.type == "tool_result":
                self._result(row, block)
            else:
                others.append(block)
        if not others:
            return
        if not row.is_meta and any(block.text and prompts.is_typed(block.text) for block in others):
            self._typed.append((self._position, row, others))
        else:
            self._input(row, others, True, "")

    def _typed_prompt(self) -> None:
        typed, self._typed = self._typed, []
        self.approvals[len(self.transcript.turns)] = [position for position, _, _ in typed]
        parts: list[PromptPart] = []
        for part in (content.part_of(block, self.notices) for _, _, blocks in typed for block in blocks):
            parts += prompts.parts_of(part, injected=False) if isinstance(part, str) else filter(None, [part])
        self._prompt(parts, clock.parse(typed[0][1].timestamp), self._position)

    def _result(self, row: Row, block: Block) -> None:
        result = self._last_result = content.result_of(block.content, block.is_error is True, self.notices)
        if call := self.transcript.result(block.tool_use_id, result):
            if row.tool_use_result or result.output.startswith(content.SPILLED):
                self.sites.setdefault(id(call), CallSite(call, 0)).answer = row
            if call.name in tasks.NAMES and not result.is_error:
                self._tasks.fold(call, result.output)
            elif call.kind == "question" and status.is_dismissed(result):
                call.result = None

    def _attachment(self, row: Row, attachment: Attachment) -> None:
        if attachment.type == "queued_command":  # Typed or sent while a tool ran.
            origin = "task-notification" if attachment.command_mode == "task-notification" else _kind(attachment.origin)
            self._input(row, content.content_in(attachment.prompt), bool(attachment.is_meta), origin)
            return
        # What comes once a turn is under way is Claude Code reading recent files again, after a compaction.
        is_under_way = not self._command and any(turn.steps for turn in self.transcript.turns[-1:])
        if not is_under_way and (part := content.attached(attachment)):
            self._inject([part])

    def _input(self, row: Row, blocks: list[Block], injected: bool, origin: str) -> None:
        parts: list[PromptPart] = []
        is_command = False
        for block in blocks:
            part = content.part_of(block, self.notices)
            if not isinstance(part, str):
                parts += [part] if part else []
            elif row.hint == "prompt":
                parts.append(Text(part))
            elif not injected and (command := prompts.command(part)):
                parts.append(Text(command))
                is_command = True
            else:
                if origin != "human" and part.startswith(INTERRUPTION):
                    self.transcript.interrupted()
                parts += prompts.parts_of(part, injected=injected, origin=origin)
        if is_command:
            self._command = _Command(parts, clock.parse(row.timestamp), self._position)
        elif any(type(part) is Text or (type(part) is Media and not injected) for part in parts):
            self._prompt(parts, clock.parse(row.timestamp), self._position)
        else:
            if not injected and any(type(part) is Context and not part.ambient for part in parts):
                self._command = None  # What follows answers this report, not the command.
            self._inject(parts)

    def _inject(self, parts: list[PromptPart]) -> None:
        if command := self._command:
            command.parts += parts
            is_expansion = any(type(part) is Context and not part.ambient for part in parts)
            if is_expansion and self._position == command.position + 1:
                self._run_command()
            return
        for part in parts:
            if isinstance(part, Media):  # Such as the pages of a PDF, which follow the call that read it.
                (self._last_result.media if self._last_result else self.transcript.turn.prompt).append(part)
            else:
                self.transcript.context(part.text, ambient=type(part) is Context and part.ambient)

    def _run_command(self) -> None:
        if command := self._command:
            self._prompt(command.parts, command.time, command.position)

    def _prompt(self, parts: list[PromptPart], time: datetime | None, position: int) -> None:
        self.starts[len(self.transcript.turns)] = position
        self.transcript.prompt(parts, time)
        self._command = self._last_result = self._response = None


def _kind(origin: Origin | str | None) -> str:
    return origin.kind if isinstance(origin, Origin) else origin or ""
