"""What the screen's records say of a call: in code mode, the only structured account of what ran."""

from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from h2go_codex.codec.content import exited
from h2go_codex.tools import TOOLS, command_line
from h2go_core import jsonl
from h2go_core.files import folders
from h2go_core.model import Json, Media, Result, ToolCall


class Change(Struct, gc=False):
    type: str = "update"
    content: str = ""
    unified_diff: str = ""
    move_path: str | None = None


class CallDetails(Struct, gc=False):
    """A paginated rollout's item, or a legacy rollout's event. They share most fields."""

    type: str = ""
    item: "CallDetails | None" = None
    id: str = ""
    call_id: str = ""
    status: Any = None
    success: bool | None = None
    summary_text: list[str] = []
    command: list[str] = []
    cwd: str = ""
    h2go_thread_cwd: str | None = None
    """In a copy at another place: the folder that the thread had when the command ran."""
    aggregated_output: str | None = None
    exit_code: int | None = None
    changes: dict[str, Change] = {}
    stdout: str | None = None
    stderr: str | None = None
    invocation: "CallDetails | None" = None
    server: str = ""
    tool: str = ""
    arguments: Any = None
    result: Any = None
    error: Any = None
    content_items: list[Json] | None = None
    path: str = ""
    action: Json | None = None
    results: Any = None
    prompt: str | None = None
    kind: str = ""
    event_id: str = ""
    agent_thread_id: str = ""
    new_thread_id: str | None = None
    receiver_thread_ids: list[str] = []

    @property
    def spawned(self) -> str | None:
        """The thread of the subagent that it started."""
        if self.kind == "started":
            return self.agent_thread_id
        return next(iter(self.receiver_thread_ids), None) if self.tool == "spawn_agent" else self.new_thread_id

    def outcome(self) -> Result:
        failed = self.status in ("failed", "declined") or self.success is False
        if self.command:
            output, nonzero = exited(self.aggregated_output or "", self.exit_code)
            return Result(output, failed or nonzero)
        if self.server or self.invocation:
            return _mcp_result(self.result, self.error, failed)
        if self.content_items:
            return Result("\n".join(str(item["text"]) for item in self.content_items if "text" in item), failed)
        found = jsonl.encode(self.results).decode() if self.results else ""
        return Result(f"{self.stdout or ''}{self.stderr or ''}{found}", failed)

    def call(self, directory: str) -> ToolCall | None:
        """The direct call that would have done the same in a session at `directory`."""
        source = self.invocation or self
        input: Any
        if self.command:
            name, input = "exec_command", {"cmd": command_line(self.command)}
            directory = directory if self.h2go_thread_cwd is None else self.h2go_thread_cwd
            # A URI gives a drive's letter as a capital, however the session spells it.
            if self.cwd and (place := named_path(self.cwd)) not in (directory, directory[:1].upper() + directory[1:]):
                input["workdir"] = place
        elif self.changes:
            name, input = "apply_patch", _patch(self.changes)
        elif source.server:
            name, input = TOOLS.mcp_name(source.server, source.tool), source.arguments
        elif self.spawned:
            name, input = "spawn_agent", {"message": self.prompt or ""}
        elif self.path:
            name, input = "view_image", {"path": named_path(self.path)}
        elif self.action:
            name, input = "web_search", self.action
        elif self.arguments is not None:
            name, input = self.tool, self.arguments
        else:
            return None
        call = TOOLS.call(self.id or self.call_id, name, input)
        call.result = self.outcome()
        return call


class _Line(Struct, gc=False):
    payload: CallDetails


_LINE = Decoder(_Line)


def decode(line: bytes) -> CallDetails:
    """Raises msgspec's DecodeError."""
    event = jsonl.decode(_LINE, line).payload
    found = event.item or event
    found.h2go_thread_cwd = event.h2go_thread_cwd
    return found


def named_path(place: str) -> str:
    """Codex writes a path either as it is or as a URI."""
    return folders.local_path(place) if place.startswith("file://") else place


def _patch(changes: dict[str, Change]) -> str:
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        lines.append(f"*** {change.type.capitalize()} File: {path}")
        if change.move_path:
            lines.append(f"*** Move to: {change.move_path}")
        if change.type == "add" and change.content:
            lines += [f"+{line}" for line in change.content.removesuffix("\n").split("\n")]
        hunks = change.unified_diff[max(change.unified_diff.find("@@"), 0) :].split("\n")
        lines += ["@@" if line[0] == "@" else line for line in hunks if line.startswith(("@@", " ", "+", "-"))]
    return "\n".join([*lines, "*** End Patch"])


def _mcp_result(result: Any, error: Any, failed: bool) -> Result:
    match result, error:
        case ({"Err": str(message)}, _) | (_, {"message": str(message)}):
            return Result(message, True)
        case {"Ok": inner}, _:
            result = inner
    if not isinstance(result, dict):
        return Result("", failed)
    texts, media = [], []
    for block in blocks if isinstance(blocks := result.get("content"), list) else ():
        match block:
            case {"text": str(text)}:
                texts.append(text)
            case {"data": str(data), "mimeType": str(mime)}:
                media.append(Media(mime, data))
            case _:
                texts.append(jsonl.encode(block).decode())
    if not texts and result.get("structuredContent"):
        texts.append(jsonl.encode(result["structuredContent"]).decode())
    return Result("\n".join(texts), failed or result.get("isError") is True, media)
