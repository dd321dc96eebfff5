"""From a chat's file to a session."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import DecodeError

from h2go_core import clock, files, ids
from h2go_core.errors import FormatError
from h2go_core.model import Compaction, Context, Reasoning, Result, Session, Text, ToolCall, Turn
from h2go_core.notices import Notices
from h2go_core.transcript import MAX_DEPTH, Transcript, markers
from h2go_vscode import paths, workspaces
from h2go_vscode.codec import log, prompts, rounds, screen, status
from h2go_vscode.codec.records import Call, Header, Part, Request, Round, salvage
from h2go_vscode.codec.rounds import ResponseParts
from h2go_vscode.tools import TOOLS, mcp_tool

_CANCELLED = 2
"""A value of `modelState`."""


def read(path: Path, notices: Notices) -> Session:
    """A log, a snapshot or an export. In a store, a snapshot is stale once a log lies beside it."""
    if path.parent.name in paths.CHAT_FOLDERS and path.with_suffix(".jsonl").is_file():
        path = path.with_suffix(".jsonl")
    return Reader(path, notices).session(workspaces.directory_of(path.absolute().parent))


def read_from(path: Path, offset: int, earlier: int, notices: Notices) -> Session | None:
    """`earlier` is the number of requests before the line at this byte."""
    natives = log.load_from(path, offset, earlier, notices)
    if not natives:
        return None
    session = (reader := Reader(path, notices, natives=natives)).session()
    return None if reader.reaches_back else session


class Reader:
    def __init__(
        self,
        path: Path,
        notices: Notices,
        depth: int = 0,
        seen: set[str] | None = None,
        natives: list[Any] | None = None,
    ) -> None:
        """`natives` are the requests to read in place of the file's."""
        self.path, self.notices, self.depth = path, notices, depth
        self.seen = {path.stem} if seen is None else seen
        """The chats read so far. A link to one of them is not followed."""
        self.transcript = Transcript(notices)
        self.fields, self.natives = ({}, natives) if natives else log.load(path, notices)
        self.reaches_back = False
        """Whether a request adds to a turn that no request before it had."""
        self.directory = ""
        self._unanswered: list[Call] = []
        self._round_ends: dict[str, tuple[Turn, int, datetime | None]] = {}
        self._late: list[tuple[Turn, int, Compaction]] = []

    def session(self, directory: str = "") -> Session:
        for _ in self.requests():
            pass
        self._late.sort(key=lambda late: late[1])
        for turn, at, compaction in reversed(self._late):
            turn.steps.insert(at, compaction)
        header = self._decode(Header, self.fields) or Header()
        directory = directory or paths.local_path(header.working_directory) or self.directory
        is_stored = self.path.parent.name in paths.CHAT_FOLDERS
        id = header.session_id if ids.is_safe(header.session_id) and not is_stored else self.path.stem
        title = header.custom_title or header.computed_title
        session = self.transcript.session("vscode", id, title=title, directory=directory)
        session.is_named = bool(title) and title == header.given_title
        if (found := status.of(session.turns, header)) != session.status:
            session.status = found
        return session

    def requests(self) -> Iterator[tuple[Any, Request]]:
        """Add each request that was not undone to the transcript, then yield it as it is stored and as it was read."""
        self.natives.reverse()
        while self.natives:  # Each request's bytes are let go as soon as it is read.
            native = self.natives.pop()
            request = self._decode(Request, native)
            if request is None or request.is_hidden:
                continue
            if request.should_be_removed_on_send is None or request.should_be_removed_on_send.after_undo_stop:
                self._request(request)
                yield native, request

    def _decode(self, type: Any, native: Any) -> Any:
        lost: list[str] = []
        try:
            return salvage(type, log.as_bytes(native), lost)
        except (DecodeError, RecursionError):
            lost.append("request")
        finally:
            for name in lost:
                self.notices.add("damaged", f"{self.path}: skipped a damaged value ({name})")

    def _request(self, request: Request) -> None:
        transcript, metadata, text = self.transcript, request.result.metadata, prompts.typed(request)
        time = clock.parse(request.timestamp)
        # Calls that the limit on rounds cut off are answered in the request that goes on.
        for call in self._unanswered:
            if result := metadata.tool_call_results.get(call.id):
                transcript.result(call.id, rounds.result(result))
        self._unanswered.clear()
        if not transcript.turns:
            calls = {call.id for round in metadata.tool_call_rounds for call in round.tool_calls}
            self.reaches_back |= bool(request.confirmation) or not calls.issuperset(metadata.tool_call_results)
        is_command = text.partition(" ")[0].strip() == "/compact" and request.response and not metadata.tool_call_rounds
        if transcript.turns and (request.is_system_initiated or request.confirmation):
            transcript.context(text if request.is_system_initiated else "")
        elif request.is_system_initiated:
            transcript.prompt([Context(text)], time)
        elif not is_command and (
            text or request.response or request.variable_data.variables or metadata.tool_call_rounds
        ):
            transcript.prompt(prompts.prompt(request), time)
        if not is_command:
            self._response(request, clock.parse(request.model_state.completed_at) or time)
        own = {round.id for round in metadata.tool_call_rounds}
        for digest in metadata.digests:
            place = self._round_ends.get(digest.tool_call_round_id)
            self.reaches_back |= not place
            if place and digest.tool_call_round_id not in own and not markers.is_note(digest.text):
                turn, at, ended = place
                self._late.append((turn, at, Compaction(digest.text, ended)))
        failure = request.result.error_details
        if failure and failure.message not in ("Canceled", "Cancelled"):
            transcript.error(failure.message, is_limit=failure.is_rate_limited or failure.is_quota_exceeded)
        elif (failure or request.is_canceled or request.model_state.value == _CANCELLED) and not is_command:
            transcript.interrupted()
        if not self.directory:
            base = next((part.base_uri.path.rstrip("/") for part in request.response if part.base_uri), "")
            self.directory = paths.local_path(metadata.cache_key.partition(",")[0]) or paths.native_path(base)

    def _response(self, request: Request, time: datetime | None) -> None:
        metadata = request.result.metadata
        shown = ResponseParts(request.response, metadata.tool_call_rounds)
        model = metadata.resolved_model or request.model_id.rpartition("/")[2]
        all_rounds = metadata.tool_call_rounds
        has_rounds = any(r.response or r.tool_calls or r.thinking or r.hook_context for r in all_rounds)
        for part in request.response:
            if part.kind not in screen.KNOWN:
                self.notices.unknown(part.kind)
            elif part.kind in screen.UNREAD and not has_rounds:
                self.notices.add("unsupported", f"A {part.kind} widget is left out")
        if not has_rounds:
            self._from_screen(self.transcript, shown.main, shown, time, model)
        elif not any(round.thinking for round in all_rounds):
            thoughts = [part for part in shown.main if part.kind == "thinking"]
            self._from_screen(self.transcript, thoughts, shown, clock.parse(request.timestamp), model)
        digests = {digest.tool_call_round_id: digest.text for digest in metadata.digests}
        for round in all_rounds:
            round_time = clock.parse(round.timestamp) or time
            self._round(round, request, shown, round_time, round.model_id or model)
            if round.id in digests:
                self.transcript.compaction(digests[round.id], round_time)
            if self.transcript.turns:
                self._round_ends[round.id] = self.transcript.turn, len(self.transcript.turn.steps), round_time
        if has_rounds and request.result.error_details and not (all_rounds[-1].response or all_rounds[-1].tool_calls):
            # What was streamed before a failure or a stop is only on the screen.
            last = max(
                (at for at, part in enumerate(shown.main) if part.kind in (screen.TOOL, screen.EDIT)), default=-1
            )
            said = [part for part in shown.main[last + 1 :] if part.kind != "thinking"]
            self._from_screen(self.transcript, said, shown, time, model)

    def _round(self, round: Round, request: Request, shown: ResponseParts, time: datetime | None, model: str) -> None:
        transcript, response = self.transcript, object()
        if round.thinking:
            thought = round.thinking.text
            transcript.reply(
                Reasoning(thought if isinstance(thought, str) else "".join(thought)), time, model, response
            )
            if round.thinking.encrypted:
                transcript.signed()
        if round.response:
            transcript.reply(Text(round.response), time, model, response)
        for native in round.tool_calls:
            answer = request.result.metadata.tool_call_results.get(native.id)
            result = rounds.result(answer) if answer else None
            part = shown.part_for(native, bool(result and result.is_error))
            call = TOOLS.call(native.id, native.name, screen.parsed(native.arguments))
            transcript.reply(call, time, model, response)
            call.id = rounds.model_id(native)
            if part:
                if result and markers.is_excerpt(result.output):
                    result.output = screen.result(part).output
                if result and (failed := screen.failed(part)) is not None:
                    result.is_error = failed
                self._complete(call, part, shown, result)
            if result and not (call.kind == "question" and result.output.startswith(rounds.CANCELLED)):
                transcript.result(native.id, result)
            else:
                self._unanswered.append(native)
        if round.hook_context:
            transcript.context(round.hook_context)

    def _from_screen(
        self, transcript: Transcript, parts: list[Part], shown: ResponseParts, time: datetime | None, model: str = ""
    ) -> None:
        for item in screen.items(parts):
            if not isinstance(item, Part):
                transcript.reply(item, time, model)
                continue
            call = TOOLS.call(item.tool_call_id or "edit", screen.name(item), screen.arguments(item))
            result = screen.result(item)
            transcript.reply(call, time, model)
            transcript.result(call.id, result)
            if transcript is self.transcript:
                self._complete(call, item, shown, result)

    def _complete(self, call: ToolCall, part: Part, shown: ResponseParts, result: Result | None) -> None:
        """Add what only the screen knows: an MCP server's real name, and a subagent's work."""
        if named := part.mcp_tool:
            call.kind, call.arguments = "mcp", {"server": named.server, "tool": named.tool, "input": call.input}
        elif call.kind == "mcp" and part.source and part.source.label:
            tool = mcp_tool(call.name, part.source.server_label) or mcp_tool(call.name, part.source.label)
            call.arguments |= {"server": part.source.label, "tool": tool} if tool else {}
        if part.subagent_chat:
            call.child = self._linked(part.subagent_chat)
        if call.child is None and (work := shown.delegated.pop(part.tool_call_id, None)):
            child = Transcript(self.notices)
            time = self.transcript.turn.time
            child.prompt([Text(str(call.input.get("prompt") or call.input.get("query") or ""))], time)
            self._from_screen(child, work, shown, time)
            child.reply(Text(result.output if result else ""), time)
            call.child = child.session("vscode", call.id, title=str(call.input.get("description") or ""))
        if call.child:
            call.child.agent = str(call.arguments.get("agent") or "")

    def _linked(self, id: str) -> Session | None:
        path = linked_chat(self.path, id)
        if path is None:
            self.notices.add("damaged", "A subagent's chat is missing, so only what its call shows is kept")
            return None
        if path.stem in self.seen:
            return None
        if self.depth == MAX_DEPTH:
            self.notices.add("oversized", f"A subagent more than {MAX_DEPTH} levels down is left out")
            return None
        self.seen.add(path.stem)
        try:
            return Reader(path, self.notices, self.depth + 1, self.seen).session()
        except (FormatError, OSError):
            self.notices.add("damaged", f"{path}: skipped a subagent's chat that cannot be read")
            return None


def linked_chat(parent: Path, id: str) -> Path | None:
    """The file of a subagent's chat, which lies beside its parent's."""
    return files.inside(parent.parent, f"{id}.jsonl") if ids.is_safe(id) and paths.SUBAGENT in id else None
