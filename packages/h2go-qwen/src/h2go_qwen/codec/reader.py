"""From a session file, and those of its subagents, to a session."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import clock, files, ids, jsonl
from h2go_core.errors import FormatError
from h2go_core.model import Reasoning, Reply, Session, Text, ToolCall
from h2go_core.notices import Notices
from h2go_core.store import Entry, readings
from h2go_core.transcript import MAX_DEPTH, Transcript, genai, markers
from h2go_qwen import paths
from h2go_qwen.codec import prompts, status
from h2go_qwen.codec.records import BOOKKEEPING, Content, Event, Outcome, Payload, Record, Subagent
from h2go_qwen.codec.tree import Tree
from h2go_qwen.tools import TOOLS

PAYLOAD = Decoder(Payload)
_SUBAGENT, _STRING = Decoder(Subagent), Decoder(str)
_FOOTER = re.compile(
    r"\nError: (.*)\nExit Code: (.*)\nSignal: (.*)(?:\nBackground PIDs: .*)?\nProcess Group PGID: .*\Z"
)
_LIMIT = re.compile(r"(?i)quota|rate.?limit")
_TRAILER = re.compile(r"\n\nResume (?:the prior task|\[)[^\n]*\Z")
_OTHER_WINDOW = "Qwen Code lost a turn that a second window added to this session, so it is left out"


def read(path: Path, notices: Notices) -> Session:
    return readings.keep(path, reader := Reader(path, notices), reader.read())


def read_from(entry: Entry, offset: int, notices: Notices) -> Session | None:
    session = (reader := Reader(Path(entry.path), notices, start=offset)).read()
    tree = reader.tree
    # An earlier rewind would excuse the prompts off the branch.
    is_sure = tree.stands_alone and not reader.has_doubtful_child and (tree.has_rewind or not tree.left_prompts)
    return session if is_sure else None


class Reader:
    def __init__(self, path: Path, notices: Notices, parent: "Reader | None" = None, start: int = 0) -> None:
        self.tree, self.notices = Tree(path, notices, start), notices
        self.transcript = Transcript(notices)
        self.turn_of: dict[int, int] = {}
        """For a fork: by line number, the turn that needs the line."""
        self.children: dict[Path, int] = parent.children if parent else {}
        """The file of each subagent at any depth, and the main conversation's turn that started it."""
        self.has_doubtful_child = False
        """Whether a subagent may belong to an earlier call with the same id."""
        self._root: Reader = parent._root if parent else self
        self._depth: int = parent._depth + 1 if parent else 0
        self._id = next((node.record.session_id for node in reversed(self.tree.branch)), "") or path.stem
        self._subagents: dict[str, list[tuple[Path, Subagent]]] = (
            parent._subagents if parent else self._find_subagents()
        )
        self._tracker = status.Tracker()
        self._command = ""
        """The slash command whose expansion is the next prompt."""

    def read(self) -> Session:
        tree, turns = self.tree, self.transcript.turns
        for node in tree.branch:
            try:
                self._record(node.record)
            except DecodeError as error:
                jsonl.damaged(self.notices, tree.path, node.number, error)
                continue
            precedes_prompt = bool(self._command) or node.record.subtype == "at_command"
            self.turn_of[node.number] = len(turns) - (not precedes_prompt)
        if not tree.has_rewind and (lost := tree.left_prompts):
            self.notices.add("damaged", _OTHER_WINDOW, lost)
        named = next(jsonl.decodable(PAYLOAD, [bytes(tree.title.system_payload)] if tree.title else []), Payload())
        directory = next((node.record.cwd for node in tree.branch if node.record.cwd), "")
        session = self.transcript.session("qwen", self._id, title=named.custom_title, directory=directory)
        session.is_named = bool(named.custom_title) and named.title_source != "auto"
        session.status = self._tracker.status(turns)
        return session

    def _record(self, record: Record) -> None:
        if record.type == "user":
            self._user(record)
        elif record.type == "assistant":
            self._assistant(record)
        elif record.type == "tool_result":
            self._results(record)
        elif record.type != "system":
            self.notices.unknown(record.type)
        elif record.subtype not in BOOKKEEPING:
            self._system(record, jsonl.decode(PAYLOAD, record.system_payload))
        if record.h2go:
            self._tracker.mode = record.h2go.mode

    def _user(self, record: Record) -> None:
        command, self._command = self._command, ""
        if record.subtype in ("", "mid_turn_user_message", "realtime_message"):
            typed = command or jsonl.decode(PAYLOAD, record.system_payload).display_text
            return self.transcript.prompt(prompts.read(record, typed, self.notices), clock.parse(record.timestamp))
        text = "\n".join(part.text for part in record.parts if part.text)
        self._tracker.notify(text)
        self.transcript.context(text)

    def _assistant(self, record: Record) -> None:
        time = clock.parse(record.timestamp)
        for part in _reply_parts(record):
            self.transcript.reply(part, time, record.model, record.uuid)
            if isinstance(part, ToolCall) and self._subagents.get(part.id):
                self._root.has_doubtful_child |= len(self._subagents[part.id]) > 1 or part.kind != "task"
                part.child = self._child(*self._subagents[part.id].pop(0))
        if any(part.thought_signature for part in record.parts):
            self.transcript.signed()
        if any(genai.media_in(record.parts, self.notices)):
            self.notices.add("unsupported", "An image that the model made is left out")

    def _results(self, record: Record) -> None:
        outcome = record.tool_call_result or Outcome()
        for id, result in genai.results_in(record.parts, self.notices):
            if record.h2go and markers.is_excerpt(result.output):
                result.output = next(jsonl.decodable(_STRING, [bytes(outcome.result_display)]), result.output)
            result.is_error |= outcome.status in ("error", "cancelled")
            call = self.transcript.result(id or outcome.call_id, result)
            if call and not record.h2go:
                if call.kind == "shell":
                    result.output = _command_output(result.output)
                self._tracker.follow(call)
        if outcome.status == "cancelled":
            self.transcript.interrupted()

    def _system(self, record: Record, payload: Payload) -> None:
        if record.subtype == "ui_telemetry":
            self._event(payload.ui_event or Event())
        elif record.subtype == "slash_command":
            if payload.sent_to_model or payload.raw_command != self._command:
                self._command = payload.raw_command if payload.sent_to_model else ""
        elif record.subtype == "chat_compression":
            self._compaction(record, payload.compressed_history)
        elif record.subtype == "background_task_completed":
            self.transcript.context(payload.display_text)
        else:
            self.notices.unknown(record.subtype)

    def _event(self, event: Event) -> None:
        """An API error is recorded only here, beside those of side requests for titles, memories and suggestions."""
        if event.name != "qwen-code.api_error" or not re.search(r"#{8}\d+$", event.prompt_id):
            return
        last = self.transcript.turns[-1].steps[-1:] if self.transcript.turns else []
        if not any(type(step) is Reply and not step.calls for step in last):
            is_limit = event.status_code in (402, 429) or _LIMIT.search(event.error_message) is not None
            self.transcript.error(event.error_message, is_limit=is_limit)

    def _compaction(self, record: Record, history: list[Content]) -> None:
        """A new history that still holds replies, as older versions leave it, does not replace the turns."""
        texts = ["".join(part.text or "" for part in content.parts) for content in history]
        if any(content.role == "model" and text for content, text in zip(history[2:], texts[2:], strict=True)):
            self.transcript.context(texts[0], ambient=True)
        elif texts:
            summary = texts[0] if record.h2go else _TRAILER.sub("", texts[0])
            self.transcript.compaction(summary, clock.parse(record.timestamp))

    def _find_subagents(self) -> dict[str, list[tuple[Path, Subagent]]]:
        """By the id of the call that started them, oldest first. Some providers use one id for every call."""
        folder, found = paths.subagents(self.tree.path, self._id), []
        for item in files.entries(folder) if ids.is_safe(self._id) else ():
            stem = item.name.removesuffix(".meta.json")
            about, path = files.inside(folder, item.name), files.inside(folder, f"{stem}.jsonl")
            if about and path and stem != item.name:
                found += [(path, subagent) for subagent in jsonl.decodable(_SUBAGENT, [about.read_bytes()])]
        by_call: dict[str, list[tuple[Path, Subagent]]] = {}
        for path, subagent in sorted(found, key=lambda pair: pair[1].created_at):
            by_call.setdefault(subagent.tool_use_id, []).append((path, subagent))
        return by_call

    def _child(self, path: Path, subagent: Subagent) -> Session | None:
        try:
            if self._depth == MAX_DEPTH:
                raise FormatError(f"it is over {MAX_DEPTH} levels deep")
            self.children[path] = len(self._root.transcript.turns) - 1
            child = Reader(path, self.notices, self).read()
        except (OSError, FormatError) as error:
            self.notices.add("damaged", f"A subagent's session is left out ({error})")
            return None
        child.id, child.agent = path.stem.removeprefix("agent-"), subagent.agent_type
        child.title = subagent.description or child.title
        return child if child.turns else None


def _reply_parts(record: Record) -> Iterator[Text | Reasoning | ToolCall]:
    if record.h2go:
        yield Reasoning(record.h2go.reasoning)
    for part in record.parts:
        if call := part.function_call:
            yield TOOLS.call(call.id, call.name, call.args)
        elif part.text:
            yield Reasoning(part.text) if part.thought else Text(part.text)


def _command_output(report: str) -> str:
    """Qwen Code reports a command as a form. Keep its output, and the fields that tell of a failure."""
    _, separator, rest = report.partition("\nOutput: ")
    if not (report.startswith("Command: ") and separator and (footer := _FOOTER.search(rest[-2000:]))):
        return report
    fields = zip(("Error", "Exit Code", "Signal"), footer.groups(), strict=True)
    return rest.removesuffix(footer[0]) + "".join(f"\n{k}: {v}" for k, v in fields if v not in ("(none)", "0"))
